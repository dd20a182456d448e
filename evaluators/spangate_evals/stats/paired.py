"""Changes in a figure that each case has on both sides, such as its cost."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from spangate_evals.stats.rates import Interval

Direction = Literal["worse", "better", "same"]
"""`same` is all that is not measurably either."""

_SHORTEST_SECONDS = 0.005
"""Below this, a latency is the interpreter's switching of threads."""
_LEAST_DOLLARS = 1e-12


class Change(NamedTuple):
    estimate: float
    interval: Interval
    """95%."""
    p_value: float
    """One-sided, against no change, in the direction of the estimate."""

    def direction(self, margin: float, alpha: float) -> Direction:
        """For a relative change in which more is worse. It must be beyond noise, and its interval beyond the margin."""
        if self.p_value > alpha:
            return "same"
        return "worse" if self.interval[0] > margin else "better" if self.interval[1] < -margin else "same"


def mean_change(differences: Sequence[float]) -> Change:
    """Student's t, on two or more differences."""
    values = np.asarray(differences, float)
    mean, freedom = float(values.mean()), len(values) - 1
    error = float(values.std(ddof=1)) / math.sqrt(len(values))
    half = float(stdtrit(freedom, 0.975)) * error
    p_value = float(stdtr(freedom, -abs(mean) / error)) if error > 1e-15 else float(abs(mean) <= 1e-12)
    return Change(mean, (mean - half, mean + half), p_value)


def cost_change(baseline: Sequence[float], candidate: Sequence[float]) -> Change:
    """The relative change in the mean, which is what the bill follows."""
    before, after = np.maximum(baseline, _LEAST_DOLLARS), np.maximum(candidate, _LEAST_DOLLARS)
    ratio = float(after.mean() / before.mean())
    # What leaving out each case would do to the ratio, which is the jackknife. It allows for a few dear cases.
    influence = (after - ratio * before) / np.maximum((before.sum() - before) / (len(before) - 1), _LEAST_DOLLARS)
    low, high = mean_change((influence - influence.mean()).tolist()).interval
    p_value = mean_change(((after - before) / before.mean()).tolist()).p_value
    return Change(ratio - 1, (max(ratio - 1 + low, -1.0), ratio - 1 + high), p_value)


def latency_change(baseline: Sequence[float], candidate: Sequence[float]) -> Change:
    """The relative change in the geometric mean."""
    logs = np.log(np.maximum(candidate, _SHORTEST_SECONDS) / np.maximum(baseline, _SHORTEST_SECONDS))
    mean, (low, high), p_value = mean_change(logs.tolist())
    return Change(math.expm1(mean), (math.expm1(low), math.expm1(high)), p_value)
