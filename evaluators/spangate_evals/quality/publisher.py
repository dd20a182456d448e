"""Storing each score's outcomes for Grafana, which can run SQL and not statistics. Only the leader does the work."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Self

from spangate.models import OutcomeQuery
from spangate_evals.quality.setup import Quality

PERIODS = {
    "1h": (timedelta(hours=1), 300),
    "24h": (timedelta(days=1), 7200),
    "7d": (timedelta(days=7), 86_400),
    "30d": (timedelta(days=30), 86_400),
}
"""Each one's length, and the seconds in a step of its series."""

TICK_SECONDS = 2.0

_MOST_SERVICES = 20
# A period rests for so many times as long as it took, for each score, within these bounds.
# The view forgets figures after an hour.
_REST, _SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 100, 10, 1800
_NOTHING = b"[]"

_logger = logging.getLogger("spangate")


class Publisher:
    def __init__(self, quality: Quality, is_leader: Callable[[], bool]) -> None:
        self._quality, self._is_leader = quality.in_background(), is_leader
        self._scores = list(dict.fromkeys([*quality.judges, *quality.settings]))
        self._papers: dict[str, object] | None = None
        self._due: dict[tuple[str, str], float] = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name="outcomes", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *details: object) -> None:
        self._stopped.set()
        self._thread.join(35)

    def _repeat(self) -> None:
        pause, failing = 0.0, False
        while not self._stopped.wait(pause):
            pause = TICK_SECONDS
            try:
                self.tick()
                failing = False
            except Exception as error:
                if not failing:  # The store's own failures, which carry a status, need no traceback.
                    _logger.error("Grafana's outcomes are held up: %s", error, exc_info=not hasattr(error, "status"))
                failing = True

    def tick(self) -> None:
        if not self._is_leader():
            self._papers = None
            return
        self._withdraw_lapsed()
        for score in self._scores:
            for period in PERIODS:
                if (started := time.monotonic()) >= self._due.get((score, period), 0) and not self._stopped.is_set():
                    try:
                        self._publish(score, period)
                    finally:  # One that fails must not keep the others from their turn.
                        rest = max(_REST * len(self._scores) * (time.monotonic() - started), _SHORTEST_REST_SECONDS)
                        self._due[score, period] = time.monotonic() + min(rest, _LONGEST_REST_SECONDS)

    def _withdraw_lapsed(self) -> None:
        """Figures go as soon as their licence or their judge changes, without waiting for those that replace them."""
        store = self._quality.store
        if self._papers is None:
            for score in store.published():
                store.publish(score, list(PERIODS), _NOTHING)
            self._papers, self._due = {}, {}
        for name in self._quality.model_judges:
            from spangate_evals.quality.papers import papers_of

            papers = papers_of(self._quality, name)
            if self._papers.setdefault(name, papers) != papers:
                store.publish(name, list(PERIODS), _NOTHING)
                self._papers[name] = papers
                self._due |= {(name, period): 0 for period in PERIODS}

    def _publish(self, score: str, period: str) -> None:
        import numpy as np

        from spangate_evals.quality.outcomes import Survey

        length, step = PERIODS[period]
        query = OutcomeQuery(score=score, since=datetime.now(UTC) - length, step_s=step)
        survey = Survey(self._quality, query)
        reports = [survey.outcomes()]
        if score in self._quality.judges:
            codes, names = survey.runs.frame.service
            largest = [names[code] for code in np.argsort(-np.bincount(codes))[:_MOST_SERVICES]]
            alone = [reports[0].model_copy(update={"service": name}) for name in largest]
            reports += alone if len(largest) == 1 else map(survey.outcomes, largest)
        else:
            by_service = Survey(self._quality, query.model_copy(update={"by": "service", "step_s": 0})).outcomes()
            for group in by_service.groups[:_MOST_SERVICES]:
                reports.append(Survey(self._quality, query.model_copy(update={"service": group.key})).outcomes())
        self._quality.store.publish(score, [period], f"[{','.join(one.model_dump_json() for one in reports)}]".encode())
