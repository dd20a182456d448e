"""How far the labelling of one judge has come, in words that give away no verdict."""

from spangate.models import LabelProgress, OutcomeQuery, QueueQuery
from spangate_evals.errors import EvalError
from spangate_evals.judges.findings import SIMULATED
from spangate_evals.labels.files import RANDOM
from spangate_evals.quality.licensing import measured
from spangate_evals.quality.outcomes import Survey
from spangate_evals.quality.queues import bounded
from spangate_evals.quality.setup import Quality
from spangate_evals.quality.values import counting

_STEP = 10
"""The estimate is renewed at every tenth label. Were it renewed at each, it would show whether the judge agreed."""


def progress_of(quality: Quality, query: QueueQuery) -> LabelProgress:
    query, labels = bounded(query), quality.store.labels(query.name)
    items = counting(labels, quality.judge(query.name), quality.trusted, [RANDOM])
    scope = OutcomeQuery(score=query.name, **query.model_dump(include={"service", "variant", "since", "until"}))
    found = Survey(quality, scope, costs=False).outcomes(compared=False)
    in_order = sorted(items, key=lambda item: (min(one.labelled_at or "" for one in items[item]), item))
    return LabelProgress(
        labels=found.total.labels,
        own=sum(one.rater == query.rater and one.label is not None for one in labels),
        needed_for_rate={one.key or "": one.labels_needed for one in found.groups},
        needed_for_licence=_needed(quality, query.name, in_order),
        raters=len({one.rater for each in items.values() for one in each}),
        shared=sum(len(each) > 1 for each in items.values()),
        simulated=sum(one.provenance == SIMULATED for each in items.values() for one in each),
    )


def _needed(quality: Quality, name: str, items: list[str]) -> int | None:
    since = len(items) % _STEP
    try:
        found, _, _ = measured(quality, name, set(items[: len(items) - since]))
    except EvalError:
        return None
    if found.verdict in ("licensed", "rejected"):
        return 0
    return None if found.labels_needed is None else max(found.labels_needed - since, 1)
