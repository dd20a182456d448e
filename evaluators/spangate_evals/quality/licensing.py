"""Calibrating a judge on the labels in the store."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import orjson

from spangate.models import CalibrationRequest, StoredCalibration, StoredLabel
from spangate_evals.errors import EvalError, counted
from spangate_evals.hashing import fingerprint
from spangate_evals.judges.calibration import calibrate
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.findings import INDEPENDENT, SIMULATED, UNKNOWN, Calibration, Rated
from spangate_evals.judges.licence import Licence, licence_fields, licence_of
from spangate_evals.labels.files import RANDOM
from spangate_evals.policy import MAX_MISSING
from spangate_evals.quality.chances import Frame, queue_chances, thresholds
from spangate_evals.quality.papers import FROM_STORE, command_for, keep
from spangate_evals.quality.setup import Quality
from spangate_evals.quality.values import counting, latest, scale_of

_DRAWN = (RANDOM, UNKNOWN)
"""As in a file, a label is left out of a calibration only if it says that it was not drawn at random."""
_EARLIER_MODEL = "judged by an earlier model"


class NoVerdicts(EvalError):
    """The stored verdicts will not do, but the judge could be asked."""

    status = 409


class LabelSet(NamedTuple):
    items: dict[str, list[StoredLabel]]
    provenance: str
    left_out: Counter[str]

    def unjudged(self) -> list[Rated]:
        least = min(labels[0].weight for labels in self.items.values())
        return [
            Rated(
                {one.rater: one.label for one in labels if one.label is not None},
                None,
                why_unscored="not judged",
                probability=least / labels[0].weight,
            )
            for labels in self.items.values()
        ]

    def checked(self, found: Calibration) -> Calibration:
        skipped = self.left_out["skipped"]
        if found.verdict == "licensed" and skipped > MAX_MISSING * (drawn := skipped + len(self.items)):
            return found.refused(
                f"raters skipped {skipped:,} of {counted(drawn, 'item')}, and the limit is {MAX_MISSING:.0%}; those "
                "may be the hard items, so have another rater label them"
            )
        return found

    def licence(self, judge: Judge, found: Calibration, model: str | None, command: str) -> Licence | None:
        given = [[one.item, one.rater, one.label] for labels in self.items.values() for one in labels]
        if found.verdict == "refused":
            return None
        return licence_of(judge, found, resolved_model=model, labels=FROM_STORE + fingerprint(given), command=command)


def label_set(labels: Sequence[StoredLabel], judge: Judge, trusted: Collection[str] = (INDEPENDENT,)) -> LabelSet:
    """Where no label is trusted, it holds the others, so that the calibration can refuse them by name."""
    labels = latest(labels)
    items, provenance = counting(labels, judge, trusted, _DRAWN), INDEPENDENT
    if not items:
        items = counting(labels, judge, {one.provenance for one in labels}, _DRAWN)
        provenance = ", ".join(sorted({one.provenance for each in items.values() for one in each})[:5])
    if not items:
        raise EvalError(
            f"the store has no label for {judge.name} on an item that was drawn at random; "
            f"give some on the collector's page label/{judge.name}, or import them with `spangate labels`"
        )
    reasons = {one.item: _why_left_out(one, trusted) for one in labels if one.item not in items}
    return LabelSet(items, provenance, Counter(reasons.values()))


def weighted_labels(quality: Quality, name: str, runs: Mapping[str, Mapping[str, Any]]) -> list[StoredLabel]:
    """With the inclusion probability of each that the random queue drew, and every label's weight.

    Weights are set within each sitting. A short one that met much new traffic has the same judge as a long one, so
    its few labels must not outweigh the rest.
    """
    labels, draws, frame = latest(quality.store.labels(name)), quality.store.draws(name), Frame.of(runs)
    reached = thresholds(frame, draws)
    chances = frame.probability * queue_chances(frame.probability, reached)
    drawn = {draw.item: frame.rows[draw.item] for draw in draws if draw.item in frame.rows}
    sittings: defaultdict[float | None, dict[str, float]] = defaultdict(dict)
    for one in labels:
        if one.item in drawn and one.drawn == RANDOM:
            one.inclusion_probability = max(float(chances[drawn[one.item]]), 1e-12)
            sittings[float(reached[drawn[one.item]])][one.item] = 1 / one.inclusion_probability
        elif one.item not in drawn and one.drawn in _DRAWN:
            sampled = runs[one.item]["probability"] if one.item in runs else 1.0
            sittings[None if one.inclusion_probability else -1.0][one.item] = 1 / (one.inclusion_probability or sampled)
    means = {sitting: fmean(each.values()) for sitting, each in sittings.items()}
    weights = {item: weight / means[sitting] for sitting, each in sittings.items() for item, weight in each.items()}
    for one in labels:
        one.weight = weights.get(one.item, 1.0)
    return labels


def measured(
    quality: Quality, name: str, withheld: Collection[tuple[str, str]] = ()
) -> tuple[Calibration, LabelSet, str | None]:
    """On the stored verdicts of the present definition, and of the model that answered last, which it also gives.

    `withheld` are the items and raters of labels to do without.
    """
    judge, runs = quality.judge(name), quality.store.labelled_runs(name)
    labels = [one for one in weighted_labels(quality, name, runs) if (one.item, one.rater) not in withheld]
    chosen, scale, binding = label_set(labels, judge, quality.trusted), scale_of(judge), quality.binding(name)
    model = quality.store.latest_model(name, binding)
    for item in list(chosen.items):
        if why := _why_unusable(runs.get(item), binding, model):
            chosen.left_out[why] += 1
            del chosen.items[item]
    if not chosen.items:
        is_moved = _EARLIER_MODEL in chosen.left_out
        raise NoVerdicts(
            f"no labelled run has a verdict from the present {'model' if is_moved else 'definition'} of {name}; label "
            "some new runs, or have it asked about the old ones with: "
            f"spangate calibrate --judge {judge.source or 'FILE'}{' --recheck-model' * is_moved}"
        )
    rated = [
        one._replace(judge=run["scores"][0] if scale and run["scores"] else run["passed"], why_unscored=run["reason"])
        for one, run in zip(chosen.unjudged(), map(runs.__getitem__, chosen.items), strict=True)
    ]
    found = chosen.checked(calibrate(rated, provenance=chosen.provenance, scale=scale))
    if chosen.provenance == INDEPENDENT and _any_simulated(chosen.items.values()):
        found = replace(found, provenance=SIMULATED)
    return found, chosen, model


def calibrate_stored(quality: Quality, request: CalibrationRequest) -> StoredCalibration:
    """It buys no verdict, and stores the licence."""
    judge = quality.judge(request.name)
    if request.binding not in (None, quality.binding(request.name)):
        raise NoVerdicts(f"the collector runs another definition of {request.name}")
    found, chosen, model = measured(quality, request.name)
    # Only the definition can renew it: by name, a changed judge has no verdict on the old labels.
    if licence := chosen.licence(judge, found, model, command_for(judge.source or request.name)):
        keep(quality, licence := replace(licence, judge=request.name))
    return StoredCalibration(
        calibration=orjson.loads(orjson.dumps(found)),
        left_out=dict(+chosen.left_out),
        licence=licence_fields(licence) if licence else None,
    )


def _any_simulated(items: Iterable[list[StoredLabel]]) -> bool:
    return any(one.provenance == SIMULATED for labels in items for one in labels)


def _why_left_out(label: StoredLabel, trusted: Collection[str]) -> str:
    if label.drawn not in _DRAWN:
        return "not drawn at random"
    if label.label is None:
        return "skipped"
    return "not on the judge's scale" if label.provenance in trusted else "not independent"


def _why_unusable(run: Mapping[str, Any] | None, binding: str | None, model: str | None) -> str | None:
    """None of these depends on how the judge would have done. A verdict that it failed to give is unscored instead."""
    if run is None or run["state"] not in ("scored", "unscored") or (run["state"] == "scored" and not run["model"]):
        return "not judged"
    if run["binding"] != binding:
        return "judged by an earlier definition"
    return _EARLIER_MODEL if run["model"] not in ("", model) else None
