"""A shadow's axes, each from the two sides' values for the same runs."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from spangate_evals.launches.deciding import GUARD_ALPHA, LEAST_SECONDS, Measure
from spangate_evals.launches.findings import Agreement, Axis, Form, Role
from spangate_evals.launches.units import by_unit, mean_of, numbered
from spangate_evals.policy import MAX_MISSING
from spangate_evals.stats.anytime import Bounded, Look, highest_sum, lowest_sum, paired_mean, paired_ratio
from spangate_evals.stats.arrays import Floats, Integers, Mask
from spangate_evals.stats.rates import Interval

Row = tuple[str, float | None, float | None]
"""A run's unit, production's value and the candidate's. None is unknown, as for a run that was stopped."""


class Runs(NamedTuple):
    """Rows as columns, with NaN for unknown."""

    units: Integers
    production: Floats
    candidate: Floats

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        production, candidate = (np.array([row[at] for row in rows], float) for at in (1, 2))
        return cls(numbered([row[0] for row in rows]), production, candidate)

    def where(self, chosen: Mask) -> "Runs":
        return Runs(self.units[chosen], self.production[chosen], self.candidate[chosen])


def rate(name: str, role: Role, runs: Runs, margin: float, alpha: float, *, is_good: bool) -> Measure:
    """The values are from 0 to 1, and one that is unknown might be either."""
    known = runs.where(~np.isnan(runs.candidate))
    before, after = by_unit(known.units, known.production), by_unit(known.units, known.candidate)
    least, most = (
        by_unit(runs.units, np.nan_to_num(runs.candidate, nan=end) - np.nan_to_num(runs.production, nan=1 - end))
        for end in (0, 1)
    )
    axis = Axis(
        axis=name,
        role=role,
        higher_is_better=is_good,
        margin=margin,
        units=len(least),
        baseline=mean_of(before),
        candidate=mean_of(after),
        change=mean_of(after - before),
        bounds=(float(least.mean()), float(most.mean())) if len(known.units) < len(runs.units) else None,
    )
    if role == "description":
        return Measure(axis)
    low, high, look = [Bounded.of(least, -1, 1)], [Bounded.of(most, -1, 1)], Look(len(runs.units), alpha)
    return Measure(axis, lambda scale: (lowest_sum(low, look.scaled(scale)), highest_sum(high, look.scaled(scale))))


def agreement(units: Integers, agreed: Floats) -> Agreement:
    shares, look = by_unit(units, agreed), Look(len(agreed), 0.05)
    sample = [Bounded.of(shares, 0, 1)]
    interval = lowest_sum(sample, look), highest_sum(sample, look)
    return Agreement(steps=len(agreed), rate=float(shares.mean()), interval=interval)


class _Change(NamedTuple):
    value: float | None
    interval: Callable[[float], Interval]


_UNKNOWN = _Change(None, lambda scale: (-1, math.inf))


def cost(name: str, role: Role, runs: Runs, is_whole: Mask, margin: float) -> Measure:
    """Where a run is not whole, the candidate's value is what it had spent when it stopped."""
    return _spending(name, role, "dollars", runs, is_whole, margin, _in_totals)


def model_time(runs: Runs, is_whole: Mask, margin: float) -> Measure:
    return _spending("model time", "guard", "seconds", runs, is_whole, margin, _in_logarithms)


def _in_totals(runs: Runs) -> _Change:
    """By totals, since that is what the bill follows."""
    before, after, turns = (by_unit(runs.units, one, total=True) for one in (*runs[1:], np.ones(len(runs.units))))
    if not before.sum():
        return _UNKNOWN
    # One unit with a large share of the runs, such as "anonymous", would keep the interval open for ever.
    # So it is weighted down, and the interval is then stretched to take in what it really cost.
    weights, look = np.minimum(3 * np.quantile(turns, 0.95) / turns, 1), Look(len(runs.units), GUARD_ALPHA)
    ratio, before, after = float(after.sum() / before.sum()), before * weights, after * weights
    stretch = ratio - float(after.sum() / before.sum())

    def interval(scale: float) -> Interval:
        low, high = paired_ratio(after, before, look.scaled(scale))
        return max(low + min(stretch, 0), 0) - 1, high + max(stretch, 0) - 1

    return _Change(ratio - 1, interval)


def _in_logarithms(runs: Runs) -> _Change:
    """So it is the typical run's change, and one stalled call does not decide it."""
    if not len(runs.units):
        return _UNKNOWN
    before, after = (np.log(np.maximum(seconds, LEAST_SECONDS)) for seconds in runs[1:])
    logs, look = by_unit(runs.units, after - before), Look(len(runs.units), GUARD_ALPHA)

    def interval(scale: float) -> Interval:
        low, high = paired_mean(logs, look.scaled(scale))
        return math.expm1(low), math.expm1(high) if high < 100 else math.inf

    return _Change(math.expm1(logs.mean()), interval)


def _spending(
    name: str,
    role: Role,
    form: Form,
    runs: Runs,
    is_whole: Mask,
    margin: float,
    change_in: Callable[[Runs], _Change],
) -> Measure:
    """A run that stopped early might have gone on to spend any amount, so many, or dear ones, can show no saving."""
    whole = runs.where(is_whole)
    change, interval = change_in(whole)
    axis = Axis(
        axis=name,
        role=role,
        form=form,
        margin=margin,
        units=len(np.unique(runs.units)),
        baseline=mean_of(whole.production),
        candidate=mean_of(whole.candidate),
        change=change,
    )
    if not is_whole.all():
        least = change_in(runs)
        axis.bounds = (-1 if least.value is None else least.value, math.inf)
        is_dear = form == "dollars" and runs.production[~is_whole].sum() > MAX_MISSING * runs.production.sum()
        if is_dear or (~is_whole).mean() > MAX_MISSING:
            return Measure(axis, (lambda scale: (least.interval(scale)[0], math.inf)) if role == "guard" else None)
    return Measure(axis, interval if role == "guard" else None)
