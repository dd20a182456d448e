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

_SHARE = 0.2
_BUSY_RECORDS_A_SECOND = 500
_BURST_SECONDS = 1.0
_LONGEST_REST_SECONDS = 10.0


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
    """All of this work takes turns. While ingest is busy it gets a fifth of the time, after a short burst."""

    def __init__(self, store: Store, stopped: threading.Event) -> None:
        self._store, self._stopped, self._turn = store, stopped, threading.Lock()
        self._paid_up_at = 0.0
        self._counted, self._was_busy = (time.monotonic(), store.accepted()), False

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._turn:
            if self._is_busy():
                self._stopped.wait(min(self._paid_up_at - time.monotonic(), _LONGEST_REST_SECONDS))
            began = time.monotonic()
            try:
                yield
            finally:
                now = time.monotonic()
                owed = max(self._paid_up_at, began - _BURST_SECONDS / _SHARE) + (now - began) / _SHARE
                self._paid_up_at = min(owed, now + _LONGEST_REST_SECONDS)

    def _is_busy(self) -> bool:
        now, (then, before) = time.monotonic(), self._counted
        if now - then >= 1:
            self._counted = now, self._store.accepted()
            self._was_busy = self._counted[1] - before > _BUSY_RECORDS_A_SECOND * (now - then)
        return self._was_busy
