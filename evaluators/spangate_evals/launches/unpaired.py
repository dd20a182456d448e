"""An experiment's axes, each from two independent groups of units."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spangate_evals.launches.deciding import Measure
from spangate_evals.launches.findings import Axis, Form, Role
from spangate_evals.launches.units import by_unit
from spangate_evals.stats.anytime import Bounded, Look, Values, highest_sum, lowest_sum, unpaired_half_width
from spangate_evals.stats.rates import Interval

Rows = Sequence[tuple[str, float]]
"""Each run's unit and value."""


class Groups(NamedTuple):
    """Neither is empty."""

    control: Rows
    variant: Rows

    def means(self) -> tuple[Values, Values]:
        control, variant = (by_unit(*zip(*rows, strict=True)) for rows in self)
        return control, variant

    def look(self, alpha: float) -> Look:
        return Look(len(self.control) + len(self.variant), alpha)


def rate(name: str, role: Role, groups: Groups, margin: float, alpha: float, *, is_good: bool) -> Measure:
    before, after = groups.means()
    axis = _axis(name, role, "rate", before, after, margin)
    axis.change, axis.higher_is_better = float(after.mean() - before.mean()), is_good
    if role == "description":
        return Measure(axis)
    terms, look = [Bounded.of(after, 0, 1), Bounded.of(before, 0, 1).negated()], groups.look(alpha)
    return Measure(axis, lambda scale: (lowest_sum(terms, look.scaled(scale)), highest_sum(terms, look.scaled(scale))))


def cost(groups: Groups, margin: float, alpha: float) -> Measure:
    """The ratio of the means, whose logarithm has about the spread of each sample over its own mean."""
    before, after = groups.means()
    axis = _axis("cost", "guard", "dollars", before, after, margin)
    if not (before.any() and after.any()):
        axis.change = -1 if before.any() else None
        return Measure(axis)
    change = math.log(after.mean() / before.mean())
    return _relative(axis, change, before / before.mean(), after / after.mean(), groups.look(alpha))


def model_time(groups: Groups, margin: float, alpha: float) -> Measure:
    logs = Groups(*([(unit, math.log(max(seconds, 0.001))) for unit, seconds in rows] for rows in groups))
    before, after = logs.means()
    axis = _axis("model time", "guard", "seconds", *groups.means(), margin)
    return _relative(axis, float(after.mean() - before.mean()), before, after, groups.look(alpha))


def described(name: str, before: Values, after: Values) -> Measure:
    axis = _axis(name, "description", "count", before, after, 0)
    axis.change = float(after.mean() / before.mean()) - 1 if before.mean() > 0 else None
    return Measure(axis)


def _axis(name: str, role: Role, form: Form, before: Values, after: Values, margin: float) -> Axis:
    means = {"baseline": float(np.mean(before)), "candidate": float(np.mean(after)), "change": None}
    return Axis(axis=name, role=role, form=form, margin=margin, units=len(before) + len(after), **means)  # type: ignore[arg-type]


def _relative(axis: Axis, log_change: float, before: Values, after: Values, look: Look) -> Measure:
    def interval(scale: float) -> Interval:
        half = unpaired_half_width(before, after, look.scaled(scale))
        return math.expm1(log_change - half), math.expm1(log_change + half)

    axis.change = math.expm1(log_change)
    return Measure(axis, interval)
