"""How far two raters agree. A table has a row for each of one's labels and a column for each of the other's."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spangate_evals.stats.rates import Interval

Floats = NDArray[np.float64]

_DRAWS = 20_000
_PRIOR_ITEMS = 2.0
"""Spread over the cells. For two labels that is Jeffreys' prior."""


class Estimate(NamedTuple):
    value: float
    interval: Interval


def kappa(table: ArrayLike, *, quadratic: bool = False) -> Estimate | None:
    """Cohen's kappa and its 95% Dirichlet interval. None where both raters only ever give one and the same label."""
    counts = np.asarray(table, float)
    steps = np.subtract.outer(*[np.arange(len(counts))] * 2)
    penalties = (steps**2 if quadratic else steps != 0).astype(float)
    if not counts.sum(1) @ penalties @ counts.sum(0):
        return None

    def of(shares: Floats) -> Floats:
        by_chance = (shares.sum(-1) @ penalties * shares.sum(-2)).sum(-1)
        return np.asarray(1 - (shares * penalties).sum((-2, -1)) / by_chance)

    return _estimate(counts, of)


def mean_score(scores: Sequence[float], possible: Sequence[float]) -> Estimate | None:
    """The mean of scores that each take one of a few values, with its 95% Dirichlet interval."""
    counts = np.array([scores.count(value) for value in possible], float)
    return _estimate(counts, lambda shares: shares @ np.array(possible, float)) if scores else None


def _estimate(counts: Floats, statistic: Callable[[Floats], Floats]) -> Estimate:
    # RandomState's stream is frozen, so the same labels give the same verdict under any numpy.
    draws = np.random.RandomState(0).dirichlet(counts.ravel() + _PRIOR_ITEMS / counts.size, _DRAWS)
    low, high = np.quantile(statistic(draws.reshape(-1, *counts.shape)), [0.025, 0.975])
    value = float(statistic(counts / counts.sum()))
    return Estimate(value, (min(float(low), value), max(float(high), value)))
