"""Getting one run's verdict: from a model, or from a code grader in a process of its own."""

import multiprocessing
import os
import signal
import threading
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

from spangate import names, score_names
from spangate.recording import Recording, without_secrets
from spangate_evals import user_code
from spangate_evals.errors import Outage
from spangate_evals.graders import Grader, grader_of
from spangate_evals.judges.prompt import Item
from spangate_evals.judges.verdicts import Asker
from spangate_evals.online.settings import OnlineJudge, reading_config
from spangate_evals.outcome import Outcome
from spangate_evals.pricing import Call
from spangate_evals.runner.attempt import MISCONFIGURED, OUTAGES
from spangate_evals.runner.spans import billed

_MAX_REASONING_CHARACTERS = 8000
_START_SECONDS = 120
_MARKS = {names.SOURCE: score_names.GRADING}


@dataclass(kw_only=True)
class Answer:
    passed: bool | None = None
    reason: str | None = None
    """Why it is unscored or skipped. It is one of a few words, and never content."""
    is_skipped: bool = False
    reasoning: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    model: str | None = None
    calls: list[Call] = field(default_factory=list)
    trouble: Literal["outage", "misconfigured"] | None = None
    """It says nothing of the run, which should be tried again."""


def safe(text: str) -> str:
    return str(without_secrets(text[:_MAX_REASONING_CHARACTERS]))


def ask_model(asker: Asker, outcome: Outcome, max_tokens: int | None) -> Answer:
    """`max_tokens` is given where the day's cap leaves room for less than the judge's own."""
    recording = Recording("judging", _MARKS)
    try:
        with recording.entered():
            verdict = (asker.held_to(max_tokens) if max_tokens else asker).verdict(Item.of(outcome))
        answer = Answer(
            passed=verdict.passed,
            reason=verdict.unscored,
            reasoning=safe(verdict.reasoning),
            scores=dict(verdict.levels),
            model=next(iter(verdict.models), None),
        )
        if max_tokens and verdict.unscored == "truncated":
            answer = Answer(reason="cap", is_skipped=True)
    except Exception as error:
        answer = _failure(error, "rejected")
    answer.calls = billed(recording.end())
    return answer


def _failure(error: BaseException, reason: str) -> Answer:
    answer, kind = Answer(reason=reason, reasoning=safe(user_code.describe(error))), type(error).__name__
    if kind in MISCONFIGURED:
        answer.trouble = "misconfigured"
    elif kind in OUTAGES or isinstance(error, Outage):
        answer.trouble = "outage"
    return answer


class GraderProcess:
    """User's code may hang, crash or hold the interpreter's lock, and none of that may reach ingest.

    It grades one run at a time, and starts when it is first needed.
    """

    def __init__(self, judge: OnlineJudge) -> None:
        self._judge = judge
        self._child: tuple[Any, Connection] | None = None

    def ask(self, outcome: Outcome) -> Answer:
        limit = self._judge.terms.timeout_s
        try:
            if self._child is None and (problem := self._start()):
                self.close()
                return Answer(reasoning=problem, trouble="misconfigured")
            assert self._child is not None
            pipe = self._child[1]
            pipe.send(outcome)
            if pipe.poll(limit):
                answer: Answer = pipe.recv()
                return answer
            failure = Answer(reason="timeout", reasoning=f"the grader gave no answer within {limit:g} s")
        except (EOFError, OSError):
            failure = Answer(reason="error", reasoning="the grader's process ended")
        self.close()
        return failure

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child[0].kill()
            child[0].join()

    def _start(self) -> str | None:
        """Gives what went wrong."""
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._judge.spelled, self._judge.home), daemon=True)
        process.start()
        theirs.close()
        self._child = process, ours
        return ours.recv() if ours.poll(_START_SECONDS) else "the grader took too long to load"


def _serve(pipe: Connection, spelled: Any, home: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the collector, which then ends this.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with reading_config(home):
        try:
            grader = grader_of(spelled)
        except ValueError as error:
            pipe.send(safe(str(error)))
            return
        pipe.send(None)
        if hasattr(os, "nice"):
            os.nice(10)
        while True:
            try:
                outcome = pipe.recv()
            except EOFError:
                return
            pipe.send(_graded(grader, outcome))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _graded(grader: Grader, outcome: Outcome) -> Answer:
    recording = Recording("grading", _MARKS)
    try:
        with recording.entered():
            grade = grader.grade(outcome, None)
        answer = Answer(reason="undecided", reasoning=safe(str(grade.reason)))
        if grade.passed is not None:
            answer.passed, answer.reason = bool(grade.passed), None
            answer.scores = {} if grade.value is None else {"value": float(grade.value)}
    except BaseException as error:  # pytest.fail() and sys.exit() are not Exceptions.
        answer = _failure(error, "error")
    answer.calls = billed(recording.end())
    return answer
