"""Whether a candidate passes less often than a baseline on the same cases, and how small a drop could be seen."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from spangate_evals.stats.arrays import Floats
from spangate_evals.stats.rates import Count

POWER = 0.8
_BROKEN_RATE = 0.03
"""How often a broken case still passes."""
_BROKEN_SHARE = 0.05
"""The share of cases that a change is expected to break, if it breaks any."""
_PRIOR = 0.5
_WEIGHT_POLE = 1.3
"""A failure of a reliable case says more than one of a flaky case, so it counts up to four times as much."""
_MAX_DRAWS = 200_000


class QualityTest(NamedTuple):
    p_worse: float
    """Of the two statistics together."""
    p_better: float
    """Of the plain total of passes."""


def permutation_test(baseline: Sequence[Count], candidate: Sequence[Count], alpha: float = 0.03) -> QualityTest:
    """Deal each case's trials between the sides again and again, and see how unusual the real deal is.

    A weighted total of passes sees every case slipping a little. A likelihood ratio sees a few cases breaking. The
    smaller of their p-values is itself ranked among the deals, so using both costs no false alarms. `alpha` is the
    level at which the result will be read, and sets only the number of deals.
    """
    draws = min(max(math.ceil(300 / alpha), 10_000), _MAX_DRAWS)
    random = np.random.default_rng(0)
    statistics = np.zeros((draws + 1, 3))  # The first row is what happened.
    # Cases with the same trials and pooled passes are alike, so the work does not grow with the suite.
    groups: dict[tuple[int, int, int], Counter[int]] = {}
    for (before, n), (after, m) in zip(baseline, candidate, strict=True):
        if 0 < before + after < n + m:
            groups.setdefault((n, m, before + after), Counter())[after] += 1
    for key, seen in sorted(groups.items()):
        fewest, chances, values = _deals(*key)
        statistics[0] += sum(values[after - fewest] * cases for after, cases in seen.items())
        if seen.total() < 2 * len(chances):
            picks = np.searchsorted(np.cumsum(chances)[:-1], random.random((seen.total(), draws)))
            statistics[1:] += np.take(values, picks, axis=0).sum(axis=0)
        else:
            statistics[1:] += random.multinomial(seen.total(), chances, draws) @ values
    drop, slipped, broke = statistics.T
    smaller = np.minimum(_p_values(slipped), _p_values(broke))
    return QualityTest(float(np.mean(smaller <= smaller[0])), float(np.mean(drop <= drop[0] + 1e-9)))


def evidence_of_breaking(baseline: Count, candidate: Count) -> float:
    """The log of how much likelier the candidate's trials are if the case broke than if it is as it was."""
    (before, n), (after, m) = baseline, candidate
    broken = after * math.log(_BROKEN_RATE) + (m - after) * math.log1p(-_BROKEN_RATE)
    a, b = before + _PRIOR, n - before + _PRIOR
    return broken - _log_beta(a + after, b + m - after) + _log_beta(a, b)


class Sensitivity:
    """What drop the test finds four times in five, when every case's pass rate falls by the same factor.

    This is a normal approximation for the plain total of passes at half of `alpha`, which the test does better than.
    """

    def __init__(self, baseline: Sequence[Count], candidate: Sequence[Count], alpha: float) -> None:
        (before, self._n), (after, self._m) = np.array(baseline, float).T, np.array(candidate, float).T
        passes, trials = before + after, self._n + self._m
        # Unbiased for each case's rate and its square, if nothing changed.
        self._rate, self._square = passes / trials, passes * (passes - 1) / (trials * (trials - 1))
        self._z = NormalDist().inv_cdf(1 - alpha / 2)
        self.rate = float(self._rate.mean())

    def smallest_drop(self) -> float | None:
        """None if even a fall to zero might be missed."""
        if not self.sees(self.rate):
            return None
        low, high = 0.0, self.rate
        for _ in range(20):
            middle = (low + high) / 2
            low, high = (low, middle) if self.sees(middle) else (middle, high)
        return high

    def cases_needed(self, drop: float) -> int | None:
        cases = len(self._rate)
        return next((size for size in _sizes(cases) if self.sees(drop, cases=size / cases)), None)

    def trials_needed(self, drop: float) -> int | None:
        """For each case, on each side that has fewer."""
        return next((size for size in _sizes(int(min(self._n.min(), self._m.min()))) if self.sees(drop, size)), None)

    def sees(self, drop: float, trials: int = 0, cases: float = 1.0) -> bool:
        if self.rate <= 0:
            return False
        n, m, rate, square = np.maximum(self._n, trials), np.maximum(self._m, trials), self._rate, self._square
        kept = max(1 - drop / self.rate, 0.0)
        before, after = rate - square, kept * rate - kept**2 * square
        across = rate + kept * rate - 2 * kept * square
        # The permutation's variance follows from the expected number of pairs of trials that disagree.
        disagreeing = n * (n - 1) * before + m * (m - 1) * after + n * m * across
        null = float(np.sum(disagreeing / (n * m * (n + m - 1)))) * cases
        real = float(np.sum(before / n + after / m)) * cases
        continuity = float(np.mean(1 / n + 1 / m)) / 2
        shift = (1 - kept) * float(rate.sum()) * cases - continuity
        return shift >= self._z * math.sqrt(null) + NormalDist().inv_cdf(POWER) * math.sqrt(max(real, 0))


@functools.lru_cache(maxsize=4096)
def _deals(n: int, m: int, passes: int) -> tuple[int, Floats, Floats]:
    """The fewest passes that the candidate could be dealt; then for each number, its chance and statistics."""
    dealt = range(max(passes - n, 0), min(passes, m) + 1)
    ways = np.array([_log_choose(m, after) + _log_choose(n, passes - after) for after in dealt])
    chances = np.exp(ways - ways.max())
    drops = np.array([(passes - after) / n - after / m for after in dealt])
    weight = 1 / (_WEIGHT_POLE - passes / (n + m))
    evidence = np.array([evidence_of_breaking((passes - after, n), (after, m)) for after in dealt])
    mixture = np.logaddexp(math.log1p(-_BROKEN_SHARE), math.log(_BROKEN_SHARE) + evidence)
    return dealt[0], chances / chances.sum(), np.column_stack([drops, weight * drops, mixture])


def _p_values(values: Floats) -> Floats:
    """For each value, the share that are at least as large. Rounding error must not break a tie."""
    ordered = np.sort(values)
    return 1 - np.searchsorted(ordered, values - 1e-9) / len(values)


def _sizes(start: int) -> list[int]:
    """Ever larger, by a twentieth or by one, up to a million."""
    sizes = [start + 1]
    while sizes[-1] < 10**6:
        sizes.append(max(sizes[-1] + 1, sizes[-1] * 21 // 20))
    return sizes


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
