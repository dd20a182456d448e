"""A stored run as a grader sees it."""

from typing import Any

from spangate import names
from spangate.interception import CUT_MARKS
from spangate.messages import parsed, parts_of
from spangate.models import Message, Span, TraceDetail
from spangate.recording import STREAM, passages_of, strings_in
from spangate_evals.outcome import Outcome, Search, Status, ToolUse, merged, squeezed, streamed, with_prompt_use

STEPS = ("tool", "retrieval")


def outcome_of(trace: TraceDetail) -> Outcome:
    """For graders on stored runs. Fetch the trace with its content."""
    top, calls = top_span(trace), billed_calls(trace)
    steps = [span for span in trace.spans if span.kind in STEPS]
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
        input=input_of(trace),
        output=_result(top) if top.result is not None else "".join(said) or None,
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


def top_span(trace: TraceDetail) -> Span:
    return min(trace.spans, key=lambda span: (span.parent_span_id is not None, span.start_time))


def input_of(trace: TraceDetail) -> Any:
    """The top span's arguments, or else the conversation that the first model call was sent."""
    top = top_span(trace)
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


def billed_calls(trace: TraceDetail) -> list[Span]:
    return [span for span in trace.spans if span.kind == "model" and not span.repeat]


def is_cut(content: Any) -> bool:
    return any(mark in text for text in strings_in(content) for mark in CUT_MARKS)


def _result(span: Span) -> Any:
    """A stream is stored as its pieces, and graded as the user saw it."""
    is_stream = span.attributes.get(names.RESULT_TYPE) == STREAM and isinstance(span.result, list)
    return streamed(list(span.result or ())) if is_stream else span.result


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
