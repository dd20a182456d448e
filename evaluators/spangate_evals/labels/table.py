"""The labelled items of any table: a column for each rater, or a row for each label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from spangate.tables import Column, Row, key_of
from spangate_evals.errors import EvalError, no_such, some
from spangate_evals.judges.findings import INDEPENDENT, UNKNOWN, Kind
from spangate_evals.labels.cells import is_blank
from spangate_evals.labels.files import COLUMNS, RANDOM, declared, probability_in, read_rows

MAX_RATERS = 100
"""Of one item."""

_LENGTHS = [Column(f"length_{n}", "number", aliases=(f"chars_{n}",)) for n in (1, 2)]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read a table. Each field is the option of `spangate calibrate` with its name."""

    human: Sequence[str]
    provenance: str = UNKNOWN
    where: Mapping[str, str] = field(default_factory=dict)
    item: str | None = None
    kind: Kind | None = None
    scale: tuple[float, float] | None = None
    pass_at: float | None = None
    both_orders: bool = False


class Cell(NamedTuple):
    text: str
    line: int
    column: str


class Entry(NamedTuple):
    """One item."""

    humans: dict[str, Cell]
    """By rater."""
    line: int
    values: dict[str, Any]
    probability: float


class Labelled(NamedTuple):
    entries: list[Entry]
    provenance: str
    left_out: dict[str, int]
    """Rows, by the reason."""


def read_labelled(path: Path, layout: Layout, verdicts: Sequence[str], material: Sequence[str] = ()) -> Labelled:
    """`verdicts` and `material` are the other columns that are needed."""
    named = [*layout.human, *verdicts]
    keys = list(map(key_of, named))
    if not layout.human or len(layout.human) > MAX_RATERS:
        raise EvalError(f"name 1 to {MAX_RATERS} columns of human labels")
    if twice := [name for name, key in zip(named, keys, strict=True) if keys.count(key) > 1]:
        raise EvalError(f"the column {twice[0]!r} is named twice, and would agree with itself")
    optional = [
        COLUMNS[name] for name in ("item", "rater", "name", "provenance", "drawn", "inclusion_probability")
    ] + _LENGTHS
    columns = [
        *(one for one in optional if not {*map(key_of, (one.name, *one.aliases))} & {*keys}),
        *(Column(name, required=True) for name in (*layout.where, *filter(None, [layout.item]), *named)),
        *(replace(COLUMNS[name], required=True) for name in material),
    ]
    rows = _chosen(path, read_rows(path, list({one.name: one for one in columns}.values())), layout.where)
    labelled = [row for row in rows if not all(is_blank(row.values[name]) for name in layout.human)]
    if not labelled:
        raise EvalError(f"{path} has no label in {some(layout.human)}")
    kept = [row for row in labelled if declared(row.values.get("drawn"), RANDOM) == RANDOM]
    if not kept:
        raise EvalError(f"no label in {path} is of an item that was drawn at random, so none can measure a judge")
    claims = {declared(cell, layout.provenance) for cell in {row.values.get("provenance") for row in kept}}
    claims |= {declared(layout.provenance, INDEPENDENT)}
    left_out = {"unlabelled": len(rows) - len(labelled), "not drawn at random": len(labelled) - len(kept)}
    return Labelled(
        _entries(path, kept, layout, [*verdicts, *material]),
        ", ".join(sorted(claims - {INDEPENDENT})[:5]) or INDEPENDENT,
        {why: count for why, count in left_out.items() if count},
    )


def _chosen(path: Path, rows: list[Row], where: Mapping[str, str]) -> list[Row]:
    for column, wanted in where.items():
        words = [str(row.values[column] or "") for row in rows]
        rows = [row for row, word in zip(rows, words, strict=True) if word.casefold() == wanted.casefold()]
        if not rows:
            raise EvalError(f"in {path}, " + no_such(column, wanted, sorted(set(words))))
    return rows


def _entries(path: Path, rows: list[Row], layout: Layout, shared: Sequence[str]) -> list[Entry]:
    """`shared` are the columns that belong to the item, and not to one rater's row."""
    is_long = len(layout.human) == 1 and {"rater", layout.item or "item"} <= rows[0].values.keys()
    if is_long and len(asked := {str(row.values.get("name")) for row in rows}) > 1:
        raise EvalError(f"{path} has labels for {some(sorted(asked))}; choose one with --where name=NAME")
    id_column = layout.item or ("item" if is_long else None)
    if not id_column and "item" in rows[0].values:
        _check_for_copies(path, rows)
    is_weighted = any(row.values.get("inclusion_probability") is not None for row in rows)
    entries: dict[Any, Entry] = {}
    for row in rows:
        line, values = row
        for column in (id_column, "inclusion_probability" if is_weighted else None):
            if column and values[column] is None:
                raise EvalError(f"{path}, line {line}: {column} is empty")
        name = values[id_column] if id_column else line
        if (entry := entries.get(name)) is None:
            entry = entries[name] = Entry({}, line, values, probability_in(path, row) or 1.0)
        for column in shared if entry.line != line else ():
            if entry.values[column] is None:
                entry.values[column] = values[column]
            elif values[column] not in (None, entry.values[column]):
                raise EvalError(f"{path}, line {line}: item {name!r} has another {column} on line {entry.line}")
        for column in layout.human:
            if is_blank(values[column]):
                continue
            if (rater := (values["rater"] or UNKNOWN).casefold() if is_long else column) in entry.humans:
                raise EvalError(
                    f"{path}, line {line}: {rater} already labelled item {name!r} on line {entry.humans[rater].line}; "
                    "remove one, or choose rows with --where"
                )
            entry.humans[rater] = Cell(values[column], line, column)
        if len(entry.humans) > MAX_RATERS:
            raise EvalError(f"{path}, line {line}: item {name!r} has more than the limit of {MAX_RATERS} raters")
    return list(entries.values())


def _check_for_copies(path: Path, rows: list[Row]) -> None:
    """Ids may repeat because they are numbered within groups. But if every repeat is a copy, rows were pasted in."""
    firsts: dict[str, Row] = {}
    pairs = [(firsts.setdefault(row.values["item"], row), row) for row in rows if row.values["item"] is not None]
    repeats = [(first, row) for first, row in pairs if first is not row]
    if repeats and all(first.values == row.values for first, row in repeats):
        first, row = repeats[0]
        raise EvalError(
            f"{path}, line {row.line}: item {row.values['item']!r} is already on line {first.line}; remove one"
        )
