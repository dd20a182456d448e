"""Reading results: a run's folder, or a table from any harness."""

import functools
import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import orjson
from pydantic import TypeAdapter, ValidationError

from spangate.mistakes import check_merged, first_mistake
from spangate.tables import WORKBOOKS, Column, read_table, read_text
from spangate_evals.errors import EvalError, check_format, reading_files
from spangate_evals.files import json_in
from spangate_evals.results import manifest, trials
from spangate_evals.results.manifest import Manifest
from spangate_evals.results.trials import Results, Trial

RESULTS, MANIFEST = "results.jsonl", "manifest.json"

_OWN_ROW = re.compile(rf'\s*\{{.*"{trials.FORMAT_KEY}"')
_NAMING = ("variant", "task", "trial")
_T = TypeVar("_T")


def read_results(source: str | Path) -> Results:
    """Raises `EvalError`, which names the file, the line and the cause."""
    path = Path(source)
    if not path.exists():
        raise EvalError(f"there is no file or folder {path}")
    if path.name == MANIFEST:
        path = path.parent
    file = path / RESULTS if path.is_dir() else path
    record = read_manifest(file.parent) if file.name == RESULTS else None
    with reading_files():
        # A run's own results may be as large as the run was.
        text = "" if file.suffix.lower() in WORKBOOKS else read_text(file, limited=record is None)
        is_own = f'"{trials.FORMAT_KEY}":' in text
        if is_own:
            check_merged(file, text)
        if _OWN_ROW.match(text) or (record and "\n" not in text):
            rows = list(stored_rows(file, io.StringIO(text, newline=None), Trial, trials.FORMAT_KEY, trials.FORMAT))
        elif is_own:  # As another harness's table, it would lose its safety violations.
            raise EvalError(f"{file}, line 1: a run's results have one JSON object on each line, and nothing else")
        else:
            record, rows = None, _from_table(file, text)
    _check(file, rows)
    return Results([trial for _, trial in rows], record, path)


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST
    with reading_files():
        fields = json_in(read_text(path), path) if path.exists() else None
    if not isinstance(fields, dict) or not {"format", "run_id", "suite"} <= fields.keys():
        return None  # Another harness's.
    return _stored(str(path), fields, Manifest, "format", manifest.FORMAT)


def stored_rows(path: Path, lines: Any, kind: type[_T], key: str, version: int) -> Iterator[tuple[int, _T]]:
    """The rows of a file that a run appends to. A crash may have left half of the last one."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                fields = orjson.loads(line)
            except ValueError:
                if line[-1:] not in ("\n", b"\n"):
                    return
                raise EvalError(f"{path}, line {number}: this is not JSON") from None
            yield number, _stored(f"{path}, line {number}", fields, kind, key, version)


def _stored(where: str, fields: Any, kind: type[_T], key: str, version: int) -> _T:
    if isinstance(fields, dict) and isinstance(found := fields.get(key), int):
        check_format(f"{where}: this", found, version)
    try:
        return _adapter(kind).validate_python(fields)  # type: ignore[no-any-return,arg-type]
    except ValidationError as error:
        raise EvalError(f"{where}: {first_mistake(error)}") from None


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _from_table(path: Path, text: str) -> list[tuple[int, Trial]]:
    columns = [
        Column("variant"),
        Column("task", required=True, aliases=("case", "task_id", "case_id")),
        Column("trial", "number"),
        Column("passed", "flag", required=True, aliases=("pass",)),
        Column("cost_usd", "number", units=("us$", "$", "usd")),
        Column("extra_cost_usd", "number", units=("us$", "$", "usd")),
        Column("latency_s", "number", aliases=("latency_seconds", "latency_sec"), units=("seconds", "sec", "s")),
    ]
    rows, seen = [], Counter[tuple[str, str]]()
    for line, values in read_table(path, columns, text):
        values.setdefault("variant", path.stem)
        values["extra_cost_usd"] = values.get("extra_cost_usd") or 0.0
        seen[values["variant"], values["task"]] += 1
        number = values.pop("trial", seen[values["variant"], values["task"]])
        if empty := [name for name, value in {**values, "trial": number}.items() if value is None and name in _NAMING]:
            raise EvalError(
                f"{path}, line {line}: {empty[0]} is empty; each row is one trial, so remove any totals or notes"
            )
        if number != int(number):
            raise EvalError(f"{path}, line {line}: trial is {number}, which is not a whole number")
        rows.append((line, Trial(trial=int(number), **values)))
    return rows


def _check(path: Path, rows: list[tuple[int, Trial]]) -> None:
    lines: dict[tuple[str, str, int], int] = {}
    for line, trial in rows:
        if trial.key in lines:
            raise EvalError(
                f"{path}, line {line}: trial {trial.trial} of {trial.task!r} by {trial.variant!r} is already on line "
                f"{lines[trial.key]}; give each trial its own number"
            )
        lines[trial.key] = line
        for name in ("cost_usd", "extra_cost_usd", "latency_s"):
            if (value := getattr(trial, name)) is not None and not 0 <= value < 1e12:
                raise EvalError(f"{path}, line {line}: {name} is {value:g}; leave it empty if it is not known")
