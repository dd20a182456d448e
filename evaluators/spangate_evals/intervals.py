"""95% intervals that need no numerical library, so that the collector can start without one."""

import math
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)
_NORMAL_FROM = 30


def wilson(count: int, total: int) -> tuple[float, float]:
    """For a share."""
    if not total:
        return 0.0, 1.0
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return 0.0 if count == 0 else centre - half, 1.0 if count == total else centre + half


def of_mean(mean: float | None, deviation: float | None, count: int) -> tuple[float, float] | None:
    """None for a sample so small that a mean of costs, which are skewed, is far from normal."""
    if mean is None or deviation is None or count < _NORMAL_FROM:
        return None
    half = _Z * deviation / math.sqrt(count)
    return mean - half, mean + half
