"""Graders, and how a suite spells them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator

from spangate_evals.errors import no_such
from spangate_evals.graders.base import KINDS, Grade, Grader, fields_of, grader
from spangate_evals.graders.function import Function
from spangate_evals.graders.judged import Judged
from spangate_evals.graders.output import Contains, Exact, FinalState, JsonSchema, NotContains, Numeric, Regex, Similar
from spangate_evals.graders.trajectory import MaxCost, MaxErrors, MaxSeconds, MaxToolCalls, MustCall, MustNotCall
from spangate_evals.judges.definition import Judge

__all__ = [
    "Contains", "Exact", "FinalState", "Function", "Grade", "Grader", "Graders", "JsonSchema", "Judged", "MaxCost",
    "MaxErrors", "MaxSeconds", "MaxToolCalls", "MustCall", "MustNotCall", "NotContains", "Numeric", "Regex", "Similar",
    "grader", "grader_of",
]  # fmt: skip


def grader_of(given: Any) -> Grader:
    """From a grader, judge or function, a kind's name, or `{kind: first field, other: value}`. Raises `ValueError`."""
    if isinstance(given, Grader):
        return given
    if isinstance(given, Judge):
        return Judged(given)
    if isinstance(given, type) and issubclass(given, Grader):
        given = given.kind
    if callable(given):
        return Function(given)
    fields = {given: None} if isinstance(given, str) else given
    if not isinstance(fields, dict) or not fields:
        raise ValueError("a grader looks like `exact` or `contains: some text`")
    kinds = [key for key in fields if key in KINDS]
    if not kinds:
        raise ValueError(no_such("grader", str(next(iter(fields))), KINDS))
    if len(kinds) > 1:
        raise ValueError(f"{' and '.join(kinds)} are separate graders; start each with a dash")
    kind, options = KINDS[kinds[0]], dict(fields)
    known = [field.name for field in fields_of(kind)]
    if (first := options.pop(kinds[0])) is not None:
        options[known[0]] = first
    if unknown := [key for key in options if key not in known]:
        raise ValueError(no_such(f"{kinds[0]} option", str(unknown[0]), known))
    return kind(**options)


def listed(given: Any) -> Any:
    """One item may stand without its list."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


Graders = Annotated[list[Annotated[Grader, PlainValidator(grader_of)]], BeforeValidator(listed)]
