"""Text for a terminal. Whatever a sender or a user wrote passes through `inert` or `line`, and cannot steer it."""

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence

import click

_PIPED_WIDTH = 120


def show(words: str) -> None:
    """In UTF-8, whatever the locale, and in colour only on a terminal."""
    is_plain = os.environ.get("NO_COLOR") or not sys.stdout.isatty()
    click.echo((click.unstyle(words) if is_plain else words).encode(errors="replace"))


def inert(text: str) -> str:
    """With its lines and indentation kept."""
    return "".join(one if one.isprintable() or one in "\n\u200d" else "?" for one in text.expandtabs(4))


def line(text: str, room: int | None = None) -> str:
    """On one line, and cut to fit."""
    whole = inert(" ".join(text.split()))
    return whole if room is None or len(whole) <= room else whole[: max(room, 20) - 1] + "…"


def wrapped(text: str, indent: int) -> str:
    """Ids, paths and addresses stay whole, so that they can be copied."""
    lines = textwrap.wrap(line(text), max(width() - indent, 40), break_long_words=False, break_on_hyphens=False)
    return ("\n" + " " * indent).join(lines)


def width() -> int:
    return shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns


def dim(text: str) -> str:
    return click.style(text, dim=True)


def aligned(head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """The head's line, and then each row's. Figures are set to the right.

    Only the last column may hold a name, so no figure's place rests on how wide a terminal draws somebody's letters.
    """
    table = [list(map(dim, head)), *rows]
    widths = [max(len(click.unstyle(row[at])) for row in table) for at in range(len(head) - 1)]
    return [
        "".join(" " * (room - len(click.unstyle(cell))) + cell + "  " for cell, room in zip(row, widths, strict=False))
        + row[-1]
        for row in table
    ]
