"""An experiment's axes, each from two independent groups of units."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spangate.launches import AssignedRun
from spangate_evals.launches.deciding import LEAST_SECONDS, Measure
from spangate_evals.launches.findings import Axis, Form, Role
from spangate_evals.launches.units import by_unit, numbered
from spangate_evals.stats.anytime import Bounded, Look, highest_sum, lowest_sum, unpaired_half_width
from spangate_evals.stats.arrays import Floats, Integers
from spangate_evals.stats.rates import Interval


class Group(NamedTuple):
    """One side's runs that have a value. There is at least one."""

    units: Integers
    values: Floats


class Groups(NamedTuple):
    control: Group
    variant: Group

    def means(self) -> tuple[Floats, Floats]:
        return by_unit(*self.control), by_unit(*self.variant)

    def look(self, alpha: float) -> Look:
        return Look(len(self.control.units) + len(self.variant.units), alpha)

    def changed(self, change: Callable[[Floats], Floats]) -> "Groups":
        return Groups(*(Group(units, change(values)) for units, values in self))


class Sides:
    """The control's runs and a variant's."""

    def __init__(self, control: Sequence[AssignedRun], variant: Sequence[AssignedRun]) -> None:
        self.runs = control, variant
        self.units = [numbered([run.assignments[0].unit for run in runs]) for runs in self.runs]

    def groups(self, value: Callable[[AssignedRun], float | None]) -> Groups | None:
        """None unless both have a run with a value."""
        groups = []
        for units, runs in zip(self.units, self.runs, strict=True):
            values = np.array(list(map(value, runs)), float)
            if not (is_known := ~np.isnan(values)).any():
                return None
            groups.append(Group(units[is_known], values[is_known]))
        return Groups(*groups)


def rate(name: str, role: Role, groups: Groups, margin: float, alpha: float, *, is_good: bool) -> Measure:
    before, after = groups.means()
    axis = _axis(name, role, "rate", before, after, margin)
    axis.change, axis.higher_is_better = float(after.mean() - before.mean()), is_good
    terms, look = [Bounded.of(after, 0, 1), Bounded.of(before, 0, 1).negated()], groups.look(alpha)
    return Measure(axis, lambda scale: (lowest_sum(terms, look.scaled(scale)), highest_sum(terms, look.scaled(scale))))


def cost(groups: Groups, margin: float, alpha: float) -> Measure:
    """The ratio of the means, whose logarithm has about the spread of each sample over its own mean. Neither is 0."""
    before, after = groups.means()
    axis = _axis("cost", "guard", "dollars", before, after, margin)
    change = math.log(after.mean() / before.mean())
    return _relative(axis, change, before / before.mean(), after / after.mean(), groups.look(alpha))


def model_time(groups: Groups, margin: float, alpha: float) -> Measure:
    before, after = groups.changed(lambda seconds: np.log(np.maximum(seconds, LEAST_SECONDS))).means()
    axis = _axis("model time", "guard", "seconds", *groups.means(), margin)
    return _relative(axis, float(after.mean() - before.mean()), before, after, groups.look(alpha))


def described(name: str, before: Floats, after: Floats) -> Measure:
    axis = _axis(name, "description", "count", before, after, 0)
    axis.change = float(after.mean() / before.mean()) - 1 if before.mean() > 0 else None
    return Measure(axis)


def _axis(name: str, role: Role, form: Form, before: Floats, after: Floats, margin: float) -> Axis:
    units, old, new = len(before) + len(after), float(before.mean()), float(after.mean())
    return Axis(axis=name, role=role, form=form, margin=margin, units=units, baseline=old, candidate=new, change=None)


def _relative(axis: Axis, log_change: float, before: Floats, after: Floats, look: Look) -> Measure:
    def interval(scale: float) -> Interval:
        half = unpaired_half_width(before, after, look.scaled(scale))
        return math.expm1(log_change - half), math.expm1(log_change + half)

    axis.change = math.expm1(log_change)
    return Measure(axis, interval)
