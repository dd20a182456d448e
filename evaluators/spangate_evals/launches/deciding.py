"""From axes and their intervals to a verdict, for a shadow and an experiment alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spangate.launches import MAX_RUNS
from spangate_evals.errors import counted
from spangate_evals.launches.findings import EXIT_CODES, Axis, Decision, Finding, Verdict
from spangate_evals.reports.figures import change_of, margin_of
from spangate_evals.stats.rates import Interval

QUALITY_ALPHA = 0.035
"""Shared by the measures of quality."""
GUARD_ALPHA = 0.003
"""For each of cost, model time, truncation, refusal and errors. With quality's, that makes 5%."""

ENDINGS = {"truncation": "truncated", "refusal": "refused", "error rate": "errored"}
"""Each axis, and the flag of a run that it counts."""
ANY_COST = "share of runs with a cost"
"""The axis for cost where one side is free, so that there is no ratio."""
LEAST_SECONDS = 0.001
"""So that every time has a logarithm."""

_MOST_RUNS = 10_000_000


class Measure(NamedTuple):
    axis: Axis
    interval: Callable[[float], Interval] | None = None
    """With so many times the data."""

    def at(self, scale: float) -> Axis:
        if self.interval is None:
            return self.axis
        axis = replace(self.axis, interval=self.interval(scale))
        return replace(axis, finding=_finding(axis))


@dataclass
class Measured:
    """What a comparison has gathered so far."""

    measures: list[Measure] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    """Why more runs like these might never decide."""


def decide(found: Measured, runs: int, units: int, *, violation: str | None = None, cure: str) -> Decision:
    """`cure` says how to get a measure of quality, where there is none."""
    measures, refusals = found.measures, found.refusals
    axes = [one.at(1) for one in measures]
    verdict, more = _verdict(axes), None
    reasons = [_said(axis) for finding in ("worse", "better") for axis in axes if axis.finding == finding]
    if violation:
        verdict, reasons = "worse", [violation, *reasons, *refusals]
    elif refusals:
        verdict, reasons = "refused", list(refusals)
    elif verdict == "equivalent":
        reasons = ["within the margins: " + ", ".join(axis.axis for axis in axes if axis.finding == "equivalent")]
    elif verdict == "better":
        reasons += [_said(axis) for axis in axes if axis.role == "quality" and axis.finding != "better"]
    elif verdict == "not yet known" and not runs:
        reasons = ["there are no runs to compare yet"]
    elif verdict == "not yet known" and not any(axis.role == "quality" for axis in axes):
        reasons.insert(0, f"nothing measures quality, so no number of runs can show that it held; {cure}")
    elif verdict == "not yet known":
        more = _more_runs(measures, runs)
        waiting = [axis for axis in axes if axis.finding == "not yet known" and axis.role != "signal"]
        reasons += [_said(axis) for axis in waiting if axis.role == "quality" or _leans_worse(axis)]
        reasons[:0] = [_forecast(more, runs, units)] if more else found.obstacles or [_impasse(waiting)]
    if verdict in ("better", "equivalent"):
        doubts = [axis for axis in axes if axis.role == "signal" and axis.finding == "not yet known"]
        reasons += [_said(axis) for axis in doubts if _leans_worse(axis)]
    return Decision(verdict=verdict, exit_code=EXIT_CODES[verdict], reasons=reasons, more_runs=more, axes=axes)


def _forecast(more: int, runs: int, units: int) -> str:
    said = f"about {counted(more, 'more run')} would decide, if they go like these"
    if runs > 2 * units:
        said += f" and come from about {counted(math.ceil(more * units / runs), 'new unit')}"
    if runs + more > MAX_RUNS:
        said += f"; a report covers only {MAX_RUNS:,}, so it may take a wider margin"
    return said


def _impasse(waiting: Sequence[Axis]) -> str:
    if any(axis.bounds for axis in waiting):
        cure = "shadow the model alone, mark tools that only read as read_only, or run an experiment"
        return f"too many runs did not finish for more like them to decide; {cure}"
    return "a difference is so near its margin that no likely number of runs would decide"


def _gains(axis: Axis) -> Interval:
    low, high = axis.interval or (-math.inf, math.inf)
    return (low, high) if axis.higher_is_better else (-high, -low)


def _finding(axis: Axis) -> Finding:
    """As in the gate, any measurable change in a rate counts, and cost and time must move by more than their margin."""
    (low, high), beyond = _gains(axis), 0 if axis.form == "rate" else axis.margin
    if -axis.margin <= low and high <= axis.margin:
        return "equivalent"
    return "better" if low > beyond else "worse" if high < -beyond else "not yet known"


def _leans_worse(axis: Axis) -> bool:
    return axis.change is None or (-axis.change if axis.higher_is_better else axis.change) > axis.margin


def _verdict(axes: Sequence[Axis]) -> Verdict:
    found = {axis.finding for axis in axes}
    if "worse" in found:
        return "trade-off" if "better" in found else "worse"
    quality, guards = ([axis for axis in axes if axis.role == role] for role in ("quality", "guard"))
    if not quality or any(_gains(axis)[0] < -axis.margin for axis in quality):
        return "not yet known"
    if "better" in found:
        return "not yet known" if any(map(_leans_worse, guards)) else "better"
    return "equivalent" if all(axis.finding == "equivalent" for axis in quality + guards) else "not yet known"


def _more_runs(measures: Sequence[Measure], runs: int) -> int | None:
    def decides(more: float) -> bool:
        return _verdict([one.at(1 + more / runs) for one in measures]) != "not yet known"

    few, many = 1.0, float(_MOST_RUNS)
    if not decides(many):
        return None
    while many > 1.1 * few:
        middle = math.sqrt(few * many)
        few, many = (few, middle) if decides(middle) else (middle, many)
    return int(float(f"{math.ceil(many):.2g}"))


def _said(axis: Axis) -> str:
    change = change_of(axis.form, axis.change, axis.interval)
    if axis.finding in ("better", "worse"):
        return f"{axis.axis} is {axis.finding}: {change}"
    held = "is not worse" if _gains(axis)[0] >= -axis.margin else "may be worse"
    return f"{axis.axis} {held} by more than its margin of {margin_of(axis.form, axis.margin)}: {change}"
