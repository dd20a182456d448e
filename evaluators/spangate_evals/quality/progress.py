"""How far the labelling of one judge has come, in words that give away no verdict."""

from spangate.models import LabelProgress, OutcomeQuery, QueueQuery, StoredLabel
from spangate_evals.errors import EvalError
from spangate_evals.judges.findings import SIMULATED, Calibration
from spangate_evals.labels.files import RANDOM
from spangate_evals.quality.licensing import measured
from spangate_evals.quality.outcomes import Survey
from spangate_evals.quality.queues import bounded
from spangate_evals.quality.setup import Quality
from spangate_evals.quality.values import counting

_STEP = 10
"""Estimates are renewed at every tenth label. At each, they would show whether the judge or another rater agreed."""


def progress_of(quality: Quality, query: QueueQuery) -> LabelProgress:
    query, labels = bounded(query), quality.store.labels(query.name)
    items = counting(labels, quality.judge(query.name), quality.trusted, [RANDOM])
    scope = OutcomeQuery(score=query.name, **query.model_dump(include={"service", "variant", "since", "until"}))
    found = Survey(quality, scope, costs=False).outcomes(compared=False)
    drawn = {draw.item for draw in quality.store.draws(query.name)}
    queued = sorted((one for item in drawn & items.keys() for one in items[item]), key=_when)
    newest = {(one.item, one.rater) for one in queued[len(queued) // _STEP * _STEP :]}
    so_far = _so_far(quality, query.name, newest)
    raters = so_far.raters if so_far else None
    return LabelProgress(
        labels=found.total.labels,
        own=sum(one.rater == query.rater and one.label is not None for one in labels),
        needed_for_rate={one.key or "": one.labels_needed for one in found.groups},
        needed_for_licence=_needed(so_far, len(newest)),
        raters=len({one.rater for each in items.values() for one in each}),
        shared=sum(len(each) > 1 for each in items.values()),
        raters_kappa=raters.kappa if raters else None,
        raters_kappa_ci=raters.kappa_ci if raters else None,
        simulated=sum(one.provenance == SIMULATED for each in items.values() for one in each),
    )


def _when(label: StoredLabel) -> tuple[str, str, str]:
    return label.labelled_at or "", label.item, label.rater


def _so_far(quality: Quality, name: str, withheld: set[tuple[str, str]]) -> Calibration | None:
    try:
        return measured(quality, name, withheld)[0]
    except EvalError:
        return None


def _needed(found: Calibration | None, given_since: int) -> int | None:
    if found and found.verdict in ("licensed", "rejected"):
        return 0
    return max(found.labels_needed - given_since, 1) if found and found.labels_needed else None
