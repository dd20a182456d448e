"""Calibrating on a file: against a column of verdicts, or by asking the judge itself."""

import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from spangate_evals.errors import EvalError, some
from spangate_evals.files import write_whole, writing
from spangate_evals.hashing import file_fingerprint
from spangate_evals.judges.batch import Batch, OnProgress, Spend
from spangate_evals.judges.cache import Current
from spangate_evals.judges.calibration import calibrate, label_objections
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.findings import Calibration, Rated, Scale, Value
from spangate_evals.judges.licence import Licence, licence_json, licence_of, read_licence, relative
from spangate_evals.judges.prompt import Item, as_text, why_uncached
from spangate_evals.judges.verdicts import Asker, Verdict
from spangate_evals.labels.cells import is_blank, score_in
from spangate_evals.labels.meaning import Meaning, meaning_of
from spangate_evals.labels.table import Entry, Labelled, Layout, read_labelled
from spangate_evals.pricing import Pricer

_ONE_ORDER = (
    "a pairwise judge is licensed on its verdict over both orders; give --judge a column for each order, or say "
    "--both-orders if this one already joins them (for scores of 1 and 2, say --kind ordinal)"
)


@dataclass(frozen=True, kw_only=True)
class Calibrated:
    judge: str
    calibration: Calibration
    left_out: dict[str, int]
    licence: Path | None = None
    """Where it was written. A refusal writes nothing."""
    is_stored: bool = False
    """In a collector."""
    resolved_model: str | None = None
    spend: Spend | None = None
    uncached: str | None = None


def calibrate_columns(
    source: str | Path, layout: Layout, verdicts: Sequence[str], out: Path | None = None
) -> Calibrated:
    """`verdicts` is the judge's column, or for pairs one for each order. What `out` gets is bound to no definition."""
    path = Path(source)
    if not 1 <= len(verdicts) <= 2 - layout.both_orders:
        raise EvalError("give one column of verdicts, or for a pairwise judge one for each order")
    if len(verdicts) == 2 or layout.both_orders:
        if layout.kind not in (None, "pairwise"):
            raise EvalError("only a pairwise judge has two orders")
        layout = replace(layout, kind="pairwise")
    labelled = read_labelled(path, layout, verdicts)
    meaning = _meaning(path, layout, labelled, [entry.values[verdicts[0]] for entry in labelled.entries])
    items = []
    for entry in labelled.entries:
        cells = [entry.values[name] for name in verdicts]
        said = [*map(meaning.judge, cells), None]
        lengths = entry.values.get("length_1"), entry.values.get("length_2")
        why = _why_unscored(cells[said.index(None)]) if None in said[:-1] else ""
        items.append(_rated(entry, meaning, said[0], said[1], why, None if None in lengths else lengths))
    is_one_order = meaning.kind == "pairwise" and len(verdicts) == 1
    found = calibrate(items, provenance=labelled.provenance, scale=meaning.scale, is_combined=is_one_order)
    unread = (entry for entry, one in zip(labelled.entries, items, strict=True) if one.why_unscored == "invalid")
    if not found.n and (first := next(unread, None)):
        said_there = " and ".join(repr(str(first.values[name])[:60]) for name in verdicts)
        found = replace(found, reasons=[*found.reasons, f"line {first.line} has {said_there}, which is no verdict"])
    if is_one_order and not layout.both_orders:
        found = found.refused(_ONE_ORDER)
    done = Calibrated(judge=" and ".join(verdicts), calibration=found, left_out=labelled.left_out)
    return _recorded(done, done.judge, path, out, None) if out else done


class Asking(TypedDict, total=False):
    recheck_model: bool
    """Buy one verdict again, to learn which model answers now."""
    concurrency: int
    max_spend_usd: float | None
    pricer: Pricer | None
    on_progress: OnProgress | None


def calibrate_judge(
    source: str | Path, layout: Layout, judge: Judge, out: Path | None = None, **asking: Unpack[Asking]
) -> Calibrated:
    """Asks the judge about each labelled item, and writes its licence."""
    path, out = Path(source), out or judge.licence_path
    check_replaceable(out, judge.name)
    labelled = read_labelled(path, layout, (), [*judge.material, *["output_2"] * judge.is_pairwise])
    meaning, entries = _meaning_for(judge, path, layout, labelled), labelled.entries
    unjudged = [_rated(entry, meaning, None, None, "not judged", None) for entry in entries]
    materials = [entry.values for entry in entries]
    done = asked(Asker(judge), unjudged, materials, labelled.provenance, meaning.scale, **asking)
    return _recorded(replace(done, left_out=labelled.left_out), judge, path, out, _command(path, layout, judge, out))


def asked(
    asker: Asker,
    unjudged: Sequence[Rated],
    materials: Sequence[Mapping[str, Any]],
    provenance: str,
    scale: Scale | None,
    **asking: Unpack[Asking],
) -> Calibrated:
    """The calibration on the judge's verdicts, bought now. Labels that would be refused cost nothing."""
    judge, found = asker.judge, calibrate(unjudged, provenance=provenance, scale=scale)
    done = Calibrated(judge=judge.name, calibration=found, left_out={})
    if objections := label_objections(found):
        return replace(done, calibration=replace(found, reasons=objections))

    items = [Item(**{name: values[name] for name in judge.material}) for values in materials]
    seconds = [values.get("output_2") for values in materials]
    began, limit = time.time(), asking.get("max_spend_usd")
    batch = Batch(asker, concurrency=asking.get("concurrency", 8), max_spend_usd=limit, pricer=asking.get("pricer"))
    asker.current = Current(None, began)
    for item, second in zip(items, seconds, strict=True) if asking.get("recheck_model") else ():
        if batch.verdicts([item], [second])[0].models:
            break
    asker.current = Current(asker.cache.latest_model(asker.key), began)
    verdicts = batch.verdicts(items, seconds, asking.get("on_progress"))
    rated = [_judged(*each, judge, scale) for each in zip(unjudged, materials, verdicts, strict=True)]
    found = calibrate(rated, provenance=provenance, scale=scale)
    models = sorted({model for verdict in verdicts for model in verdict.models})
    if len(models) > 1:
        found = found.refused(
            f"{some(models)} each gave verdicts, and a licence is for one model; run this again, or name one"
        )
    resolved = models[0] if len(models) == 1 else None
    return replace(done, calibration=found, resolved_model=resolved, spend=batch.spend, uncached=why_uncached(judge))


def write_licence(licence: Licence, out: Path) -> None:
    check_replaceable(out, licence.judge)
    with writing(out):
        write_whole(out, [licence_json(licence)])


def _meaning(path: Path, layout: Layout, labelled: Labelled, verdicts: Sequence[str | None]) -> Meaning:
    return meaning_of(path, layout, [cell for entry in labelled.entries for cell in entry.humans.values()], verdicts)


def _meaning_for(judge: Judge, path: Path, layout: Layout, labelled: Labelled) -> Meaning:
    """A judge is licensed on the pass mark that it gates with, so people's scores must be on its own scale."""
    if layout.kind or layout.scale or layout.pass_at is not None or layout.both_orders:
        raise EvalError("the definition says what kind of judge it is, its scale and its pass mark; leave those out")
    if judge.is_pairwise:
        return _meaning(path, replace(layout, kind="pairwise"), labelled, [])
    criterion, *others = judge.all_criteria.values()
    scores = {score_in(cell.text) for entry in labelled.entries for cell in entry.humans.values()}
    if others or scores <= {None, 0, 1}:
        return _meaning(path, replace(layout, kind="pass-fail"), labelled, [])
    scale = min(criterion.levels), max(criterion.levels)
    return _meaning(path, replace(layout, scale=scale, pass_at=criterion.cut), labelled, [])


def _rated(entry: Entry, meaning: Meaning, judge: Value | None, swapped: Value | None, why: str, lengths: Any) -> Rated:
    humans = {rater: value for rater, cell in entry.humans.items() if (value := meaning.human(cell.text)) is not None}
    return Rated(humans, judge, swapped, why, entry.probability, lengths)


def _judged(one: Rated, values: Mapping[str, Any], verdict: Verdict, judge: Judge, scale: Scale | None) -> Rated:
    if judge.is_pairwise:
        lengths = len(as_text(values["output"])), len(as_text(values["output_2"]))
        given, swapped = verdict.orders
        return one._replace(judge=given, swapped=swapped, why_unscored=verdict.word, lengths=lengths)
    said = float(*verdict.levels.values()) if scale and verdict.levels else verdict.passed
    return one._replace(judge=said, why_unscored=verdict.word)


def _why_unscored(cell: str | None) -> str:
    word = str(cell).casefold()
    return "missing" if is_blank(cell) else word if word in ("truncated", "refused") else "invalid"


def check_replaceable(out: Path, name: str) -> None:
    try:
        old = read_licence(out)
    except EvalError as error:
        raise EvalError(f"{error}; it is left as it is, so delete it or choose another --out") from None
    if old and old.binding and old.judge != name:
        raise EvalError(f"{out} is the licence of judge {old.judge}; delete it or choose another --out")


def _recorded(done: Calibrated, judge: Judge | str, labels: Path, out: Path, command: str | None) -> Calibrated:
    if done.calibration.verdict == "refused":
        return done
    fingerprint = file_fingerprint(labels)
    licence = licence_of(
        judge, done.calibration, resolved_model=done.resolved_model, labels=fingerprint, command=command
    )
    write_licence(replace(licence, labels_file=relative(labels, out.parent)), out)
    return replace(done, licence=out)


def _command(labels: Path, layout: Layout, judge: Judge, out: Path) -> str | None:
    if judge.file is None:
        return None
    here = Path.cwd()
    words = [
        "spangate",
        "calibrate",
        relative(labels, here),
        "--human",
        *layout.human,
        "--judge",
        relative(judge.file, here),
    ]
    words += [word for column, value in layout.where.items() for word in ("--where", f"{column}={value}")]
    words += ["--item", layout.item] if layout.item else []
    words += ["--out", relative(out, here)] if out != judge.licence_path else []
    return shlex.join([*words, "--provenance", layout.provenance])
