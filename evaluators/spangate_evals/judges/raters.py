"""What several people's labels come to, and how far they agree. Labels here are numbered from 0."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable

import numpy as np

from spangate_evals.judges.findings import Raters
from spangate_evals.stats.agreement import kappa

Votes = tuple[tuple[str, int], ...]
"""Each rater of one item, and their label."""


@functools.lru_cache(maxsize=4096)
def leading(votes: Votes) -> list[int]:
    """The label that most gave, or those that are level."""
    counts = Counter(label for _, label in votes)
    return [label for label, count in counts.items() if count == max(counts.values())]


def agreement_of(items: Iterable[Votes], labels: int) -> Raters | None:
    """Cohen's kappa, pooled over pairs of raters so that each item counts once. None if no item has two."""
    patterns = [(list(itertools.combinations(sorted(votes), 2)), count) for votes, count in Counter(items).items()]
    shared = Counter[tuple[str, str]]()
    for pairs, count in patterns:
        shared.update({(one, other): count for (one, _), (other, _) in pairs})
    if not shared:
        return None
    # Someone who sees only the disputed items must seem to disagree with everyone.
    most = max(shared.values())
    regular = {pair for pair, count in shared.items() if 2 * count >= most}
    table = np.zeros((labels, labels))
    for pairs, count in patterns:
        cells = [(first, second) for (one, first), (other, second) in pairs if (one, other) in regular]
        for cell in cells:
            table[cell] += count / len(cells)
    value, interval = kappa(table) or (None, None)
    return Raters(
        names=sorted({name for pair in regular for name in pair}),
        n=round(table.sum()),
        kappa=value,
        kappa_ci=interval,
    )
