"""Rates and ranks. Nothing here needs numpy, so that a run starts quickly."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

Interval = tuple[float, float]
Count = tuple[int, int]
"""One case's passes and scored trials."""

Z95 = NormalDist().inv_cdf(0.975)
LEAST_FOR_MEAN = 30
_UNSEEN_CASES = 10


def wilson(successes: float, n: float) -> Interval:
    """The 95% score interval of a proportion."""
    rate, spread = successes / n, Z95**2 / n
    centre = (rate + spread / 2) / (1 + spread)
    half = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    return max(min(centre - half, rate), 0.0), min(max(centre + half, rate), 1.0)


def pass_rate(counts: Sequence[Count]) -> float:
    """Each case weighs the same, however many trials it has."""
    return fmean(passes / trials for passes, trials in counts)


def pass_rate_interval(counts: Sequence[Count]) -> Interval:
    """Wilson's interval at the effective sample size, since trials of one case are not independent."""
    cases, rate = len(counts), pass_rate(counts)
    squares = math.fsum((passes / trials - rate) ** 2 for passes, trials in counts)
    effective: float = cases
    if squares > 1e-12:
        # More cases at the greatest variance allow for a rare kind of case that the sample happens to lack.
        variance = (squares + _UNSEEN_CASES * rate * (1 - rate)) / (cases - 1 + _UNSEEN_CASES)
        effective = min(cases * rate * (1 - rate) / variance, sum(trials for _, trials in counts))
    return wilson(rate * effective, effective)


def pass_hat_k(counts: Sequence[Count], k: int) -> float | None:
    """The chance that k trials of a case all pass (Yao et al., 2024), over the cases that have k."""
    chances = [math.comb(passes, k) / math.comb(trials, k) for passes, trials in counts if trials >= k]
    return fmean(chances) if chances else None


def majority_rate(counts: Sequence[Count]) -> float:
    return fmean(2 * passes > trials for passes, trials in counts)


def flake_rate(counts: Sequence[Count]) -> float | None:
    """The share of cases that both passed and failed. One trial cannot show it."""
    flaky = [0 < passes < trials for passes, trials in counts if trials > 1]
    return fmean(flaky) if flaky else None


def p95(values: Sequence[float]) -> float:
    """Nearest rank: with 19 values or fewer it is the largest."""
    return sorted(values)[-(-95 * len(values) // 100) - 1]


def mean_interval(mean: float | None, deviation: float | None, count: int) -> Interval | None:
    """None for a sample so small that a mean of costs, which are skewed, is far from normal."""
    if mean is None or deviation is None or count < LEAST_FOR_MEAN:
        return None
    half = Z95 * deviation / math.sqrt(count)
    return mean - half, mean + half
