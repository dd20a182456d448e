"""A stored run as a grader sees it, and as a case."""

from collections.abc import Sequence
from typing import Any

from spangate import names, score_names
from spangate.messages import parsed, parts_of
from spangate.models import Message, Span, TraceDetail
from spangate.recording import is_opaque, passages_of, strings_in
from spangate_evals.errors import EvalError
from spangate_evals.outcome import Outcome, Search, Status, ToolUse, merged, squeezed, with_prompt_use

Fields = dict[str, Any]
"""A case as a suite's file spells it."""


def outcome_of(trace: TraceDetail) -> Outcome:
    """For graders on stored runs. Fetch the trace with its content."""
    top, calls = _top(trace), [span for span in trace.spans if span.kind == "model" and not span.repeat]
    steps = [span for span in trace.spans if span.kind in ("tool", "retrieval")]
    ran = [
        ToolUse(name=step_name(one), arguments=parsed(one.arguments), result=one.result, error=one.error_message)
        for one in steps
    ]
    status: Status = "ok"
    if top.finish in ("error", "abandoned"):
        status = "crash" if top.finish == "error" else "timeout"
    elif calls and calls[-1].finish == "truncated":
        status = "truncated"
    known = {span.span_id for span in trace.spans} | {None}
    is_whole = top.parent_span_id is None and all(span.parent_span_id in known for span in trace.spans)
    said = [_text(message) for message in (calls[-1].output if calls else None) or ()]
    return Outcome(
        input=_input(trace),
        output=top.result if top.result is not None else "".join(said) or None,
        status=status,
        error=top.error_message or top.error_type,
        latency_s=trace.duration_s,
        cost_usd=trace.totals.cost_usd if calls and not trace.totals.unpriced_calls else None,
        tools=merged(ran, [(call.name, call.arguments) for span in calls for call in span.tool_calls]),
        searches=[_search(span, calls) for span in steps if span.kind == "retrieval"],
        errors=sum(span.finish == "error" for span in (*calls, *steps)),
        blind_spot=_blind_spot(trace, is_whole=is_whole),
        trace_id=trace.trace_id,
    )


def case_of(trace: TraceDetail, *, case_id: str | None = None, expect: Any = None, tags: Sequence[str] = ()) -> Fields:
    """A run that went well becomes a case that it would pass. One that went badly is not taken as the answer.

    Raises:
        EvalError: the run's input was not recorded whole.
    """
    given = _input(trace)
    if given is None:
        raise EvalError(
            f"trace {trace.trace_id} has no recorded input (content: {_top(trace).content_state or 'none'})"
        )
    if is_opaque(given) or any("[spangate cut " in text for text in strings_in(given)):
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
        "failed": _top(trace).finish == "error" or bool(success and success.value is not None and success.value < 0.5),
        "truncated": "truncated" in trace.problems,
        "thumbs-down": any(
            (one.label or "").lower() in score_names.THUMBS_DOWN
            or (one.value is not None and (one.value > 0) == ("down" in one.name.lower()))
            for one in thumbs
        ),
    }
    return [problem for problem, is_there in found.items() if is_there]


def _top(trace: TraceDetail) -> Span:
    return min(trace.spans, key=lambda span: (span.parent_span_id is not None, span.start_time))


def _input(trace: TraceDetail) -> Any:
    """The top span's arguments, or else the conversation that the first model call was sent."""
    top = _top(trace)
    if arguments := parsed(top.arguments):
        # One argument stands alone, so that the suite's function may call it by another name.
        # A mapping keeps its name, or its own keys might be taken for the function's parameters.
        only = list(arguments.values()) if isinstance(arguments, dict) else []
        return only[0] if len(only) == 1 and not isinstance(only[0], dict) else arguments
    source = next((span for span in (top, *trace.spans) if span.input), None)
    turns = [
        {"role": message["role"], "content": text}
        for message in (source.input if source else None) or ()
        if message.get("role") in ("user", "assistant") and (text := _text(message))
    ]
    return turns[0]["content"] if len(turns) == 1 else turns or None


def _text(message: Message) -> str:
    return "".join(str(part.get("content") or "") for part in parts_of(message) if part.get("type") == "text")


def step_name(span: Span) -> str:
    named = span.attributes.get(names.TOOL_NAME) or span.attributes.get(names.DATA_SOURCE)
    return str(named or span.name.removeprefix("execute_tool ").removeprefix("retrieval "))


def _search(span: Span, calls: list[Span]) -> Search:
    later = [
        squeezed("".join(strings_in([one.system, one.input]))) for one in calls if one.start_time >= span.start_time
    ]
    passages = with_prompt_use(passages_of(span.result or span.documents), list(filter(None, later)))
    return Search(query=span.query if isinstance(span.query, str) else None, passages=passages)


def _blind_spot(trace: TraceDetail, *, is_whole: bool) -> str | None:
    if not is_whole:
        return "some of the trace's spans have not arrived"
    if any(span.content_state in ("off", "cut", "expired") for span in trace.spans):
        return "the trace's content was not kept whole"
    return None
