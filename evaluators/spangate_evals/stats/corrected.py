"""A pass rate from a judge's verdicts on many items and people's labels on a random few.

The estimate is power-tuned prediction-powered inference (Angelopoulos, Duchi and Zrnic, 2023), weighted by inclusion
probability. It holds for any judge: a useless one leaves the labels' own rate. Its usual normal interval is far too
narrow with few labels or few failures, so this is Clopper and Pearson's at the effective sample size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from spangate_evals.errors import EvalError
from spangate_evals.stats.agreement import Estimate
from spangate_evals.stats.arrays import Floats
from spangate_evals.stats.rates import Interval

_UNSEEN_ERRORS = 2.0
"""The judge is taken to have erred this many more times than the labels show."""
_UNLIKE = 2.0
"""A label does not speak for items that were this many times less likely to be drawn."""
LEAST_PROBABILITY = 1e-12


class Observation(NamedTuple):
    """One item that was sampled for judging."""

    judge: float | None
    """True or False, or a score from 0 to 1. None is unscored."""
    human: float | None = None
    """Only a label that is independent, on an item that was drawn at random."""
    probability: float = 1.0
    """That the item would be sampled for judging."""
    label_probability: float = 1.0
    """That it would then be drawn for labelling. Only the ratios between items matter."""
    cost_usd: float | None = None
    """All that the attempt cost, which may include review, remediation and incidents."""
    is_skipped: bool = False
    """It was drawn for labelling and got no label. People skip the hard ones, so it might be anything."""


Observations = Sequence[Observation] | Floats
"""Or an array with a row for each and a column for each field, in which NaN is None."""


@dataclass(frozen=True, kw_only=True)
class Rate:
    rate: float
    rate_ci: Interval
    items: int
    labels: int
    effective_labels: float
    """How many labels, on an even sample and with no judge, would say as much."""
    reliance: float
    """The weight that the judge earned, from 0 to 1."""
    unrepresented: float
    """The share of traffic that is of a kind so seldom drawn that it has no label. The interval lets it be anything."""
    heaviest: float = 0.0
    """The largest share that one label stands for."""
    skipped: float = 0.0
    """The share that skipped items stand for. The interval holds whatever their labels would have been."""


class Sample:
    """Observations as columns, in which NaN is unknown."""

    def __init__(self, observations: Observations) -> None:
        if not len(observations):
            raise EvalError("there are no items")
        self.rows = rows_of(observations)
        self.judge, self.human, self.probability, self.label_probability, self.cost, skipped = self.rows.T
        if any(((column < 0) | (column > 1)).any() for column in (self.judge, self.human)):
            raise EvalError("a verdict or a label must be from 0 to 1, or None")
        if not all(
            ((one >= LEAST_PROBABILITY) & (one <= 1)).all() for one in (self.probability, self.label_probability)
        ):
            raise EvalError("an inclusion probability must be above 0 and at most 1")
        if ((self.cost < 0) | np.isinf(self.cost)).any():
            raise EvalError("a cost must be a finite amount of 0 or more, or None")
        self.is_labelled = ~np.isnan(self.human)
        self.label_weights = shares(1 / (self.probability * self.label_probability)[self.is_labelled])
        self.is_skipped = (skipped > 0) & ~self.is_labelled


def rows_of(observations: Observations) -> Floats:
    if isinstance(observations, np.ndarray):
        return observations
    columns = [np.array(column, float) for column in zip(*observations, strict=True)]
    return np.array(columns).reshape(len(Observation._fields), -1).T


def altered(rows: Floats, **columns: Floats | float) -> Floats:
    """A copy, with other values for these fields."""
    rows = rows.copy(order="F")
    for name, values in columns.items():
        rows[:, Observation._fields.index(name)] = values
    return rows


def standing_in(rows: Floats) -> Floats:
    """With the judge's verdicts taken for people's labels."""
    return altered(rows, judge=np.nan, human=rows[:, 0], label_probability=1, is_skipped=0)


def corrected_rate(observations: Observations) -> Rate:
    """The share that people would pass, with its 95% interval. The labels must be of the same variant and period."""
    sample = Sample(observations)
    if not sample.is_labelled.any():
        raise EvalError("no item has a human label")
    return rate_of(sample)


def labelled_rate(observations: Sequence[Observation]) -> Rate:
    """The same estimate from the labels alone."""
    return corrected_rate([one._replace(judge=None) for one in observations])


def rate_of(sample: Sample) -> Rate:
    found = _rate_of_answers(sample)
    if not sample.is_skipped.any():
        return found
    ends = [Sample(altered(sample.rows, human=np.where(sample.is_skipped, label, sample.human))) for label in (0, 1)]
    lows, highs = zip(found.rate_ci, *(_rate_of_answers(end).rate_ci for end in ends), strict=True)
    skipped = float(ends[0].label_weights @ sample.is_skipped[ends[0].is_labelled])
    return replace(found, rate_ci=(min(lows), max(highs)), skipped=skipped)


def errors_of(sample: Sample) -> tuple[Estimate, Estimate] | None:
    """The judge's false accepts and false rejects, each as a share of all items. None if no label has a verdict."""
    judge, human = sample.judge[sample.is_labelled], sample.human[sample.is_labelled]
    if not (is_scored := ~np.isnan(judge)).any():
        return None
    judge, human, weights = judge[is_scored], human[is_scored], shares(sample.label_weights[is_scored])
    size = float(1 / (weights @ weights))
    accepts, rejects = (float(weights @ wrong) for wrong in (judge * (1 - human), (1 - judge) * human))
    return Estimate(accepts, clopper_pearson(accepts * size, size)), Estimate(
        rejects, clopper_pearson(rejects * size, size)
    )


def _rate_of_answers(sample: Sample) -> Rate:
    weights, label_weights = shares(1 / sample.probability), sample.label_weights
    is_scored = ~np.isnan(sample.judge)
    # Any stand-in for a missing verdict keeps the estimate valid, so long as it does not look at the label.
    judge = np.where(is_scored, sample.judge, sample.judge[is_scored].mean() if is_scored.any() else 0.0)
    human, judged = sample.human[sample.is_labelled], judge[sample.is_labelled]
    human_mean, judged_mean = label_weights @ human, label_weights @ judged
    human, judged = human - human_mean, judged - judged_mean

    # Each is one over an effective sample size.
    of_labels = label_weights @ label_weights
    of_items = min(weights @ weights, of_labels)
    unseen = _UNSEEN_ERRORS * of_labels
    reliance = float(np.clip(label_weights @ (human * judged) / (label_weights @ judged**2 + unseen), 0, 1))
    # Rounded, or weights that sum to a hair under 1 would say that something failed when nothing did.
    rate = round(float(np.clip(human_mean + reliance * (weights @ judge - judged_mean), 0, 1)), 14)

    variance = of_labels
    if (spread := label_weights @ human**2) > 1e-12:
        residuals = (human - reliance * judged) ** 2
        # Weighted as a mean and as a variance, they differ where the heavy items are also the doubtful ones.
        unexplained, whole = (
            max(label_weights @ squares, label_weights**2 @ squares / of_labels) for squares in (residuals, human**2)
        )
        variance = ((of_labels - of_items) * (unexplained + unseen * reliance**2) + of_items * whole) / spread
    effective = float(1 / variance)
    low, high = clopper_pearson(rate * effective, effective)
    chances = sample.probability * sample.label_probability
    unrepresented = float(weights @ (chances < chances[sample.is_labelled].min() / _UNLIKE))
    return Rate(
        rate=rate,
        rate_ci=(low * (1 - unrepresented), high + (1 - high) * unrepresented),
        items=len(judge),
        labels=len(human),
        effective_labels=effective,
        reliance=reliance,
        unrepresented=unrepresented,
        heaviest=float(label_weights.max()),
    )


def clopper_pearson(passes: float, n: float) -> Interval:
    fails = n - passes
    low = betaincinv(passes, fails + 1, 0.025) if passes > 1e-9 else 0.0
    high = betaincinv(passes + 1, fails, 0.975) if fails > 1e-9 else 1.0
    return float(low), float(high)


def shares(weights: Floats) -> Floats:
    return weights / (weights.sum() or 1.0)
