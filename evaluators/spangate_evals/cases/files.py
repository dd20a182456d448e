"""Adding cases to a YAML file of cases, leaving what is there as it was typed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spangate.mistakes import FileError
from spangate.tables import read_text
from spangate.yaml_files import YAML_SUFFIXES, YamlFile, to_yaml
from spangate_evals.cases.from_traces import Fields
from spangate_evals.errors import EvalError, reading_files, some
from spangate_evals.files import write_whole, writing
from spangate_evals.suite.loading import read_cases

_UNGRADED = "# Say what should have happened, with `expect` or `graders`.\n"


def cases_in(path: Path | None) -> list[dict[str, Any]]:
    """Those of a file that may not exist yet."""
    if path is not None and path.suffix.lower() not in YAML_SUFFIXES:
        raise EvalError(f"cases are written as YAML, so {path} should end in .yaml")
    with reading_files():
        return [case for case, _ in read_cases(path) if isinstance(case, dict)] if path and path.exists() else []


def cases_yaml(cases: Sequence[Fields]) -> str:
    return "".join(_UNGRADED * (not case.keys() & {"expect", "graders"}) + to_yaml([case]) for case in cases)


def add_cases(path: Path, cases: Sequence[Fields]) -> None:
    """Raises `EvalError`, and changes nothing, if an id is taken or the file is not a list that can be continued."""
    before = cases_in(path)
    if taken := {str(case.get("id")) for case in before} & {case["id"] for case in cases}:
        raise EvalError(f"{path} already has {some(sorted(taken))}")
    text = read_text(path) if path.exists() else ""
    added = cases_yaml(cases).replace("\n", "\r\n" if "\r\n" in text else "\n")
    text += "\n" * (text[-1:] not in ("", "\n")) + added
    try:
        if YamlFile(path, text).data != [*before, *cases] and cases:
            raise FileError("it would read differently")
    except FileError as error:
        raise EvalError(
            f"cannot add to {path}, whose cases must each start with a dash at the margin: {error}"
        ) from None
    with writing(path):
        write_whole(path.resolve(), [text.encode()])
