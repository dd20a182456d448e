"""The pass rate that may be shown for a judge's verdicts on one variant and period."""

from dataclasses import dataclass, replace
from typing import Literal, Unpack

import numpy as np

from spangate_evals.errors import counted
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.licence import Licence
from spangate_evals.judges.standing import LEAST_LABELS, Circumstances, standing_of
from spangate_evals.policy import MAX_MISSING
from spangate_evals.stats.arrays import Floats
from spangate_evals.stats.corrected import Observations, Rate, corrected_rate, rows_of, standing_in
from spangate_evals.stats.rates import Interval

_MOST_FOR_ONE_LABEL = 0.25
"""Of the traffic. Past that the interval still holds, but the rate is little more than that label."""


@dataclass(frozen=True, kw_only=True)
class JudgedRate:
    basis: Literal["corrected", "licensed", "none"] = "none"
    """A licensed judge's interval is of its own pass rate, and does not allow for its bias."""
    rate: float | None = None
    rate_ci: Interval | None = None
    effective: float | None = None
    """How many labels, on an even sample and with no judge, would say as much."""
    refusal: str | None = None
    items: int
    unscored: int
    labels: int
    labels_needed: int
    """At least this many more, before the rate can be corrected."""


def judged_rate(
    judge: Judge, licence: Licence | None, observations: Observations, **circumstances: Unpack[Circumstances]
) -> JudgedRate:
    """The keywords are those of `standing_of`."""
    rows = rows_of(observations)
    found = _counts(rows)
    rate = corrected_rate(rows) if found.labels else None
    needed = max(LEAST_LABELS - found.labels, 0)
    cure = f"label {counted(needed, 'more item')} at random"
    if rate and not needed and (lacking := _what_is_lacking(rate)):
        needed, cure = 1, lacking
    found = replace(found, labels_needed=needed)
    standing = standing_of(judge, licence, random_labels=0 if needed else found.labels, **circumstances)
    if standing.use == "none":
        return replace(found, refusal=f"{standing.objection}; or {cure}")
    if standing.use == "licensed":
        own = uncorrected_rate(rows)
        if own.refusal:
            return replace(found, refusal=own.refusal + f"; {cure}" * bool(own.unscored))
        return replace(own, basis="licensed", labels_needed=needed)
    assert rate is not None
    return replace(found, basis="corrected", rate=rate.rate, rate_ci=rate.rate_ci, effective=rate.effective_labels)


def uncorrected_rate(rows: Floats) -> JudgedRate:
    """Of verdicts that may be taken as they are, such as a code grader's. It leaves `basis` to the caller."""
    found, weights = _counts(rows), 1 / rows[:, 2]
    if not found.items:
        return replace(found, refusal="nothing was judged")
    if weights @ np.isnan(rows[:, 0]) > (MAX_MISSING + 1e-9) * weights.sum():
        problem = f"{found.unscored:,} of {counted(found.items, 'verdict')} are unscored"
        return replace(found, refusal=f"{problem}, and they stand for more than {MAX_MISSING:.0%} of the items")
    rate = corrected_rate(standing_in(rows))
    return replace(found, rate=rate.rate, rate_ci=rate.rate_ci, effective=rate.effective_labels)


def _what_is_lacking(rate: Rate) -> str | None:
    """In labels that are enough in number."""
    if rate.skipped > MAX_MISSING:
        return f"label the items that were drawn and not labelled, which stand for {rate.skipped:.0%} of them all"
    if rate.unrepresented > MAX_MISSING or rate.heaviest > _MOST_FOR_ONE_LABEL:
        return "label some of the newest items or those least likely to be sampled, which have too few"
    return None


def _counts(rows: Floats) -> JudgedRate:
    unscored, unlabelled = np.isnan(rows[:, :2]).sum(0).tolist()
    return JudgedRate(items=len(rows), unscored=unscored, labels=len(rows) - unlabelled, labels_needed=0)
