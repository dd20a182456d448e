"""How far two raters agree. A table has a row for each of one's labels and a column for each of the other's."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spangate_evals.stats.arrays import Floats
from spangate_evals.stats.rates import Interval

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

    found = _estimate(counts, of)
    if not quadratic:
        return found
    # An even prior adds gross disagreements, which squaring makes large, so alone it is too low for a close judge.
    kinder = _estimate(counts, of, np.eye(len(counts)) + 1e-3)
    return Estimate(
        found.value, (min(found.interval[0], kinder.interval[0]), max(found.interval[1], kinder.interval[1]))
    )


def mean_score(scores: Sequence[float], possible: Sequence[float]) -> Estimate | None:
    """The mean of scores that each take one of a few values, with its 95% Dirichlet interval."""
    counts = np.array([scores.count(value) for value in possible], float)
    return _estimate(counts, lambda shares: shares @ np.array(possible, float)) if scores else None


def _estimate(counts: Floats, statistic: Callable[[Floats], Floats], shape: Floats | None = None) -> Estimate:
    prior = _PRIOR_ITEMS / counts.size if shape is None else _PRIOR_ITEMS * shape.ravel() / shape.sum()
    # RandomState's stream is frozen, so the same labels give the same verdict under any numpy.
    draws = np.random.RandomState(0).dirichlet(counts.ravel() + prior, _DRAWS)
    low, high = np.quantile(statistic(draws.reshape(-1, *counts.shape)), [0.025, 0.975])
    value = float(statistic(counts / counts.sum()))
    return Estimate(value, (min(float(low), value), max(float(high), value)))
