"""A shadow's axes other than quality: cost, model time, and how the runs ended."""

from collections.abc import Callable, Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from spangate.launches import Margins, Pair, Side
from spangate_evals.errors import counted
from spangate_evals.launches import paired
from spangate_evals.launches.deciding import ANY_COST, ENDINGS, GUARD_ALPHA, Measure, Measured
from spangate_evals.launches.paired import Runs
from spangate_evals.launches.review import STOPPED, matched_cost
from spangate_evals.launches.units import numbered
from spangate_evals.policy import MAX_MISSING


def add_guards(pairs: Sequence[Pair], margins: Margins, found: Measured) -> None:
    """`pairs` are those that can be compared."""
    # What a crashed run would have spent is unknown, on production's side too.
    spending = _Columns([pair for pair in pairs if not pair.production.errored])
    if spending.pairs:
        _add_cost(spending, margins, found)
    times, is_whole = spending.known(attrgetter("model_s"))
    if times.production.any():
        found.measures.append(paired.model_time(times, is_whole, margins.time))
    found.measures += _endings(_Columns(pairs), margins.quality) if pairs else []


class _Columns:
    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.pairs, self._units = pairs, numbered([pair.unit for pair in pairs])
        self._sides = [pair.production for pair in pairs], [pair.candidate for pair in pairs]
        self.statuses = np.array([pair.status for pair in pairs], str)

    def of(self, value: Callable[[Side], float | None]) -> Runs:
        return Runs(self._units, *(np.array(list(map(value, sides)), float) for sides in self._sides))

    def known(self, amount: Callable[[Side], float | None]) -> tuple[Runs, NDArray[np.bool_]]:
        """The runs with both amounts, and whether each is whole. One that is not has spent at least nothing."""
        runs, is_whole = self.of(amount), self.statuses == "completed"
        runs.candidate[np.isnan(runs.candidate) & ~is_whole] = 0
        is_known = ~np.isnan(runs.production + runs.candidate)
        return runs.where(is_known), is_whole[is_known]


def _add_cost(spending: _Columns, margins: Margins, found: Measured) -> None:
    pairs, (costs, is_whole) = spending.pairs, spending.known(matched_cost)
    if not any(pair.production.cost_usd or pair.candidate.cost_usd for pair in pairs):
        found.notes.append("Cost is not compared: neither side's runs have any that is known.")
    elif (unpriced := len(pairs) - len(is_whole)) > MAX_MISSING * len(pairs):
        share = f"{unpriced:,} of {counted(len(pairs), 'run')}"
        found.refusals.append(f"{share} have a call with no price on one side; give its model one under `prices`")
    elif not costs.production.any():
        paying = costs._replace(candidate=np.sign(costs.candidate))
        found.measures.append(paired.rate(ANY_COST, "guard", paying, margins.quality, GUARD_ALPHA, is_good=False))
    else:
        found.measures.append(paired.cost("cost", "guard", costs, is_whole, margins.cost))
        if any(pair.candidate.matched_cost_usd is not None for pair in pairs):
            measured = spending.known(attrgetter("cost_usd"))
            found.measures.append(paired.cost("cost as measured", "description", *measured, margins.cost))
            found.notes.append("Cost is at production's cache hit rate, since a shadow's own cache is not like it.")
        else:
            found.notes.append(
                "Cost is as measured, and a shadow may find the prompt cache colder than production does."
            )


def _endings(columns: _Columns, margin: float) -> list[Measure]:
    measures = []
    for name, flag in ENDINGS.items():
        runs = columns.of(attrgetter(flag))
        if flag == "errored":
            runs.candidate[columns.statuses == "failed"] = 1
        runs.candidate[np.isin(columns.statuses, STOPPED)] = np.nan
        measures.append(paired.rate(name, "guard", runs, margin, GUARD_ALPHA, is_good=False))
    return measures
