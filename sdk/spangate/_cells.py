"""What a table's cells mean, as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from spangate.jsontext import valid_text

_UNKNOWN = frozenset(("", "-", "n/a", "#n/a", "na", "nan", "null", "none", "\N{EN DASH}", "\N{EM DASH}"))
# Spreadsheets write TRUE and FALSE in their own language.
_FLAGS = {
    **dict.fromkeys(re.split(" ", "true t yes y pass passed wahr vrai verdadero vero verdadeiro waar ja oui"), True),
    **dict.fromkeys(re.split(" ", "false f no n fail failed falsch faux falso onwaar nein nee non"), False),
}
_SPELLINGS = {
    point: re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d*)(?:[{point}]\d*)?(?:e[+-]?\d+)?", re.A)
    for point, group in (".,", ",.")
}


class CellError(ValueError):
    """The message continues "the value is such and such, "."""


def read_text_cell(cell: Any) -> str | None:
    if isinstance(cell, list | dict):
        raise CellError("which is not a single value")
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)  # A workbook keeps every number as a float.
    text = "" if cell is None else valid_text(str(cell))
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip() or None


def read_flag(cell: Any) -> bool | None:
    word = _word(cell)
    if word in _UNKNOWN:
        return None
    if number := re.fullmatch(r"([01])(?:[.,]0*)?(?:e[+-]?0+)?", word):
        return number[1] == "1"
    if word not in _FLAGS:
        raise CellError("which is not 1 or 0, true or false, or yes or no")
    return _FLAGS[word]


class Decimals:
    """Reads numbers. Where 1,234 could be either of two, its column decides, and then the rest of the file."""

    def __init__(self, columns: Mapping[str, Sequence[Any]], separator: str) -> None:
        self._columns, self._separator = columns, separator
        self._shown: dict[str, set[str]] = {}

    def read(self, cell: Any, column: str, units: Iterable[str]) -> float | None:
        word = _word(cell)
        if word in _UNKNOWN:
            return None
        for unit in units:
            word = word.removeprefix(unit).removesuffix(unit).strip()
        readings = _readings(word) if isinstance(cell, str) else _exactly(cell)
        if not readings:
            raise CellError("which is not a number")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        points = self._points_in(column) or {point for name in self._columns for point in self._points_in(name)}
        if not points and ("." in word or self._separator == ";"):
            points = {"." if "." in word else ","}
        if len(points) != 1:
            either = " or ".join(f"{value:g}" for value in sorted(readings.values()))
            raise CellError(f"which could be {either}; write the file's numbers with one decimal mark and no grouping")
        return readings[next(iter(points))]

    def _points_in(self, column: str) -> set[str]:
        """The decimal marks of the cells that can be read in only one way."""
        if column not in self._shown:
            words = {_word(cell) for cell in self._columns[column] if isinstance(cell, str)}
            readings = (_readings(re.sub(r"^[^\d.,]+|[^\d.,]+$", "", word)) for word in words)
            self._shown[column] = {point for found in readings if len(found) == 1 for point in found}
        return self._shown[column]


def _word(cell: Any) -> str:
    return unicodedata.normalize("NFKC", str(cell)).strip().casefold()


def _exactly(cell: Any) -> dict[str, float]:
    return {".": float(cell)} if type(cell) in (int, float) and abs(cell) < 1e300 else {}


def _readings(word: str) -> dict[str, float]:
    """The number under each decimal mark that fits."""
    readings = {}
    for point, spelling in _SPELLINGS.items():
        if spelling.fullmatch(word) and re.match(r"[+-]?[.,]?\d", word):
            value = float(re.sub(rf"[^\de+{point}-]", "", word).replace(",", "."))
            if math.isfinite(value):
                readings[point] = value
    return readings
