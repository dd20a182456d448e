"""Position and length bias in a pairwise judge."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from spangate_evals.judges.findings import FIRST, SECOND, TIE, Orders, Rated, Value, both_orders
from spangate_evals.stats.agreement import mean_score
from spangate_evals.stats.rates import wilson

_FOR_FIRST: dict[Value | None, float] = {FIRST: 1.0, TIE: 0.5, SECOND: 0.0}
_DIFFERENCES = (-1, -0.5, 0, 0.5, 1)


def orders_of(pairs: Sequence[Rated], references: Sequence[Value | None]) -> Orders:
    """`references` holds the people's preference for each pair, or None. Only `correct` and length bias need it."""
    known = [(pair, human) for pair, human in zip(pairs, references, strict=True) if human is not None]
    counts = Orders(
        pairs=len(pairs),
        same_verdict=sum(pair.judge == pair.swapped for pair in pairs),
        correct=(sum(one.judge == human for one, human in known), sum(one.swapped == human for one, human in known)),
        correct_both=sum(pair.judge == pair.swapped == human for pair, human in known),
    )
    scored = [pair for pair in pairs if pair.judge is not None and pair.swapped is not None]
    if not scored:
        return counts
    flips = sum(pair.judge != pair.swapped for pair in scored)
    given, swapped = [_FOR_FIRST[pair.judge] for pair in scored], [_FOR_FIRST[pair.swapped] for pair in scored]
    excess = mean_score([one - other for one, other in zip(given, swapped, strict=True)], _DIFFERENCES)
    longer = [
        (_FOR_FIRST[verdict] - _FOR_FIRST[human]) * (1 if pair.lengths[0] > pair.lengths[1] else -1)
        for pair, human in known
        if pair.lengths and pair.lengths[0] != pair.lengths[1] and (verdict := both_orders(pair.judge, pair.swapped))
    ]
    length_bias, length_bias_ci = mean_score(longer, _DIFFERENCES) or (None, None)
    assert excess is not None
    return replace(
        counts,
        flip_rate=flips / len(scored),
        flip_rate_ci=wilson(flips, len(scored)),
        first_picked=(fmean(given), 1 - fmean(swapped)),
        positional_excess=excess.value,
        positional_excess_ci=excess.interval,
        length_bias=length_bias,
        length_bias_ci=length_bias_ci,
    )
