"""Storing each score's outcomes for Grafana, which can run SQL and not statistics. Only the leader does the work."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from spangate.models import OutcomeQuery
from spangate_evals.background import Background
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
_STALE = 1 / 12
"""With nothing new in the store, figures are renewed once their period has moved on by this share of its length."""
_FILE_SECONDS = 30
"""A licence's file is read again this often."""
_NOTHING = b"[]"


class _Turn(NamedTuple):
    """Of one score and period."""

    revisions: tuple[int, int] | None = None
    """The store's, when its figures were worked out."""
    rests_until: float = 0.0
    stale_at: float = 0.0


class Publisher(Background):
    def __init__(
        self, quality: Quality, is_leader: Callable[[], bool], clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__("Grafana's outcomes", "spangate")
        self._quality, self._is_leader, self._clock = quality.in_background(), is_leader, clock
        self._scores = list(dict.fromkeys([*quality.judges, *quality.settings]))
        self._papers: dict[str, object] | None = None
        self._papers_read: tuple[int, float] = 0, 0.0
        """The store's revision, and when."""
        self._turns: dict[tuple[str, str], _Turn] = {}

    def _jobs(self) -> list[Callable[[], None]]:
        def turn() -> float:
            self.tick()
            return TICK_SECONDS

        return [lambda: self._repeat(turn)]

    def tick(self) -> None:
        if not self._is_leader():
            self._papers = None
            return
        if self._papers is None:
            for score in self._quality.store.published():
                self._quality.store.publish(score, list(PERIODS), _NOTHING)
            self._papers, self._turns = {}, {}
        if not self._scores:
            return
        revisions = self._quality.store.revisions()
        self._withdraw_lapsed(self._papers, revisions[0])
        for score in self._scores:
            for period in PERIODS:
                turn, now = self._turns.get((score, period), _Turn()), self._clock()
                is_wanted = revisions != turn.revisions or now >= turn.stale_at
                if is_wanted and now >= turn.rests_until and not self._stopped.is_set():
                    self._take_turn(score, period, revisions, is_settled=revisions == turn.revisions)

    def _take_turn(self, score: str, period: str, revisions: tuple[int, int], *, is_settled: bool) -> None:
        """One more follows each change, since a run finishes some seconds after its last span was written."""
        started, keeps = self._clock(), 0.0
        try:
            self._publish(score, period)
            keeps = min(_STALE * PERIODS[period][0].total_seconds(), _LONGEST_REST_SECONDS) * is_settled
        finally:  # One that fails must not keep the others from their turn.
            now = self._clock()
            rest = min(max(_REST * len(self._scores) * (now - started), _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS)
            self._turns[score, period] = _Turn(revisions, now + rest, now + keeps)

    def _withdraw_lapsed(self, known: dict[str, object], revision: int) -> None:
        """Figures go as soon as their licence changes, without waiting for those that replace them."""
        if known and revision == self._papers_read[0] and self._clock() < self._papers_read[1] + _FILE_SECONDS:
            return
        for name in self._quality.model_judges:
            from spangate_evals.quality.papers import papers_of

            papers = papers_of(self._quality, name)
            if known.setdefault(name, papers) != papers:
                self._quality.store.publish(name, list(PERIODS), _NOTHING)
                known[name] = papers
                self._turns |= {(name, period): _Turn() for period in PERIODS}
        self._papers_read = revision, self._clock()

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
