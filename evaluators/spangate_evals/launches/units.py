"""Aggregating by the independent unit, which comes before any statistic."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spangate_evals.stats.anytime import Values


def by_unit(units: Sequence[str], values: Sequence[Any], *, total: bool = False) -> Values:
    """Each unit's mean, or total, in the order in which the units first appear."""
    numbers: dict[str, int] = {}
    index = np.array([numbers.setdefault(unit, len(numbers)) for unit in units], int)
    sums = np.bincount(index, np.array(values, float)).astype(float)
    return sums if total else sums / np.bincount(index)


def mean_of(values: Values) -> float | None:
    return float(values.mean()) if len(values) else None
