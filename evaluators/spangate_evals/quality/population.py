"""The runs of a period that have a score, as columns, with people's labels beside a judge's verdicts."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from spangate.models import OutcomeQuery
from spangate.score_names import SIGNALS, is_cost
from spangate_evals.errors import EvalError
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.findings import SIMULATED
from spangate_evals.labels.files import RANDOM, majority_score
from spangate_evals.quality.chances import Frame, Words, imported_chances, queue_chances, thresholds
from spangate_evals.quality.setup import Quality
from spangate_evals.quality.values import counting, passes, scale_of
from spangate_evals.stats.arrays import Floats, Integers, Mask
from spangate_evals.stats.corrected import LEAST_PROBABILITY, Observation, altered


@dataclass(frozen=True)
class Population:
    """In order of the runs' start."""

    frame: Frame
    rows: Floats
    """Their observations."""
    key: Words
    model: Words
    """The one that gave the verdict, or ''."""
    unit: Integers
    """The same for runs of one session."""
    is_outdated: Mask
    """Judged by an earlier definition, so unscored."""
    is_simulated: Mask


def population_of(quality: Quality, query: OutcomeQuery, *, costs: bool = True) -> Population:
    store, judge = quality.store, quality.judges.get(query.score)
    if is_cost(query.score) and query.score not in quality.judges:
        raise EvalError(f"{query.score} is a cost, which has no pass rate; it is part of any other score's cost")
    table = store.sampled(query, costs=costs) if query.score in quality.judges else store.scored(query)
    table = table.sort_by("start_us")
    start, updated, probability, passed, cost, unit = (
        table[name].to_numpy() for name in ("start_us", "updated_us", "probability", "passed", "cost", "unit")
    )
    service, variant, key, binding, model, item = (
        _words(table[name]) for name in ("service", "variant", "key", "binding", "model", "item")
    )
    places = {item.words[item.codes[at]]: int(at) for at in np.flatnonzero(~item.equal(""))}
    frame, nothing = Frame(start, updated, service, variant, probability, places), np.zeros(len(table), bool)
    is_outdated = ~binding.equal(present) if (present := quality.binding(query.score)) else nothing
    if query.score in SIGNALS and query.score not in quality.judges:
        passed = 1 - passed  # A signal is 1 where something went wrong.
    rows = altered(
        np.zeros((len(table), len(Observation._fields))),
        judge=np.where(is_outdated, np.nan, passed),
        human=np.nan,
        probability=probability,
        label_probability=1,
        # A credit may exceed what the run cost, and another sender may report any number.
        cost_usd=np.where(np.isfinite(cost), np.maximum(cost, 0), np.nan),
    )
    rows, is_simulated = _labelled(quality, query.score, judge, frame, rows) if judge else (rows, nothing)
    return Population(frame, rows, key, model, unit, is_outdated, is_simulated)


def _labelled(quality: Quality, name: str, judge: Judge, frame: Frame, rows: Floats) -> tuple[Floats, Mask]:
    draws, scale = quality.store.draws(name), scale_of(judge)
    is_drawn, is_simulated, human = np.zeros(len(rows), bool), np.zeros(len(rows), bool), np.full(len(rows), np.nan)
    is_drawn[[frame.rows[draw.item] for draw in draws if draw.item in frame.rows]] = True
    imported = {}
    for item, labels in counting(quality.store.labels(name), judge, quality.trusted, [RANDOM]).items():
        if (at := frame.rows.get(item)) is not None:
            human[at] = majority_score(fmean(passes(one, scale) for one in labels))
            is_simulated[at] = any(one.provenance == SIMULATED for one in labels)
            if not is_drawn[at]:
                imported[at] = labels[0].inclusion_probability
    queued = queue_chances(frame.probability, thresholds(frame, draws))
    chances = queued + (1 - queued) * imported_chances(frame, imported, is_drawn)
    chances = np.clip(chances, LEAST_PROBABILITY, 1)
    return altered(rows, human=human, label_probability=chances, is_skipped=1.0 * is_drawn), is_simulated


def _words(column: Any) -> Words:
    encoded = column.combine_chunks().dictionary_encode()
    return Words(encoded.indices.to_numpy(), encoded.dictionary.to_pylist())
