"""How much of the machine judging may take from ingest."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from spangate_evals.online.store import Store

_BUSY_RECORDS_A_SECOND, _BUSY_REST = 500, 4
_SATURATED_CORES, _SATURATED_REST = 0.6, 50
"""Ingest holds the interpreter's lock, so it is at its limit when it nears one core."""
_LOOK_SECONDS, _LONGEST_REST_SECONDS = 0.5, 60.0


class Pace:
    """While ingest is busy this work takes turns, and rests for a multiple of the last turn that grows with the load.

    At other times it does not, or on a slow machine a judge would stand idle behind each look for finished runs.
    """

    def __init__(self, store: Store, stopped: threading.Event) -> None:
        self._store, self._stopped, self._turn = store, stopped, threading.Lock()
        self._ended_at = self._took = 0.0
        self._counted, self._was_busy = (time.monotonic(), store.accepted()), False

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._turn if self._is_busy() else nullcontext():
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
