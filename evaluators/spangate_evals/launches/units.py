"""Aggregating by the independent unit, which comes before any statistic."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spangate_evals.stats.anytime import Values

Numbers = NDArray[np.intp]
"""For each run, its unit's number."""


def numbered(units: Sequence[str]) -> Numbers:
    numbers = dict(zip(dict.fromkeys(units), range(len(units)), strict=False))
    return np.fromiter(map(numbers.__getitem__, units), np.intp, len(units))


def by_unit(units: Numbers, values: ArrayLike, *, total: bool = False) -> Values:
    """The mean, or the total, of each unit that is there."""
    runs, sums = np.bincount(units), np.bincount(units, np.asarray(values, float)).astype(float)
    return sums[runs > 0] if total else sums[runs > 0] / runs[runs > 0]


def mean_of(values: Values) -> float | None:
    return float(values.mean()) if len(values) else None
