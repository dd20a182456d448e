"""A score that one variant's users give more often than the other's.

Taken at face value, a variant that drives the unhappy away before they answer would look better, and a score that
is sent only when it is true would look the same on both sides.
"""

from typing import NamedTuple

import numpy as np

from spangate_evals.launches import unpaired
from spangate_evals.launches.deciding import Measure
from spangate_evals.launches.units import by_unit
from spangate_evals.launches.unpaired import Group, Groups
from spangate_evals.stats.rates import Interval

_ALPHA = 0.2
"""Not out of the 5%, since it only widens an interval. It is lenient, to be found before what it would bias."""


class Unevenness(NamedTuple):
    of: str
    shares: tuple[float, float]
    gap: Measure

    def said(self, name: str) -> str:
        control, variant = self.shares
        return f"{control:.1%} of the control's {self.of} have a score for {name}, and {variant:.1%} of the variant's"

    def bounded(self, measure: Measure) -> Measure:
        """The scores that the one side lacks, beside the other, might have gone either way."""
        axis, (control, variant) = measure.axis, self.shares
        sign, seen = (1, axis.candidate or 0) if variant < control else (-1, axis.baseline or 0)

        def widened(interval: Interval | None, gap: Interval | None) -> Interval:
            assert interval and gap
            lacking = min(max(map(abs, gap)) / max(self.shares), 1)
            down, up = sorted(sign * lacking * (end - seen) for end in (0, 1))
            return max(interval[0] + down, -1), min(interval[1] + up, 1)

        axis.bounds = widened((axis.change or 0, axis.change or 0), (variant - control, variant - control))
        return Measure(axis, lambda scale: widened(measure.at(scale).interval, self.gap.at(scale).interval))


def unevenness(given: Groups, *, is_constant: bool = False, alpha: float = _ALPHA) -> Unevenness | None:
    """`given` is 1 for each run that has the score, and 0 for the others.

    A score that has only ever had one value tells nothing but how often it is sent, so any gap in that counts.
    """
    counts = [by_unit(*side, total=True) for side in given]
    ways = {"units": Groups(*(Group(np.arange(len(one)), np.sign(one)) for one in counts))}
    # A score for each conversation is on fewer of the runs where conversations are longer, and none is missing.
    if _likeness(*(one.mean() for one in counts)) <= _likeness(*(one.mean() for one in given.means())) ** 0.5:
        ways = {"runs": given} | ways
    for of, groups in ways.items():
        gap = unpaired.rate(of, "signal", groups, 0, alpha, is_good=True)
        is_partial = not all(side.values.all() for side in groups)
        if is_partial and (is_constant or gap.at(1).finding in ("better", "worse")):
            return Unevenness(of, (gap.axis.baseline or 0, gap.axis.candidate or 0), gap)
    return None


def _likeness(one: float, other: float) -> float:
    return float(min(one, other) / max(one, other)) if one or other else 1
