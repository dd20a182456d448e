"""The threads that sample and judge beside a collector. Only the leader does the work."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from spangate.prices import PriceTable
from spangate_evals.background import Background
from spangate_evals.online.pace import Pace
from spangate_evals.online.settings import OnlineJudge
from spangate_evals.online.store import Store
from spangate_evals.online.worker import Worker

TICK_SECONDS = 1.0
REST = 10
"""A job that has caught up rests for so many times as long as it worked."""

_LONGEST_REST_SECONDS, _IDLE_SECONDS = 3.0, 10.0


class Online(Background):
    """Each judge has a thread, so that a slow one holds up no other."""

    def __init__(self, store: Store, judges: Sequence[OnlineJudge], prices: PriceTable) -> None:
        super().__init__("judges", "spangate_judges")
        self._store, self._judges, self._prices = store, judges, prices
        self._pace = Pace(store, self._stopped)

    def _jobs(self) -> list[Callable[[], None]]:
        following = [partial(self._follow, step) for step in self._store.steps]
        return [*following, *(partial(self._work, one) for one in self._judges)]

    def _follow(self, step: Callable[[int], bool]) -> None:
        stepped_at, was_receiving = -_IDLE_SECONDS, False

        def turn() -> float:
            nonlocal stepped_at, was_receiving
            has_more, took, is_receiving = False, 0.0, self._store.is_receiving
            is_due = is_receiving or was_receiving or time.monotonic() - stepped_at > _IDLE_SECONDS
            if is_due and self._store.is_leader:
                with self._pace.working():
                    began = time.monotonic()
                    has_more = step(self._store.settled_us())
                    took = time.monotonic() - began
                stepped_at, was_receiving = time.monotonic(), is_receiving or has_more
            return 0 if has_more else min(max(TICK_SECONDS, REST * took), _LONGEST_REST_SECONDS)

        self._repeat(turn)

    def _work(self, judge: OnlineJudge) -> None:
        def spell() -> float:
            if self._store.is_leader:
                # A new one for each spell as the leader, since another will have spent meanwhile.
                with closing(Worker(judge, self._store.queues[judge.name], self._prices, self._pace)) as worker:
                    self._repeat(worker.turn, lambda: self._store.is_leader)
            return TICK_SECONDS

        self._repeat(spell)
