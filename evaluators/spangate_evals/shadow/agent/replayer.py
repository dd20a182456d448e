"""The run that a candidate's process is in: what its tools are answered, and what first stopped it."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import orjson

from spangate.interception import Definition, Interceptor, OnlyRun
from spangate.recording import Stopped
from spangate_evals.shadow.agent import frames
from spangate_evals.shadow.agent.answers import answer_of
from spangate_evals.shadow.agent.matching import Arguments, Matcher
from spangate_evals.shadow.agent.messages import HANDLING, Job, Stop, Unusable

_SHOWN_CHARACTERS = 300


class Run:
    def __init__(self, job: Job) -> None:
        self.recording = OnlyRun(
            job.name,
            job.marks,
            arguments=job.arguments,
            variant=job.variant,
            tags=job.tags,
            user_id=job.user_id,
            session_id=job.session_id,
        )
        self.matcher = Matcher(job.calls)
        self.stops: list[Stop] = []
        self.notes: dict[bytes, dict[str, str]] = {}
        self.replayed: list[str] = []
        self.decided = threading.Event()
        """Set when the candidate has answered, failed or been stopped."""

    def stop(self, stop: Stop) -> NoReturn:
        """The verdict stands whether or not the candidate lets the exception pass, and no later call will start."""
        self.stops.append(stop if stop.status == "skipped" else replace(stop, where=frames.where()))
        del self.stops[1:]
        self.recording.stop()
        self.decided.set()
        raise Stopped(stop.cause)


class Replayer(Interceptor):
    run: Run

    def answer(
        self, definition: Definition, function: Callable[..., Any], arguments: dict[str, Any], run: Callable[[], Any]
    ) -> Any:
        current, span, name = self.run, OnlyRun.span_here(), definition.name
        ours, lack = Arguments(function, arguments), None
        if match := current.matcher.take(name, ours):
            try:
                answer = answer_of(match, function, lambda late: current.stop(late.stop))
            except Unusable as unusable:
                current.matcher.give_back(match)
                lack = unusable
            else:
                current.notes[span] = {HANDLING: "replayed"}
                current.replayed.append(match.span_id)
                return answer()
        current.notes[span] = {HANDLING: "live" if definition.only_reads else "refused"}
        if not definition.only_reads:
            if lack is None and (flaw := current.matcher.doubt(name, ours)):
                lack = Unusable(f"a tool's input {flaw}", name)
            why = "has no match in the recorded run"
            current.stop(lack.stop if lack else _diverged(name, self.as_stored(arguments), why))
        return run()

    def enter(self, definition: Definition, arguments: Mapping[str, object] | None, span_id: bytes) -> None:
        self.run.notes[span_id] = {HANDLING: "live" if definition.only_reads else "refused"}
        if not definition.only_reads:
            why = "is a with block, which cannot be skipped"
            self.run.stop(_diverged(definition.name, self.as_stored(arguments), why))


def _diverged(name: str, arguments: Any, why: str) -> Stop:
    given = arguments if isinstance(arguments, dict) else {}
    shown = ", ".join(f"{key}={orjson.dumps(value).decode()}" for key, value in given.items())
    shown = shown if len(shown) <= _SHOWN_CHARACTERS else shown[:_SHOWN_CHARACTERS] + "…"
    return Stop("diverged", f"{name} {why}", f"{name}({shown}) {why}", call=(name, arguments))
