"""A stored run as a job for the candidate: its input, its calls, and what of them was not captured whole."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson

from spangate import names
from spangate.interception import CUT_MARKS, REDACTED
from spangate.messages import parsed
from spangate.models import Span, TraceDetail
from spangate.recording import is_opaque
from spangate_evals.shadow.agent.messages import Job, RecordedCall, Unusable
from spangate_evals.stored_runs import STEPS, outcome_of, step_name

_NOT_CAPTURED, _NOT_WHOLE, _REDACTED = "was not captured", "was not captured whole", "was redacted"


def agents_part(trace: TraceDetail, service: str) -> TraceDetail:
    """What the candidate would replace: the service's outermost agent, without the request or the caller around it."""
    spans = {span.span_id: span for span in trace.spans}
    tops = _outermost([span for span in trace.spans if span.service == service], spans)
    if len(tops) != 1:
        return trace
    top, ancestors = tops[0], {one.span_id for one in above(tops[0], spans)}
    # A span whose parent has not arrived may be the agent's, so it stays and the run is seen to be incomplete.
    tops_parent = [top, *above(top, spans)][-1].parent_span_id
    kept = [top.model_copy(update={"parent_span_id": None})]
    for span in trace.spans:
        line = [span, *above(span, spans)]
        is_stray = line[-1].span_id not in ancestors and line[-1].parent_span_id not in (None, tops_parent)
        if span is not top and (is_stray or any(one is top for one in line)):
            kept.append(span)
    return trace.model_copy(update={"spans": kept, "agent": top.agent})


def job_of(trace: TraceDetail) -> Job:
    """Raises `Unusable`."""
    spans = {span.span_id: span for span in trace.spans}
    if not spans or any(span.parent_span_id and span.parent_span_id not in spans for span in trace.spans):
        raise Unusable("some of the run's spans have not arrived")
    steps = [span for span in trace.spans if span.kind in STEPS]
    # A framework may have a span of its own around each of our tools.
    own = {step_name(span) for span in steps if _is_own(span)}
    calls = [_call(span, spans) for span in steps if _is_own(span) or step_name(span) not in own]
    arguments, defaults = _input(trace, spans)
    return Job(
        name=trace.agent or trace.name,
        arguments=arguments,
        defaults=defaults,
        calls=calls,
        user_id=trace.user_id or next((span.user_id for span in trace.spans if span.user_id), None),
        session_id=trace.session_id or next((span.session_id for span in trace.spans if span.session_id), None),
    )


def returns_nothing(trace: TraceDetail) -> bool:
    """Such an agent answers through a tool or a stream of its own, and its model's last words stand for its result."""
    return all(span.result is None for span in trace.spans if span.parent_span_id is None)


def above(span: Span, spans: Mapping[str, Span]) -> Iterator[Span]:
    for _ in spans:  # A sender's parents may form a ring.
        if not span.parent_span_id or span.parent_span_id not in spans:
            return
        yield (span := spans[span.parent_span_id])


def _outermost(among: Sequence[Span], spans: Mapping[str, Span]) -> list[Span]:
    agents = {span.span_id: span for span in among if span.kind == "agent" and _is_own(span)}
    return [span for span in agents.values() if not any(one.span_id in agents for one in above(span, spans))]


def _input(trace: TraceDetail, spans: Mapping[str, Span]) -> tuple[dict[str, Any], list[str]]:
    outermost = _outermost(trace.spans, spans)
    if not outermost:
        return {"input": _conversation(trace)}, []
    if len(outermost) != 1:
        raise Unusable("the run has several agents, and none around them")
    top = outermost[0]
    if top.arguments is None and top.content_state == "whole":
        raise Unusable(f"the input {_NOT_CAPTURED}", "an agent that is a with block needs arguments=")
    if not isinstance(top.arguments, dict):
        raise Unusable(f"the input {_flaw(top, top.arguments, None) or _NOT_WHOLE}")
    arguments, defaults = dict(top.arguments), list(top.attributes.get(names.AGENT_DEFAULTS) or ())
    given = {name: value for name, value in arguments.items() if name not in defaults}
    # An object that JSON cannot hold matters only if the candidate takes it, which its own process can tell.
    if flaw := _flaw(top, given, [top.result, *map(arguments.get, defaults)]):
        raise Unusable(f"the input {flaw}")
    return arguments, defaults


def _conversation(trace: TraceDetail) -> Any:
    """With no agent of ours, the input is what a suite's case made from this run would get."""
    source = next((span for span in trace.spans if span.kind not in STEPS and (span.input or span.arguments)), None)
    if source is None and trace.kind in STEPS:
        raise Unusable("the run is a tool call outside any agent")
    if source is None or (given := outcome_of(trace).input) is None:
        raise Unusable(f"the input {_NOT_CAPTURED}")
    if flaw := _flaw(source, given, [source.system, source.tools, source.output, source.result]):
        raise Unusable(f"the input {flaw}")
    return given


def _call(span: Span, spans: Mapping[str, Span]) -> RecordedCall:
    arguments = parsed(span.arguments)
    error = span.error_type or "Exception", span.attributes.get(names.ERROR_MODULE), span.error_message or ""
    has_result = span.result is not None or span.result_bytes is not None
    result_flaw = _flaw(span, [span.result, span.error_message], arguments)
    # A full queue leaves the size and drops all the content, with no mark. JSON's null has four bytes.
    is_shed = span.result_bytes not in (None, 4) or (span.content_state == "cut" and arguments is None)
    if is_opaque(span.result) or (span.result is None and is_shed):
        result_flaw = result_flaw or _NOT_WHOLE
    return RecordedCall(
        span_id=span.span_id,
        kind=span.kind,
        name=step_name(span),
        only_reads=span.kind == "retrieval" or span.attributes.get(names.READ_ONLY) is True,
        enclosing=[one.span_id for one in above(span, spans) if one.kind in STEPS],
        arguments=arguments,
        arguments_flaw=_NOT_CAPTURED if arguments is None else _flaw(span, arguments, span.result),
        result=span.result,
        result_type=span.attributes.get(names.RESULT_TYPE),
        has_result=has_result,
        error=error if span.finish == "error" else None,
        was_abandoned=span.finish == "abandoned",
        result_flaw=result_flaw,
    )


def _flaw(span: Span, piece: Any, rest: Any) -> str | None:
    """A span has one state for all of its content. The marks in it tell whether `piece` or the `rest` is the cause."""
    state, text, other = span.content_state, orjson.dumps(piece), orjson.dumps(rest)
    if state in ("off", "expired"):
        return _NOT_CAPTURED if state == "off" else "has expired"
    if any(mark.encode() in text for mark in CUT_MARKS):
        return _NOT_WHOLE
    # An error's message is redacted without a change of state.
    if REDACTED.encode() in text and (state != "whole" or span.error_message):
        return _REDACTED
    # A redactor that is a function may leave no mark, and then any piece may be the one that it changed.
    if state == "redacted" and REDACTED.encode() not in other and piece:
        return _REDACTED
    return None


def _is_own(span: Span) -> bool:
    return span.scope == "spangate"
