"""Reading a suite. Every mistake is reported with its file and line, before anything runs."""

import re
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from spangate import recording
from spangate.tables import Column, TableError, read_table
from spangate_evals import user_code
from spangate_evals.calling import Tool
from spangate_evals.errors import EvalError, no_such
from spangate_evals.footprint import is_installed
from spangate_evals.policy import Policy
from spangate_evals.suite.case import Case
from spangate_evals.suite.suite import Mistakes, Place, Suite
from spangate_evals.suite.variants import AgentVariant, ModelVariant
from spangate_evals.suite.yaml_file import YamlFile

YAML_SUFFIXES = (".yaml", ".yml")

_MOST_SHOWN = 20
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
    try:
        if name or path.lower().endswith(".py"):
            return _from_python(path, name)
        with user_code.living_in(Path(path).parent):
            return _from_yaml(YamlFile(Path(path)))
    except TableError as error:
        raise EvalError(str(error)) from None


def _from_python(source: str, name: str) -> Suite:
    is_file = source.lower().endswith(".py")
    try:
        with user_code.living_in(Path(source).parent if is_file else Path.cwd()):
            module = user_code.import_module(Path(source).name if is_file else source)
    except ValueError as error:
        cause = error.__cause__
        if not isinstance(cause, ValidationError | Mistakes):
            raise EvalError(str(error)) from None
        frames = traceback.extract_tb(cause.__traceback__)
        own = [one for one in frames if one.filename[0] != "<" and not is_installed(one.filename)]
        where = f"{own[-1].filename}, line {own[-1].lineno}" if own else source
        raise _report(cause, lambda place: where) from None
    suites = {key: value for key, value in vars(module).items() if isinstance(value, Suite)}
    if name and name not in suites:
        raise EvalError(f"in {source}, " + no_such("suite", name, suites))
    if not name and len(suites) != 1:
        raise EvalError(f"{source} defines {len(suites)} suites; it needs one, or name it as {source}:NAME")
    return suites[name or next(iter(suites))]


def _from_yaml(file: YamlFile) -> Suite:
    if not isinstance(file.data, dict):
        raise EvalError(f"{file.where(())}: a suite is a mapping with `variants` and `cases`")
    # A key that starts with x- only holds anchors.
    fields = {key: value for key, value in file.data.items() if not str(key).startswith("x-")}
    cases = list(_cases(file, fields["cases"])) if isinstance(fields.get("cases"), list | str) else []
    if cases:
        fields["cases"] = [case for case, _ in cases]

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
    found = error.found if isinstance(error, Mistakes) else [(one["loc"], _words(one)) for one in error.errors()]
    # One mistake in a variant shows on every case, and is told once.
    messages = list(dict(reversed(found)).items())[::-1]
    lines = [f"{where(place)}: {message}" for place, message in messages[:_MOST_SHOWN]]
    more = [f"and {len(messages) - _MOST_SHOWN:,} more"] if len(messages) > _MOST_SHOWN else []
    return EvalError("\n".join([*lines, *more]))


def _words(error: Any) -> str:
    place = [step for step in error["loc"] if isinstance(step, str) and step.isidentifier()]
    field = place[-1] if place else ""
    if error["type"] in ("extra_forbidden", "invalid_key"):
        section = "tools" if "tools" in place[:-1] else place[0] if len(error["loc"]) > 1 else ""
        owners = {"cases": [Case], "variants": [ModelVariant, AgentVariant], "gate": [Policy], "tools": [Tool]}
        known = [name for owner in owners.get(section, [] if section else [Suite]) for name in owner.model_fields]  # type: ignore[attr-defined]
        if (key := str(error["loc"][-1])) in known:
            return f"`{key}` does not apply to this kind of variant"
        return no_such("setting", key, known)
    if error["type"] == "missing":
        return f"`{field}` is missing"
    if error["type"] == "value_error":
        return str(error["msg"]).removeprefix("Value error, ")
    return f"{field}: {error['msg']}" if field else str(error["msg"])
