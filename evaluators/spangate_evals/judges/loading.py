"""Reading a judge's definition."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from spangate.mistakes import listing, mistakes_in
from spangate.yaml_files import YAML_SUFFIXES, YamlFile
from spangate_evals import user_code
from spangate_evals.errors import EvalError
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.rubrics import RUBRICS


def load_judge(source: str | Path, *, from_suites: bool = True) -> Judge:
    """From a YAML file, `file.py:name` or `module:name`; or from a YAML suite, as `suite.yaml:name` if it has several.

    Raises `EvalError`, which names the file and the line.
    """
    file, name = _split(str(source))
    try:
        if file.lower().endswith(YAML_SUFFIXES):
            return _from_yaml(user_code.home() / file, name, from_suites).loaded_from(str(source))
        if not (name or file.lower().endswith(".py")):
            hint = f"; a rubric needs a model, as in {{rubric: {file}, model: NAME}}" * (file in RUBRICS)
            raise EvalError(f"{file!r} is not a judge's YAML file, nor file.py:name{hint}")
        found = user_code.defined_in(file, Judge)
        # A judge answers to its own name too, which is all that a message about its licence can know.
        judges = {one.name: one for one in found.values()} | found if name else found
        return user_code.the_one("judge", judges, name, file).loaded_from(str(source))
    except ValueError as error:
        raise EvalError(str(error)) from None


def judge_of(given: Any) -> Judge:
    """From a judge, its fields, or what `load_judge` takes. Raises `ValueError`."""
    try:
        if isinstance(given, str | Path):
            return load_judge(given, from_suites=False)
        return given if isinstance(given, Judge) else _validated(given, lambda place: "in the judge")
    except EvalError as error:
        raise ValueError(str(error)) from None


def names_a_definition(text: str) -> bool:
    """Rather than a table's column."""
    file, name = _split(text)
    return file.lower().endswith((*YAML_SUFFIXES, ".py")) or bool(
        name and Path(file.replace(".", "/") + ".py").is_file()
    )


def _split(source: str) -> tuple[str, str]:
    file, _, name = source.rpartition(":")
    return (file, name) if file and not source.lower().endswith((*YAML_SUFFIXES, ".py")) else (source, "")


def _from_yaml(path: Path, name: str, from_suites: bool) -> Judge:
    file = YamlFile(path)
    if not isinstance(file.data, dict):
        raise EvalError(f"{file.where(())}: a judge is a mapping with `model`, and `rubric` or `criteria`")
    if from_suites and "cases" in file.data:
        return user_code.the_one("judge", _in_suite(path), name, str(path))
    with user_code.living_in(path.parent):
        return _validated({"name": "-".join(path.name.partition(".")[0].split()), **file.settings}, file.where)


def _in_suite(path: Path) -> dict[str, Judge]:
    from spangate_evals.graders import Judged
    from spangate_evals.suite.loading import load_suite

    return {one.judge.name: one.judge for one in load_suite(path).all_graders if isinstance(one, Judged)}


def _validated(fields: Any, where: Callable[[Any], str]) -> Judge:
    try:
        return Judge.model_validate(fields)
    except ValidationError as error:
        raise EvalError(listing([(where(place), words) for place, words in mistakes_in(error, Judge)])) from None
