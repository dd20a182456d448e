"""Dominance, and resampling cases to see how sure it is."""

from collections.abc import Sequence

import numpy as np

from spangate_evals.stats.arrays import Floats, Mask
from spangate_evals.stats.rates import Interval

DRAWS = 1000


def dominance(losses: Floats) -> Mask:
    """`[i, j]` is whether i dominates j. `losses` has a row for each variant, and less is better in every column."""
    no_worse = np.ones((len(losses), len(losses)), bool)
    for axis in np.round(losses, 12).T:  # The same numbers, summed in another order, still tie.
        no_worse &= axis[:, None] <= axis[None, :]
    return no_worse & ~no_worse.T


def frontier_probability(losses: Floats) -> Floats:
    """`losses` is draws by variants by axes. A variant that lacks a figure in a draw is taken to be the worst."""
    known = np.nan_to_num(losses, nan=np.inf)
    shares: Floats = np.mean([~dominance(draw).any(axis=0) for draw in known], axis=0)
    return shares


class Resamples:
    """Draws of the cases with replacement. Every variant gets the same draws, so they stay paired."""

    def __init__(self, cases: int, seed: int = 0) -> None:
        random = np.random.default_rng(seed)
        self._weights = np.empty((cases, DRAWS))
        for draw in range(DRAWS):
            self._weights[:, draw] = np.bincount(random.integers(cases, size=cases), minlength=cases)

    def totals(self, by_case: Sequence[float] | Floats) -> Floats:
        totals: Floats = np.asarray(by_case, float) @ self._weights
        return totals

    def means(self, by_case: Sequence[float | None]) -> Floats:
        """Over the cases that have the figure."""
        values = np.array(by_case, float)
        with np.errstate(invalid="ignore"):
            return self.totals(np.nan_to_num(values)) / self.totals(np.isfinite(values).astype(float))

    def p95s(self, by_case: Sequence[Sequence[float]]) -> Floats:
        """Nearest rank, over all the trials of the cases that were drawn."""
        sizes = [len(values) for values in by_case]
        values = np.array([value for trials in by_case for value in trials])
        slowest = np.argsort(-values)
        cases = np.repeat(np.arange(len(sizes)), sizes)[slowest]
        totals = self.totals(sizes)
        above = totals - np.ceil(totals * 95 / 100)
        ranks, seen = np.zeros(DRAWS, int), np.zeros(DRAWS)
        # Only the tail is read: from the slowest down, until every draw has passed its rank.
        for case in cases:
            seen += self._weights[case]
            if not (short := seen <= above).any():
                break
            ranks += short
        return np.where(totals > 0, values[slowest][np.minimum(ranks, len(values) - 1)], np.nan)


def percentile_interval(draws: Floats) -> Interval | None:
    """95%, or None if the figure does not exist in too many draws."""
    known = np.sort(draws[np.isfinite(draws)])
    if len(known) < 0.975 * len(draws):
        return None
    tail = int(0.025 * len(known))
    return float(known[tail]), float(known[-1 - tail])
