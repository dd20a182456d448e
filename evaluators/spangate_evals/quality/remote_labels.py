"""Importing and exporting a collector's labels, through its API."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import ValidationError

from spangate import Client
from spangate.mistakes import first_mistake
from spangate.models import LabelsSaved, StoredLabel
from spangate.recording import plain
from spangate_evals.errors import EvalError, no_such
from spangate_evals.judges.findings import UNKNOWN
from spangate_evals.labels.files import Label
from spangate_evals.quality.exchange import as_row

_REQUEST_BYTES = 8 << 20
_MOST_LABEL_BYTES = 16 << 20


def import_labels(client: Client, rows: Sequence[Label], name: str | None, rater: str | None = None) -> LabelsSaved:
    """`name` and `rater` are for rows that have none. All are checked before any is sent, and may be sent again."""
    labels = [
        _stored(replace(row, rater=row.rater or rater), row.name or name) for row in rows if row.label is not None
    ]
    if not labels:
        raise EvalError("no row has a label")
    for asked_name in {one.name for one in labels}:
        own = [one for one in labels if one.name == asked_name]
        # As in a calibration on a file, ones and zeros are passes and fails, and not the bottom of a scale.
        if {0} <= {one.label for one in own} <= {0, 1}:
            for one in own:
                one.label = bool(one.label)
    _check_for_losses(client, labels)
    sizes = [len(one.model_dump_json().encode()) for one in labels]
    if max(sizes) > _MOST_LABEL_BYTES:
        raise EvalError(f"item {labels[sizes.index(max(sizes))].item!r} is over {_MOST_LABEL_BYTES >> 20} MiB")
    numbered = zip(itertools.accumulate(sizes), labels, strict=True)
    batches = itertools.groupby(numbered, lambda pair: pair[0] // _REQUEST_BYTES)
    saved = [client.save_labels([one for _, one in batch]) for _, batch in batches]
    return LabelsSaved(**{field: sum(getattr(one, field) for one in saved) for field in LabelsSaved.model_fields})


def stored_labels(client: Client, name: str, *, content: bool) -> list[StoredLabel]:
    def pages() -> Iterator[StoredLabel]:
        cursor: str | None = ""
        while cursor is not None:
            page = client.labels(name, content=content, cursor=cursor or None)
            yield from page.labels
            cursor = page.next_cursor

    if labels := list(pages()):
        return labels
    raise EvalError("in the store, " + no_such("label set", name, client.label_names()))


def export_labels(client: Client, name: str, *, content: bool) -> list[Label]:
    return list(map(as_row, stored_labels(client, name, content=content)))


def _check_for_losses(client: Client, labels: Sequence[StoredLabel]) -> None:
    """A label replaces its rater's last. With no rater named, that may well be someone else's."""
    given: dict[tuple[str, str, str], StoredLabel] = {}
    for one in labels:
        if given.setdefault(_key(one), one).label != one.label:
            raise EvalError(f"{one.rater} has two labels for item {one.item[:60]!r}; remove one")
    unnamed = {key: one for key, one in given.items() if "rater" not in one.model_fields_set}
    names = {name for name, _, _ in unnamed} & set(client.label_names()) if unnamed else ()
    for old in (old for name in names for old in stored_labels(client, name, content=False)):
        if old.label is not None and unnamed.get(_key(old), old).label != old.label:
            raise EvalError(
                f"item {old.item[:60]!r} already has another label from an unnamed rater, and nothing was imported; "
                f"say whose these are with --rater NAME, or replace the old ones with --rater {UNKNOWN}"
            )


def _key(label: StoredLabel) -> tuple[str, str, str]:
    is_trace = re.fullmatch("[0-9a-fA-F]{32}", label.item)
    return label.name, label.item.lower() if is_trace else label.item, label.rater


def _stored(row: Label, name: str | None) -> StoredLabel:
    if not name:
        raise EvalError(f"item {row.item!r} has no name; say which judge these labels are for with --name")
    try:
        return StoredLabel(
            **plain({key: value for key, value in vars(row).items() if value is not None}) | {"name": name}
        )
    except ValidationError as error:
        raise EvalError(f"item {row.item[:60]!r}: {first_mistake(error)}") from None
