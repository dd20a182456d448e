"""The threads that sample and judge beside a collector. Only the leader does the work."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

from spangate.prices import PriceTable
from spangate_evals.online.pace import Pace
from spangate_evals.online.settings import OnlineJudge
from spangate_evals.online.store import Store
from spangate_evals.online.worker import Worker

TICK_SECONDS = 1.0
REST = 10
"""A job that has caught up rests for so many times as long as it worked."""

_LONGEST_REST_SECONDS, _IDLE_SECONDS = 3.0, 10.0
_RETRY_SECONDS = 2.0

_logger = logging.getLogger("spangate_judges")


class Online:
    """Each judge has a thread, so that a slow one holds up no other."""

    def __init__(self, store: Store, judges: Sequence[OnlineJudge], prices: PriceTable) -> None:
        self._store, self._prices, self._stopped = store, prices, threading.Event()
        self._pace = Pace(store, self._stopped)
        jobs = [*(partial(self._follow, step) for step in store.steps), *(partial(self._work, one) for one in judges)]
        self._threads = [threading.Thread(target=job, name="judges", daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join(30)

    def _follow(self, step: Callable[[int], bool]) -> None:
        stepped_at, was_receiving = -_IDLE_SECONDS, False

        def turn() -> None:
            nonlocal stepped_at, was_receiving
            has_more, took, is_receiving = False, 0.0, self._store.is_receiving
            if is_receiving or was_receiving or time.monotonic() - stepped_at > _IDLE_SECONDS:
                with self._pace.working():
                    began = time.monotonic()
                    has_more = step(self._store.settled_us())
                    took = time.monotonic() - began
                stepped_at, was_receiving = time.monotonic(), is_receiving or has_more
            self._stopped.wait(0 if has_more else min(max(TICK_SECONDS, REST * took), _LONGEST_REST_SECONDS))

        while not self._stopped.wait(0 if self._store.is_leader else TICK_SECONDS):
            self._while_leading(turn)

    def _work(self, judge: OnlineJudge) -> None:
        while not self._stopped.wait(0 if self._store.is_leader else TICK_SECONDS):
            if self._store.is_leader:
                # A new one for each spell as the leader, since another will have spent meanwhile.
                worker = Worker(judge, self._store.queues[judge.name], self._prices, self._pace)
                self._while_leading(worker.turn)
                _attempt(worker.close, is_quiet=False)

    def _while_leading(self, turn: Callable[[], None]) -> None:
        is_failing = False
        while self._store.is_leader and not self._stopped.wait(_RETRY_SECONDS if is_failing else 0):
            is_failing = not _attempt(turn, is_quiet=is_failing)


def _attempt(job: Callable[[], None], *, is_quiet: bool) -> bool:
    try:
        job()
    except Exception as error:
        if not is_quiet:  # The store's own failures, which carry a status, need no traceback.
            _logger.error("judging is held up: %s", error, exc_info=not hasattr(error, "status"))
        return False
    return True
