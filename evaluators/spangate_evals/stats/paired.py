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
_DEALS, _DEALT_CASES = 10_000, 60
_WORTH_DEALING = 2.0
"""Standard errors. Below this, no p-value would be small enough to matter."""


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


def p_within_cases(cases: Sequence[tuple[Sequence[float], Sequence[float]]], factor: float, *, in_logs: bool) -> float:
    """One-sided, against the second side being only `factor` times the first, by dealing each case's trials at random.

    A t-test across cases cannot see a few of them change, however much: k of them give a t of about the root of k.
    """
    sides = [(np.asarray(old, float) * factor, np.asarray(new, float)) for old, new in cases]
    if in_logs:
        sides = [
            (np.log(np.maximum(old, _SHORTEST_SECONDS * factor)), np.log(np.maximum(new, _SHORTEST_SECONDS)))
            for old, new in sides
        ]
    observed = sum(float(new.mean() - old.mean()) for old, new in sides)
    pools = [(np.concatenate(side), len(side[1])) for side in sides]
    variances = np.array([pool.var(ddof=1) * (1 / size + 1 / (len(pool) - size)) for pool, size in pools])
    if observed <= _WORTH_DEALING * math.sqrt(variances.sum()) + 1e-12:
        return 1.0
    # Only the widest are dealt. The sum of the rest is as good as normal.
    random, order = np.random.default_rng(0), np.argsort(-variances)
    totals = random.normal(0, math.sqrt(variances[order[_DEALT_CASES:]].sum()), _DEALS)
    for pool, size in (pools[at] for at in order[:_DEALT_CASES]):
        dealt = random.permuted(np.tile(pool, (_DEALS, 1)), axis=1)
        totals += dealt[:, :size].mean(axis=1) - dealt[:, size:].mean(axis=1)
    return float((1 + (totals >= observed - 1e-12).sum()) / (1 + _DEALS))
