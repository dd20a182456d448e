"""Aggregating by the independent unit, which comes before any statistic."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from spangate_evals.stats.arrays import Floats, Integers


def numbered(units: Sequence[str]) -> Integers:
    """For each run, its unit's number."""
    numbers = dict(zip(dict.fromkeys(units), range(len(units)), strict=False))
    return np.fromiter(map(numbers.__getitem__, units), np.int64, len(units))


def by_unit(units: Integers, values: ArrayLike, *, total: bool = False) -> Floats:
    """The mean, or the total, of each unit that is there."""
    runs, sums = np.bincount(units), np.bincount(units, np.asarray(values, float)).astype(float)
    return sums[runs > 0] if total else sums[runs > 0] / runs[runs > 0]


def mean_of(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None
