"""A shadow's axes, each from the two sides' values for the same runs."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from spangate_evals.launches.deciding import GUARD_ALPHA, Measure
from spangate_evals.launches.findings import Agreement, Axis, Role
from spangate_evals.launches.units import by_unit, mean_of
from spangate_evals.policy import MAX_MISSING
from spangate_evals.stats.anytime import Bounded, Look, highest_sum, lowest_sum, paired_mean, paired_ratio
from spangate_evals.stats.rates import Interval

_LEAST_SECONDS = 0.001


class Rated(NamedTuple):
    """One run's values, from 0 to 1."""

    unit: str
    production: float | None
    candidate: float | None
    """None for a run that was stopped, which might have gone either way. For a preference, both are."""


class Spent(NamedTuple):
    unit: str
    production: float
    candidate: float
    is_whole: bool
    """Otherwise the candidate's is what it had spent when it stopped."""


def rate(name: str, role: Role, rows: Sequence[Rated], margin: float, alpha: float, *, is_good: bool) -> Measure:
    known = [row for row in rows if row.candidate is not None]
    units = [row.unit for row in known]
    before, after = by_unit(units, [row.production for row in known]), by_unit(units, [row.candidate for row in known])
    least, most = (by_unit([row.unit for row in rows], [_difference(row, end) for row in rows]) for end in (0, 1))
    axis = Axis(
        axis=name,
        role=role,
        higher_is_better=is_good,
        margin=margin,
        units=len(least),
        baseline=mean_of(before),
        candidate=mean_of(after),
        change=mean_of(after - before),
        bounds=(float(least.mean()), float(most.mean())) if len(known) < len(rows) else None,
    )
    if role == "description":
        return Measure(axis)
    low, high, look = [Bounded.of(least, -1, 1)], [Bounded.of(most, -1, 1)], Look(len(rows), alpha)
    return Measure(axis, lambda scale: (lowest_sum(low, look.scaled(scale)), highest_sum(high, look.scaled(scale))))


def _difference(row: Rated, guess: int) -> float:
    return (guess if row.candidate is None else row.candidate) - (
        1 - guess if row.production is None else row.production
    )


def cost(name: str, role: Role, rows: Sequence[Spent], margin: float) -> Measure:
    """By totals, since that is what the bill follows."""

    def change(some: Sequence[Spent]) -> _Change:
        units = [row.unit for row in some]
        before = by_unit(units, [row.production for row in some], total=True)
        after = by_unit(units, [row.candidate for row in some], total=True)
        if not before.sum():
            return _UNKNOWN
        look = Look(len(some), GUARD_ALPHA)

        def interval(scale: float) -> Interval:
            low, high = paired_ratio(after, before, look.scaled(scale))
            return max(low, 0) - 1, high - 1

        return _Change(float(after.sum() / before.sum()) - 1, interval)

    return _spending(Axis(axis=name, role=role, form="dollars", margin=margin, **_means(rows)), rows, change)


def model_time(rows: Sequence[Spent], margin: float) -> Measure:
    """By logarithms, so it is the typical run's change, and one stalled call does not decide it."""

    def change(some: Sequence[Spent]) -> _Change:
        if not some:
            return _UNKNOWN
        seconds = np.log(np.maximum([(row.production, row.candidate) for row in some], _LEAST_SECONDS))
        logs, look = by_unit([row.unit for row in some], list(seconds @ (-1, 1))), Look(len(some), GUARD_ALPHA)

        def interval(scale: float) -> Interval:
            low, high = paired_mean(logs, look.scaled(scale))
            return math.expm1(low), math.expm1(high) if high < 100 else math.inf

        return _Change(math.expm1(logs.mean()), interval)

    return _spending(Axis(axis="model time", role="guard", form="seconds", margin=margin, **_means(rows)), rows, change)


def agreement(units: Sequence[str], agreed: Sequence[bool]) -> Agreement:
    shares, look = by_unit(units, agreed), Look(len(agreed), 0.05)
    sample = [Bounded.of(shares, 0, 1)]
    interval = lowest_sum(sample, look), highest_sum(sample, look)
    return Agreement(steps=len(agreed), rate=float(shares.mean()), interval=interval)


class _Change(NamedTuple):
    value: float | None
    interval: Callable[[float], Interval]


_UNKNOWN = _Change(None, lambda scale: (-1, math.inf))


def _means(rows: Sequence[Spent]) -> dict[str, Any]:
    whole = np.array([(row.production, row.candidate) for row in rows if row.is_whole]).reshape(-1, 2)
    units = len({row.unit for row in rows})
    return {"units": units, "baseline": mean_of(whole[:, 0]), "candidate": mean_of(whole[:, 1]), "change": None}


def _spending(axis: Axis, rows: Sequence[Spent], change: Callable[[Sequence[Spent]], _Change]) -> Measure:
    """A run that stopped early might have gone on to spend any amount, so many of them can show no saving."""
    whole = [row for row in rows if row.is_whole]
    axis.change, interval = change(whole)
    if len(whole) < len(rows):
        least = change(rows)
        axis.bounds = (-1 if least.value is None else least.value, math.inf)
        if len(rows) - len(whole) > MAX_MISSING * len(rows):
            return Measure(axis, (lambda scale: (least.interval(scale)[0], math.inf)) if axis.role == "guard" else None)
    return Measure(axis, interval if axis.role == "guard" else None)
