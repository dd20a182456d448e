"""A stored run as a case."""

from collections.abc import Sequence
from typing import Any

from spangate import score_names
from spangate.models import TraceDetail
from spangate.recording import is_opaque, strings_in
from spangate_evals.errors import EvalError
from spangate_evals.stored_runs import input_of, is_cut, outcome_of, top_span

Fields = dict[str, Any]
"""A case as a suite's file spells it."""


def case_of(trace: TraceDetail, *, case_id: str | None = None, expect: Any = None, tags: Sequence[str] = ()) -> Fields:
    """A run that went well becomes a case that it would pass. One that went badly is not taken as the answer.

    Raises:
        EvalError: the run's input was not recorded whole.
    """
    given = input_of(trace)
    if given is None:
        raise EvalError(
            f"trace {trace.trace_id} has no recorded input (content: {top_span(trace).content_state or 'none'})"
        )
    if is_opaque(given) or is_cut(given):
        raise EvalError(f"the input of trace {trace.trace_id} was not recorded whole")
    outcome, problems = outcome_of(trace), problems_of(trace)
    graders: list[Any] = []
    if expect is None and not problems:
        if called := list(dict.fromkeys(use.name for use in outcome.tools if use.error is None)):
            graders.append({"must_call": called})
        if outcome.output is not None and not is_opaque(outcome.output):
            expect = outcome.output
            graders += [{"similar": None, "threshold": 0.6}] * isinstance(expect, str)
    elif expect is None and set(problems) <= {"failed", "truncated"} and outcome.status != "ok":
        graders.append({"max_errors": 0})  # A crash or a truncation fails a trial by itself.
    is_redacted = any("[redacted" in text.lower() for text in strings_in(given))
    fields = {
        "id": case_id or f"trace-{trace.trace_id[:12]}",
        "input": given,
        "expect": expect,
        "graders": graders or None,
        "tags": list(dict.fromkeys([*tags, "from-trace", *problems, *["redacted"] * is_redacted])),
        "origin": trace.trace_id,
    }
    return {name: value for name, value in fields.items() if value is not None}


def problems_of(trace: TraceDetail) -> list[str]:
    """Any of `failed`, `truncated` and `thumbs-down`. The latest score of each name stands."""
    scores = {score.name.lower(): score for span in trace.spans for score in span.scores}
    success = scores.get(score_names.SUCCESS)
    thumbs = [score for name, score in scores.items() if score_names.THUMBS in name or name == "thumb"]
    found = {
        "failed": top_span(trace).finish == "error"
        or bool(success and success.value is not None and success.value < 0.5),
        "truncated": "truncated" in trace.problems,
        "thumbs-down": any(
            (one.label or "").lower() in score_names.THUMBS_DOWN
            or (one.value is not None and (one.value > 0) == ("down" in one.name.lower()))
            for one in thumbs
        ),
    }
    return [problem for problem, is_there in found.items() if is_there]
