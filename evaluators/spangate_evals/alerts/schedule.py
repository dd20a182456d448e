"""When each rule is checked, so that the rules leave the machine to ingest, and cost little while it is idle."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from spangate_evals.alerts.settings import QualityRule, Rule

SHORTEST_REST_SECONDS = 2.0
# Rules rest for so many times as long as they took, up to a limit.
REST, _LONGEST_REST_SECONDS = 8, 30
_QUALITY_REST, _LONGEST_QUALITY_REST_SECONDS = 100, 300
_FINISHING_SECONDS = 15
"""After this long with no new span, every run that will finish by itself has."""
_IDLE_LOOKS_A_WINDOW = 10


class Schedule:
    def __init__(self, rules: Sequence[Rule], clock: Callable[[], float] = time.monotonic) -> None:
        self._rules, self._clock = rules, clock
        self._checked_at = dict.fromkeys((rule.id for rule in rules), -math.inf)
        self._took = dict.fromkeys(self._checked_at, 0.0)
        self._position_us: int | None = None
        self._moved_at = clock()

    def due(self, position_us: int | None) -> Iterator[Rule]:
        """`position_us` is how far ingest has settled, which stands still while nothing arrives."""
        if position_us != self._position_us:
            self._position_us, self._moved_at = position_us, self._clock()
        return (rule for rule in self._rules if self._clock() >= self._checked_at[rule.id] + self._rest(rule))

    @contextmanager
    def checking(self, rule: Rule) -> Iterator[None]:
        began = self._clock()
        try:
            yield
        finally:  # One rule that fails must not keep the others from their turn.
            self._checked_at[rule.id] = self._clock()
            self._took[rule.id] = self._checked_at[rule.id] - began

    def _rest(self, rule: Rule) -> float:
        if isinstance(rule, QualityRule):  # It reads days of runs, and its window moves only in steps.
            rest = min(_QUALITY_REST * self._took[rule.id], _LONGEST_QUALITY_REST_SECONDS)
        else:
            rest = REST * sum(self._took[one.id] for one in self._rules if not isinstance(one, QualityRule))
            if self._checked_at[rule.id] > self._moved_at + _FINISHING_SECONDS:  # Only its window's moving can matter.
                rest = max(rest, rule.window.total_seconds() / _IDLE_LOOKS_A_WINDOW)
            rest = min(rest, _LONGEST_REST_SECONDS)
        return max(rest, SHORTEST_REST_SECONDS)
