"""Intervals that hold however often they are looked at. Each takes one value for each independent unit.

They share one threshold, Robbins's normal mixture (Waudby-Smith et al., 2024, "Time-uniform central limit theory").
It is exact for normal data and asymptotic otherwise; `benchmarks/launches.py` measures it on small, skewed samples.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import gammaln

from spangate_evals.stats.arrays import Floats
from spangate_evals.stats.rates import LEAST_FOR_MEAN, Interval

_MIXTURE = 0.05
"""Makes the threshold lowest at a few hundred runs. It rises very slowly after that."""


@dataclass(frozen=True)
class Look:
    runs: int
    """The clock is runs, and not units, since a unit that gains a turn gives another chance of a false alarm."""
    alpha: float
    scale: float = 1.0
    """To see what the interval would be with this many times the data."""

    @property
    def threshold(self) -> float:
        """For a squared z, or twice a log likelihood ratio."""
        time = _MIXTURE * max(self.runs, 1) * self.scale
        return (1 + 1 / time) * math.log((1 + time) / self.alpha**2)

    def scaled(self, scale: float) -> Self:
        return replace(self, scale=scale)


class Bounded(NamedTuple):
    """A sample that lies from `low` to `high`, as its distinct values."""

    values: Floats
    counts: Floats
    low: float
    high: float

    @classmethod
    def of(cls, sample: ArrayLike, low: float, high: float) -> "Bounded":
        values, counts = np.unique(np.round(np.asarray(sample, float), 4), return_counts=True)
        return cls(values, counts.astype(float), low, high)

    def negated(self) -> "Bounded":
        return Bounded(-self.values, self.counts, -self.high, -self.low)


def highest_sum(samples: Sequence[Bounded], look: Look) -> float:
    """The upper limit of the sum of independent samples' means, by empirical likelihood.

    Weight may move to a bound that was never seen, so a sample with no spread still has a wide interval.
    """
    budget = look.threshold / 2 / look.scale

    def total(log_price: float, part: int) -> float:
        return sum(_tilt(one, math.exp(log_price))[part] for one in samples)

    if total(-20, 1) <= budget:
        return float(sum(one.high for one in samples))
    return total(brentq(lambda at: math.sqrt(max(total(at, 1), 0)) - math.sqrt(budget), -20, 10, xtol=1e-6), 0)


def lowest_sum(samples: Sequence[Bounded], look: Look) -> float:
    return -highest_sum([one.negated() for one in samples], look)


def _tilt(sample: Bounded, price: float) -> tuple[float, float]:
    """The mean and the lost log likelihood of the weights that trade one for the other at this price."""
    gaps, masses = sample.high - sample.values, price * sample.counts
    # The weights are masses / (gaps + shift). Newton's method on one over their sum climbs to where that is 1.
    step = float(masses.sum())
    shift = max(float((masses - gaps).max()), step - float(gaps.max()), 1e-30)
    while (excess := float((weights := masses / (gaps + shift)).sum()) - 1) > 1e-13:
        shift += excess * (1 + excess) / float(weights @ (1 / (gaps + shift)))
    return sample.high + shift - step, float(sample.counts @ np.log((gaps + shift) / step))


def paired_ratio(above: Floats, below: Floats, look: Look) -> Interval:
    """For the ratio of two paired totals, by Fieller's method.

    The spread is taken about each ratio that is tried, so a few huge units widen the interval and cannot decide it.
    One more unit, of a typical size, is allowed to differ wholly, so that exact agreement is not certainty.
    """
    z2 = look.threshold / look.scale
    top, bottom, squares = float(above.sum()), float(below.sum()), float(below @ below)
    a, b = bottom**2 - z2 * squares, top * bottom - z2 * float(above @ below)
    c = top**2 - z2 * (float(above @ above) + (squares / bottom) ** 2 / look.scale)
    if a <= 0:
        return -math.inf, math.inf
    root = math.sqrt(max(b * b - a * c, 0))
    return (b - root) / a, (b + root) / a


def paired_mean(values: Floats, look: Look) -> Interval:
    """For values with no bounds, on a scale where 1 is a large difference, such as logarithms."""
    return paired_ratio(values, np.ones(len(values)), look)


def unpaired_half_width(one: Floats, other: Floats, look: Look) -> float:
    """For a difference of means, on a scale as for `paired_mean`.

    A small sample that has missed a long tail looks both low and steady, so the pooled spread is a floor.
    """
    sizes = np.array([len(one), len(other)]) * look.scale
    if min(sizes) < LEAST_FOR_MEAN:
        return math.inf
    variances = np.array([one.var(), other.var()]) * sizes / (sizes - 1)
    pooled = float(variances @ sizes / sizes.sum())
    return math.sqrt(look.threshold * (max((variances / sizes).sum(), (pooled / sizes).sum()) + (sizes**-2.0).sum()))


def sample_ratio_p(counts: Sequence[int], shares: Sequence[float]) -> float:
    """A p-value for counts against their planned shares that may be checked after every unit.

    It is one over the Bayes factor under a Dirichlet prior (Lindon and Malek, 2022), and is exact.
    """
    seen, planned = np.array(counts, float), np.array(shares) / sum(shares)
    prior = np.maximum(20 * planned, 0.5)
    mixed = gammaln(prior + seen).sum() - gammaln((prior + seen).sum()) - gammaln(prior).sum() + gammaln(prior.sum())
    return math.exp(min(float(seen @ np.log(planned) - mixed), 0))
