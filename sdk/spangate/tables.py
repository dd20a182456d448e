"""The one reader of users' tables: CSV as spreadsheets save it, workbooks, JSON Lines and JSON. It needs `[evals]`.

The caller names the columns that it wants. The row that holds them is the header, which settles the separator and
what is only a title above it.
"""

import csv
import io
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import ftfy

from spangate._cells import CellError, Decimals, read_text_cell
from spangate._cells import read_flag as read_flag
from spangate.jsontext import valid_text
from spangate.mistakes import FileError

MAX_BYTES = 256 << 20
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

_HEADER_LINES = 100
_SEPARATORS = ",;\t|"

_Cells = Iterator[tuple[int, list[Any]]]


@dataclass(frozen=True)
class Column:
    name: str
    """Letter case, spaces and punctuation do not matter: `Cost (USD)` is `cost_usd`."""
    kind: Literal["text", "number", "flag", "any"] = "text"
    """`text` is a name, which is tidied. `any` is kept as it is."""
    required: bool = False
    aliases: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    """What may be written beside a number."""


class Row(NamedTuple):
    line: int
    values: dict[str, Any]
    """For each column that the file has. An empty cell is None."""


def read_table(path: Path, columns: Sequence[Column], text: str | None = None) -> list[Row]:
    """The rows that are not empty. Other columns are ignored. `text` is the file's, if it has been read already.

    Raises:
        FileError: the file cannot be read, or could mean two things.
    """
    separator = ","
    if path.suffix.lower() in WORKBOOKS:
        rows = _under_header(path, _sheet(path, columns), columns)
    elif re.match(r'\s*(?:(?:```|//|#).*\s+)?(\[\s*)?\{\s*"', text := read_text(path) if text is None else text):
        rows = _json_rows(path, text, columns)
    else:
        separator = max(_SEPARATORS, key=lambda one: _header_fit(_split(path, text, one), columns))
        rows = _under_header(path, _split(path, text, separator), columns)
    if not rows:
        raise FileError(f"{path} has no rows")
    _convert(path, rows, columns, separator)
    return rows


def read_text(path: Path, *, limited: bool = True) -> str:
    """A text file, in the encodings that editors and spreadsheets write."""
    try:
        return valid_text(ftfy.guess_bytes(_bytes(path, limited=limited))[0]).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeError:
        raise FileError(f"{path} is not text that can be read; save it as UTF-8") from None


def _bytes(path: Path, *, limited: bool = True) -> bytes:
    try:
        if not limited:
            return path.read_bytes()
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1) if path.stat().st_size <= MAX_BYTES else None
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    if data is None or len(data) > MAX_BYTES:
        raise FileError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    return data


def _sheet(path: Path, columns: Sequence[Column]) -> _Cells:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(_bytes(path)))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise FileError(f"{path} cannot be read as a workbook: {error}") from None
    fitting = [name for name, rows in sheets.items() if _header_fit(enumerate(rows), columns)[0]]
    if len(fitting) > 1:
        raise FileError(f"{path}: the sheets {' and '.join(map(repr, fitting))} each hold such a table; keep one")
    return enumerate(sheets[(fitting or list(sheets))[0]], 1)


def _split(path: Path, text: str, separator: str) -> _Cells:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    # A last row of our own shows whether a quotation mark was left open, which would swallow the rows after it.
    lines = itertools.chain(io.StringIO(text, newline=None), ["\0"])
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    for cells in reader:
        if cells == ["\0"]:
            return
        yield line, cells
        opened, line = line, reader.line_num + 1
    raise _OpenQuote(f"{path}, line {opened}: a quotation mark is never closed")


class _OpenQuote(FileError):
    pass


def _header_fit(cells: _Cells, columns: Sequence[Column]) -> tuple[bool, int]:
    """Whether one of the first rows has every required column, and how many wanted columns it has."""
    best = (False, 0)
    try:
        for _, row in itertools.islice(cells, _HEADER_LINES):
            places = _places(row, columns)
            best = max(best, (bool(places) and not _lacking(places, columns), len(places)))
    except _OpenQuote:
        pass  # That may be only because this is the wrong separator.
    return best


def _under_header(path: Path, cells: _Cells, columns: Sequence[Column]) -> list[Row]:
    head = list(itertools.islice(cells, _HEADER_LINES))
    filled = [index for index, (_, row) in enumerate(head) if any(str(cell).strip() for cell in row)]
    if not filled:
        raise FileError(f"{path} is empty")
    start = max(filled, key=lambda index: _header_fit(iter([head[index]]), columns))
    header_line, header = head[start]
    places = _checked_places(f"{path}, line {header_line}", header, columns)
    rows = []
    for line, row in itertools.chain(head[start + 1 :], cells):
        written = [index for index, cell in enumerate(row) if not isinstance(cell, str) or cell.strip()]
        if not written or row == header or str(row[0]).strip() == "```":
            continue
        if written[-1] >= len(header):
            raise FileError(
                f"{path}, line {line}: the row has {written[-1] + 1} cells and the header {len(header)}; "
                "a value that holds the separator, such as a decimal comma, needs quotation marks"
            )
        rows.append(Row(line, {name: row[index] if index < len(row) else None for name, index in places.items()}))
    return rows


def _json_rows(path: Path, text: str, columns: Sequence[Column]) -> list[Row]:
    # Unlike orjson, json reads the NaN that harnesses in Python write.
    decoder, rows, line, position, counted = json.JSONDecoder(), [], 1, 0, 0
    between, places = re.compile(r"(?:[\s,\[\]]+|(?:```|//|#).*)*"), {}
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    while (position := between.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        try:
            entry, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise FileError(f"{path}, line {line}: this is not JSON ({getattr(error, 'msg', 'too large')})") from None
        if not isinstance(entry, dict):
            raise FileError(f"{path}, line {line}: each row must be a JSON object")
        if (keys := tuple(entry)) not in places:
            places[keys] = _checked_places(f"{path}, line {line}", keys, columns)
        rows.append(Row(line, {name: entry[keys[index]] for name, index in places[keys].items()}))
    present = [column.name for column in columns if any(column.name in found for found in places.values())]
    return [Row(line, dict.fromkeys(present) | values) for line, values in rows]


def key_of(name: object) -> str:
    """The same for every spelling of a column's name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)[:200])).casefold()


def _places(header: Sequence[Any], columns: Sequence[Column]) -> dict[str, int]:
    keys = list(map(key_of, header))
    found = {
        column.name: [key for key in map(key_of, (column.name, *column.aliases)) if key in keys] for column in columns
    }
    return {name: keys.index(spellings[0]) for name, spellings in found.items() if spellings}


def _lacking(places: dict[str, int], columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns if column.required and column.name not in places]


def _checked_places(where: str, header: Sequence[Any], columns: Sequence[Column]) -> dict[str, int]:
    places, keys = _places(header, columns), list(map(key_of, header))
    if lacking := _lacking(places, columns):
        seen = ", ".join(repr(str(cell)[:40]) for cell in header[:12])
        raise FileError(f"{where}: there is no column {' or '.join(map(repr, lacking))}; found {seen}")
    for name, index in places.items():
        if keys.count(keys[index]) > 1:
            raise FileError(f"{where}: there are two columns {name!r}; remove or rename one")
    return places


def _convert(path: Path, rows: list[Row], columns: Sequence[Column], separator: str) -> None:
    present = [column for column in columns if column.name in rows[0].values]
    numbers = {column.name: [row.values[column.name] for row in rows] for column in present if column.kind == "number"}
    decimals = Decimals(numbers, separator)
    for column in present:
        name = column.name
        for line, values in rows:
            cell = values[name]
            try:
                if column.kind == "number":
                    values[name] = decimals.read(cell, name, column.units)
                elif column.kind == "flag":
                    values[name] = read_flag(cell)
                elif column.kind == "text":
                    values[name] = read_text_cell(cell)
                elif isinstance(cell, str) and not cell.strip():
                    values[name] = None
            except CellError as error:
                is_unit = str(cell).strip(" ()[]").lower() in column.units
                kind = "units" if is_unit else "totals" if line == rows[-1].line != rows[0].line else None
                hint = f"; if this is a row of {kind}, remove it" if kind else ""
                raise FileError(f"{path}, line {line}: {name} is {str(cell)[:60]!r}, {error}{hint}") from None
