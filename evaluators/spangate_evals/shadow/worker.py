"""The loop: a few runs at a time, until there are no more, the cap is reached, or it is told to stop."""

import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from spangate.launches import Pair, PairStatus
from spangate_evals.errors import counted
from spangate_evals.interrupts import INTERRUPTED
from spangate_evals.pricing import Bill
from spangate_evals.reports.figures import dollars
from spangate_evals.shadow.backlog import Backlog
from spangate_evals.shadow.budget import Budget
from spangate_evals.shadow.pairing import Pairing
from spangate_evals.shadow.settings import ShadowSettings

_MOST_MISSING_IN_A_ROW = 8
_OUTAGE_PAUSES = 30

_Job = Callable[[str, list[Bill]], Pair | None]


class Progress(NamedTuple):
    done: int
    total: int
    words: str


class _Done(NamedTuple):
    trace_id: str
    pair: Pair | None
    bills: list[Bill]
    error: BaseException | None


class Worker:
    """Only the calling thread starts work and counts it."""

    def __init__(
        self,
        pairing: Pairing,
        backlog: Backlog,
        budget: Budget,
        settings: ShadowSettings,
        finished: Mapping[str, PairStatus],
        unjudged: Iterable[str],
    ) -> None:
        self._pairing, self._backlog, self._budget, self._settings = pairing, backlog, budget, settings
        self._counts, self._unjudged = Counter(finished.values()), deque(unjudged)
        self._done: queue.SimpleQueue[_Done] = queue.SimpleQueue()
        self._missing: list[str] = []
        self._tried_again: set[str] = set()
        self._streak, self._resume_at = 0, 0.0
        self._error: BaseException | None = None
        self.stopped: str | None = None
        """Why it ended with work left."""

    def run(self, on_progress: Callable[[Progress], None], is_interrupted: Callable[[], bool]) -> None:
        budget, backlog = self._budget, self._backlog
        while True:
            if is_interrupted():
                self._stop(INTERRUPTED)
            if not self.stopped:
                self._start_more(is_interrupted)
            on_progress(self._progress())
            if not budget.in_flight and (self.stopped or (backlog.has_ended and not self._has_waiting)):
                break
            is_paging = backlog.has_more and not (backlog.has_ended or self._has_waiting or self.stopped)
            try:
                self._count(self._done.get(timeout=0 if is_paging else self._settings.pause_s / 10))
            except queue.Empty:
                continue
        if self._error:
            raise self._error

    @property
    def _has_waiting(self) -> bool:
        return bool(self._unjudged or self._backlog.waiting)

    def _start_more(self, is_interrupted: Callable[[], bool]) -> None:
        budget = self._budget
        try:
            self._pairing.patiently(self._backlog.refill, is_interrupted)
        except Exception as error:
            self._fail(error)
        while self._has_waiting and budget.in_flight < self._settings.concurrency and not self.stopped:
            if objection := budget.objection():
                if not budget.in_flight:
                    self._stop(objection)
                return
            if time.monotonic() < self._resume_at:
                return
            budget.reserve()
            if self._unjudged:
                work: tuple[str, _Job] = self._unjudged.popleft(), self._pairing.judge
            else:
                work = self._backlog.waiting.popleft(), self._pairing.shadow
            # A daemon, so that a second Ctrl-C need not wait for it.
            threading.Thread(target=self._work, args=work, name="spangate-shadow", daemon=True).start()

    def _work(self, trace_id: str, job: _Job) -> None:
        bills: list[Bill] = []
        try:
            self._done.put(_Done(trace_id, job(trace_id, bills), bills, None))
        except BaseException as error:
            self._done.put(_Done(trace_id, None, bills, error))

    def _count(self, done: _Done) -> None:
        self._budget.settle(done.bills)
        if done.error:
            self._fail(done.error)
        if done.pair is None:
            return
        self._counts[done.pair.status] += 1
        if done.pair.status == "missing":
            self._note_outage(done.pair)
        elif done.pair.status != "skipped":
            self._streak = 0
            if self._settings.follow:  # The provider is back, and there may be no next start to try these again.
                self._counts["missing"] -= len(self._missing)
                self._tried_again.update(self._missing)
                self._backlog.waiting.extend(self._missing)
                self._missing.clear()

    def _note_outage(self, pair: Pair) -> None:
        self._streak += 1
        self._missing += [pair.trace_id] * (pair.trace_id not in self._tried_again)
        if self._streak < _MOST_MISSING_IN_A_ROW:
            return
        if self._settings.follow:
            self._resume_at = time.monotonic() + _OUTAGE_PAUSES * self._settings.pause_s
        else:
            self._stop(f"{self._streak} runs in a row met an outage ({pair.reason}); the same command tries them again")

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self._stop("it met an error")

    def _stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._pairing.stopping.set()

    def _progress(self) -> Progress:
        done, total = self._counts.total(), self._backlog.total
        words = [f"{done:,}/{counted(total, 'run')}", *(f"{n:,} {status}" for status, n in (+self._counts).items())]
        words += [f"{len(self._unjudged):,} to judge"] * bool(self._unjudged)
        words += [f"{dollars(self._budget.spent_usd)} spent"] * bool(self._budget.spent_usd)
        waiting = f"; waiting for the runs in flight, because {self.stopped}" if self.stopped else ""
        return Progress(done, total, ", ".join(words) + waiting)
