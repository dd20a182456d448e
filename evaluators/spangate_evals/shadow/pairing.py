"""From a recorded run's id to its stored pair."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

import spangate
from spangate import Client, ClientError, score_names
from spangate.launches import Detail, Launch, LaunchStore, Pair, marks_of
from spangate.models import TraceDetail
from spangate.recording import without_secrets
from spangate_evals import user_code
from spangate_evals.errors import EvalError
from spangate_evals.pricing import Bill
from spangate_evals.shadow.attempt import Attempt, Candidate
from spangate_evals.shadow.grading import Grading
from spangate_evals.shadow.judging import Judging
from spangate_evals.shadow.settings import ShadowSettings
from spangate_evals.stored_runs import input_of

_T = TypeVar("_T")

_FLUSH_SECONDS = 30
_PATIENCE_PAUSES = 60
_MAX_OBJECTIONS = 20


class Pairing:
    """Its methods run in any thread. Each adds what it spends to `bills`, even if it then fails."""

    def __init__(
        self,
        launch: Launch,
        candidate: Candidate,
        grading: Grading,
        judging: Judging | None,
        reader: Client,
        store: LaunchStore,
        settings: ShadowSettings,
    ) -> None:
        self._launch, self._candidate, self._grading, self._judging = launch, candidate, grading, judging
        self._reader, self._store, self._settings = reader, store, settings
        self.stopping = threading.Event()

    def shadow(self, trace_id: str, bills: list[Bill]) -> Pair | None:
        """None if the run was deleted meanwhile."""
        if (run := self._recorded(trace_id)) is None:
            return None
        for retries_left in reversed(range(self._settings.retries + 1)):
            attempt = self._attempt(run)
            bills.append(attempt.spent)
            if attempt.fault:
                raise EvalError(str(without_secrets(attempt.fault)))
            pause_s = self._settings.pause_s * 2 ** (self._settings.retries - retries_left)
            if attempt.pair.status != "missing" or not retries_left or self.stopping.wait(pause_s):
                break
        pair = attempt.pair
        if attempt.outcomes:
            marks = marks_of(self._launch, trace_id, score_names.GRADING)
            bills.append(self._grading.grade(pair, attempt.outcomes, marks))
        self._save(pair)
        self._judge(pair, run, bills)
        return pair

    def judge(self, trace_id: str, bills: list[Bill]) -> None:
        """A pair that was stored earlier."""
        found = self.patiently(lambda: self._store.launch(self._launch.id, trace_id=trace_id))
        if found and found.pairs and (run := self._recorded(trace_id)):
            self._judge(found.pairs[0], run, bills)

    def patiently(self, request: Callable[[], _T], gives_up: Callable[[], bool] = lambda: False) -> _T:
        """A collector that is away is waited for: a while, or as long as it takes when following."""
        deadline = time.monotonic() + _PATIENCE_PAUSES * self._settings.pause_s
        while True:
            try:
                return request()
            except ClientError as error:
                is_away = error.status is None or error.status >= 500 or error.status == 429
                has_time = self._settings.follow or time.monotonic() < deadline
                if not (is_away and has_time) or gives_up() or self.stopping.wait(self._settings.pause_s):
                    raise

    def _attempt(self, run: TraceDetail) -> Attempt:
        try:
            return self._candidate.attempt(run, marks_of(self._launch, run.trace_id))
        except EvalError:
            raise
        except Exception as error:  # One odd run must not stop every start from getting past it.
            detail = Detail(message=user_code.describe(error))
            return Attempt(Pair.of(run, "missing", reason=f"spangate met a {type(error).__name__}", detail=detail))

    def _judge(self, pair: Pair, run: TraceDetail, bills: list[Bill]) -> None:
        if self._judging and self._judging.is_due(pair) and (shadow := self._trace(pair.candidate.trace_id or "-")):
            answers = self._candidate.answers(pair, run, shadow)
            marks = marks_of(self._launch, pair.trace_id, score_names.GRADING)
            bills.append(self._judging.judge(pair, input_of(run), answers, marks))
            self._save(pair)

    def _recorded(self, trace_id: str) -> TraceDetail | None:
        run = self._trace(trace_id)
        return run and self._candidate.part_of(run, self._launch.service)

    def _trace(self, trace_id: str) -> TraceDetail | None:
        try:
            return self.patiently(lambda: self._reader.trace(trace_id))
        except ClientError as error:
            if error.status == 404:
                return None
            raise

    def _save(self, pair: Pair) -> None:
        if pair.candidate.trace_id:
            spangate.flush(_FLUSH_SECONDS)  # What cannot be sent now waits in the spool.
        objections = [one[:1024] for one in dict.fromkeys([*self._launch.objections, *self._grading.objections])]
        launch = self._launch.model_copy(update={"objections": objections[:_MAX_OBJECTIONS]})
        self.patiently(lambda: self._store.save(launch, [pair]))
