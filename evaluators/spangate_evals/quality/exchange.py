"""Labels on their way into the store and out of it, as the collector sees that."""

import io
import time
from collections.abc import Iterator, Sequence

import orjson

from spangate.models import LabelQuery, Labels, LabelsSaved, StoredLabel
from spangate_evals.errors import EvalError
from spangate_evals.judges.findings import UNKNOWN
from spangate_evals.labels.files import RANDOM, SUSPICION, Label, write_to
from spangate_evals.quality.licensing import weighted_labels
from spangate_evals.quality.queues import material_of
from spangate_evals.quality.setup import Quality
from spangate_evals.quality.values import latest, scale_of

_PAGE = 10_000
_PAGE_BYTES, _PAGE_SECONDS = 16 << 20, 10
_LABELS_A_READ = 500


def page_of(quality: Quality, query: LabelQuery) -> Labels:
    """In order of item and rater."""
    try:
        after = [str(part) for part in orjson.loads(query.cursor or "[]")]
    except (orjson.JSONDecodeError, TypeError):
        raise EvalError("the cursor is not one that this API gave; pass `next_cursor` unchanged") from None
    rest = [one for one in _all(quality, query.name) if [one.item, one.rater] > after]
    page = rest[:_PAGE]
    if query.content:
        filled, size, deadline = [], 0, time.monotonic() + _PAGE_SECONDS
        for one in _with_content(quality, query.name, page):
            filled.append(one)
            if (size := size + len(one.model_dump_json())) > _PAGE_BYTES or time.monotonic() > deadline:
                break
        page = filled
    cursor = orjson.dumps([page[-1].item, page[-1].rater]).decode() if len(page) < len(rest) else None
    return Labels(labels=page, next_cursor=cursor)


def save_imported(quality: Quality, labels: Sequence[StoredLabel]) -> LabelsSaved:
    """A file may say that a label which was imported as random is not. It cannot say the reverse of any label."""
    store, names, demoted = quality.store, {one.name for one in labels}, []
    held = {(name, one.item.lower(), one.rater): one for name in names for one in latest(store.labels(name))}
    queued = {(name, draw.item) for name in names for draw in store.draws(name)}
    suspected = {(old.name, old.item) for old in held.values() if old.drawn == SUSPICION} - queued
    for one in labels:
        if (old := held.get((one.name, one.item.lower(), one.rater))) is None:
            if one.drawn == UNKNOWN and (one.name, one.item.lower()) in suspected:
                one.drawn = SUSPICION
            continue
        if one.drawn == UNKNOWN or (one.drawn == RANDOM and old.drawn != UNKNOWN):
            one.drawn = old.drawn
        elif one.drawn not in (old.drawn, RANDOM) and (old.name, old.item) not in queued:
            demoted.append(old)
        _fill_in(quality, one, old)
    store.save(demoted, withdraw=True)
    return store.save(labels)


def file_of(quality: Quality, query: LabelQuery, *, as_csv: bool) -> str:
    labels = _all(quality, query.name)
    if query.content:
        labels = list(_with_content(quality, query.name, labels))
    # Without the byte order mark, Excel misreads UTF-8.
    file = io.StringIO(newline="")
    file.write("\ufeff" * as_csv)
    write_to(file, list(map(as_row, labels)), as_csv=as_csv)
    return file.getvalue()


def as_row(label: StoredLabel) -> Label:
    return Label(**label.model_dump(exclude={"weight"}))


def _fill_in(quality: Quality, given: StoredLabel, old: StoredLabel) -> None:
    """The same label again, from a file with fewer columns, loses nothing. True and 1 differ only on a scale."""
    judge = quality.judges.get(given.name)
    if given.label != old.label or (type(given.label) is not type(old.label) and judge and scale_of(judge)):
        return
    given.label = old.label
    for field in ("provenance", "inclusion_probability", "labelled_at", "verdict"):
        if getattr(given, field) in (None, UNKNOWN):
            setattr(given, field, getattr(old, field))


def _all(quality: Quality, name: str) -> list[StoredLabel]:
    labels = weighted_labels(quality, name, quality.store.labelled_runs(name))
    return sorted(labels, key=lambda one: (one.item, one.rater))


def _with_content(quality: Quality, name: str, labels: list[StoredLabel]) -> Iterator[StoredLabel]:
    """A run's content is read from its trace, so that erasure and retention reach it."""
    item, material = None, {}
    parts = (labels[start : start + _LABELS_A_READ] for start in range(0, len(labels), _LABELS_A_READ))
    for one in (one for part in parts for one in quality.store.with_content(name, part)):
        if one.output is None and one.item != item:
            item, material = one.item, material_of(quality, one.item)
        yield one.model_copy(update=material) if one.output is None else one
