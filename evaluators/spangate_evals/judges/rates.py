"""The pass rate that may be shown for a judge's verdicts on one variant and period."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from spangate_evals.errors import counted
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.licence import Licence
from spangate_evals.judges.standing import LEAST_LABELS, standing_of
from spangate_evals.policy import MAX_MISSING
from spangate_evals.stats.corrected import Observation, corrected_rate
from spangate_evals.stats.rates import Interval


@dataclass(frozen=True, kw_only=True)
class JudgedRate:
    basis: Literal["corrected", "licensed", "none"] = "none"
    """A licensed judge's interval is of its own pass rate, and does not allow for its bias."""
    rate: float | None = None
    rate_ci: Interval | None = None
    refusal: str | None = None
    items: int
    unscored: int
    labels: int
    labels_needed: int
    """At least this many more, before the rate can be corrected."""


def judged_rate(
    judge: Judge,
    licence: Licence | None,
    observations: Sequence[Observation],
    *,
    models: Collection[str] = (),
    labels: str | None = None,
) -> JudgedRate:
    """`models` and `labels` are as for `standing_of`."""
    labelled = sum(one.human is not None for one in observations)
    unscored = [one for one in observations if one.judge is None]
    rate = corrected_rate(observations) if labelled else None
    needed = max(LEAST_LABELS - labelled, 0)
    cure = f"label {counted(needed, 'more item')} at random"
    if is_lopsided := rate is not None and rate.unrepresented > MAX_MISSING:
        needed, cure = max(needed, 1), "label some of the items that were least likely to be sampled, which have none"
    found = JudgedRate(items=len(observations), unscored=len(unscored), labels=labelled, labels_needed=needed)
    standing = standing_of(judge, licence, models=models, labels=labels, random_labels=0 if is_lopsided else labelled)
    if standing.use == "none":
        return replace(found, refusal=f"{standing.objection}; or {cure}")
    if not observations:
        return replace(found, refusal="nothing was judged")
    if standing.use == "licensed":
        if _weight(unscored) > (MAX_MISSING + 1e-9) * _weight(observations):
            problem = f"{len(unscored):,} of {counted(len(observations), 'verdict')} are unscored"
            return replace(found, refusal=f"{problem}, and they stand for more than {MAX_MISSING:.0%} of the items")
        # A licensed judge stands in for the people.
        rate = corrected_rate([Observation(None, one.judge, one.probability) for one in observations])
    assert rate is not None
    return replace(found, basis=standing.use, rate=rate.rate, rate_ci=rate.rate_ci)


def _weight(observations: Sequence[Observation]) -> float:
    return sum(1 / one.probability for one in observations)
