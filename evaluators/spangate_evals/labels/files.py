"""Label files: CSV or JSON Lines, with a row for each rater's label of each item."""

import csv
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from statistics import fmean
from typing import IO, Any

import orjson

from spangate.recording import plain
from spangate.tables import Column, Row, read_table
from spangate_evals.errors import EvalError, check_format, reading_files
from spangate_evals.judges.findings import INDEPENDENT, UNKNOWN, Value
from spangate_evals.judges.prompt import as_text
from spangate_evals.labels.cells import flag_in, is_blank, preference_in, score_in
from spangate_evals.labels.formulas import guarded, unguarded

FORMAT = 1
FORMAT_KEY = "spangate_labels"
RANDOM, SUSPICION = "random", "suspicion"

_JSON = (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True, kw_only=True)
class Label:
    item: str
    """Such as a trace's id."""
    name: str | None = None
    """What was asked of the rater: a judge's name, or a score's."""
    label: Value | None = None
    """None is still to be labelled."""
    rater: str | None = None
    note: Any = None
    input: Any = None
    expect: Any = None
    passages: Any = None
    tools: Any = None
    output: Any = None
    output_2: Any = None
    """A pair's second output."""
    verdict: Value | None = None
    """The judge's. A file that goes to raters must not have it."""
    provenance: str = UNKNOWN
    """`independent`, or another word such as `assisted`, `model` or `simulated`."""
    drawn: str = UNKNOWN
    """`random`, or another word such as `suspicion`."""
    inclusion_probability: float | None = None
    labelled_at: str | None = None
    """Kept as it is written."""


_NAMES = [one.name for one in fields(Label)]
_ALWAYS = ("item", "label", "rater", "note", "provenance", "drawn")
COLUMNS = {
    column.name: column
    for column in (
        Column("item", aliases=("item_id", "trace_id", "id")),
        Column("rater", aliases=("annotator", "labeller", "labeler")),
        *map(Column, ("name", "label", "verdict", "provenance", "drawn", "labelled_at")),
        Column("inclusion_probability", "number"),
        Column("note", "any"),
        Column("input", "any", aliases=("question",)),
        Column("expect", "any", aliases=("expected", "reference")),
        Column("passages", "any", aliases=("context",)),
        Column("tools", "any"),
        Column("output", "any", aliases=("output_1", "output_a", "answer", "response")),
        Column("output_2", "any", aliases=("output_b",)),
    )
}


def read_rows(path: Path, columns: Sequence[Column]) -> list[Row]:
    """`read_table`, with the guards against formulas taken off a file that we wrote."""
    wanted = [*columns, Column(FORMAT_KEY, "any")]
    with reading_files():
        # A JSON row may leave out what it does not have, so long as some row has it.
        is_json = path.suffix.lower() in _JSON
        rows = read_table(path, [replace(one, required=False) for one in wanted] if is_json else wanted)
        if any(one.required and one.name not in rows[0].values for one in columns):
            read_table(path, wanted)
    versions = [(line, version) for line, values in rows if (version := values.pop(FORMAT_KEY, None)) is not None]
    for line, version in versions:
        check_format(f"{path}, line {line}: this", score_in(str(version)) or 0, FORMAT)
    if versions and type(versions[0][1]) is not int:  # Only JSON, which has no guards, gives an int.
        for _, values in rows:
            values.update({name: unguarded(cell) for name, cell in values.items() if isinstance(cell, str)})
    return rows


def declared(cell: str | None, default: str) -> str:
    """What a row says of itself stands. The default only fills a gap."""
    word = UNKNOWN if is_blank(cell) else unicodedata.normalize("NFKC", str(cell)).casefold().removesuffix(".")
    return default.strip().casefold() if word == UNKNOWN else word


def probability_in(path: Path, row: Row) -> float | None:
    probability: float | None = row.values.get("inclusion_probability")
    if probability is not None and not 1e-12 <= probability <= 1:
        raise EvalError(
            f"{path}, line {row.line}: inclusion_probability is {probability:g}, and not above 0 and up to 1"
        )
    return probability


def read_labels(source: str | Path, *, provenance: str = UNKNOWN, drawn: str = UNKNOWN) -> list[Label]:
    """Raises `EvalError`, which names the line."""
    path = Path(source)
    labels, lines = [], dict[tuple[Any, ...], int]()
    for row in read_rows(path, [replace(one, required=name in ("item", "label")) for name, one in COLUMNS.items()]):
        line, values = row
        if values["item"] is None:
            raise EvalError(f"{path}, line {line}: item is empty; each row is one label, so remove any totals or notes")
        if (key := (values["item"], values.get("name"), values.get("rater"))) in lines:
            raise EvalError(f"{path}, line {line}: this rater's label of {key[0]!r} is already on line {lines[key]}")
        if (label := _value(values["label"])) is None and not is_blank(values["label"]):
            raise EvalError(
                f"{path}, line {line}: label is {values['label'][:60]!r}, which is not pass or fail, a number, "
                "or first, second or tie"
            )
        lines[key] = line
        values |= {
            "label": label,
            "verdict": _value(values.get("verdict")),
            "provenance": declared(values.get("provenance"), provenance),
            "drawn": declared(values.get("drawn"), drawn),
            "inclusion_probability": probability_in(path, row),
        }
        labels.append(Label(**values))
    return labels


def write_labels(target: str | Path, labels: Sequence[Label]) -> None:
    """As CSV or JSON Lines, by the name's ending. Only its owner can read it, and no file is ever replaced."""
    path = Path(target)
    if (suffix := path.suffix.lower()) not in (".csv", ".jsonl"):
        raise EvalError(f"{path} should end in .csv or .jsonl")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise EvalError(f"cannot write {path}: {error.strerror}; choose another name") from None
    try:
        # Without the byte order mark, Excel misreads UTF-8.
        with os.fdopen(descriptor, "w", encoding="utf-8-sig" if suffix == ".csv" else "utf-8", newline="") as file:
            write_to(file, labels, as_csv=suffix == ".csv")
    except OSError as error:
        path.unlink()
        raise EvalError(f"cannot write {path}: {error.strerror}") from None


def write_to(file: IO[str], labels: Sequence[Label], *, as_csv: bool) -> None:
    """A column that is empty throughout is left out, unless a rater fills it in."""
    names = [name for name in _NAMES if name in _ALWAYS or any(getattr(one, name) is not None for one in labels)]
    if not as_csv:
        for label in labels:
            row = plain({name: getattr(label, name) for name in names} | {FORMAT_KEY: FORMAT})
            file.write(orjson.dumps(row).decode() + "\n")
        return
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow([*names, FORMAT_KEY])
    writer.writerows([*(_cell(name, getattr(label, name)) for name in names), FORMAT] for label in labels)


def human_scores(labels: Iterable[Label], *, pass_at: float = 1) -> dict[str, float]:
    """By item, the raters' majority as 1 or 0, or a half if they are level: what `Observation.human` takes.

    Only independent labels of items that were drawn at random count. Give it those of one `name`.
    """
    votes = defaultdict(list)
    for one in labels:
        if (one.provenance, one.drawn) == (INDEPENDENT, RANDOM) and isinstance(one.label, int | float):
            votes[one.item].append(one.label if isinstance(one.label, bool) else one.label >= pass_at)
    return {item: majority_score(fmean(given)) for item, given in votes.items()}


def majority_score(share_passing: float) -> float:
    return 0.5 if share_passing == 0.5 else float(share_passing > 0.5)


def _value(cell: str | None) -> Value | None:
    return next((value for value in (score_in(cell), flag_in(cell), preference_in(cell)) if value is not None), None)


def _cell(name: str, value: Any) -> str:
    if name in ("label", "verdict") and isinstance(value, int | float):
        value = ("pass" if value else "fail") if isinstance(value, bool) else str(value).removesuffix(".0")
    return "" if value is None else guarded(as_text(value))
