"""A report as blocks of plain text, and those blocks for a terminal or as Markdown. All escaping happens here."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import orjson

_MAX_CELL_CHARACTERS = 100
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )")
# GitHub makes mentions and links of these, whatever is escaped.
_LIVE = re.compile(r"@|:(?=//)|(?<=www)\.|#(?=\d)", re.IGNORECASE)


class Link(NamedTuple):
    text: str
    url: str


class Heading(NamedTuple):
    text: str
    level: int = 2


class Bullets(NamedTuple):
    items: Sequence[str]


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Link]]


class Image(NamedTuple):
    description: str
    file: str


Block = Heading | Bullets | Table | Image | str


def printable(text: str) -> str:
    """One line, with nothing that could steer a terminal or break XML."""
    return "".join(one if one.isprintable() or one == "\u200d" else "?" for one in " ".join(text.split()))


def capped(
    columns: Sequence[str], rows: Sequence[Sequence[str | Link]], most: int, rest: str = "--json"
) -> list[Block]:
    """A table without the columns that are empty throughout, or nothing if it has no rows."""
    shown = rows[:most]
    kept = [at for at in range(len(columns)) if any(row[at] for row in shown)]
    table = Table([columns[at] for at in kept], [[row[at] for at in kept] for row in shown])
    return [table, *[f"And {len(rows) - most:,} more; {rest} has them all."] * (len(rows) > most)] if rows else []


def as_json(findings: Any, **more: Any) -> str:
    fields = vars(findings) if dataclasses.is_dataclass(findings) else findings
    return orjson.dumps({**fields, **more}, default=lambda model: model.model_dump(mode="json")).decode()


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_text(block) for block in blocks if not isinstance(block, Image))


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_markdown, blocks)) + "\n"


def _text(block: Block) -> str:
    from rich.cells import cell_len

    if isinstance(block, Heading):
        title = printable(block.text)
        return title + ("\n" + "=-"[block.level - 1] * min(cell_len(title), 100) if block.level < 3 else ":")
    if isinstance(block, Bullets):
        return "\n".join(f"  - {printable(item)}" for item in block.items)
    if isinstance(block, Table):
        rows = [
            [cell.url if isinstance(cell, Link) else _cell(cell) for cell in row]
            for row in (block.columns, *block.rows)
        ]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        padded = (
            [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in rows
        )
        return "\n".join(("  " + "  ".join(row)).rstrip() for row in padded)
    return printable(str(block))


def _markdown(block: Block) -> str:
    if isinstance(block, Heading):
        return f"{'#' * block.level} {_escaped(block.text)}"
    if isinstance(block, Bullets):
        return "\n".join(f"- {_escaped(item)}" for item in block.items)
    if isinstance(block, Image):
        return f"![{_escaped(block.description)}]({block.file})"
    if isinstance(block, Table):
        head, *rows = (
            [f"[{_escaped(one.text)}](<{one.url}>)" if isinstance(one, Link) else _escaped(_cell(one)) for one in row]
            for row in (block.columns, *block.rows)
        )
        return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
    return _escaped(block)


def _cell(text: str) -> str:
    return printable(text[:_MAX_CELL_CHARACTERS]) + "..." * (len(text) > _MAX_CELL_CHARACTERS)


def _escaped(text: str) -> str:
    return _LIVE.sub("\\g<0>\u200b", _MARKUP.sub(r"\\\g<0>", printable(text)))
