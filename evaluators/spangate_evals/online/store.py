"""What judging live traffic needs from the store, and how much of the machine it may take for that."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Protocol

from spangate.models import LiveVerdict, Spending, TraceDetail
from spangate_evals.pricing import Call

TimedCall = tuple[int, int, Call]
"""With its start and its end, in nanoseconds."""

_BUSY_RECORDS_A_SECOND, _BUSY_REST = 500, 4
_SATURATED_CORES, _SATURATED_REST = 0.6, 50
"""Ingest holds the interpreter's lock, so it is at its limit when it nears one core."""
_LOOK_SECONDS, _LONGEST_REST_SECONDS = 0.5, 60.0


class Queue(Protocol):
    has_news: threading.Event
    problem: str | None

    def waiting(self, most: int) -> list[LiveVerdict]: ...
    def traces(self, trace_ids: list[str]) -> list[TraceDetail]: ...
    def bought(self, requests: dict[str, LiveVerdict]) -> dict[str, LiveVerdict]: ...
    def spent_since(self, since: datetime) -> Spending: ...
    def bill(self, calls: Sequence[TimedCall]) -> None: ...
    def settle(self, verdicts: Sequence[LiveVerdict]) -> None: ...


class Store(Protocol):
    @property
    def queues(self) -> Mapping[str, Queue]: ...
    @property
    def steps(self) -> Sequence[Callable[[int], bool]]: ...
    @property
    def is_leader(self) -> bool: ...
    @property
    def is_receiving(self) -> bool: ...
    def accepted(self) -> int: ...
    def settled_us(self) -> int: ...


class Pace:
    """All of this work takes turns, and rests for a multiple of the last turn that grows with the load on ingest."""

    def __init__(self, store: Store, stopped: threading.Event) -> None:
        self._store, self._stopped, self._turn = store, stopped, threading.Lock()
        self._ended_at = self._took = 0.0
        self._counted, self._was_busy = (time.monotonic(), store.accepted()), False

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._turn:
            self._rest()
            began = time.monotonic()
            try:
                yield
            finally:
                self._ended_at = time.monotonic()
                self._took = self._ended_at - began

    def _rest(self) -> None:
        while self._is_busy():
            began, used = time.monotonic(), time.process_time()
            if self._stopped.wait(min(_BUSY_REST * self._took, _LOOK_SECONDS)):
                return
            now = time.monotonic()
            is_saturated = time.process_time() - used > _SATURATED_CORES * (now - began)
            owed = self._took * (_SATURATED_REST if is_saturated else _BUSY_REST)
            if now - self._ended_at >= min(owed, _LONGEST_REST_SECONDS):
                return

    def _is_busy(self) -> bool:
        now, (then, before) = time.monotonic(), self._counted
        if now - then >= 1:
            self._counted = now, self._store.accepted()
            self._was_busy = self._counted[1] - before > _BUSY_RECORDS_A_SECOND * (now - then)
        return self._was_busy
