"""What stored labels mean for one judge."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from spangate.models import StoredLabel
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.findings import FIRST, SECOND, Scale, Value


def scale_of(judge: Judge) -> Scale | None:
    """Raters give levels to a judge with one criterion of more than two. To any other they give pass or fail."""
    criteria = list(judge.all_criteria.values())
    if judge.is_pairwise or len(criteria) != 1 or len(criteria[0].levels) == 2:
        return None
    return Scale(float(min(criteria[0].levels)), float(max(criteria[0].levels)), float(criteria[0].cut))


def value_of(label: Value | None, judge: Judge, scale: Scale | None) -> Value | None:
    """None for a label that is no answer to this judge's question."""
    if judge.is_pairwise:
        if isinstance(label, float):
            return {1.0: FIRST, 2.0: SECOND}.get(label)
        return label if isinstance(label, str) else None
    if not isinstance(label, float):
        return label if isinstance(label, bool) else None
    if scale:
        return label if scale.low <= label <= scale.high else None
    return bool(label) if label in (0, 1) else None


def latest(labels: Iterable[StoredLabel]) -> list[StoredLabel]:
    """One for each rater and item, as in a file. The store lists a random queue's label after any other."""
    kept: dict[tuple[str, str], StoredLabel] = {}
    for one in labels:
        if one.label is not None or (one.item, one.rater) not in kept:
            kept[one.item, one.rater] = one
    return list(kept.values())


def counting(
    labels: Iterable[StoredLabel], judge: Judge, trusted: Collection[str], drawn: Collection[str]
) -> dict[str, list[StoredLabel]]:
    """By item, the labels that may count, each with its value for this judge."""
    found, scale = defaultdict(list), scale_of(judge)
    for one in latest(labels):
        if (
            one.provenance in trusted
            and one.drawn in drawn
            and (value := value_of(one.label, judge, scale)) is not None
        ):
            found[one.item].append(one if value is one.label else one.model_copy(update={"label": value}))
    return dict(found)


def passes(label: StoredLabel, scale: Scale | None) -> bool:
    return label.label >= scale.pass_at if scale and isinstance(label.label, float) else label.label is True
