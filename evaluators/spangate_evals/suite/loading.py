"""Reading a suite. Every mistake is reported with its file and line, before anything runs."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from spangate import recording
from spangate.mistakes import Place, listing, mistakes_in
from spangate.tables import Column, read_table
from spangate.yaml_files import YAML_SUFFIXES, YamlFile
from spangate_evals import user_code
from spangate_evals.calling import Tool
from spangate_evals.errors import EvalError, reading_files
from spangate_evals.policy import Policy
from spangate_evals.suite.case import Case
from spangate_evals.suite.suite import Mistakes, Suite
from spangate_evals.suite.variants import AgentVariant, ModelVariant

_COLUMNS = [
    Column("id", required=True, aliases=("task", "case")),
    Column("input", "any", required=True),
    Column("expect", "any", aliases=("expected",)),
    *(Column(name, "any") for name in ("tags", "gold_passages", "graders", "state")),
    Column("level"),
    Column("origin"),
    Column("synthetic", "flag"),
]
_Where = Callable[[Place], str]


def load_suite(source: str | Path) -> Suite:
    """From a YAML file, a Python file that defines one suite, `file.py:name` or `module:name`. Raises `EvalError`."""
    # The suite's modules may make provider clients or threads as they are imported.
    recording.prepare()
    path, _, name = str(source).rpartition(":")
    if Path(source).is_file() or not (path and name.isidentifier()):
        path, name = str(source), ""
    if name or path.lower().endswith(".py"):
        return _from_python(path, name)
    with reading_files(), user_code.living_in(Path(path).parent):
        return _from_yaml(YamlFile(Path(path)))


def _from_python(source: str, name: str) -> Suite:
    try:
        return user_code.the_one("suite", user_code.defined_in(source, Suite), name, source)
    except ValueError as error:
        cause = error.__cause__
        if not isinstance(cause, ValidationError | Mistakes):
            raise EvalError(str(error)) from None
        own = user_code.last_own_frame(cause)
        raise _report(cause, lambda place: f"{own.filename}, line {own.lineno}" if own else source) from None


def _from_yaml(file: YamlFile) -> Suite:
    if not isinstance(file.data, dict):
        raise EvalError(f"{file.where(())}: a suite is a mapping with `variants` and `cases`")
    fields = file.settings
    cases = list(_cases(file, fields["cases"])) if isinstance(fields.get("cases"), list | str) else []
    if cases:
        fields["cases"] = [case for case, _ in cases]
    elif isinstance(fields.get("cases"), list | str):
        raise EvalError(f"{file.where(('cases',))}: there is no case, here or in a file that this names")

    def where(place: Place) -> str:
        if cases and len(place) > 1 and place[0] == "cases":
            return cases[int(place[1])][1](place[2:])
        return file.where(place)

    try:
        return Suite.model_validate({"name": file.path.name.partition(".")[0] or "suite", **fields})
    except (ValidationError, Mistakes) as error:
        raise _report(error, where) from None


def _cases(file: YamlFile, entries: list[Any] | str) -> Iterator[tuple[Any, _Where]]:
    """An entry that is text names a file of cases."""
    for index, entry in enumerate([entries] if isinstance(entries, str) else entries):
        if not isinstance(entry, str):
            yield entry, _below(file, "cases", index)
        elif not (path := file.path.parent / entry).is_file():
            raise EvalError(f"{file.where(('cases', index))}: there is no file of cases {path}")
        else:
            yield from read_cases(path)


def read_cases(path: Path) -> Iterator[tuple[Any, _Where]]:
    """The fields of each case in a YAML list or a table, and where to find them."""
    if path.suffix.lower() in YAML_SUFFIXES:
        file = YamlFile(path)
        if not isinstance(file.data, list | None):
            raise EvalError(f"{file.where(())}: a file of cases is a list")
        yield from ((case, _below(file, index)) for index, case in enumerate(file.data or ()))
        return
    for line, values in read_table(path, _COLUMNS):
        for name in ("tags", "gold_passages"):
            if isinstance(values.get(name), str):
                values[name] = [word.strip() for word in re.split("[,;]", values[name]) if word.strip()]
        if values.get("level"):
            values["level"] = values["level"].lower()
        fields = {name: value for name, value in values.items() if value is not None}
        yield fields, lambda place, line=line: f"{path}, line {line}"  # type: ignore[misc]


def _below(file: YamlFile, *start: str | int) -> _Where:
    return lambda place: file.where((*start, *place))


def _report(error: ValidationError | Mistakes, where: _Where) -> EvalError:
    if isinstance(error, Mistakes):
        # One mistake in a variant shows on every case, and is told once.
        found = list(dict(reversed(error.found)).items())[::-1]
    else:
        # A suite in Python makes its parts one by one, so the error may be any one's.
        parts = {part.__name__: part for part in (Case, ModelVariant, AgentVariant, Policy, Tool)}
        found = mistakes_in(error, parts.get(error.title, Suite))
    return EvalError(listing([(where(place), words) for place, words in found]))
