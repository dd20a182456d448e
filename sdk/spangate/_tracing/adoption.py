"""Bringing a framework's own OpenTelemetry spans into our traces, through our redaction and our delivery."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import orjson

from spangate import names
from spangate._content.blocks import Blocks
from spangate._content.policy import ContentState, Policy
from spangate._delivery import active
from spangate._log import report_fault
from spangate._tracing.scope import Scope, current
from spangate._tracing.snapshot import snapshot
from spangate._tracing.span import ADOPTED, Attributes, Origin, Record, Rendered

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import SpanProcessor

is_used = False
"""Whether the application has asked for a processor."""

_MAX_ADOPTED = 50_000

_HEADERS = re.compile(r"(?i)(?:^|[._])headers?(?:\.|$)|\.metadata\.authorization$")
# Text that is a name, an id or a figure, in any dialect. With content off, all other text is left out.
_FIGURES = re.compile(
    r"""(?x)
    gen_ai\.(?:system|operation\.name|provider\.name|(?:request|response)\.model|response\.(?:id|finish_reasons?)
        |(?:conversation|session|user|agent|data_source|tool\.call)\.id|(?:agent|tool|workflow)\.name|usage\..*)
    | (?:session|user|enduser)\.id | server\.address | error\.type | exception\.type | tool\.name
    | anthropic\.(?:message\.stop_reason|response\.service_tier) | (?:gen_ai\.)?openai\.response\.service_tier
    | (?:openinference|traceloop)\.span\.kind | embedding\.model_name | logfire\.span_type
    | llm\.(?:provider|system|finish_reason|request\.type|(?:request\.|response\.)?model_name)
    | gen_ai\.completion\.\d+\.finish_reason | traceloop\.association\.properties\.(?:session|user)_id
    | langfuse\.observation\.(?:type|level|model\.name|usage_details)
    """
)


def span_processor() -> "SpanProcessor":
    """For `provider.add_span_processor(...)`: sends that provider's spans to spangate too, redacted like our own.

    They and our spans become each other's parents, so a run is one trace. The provider's other exporters see no change.
    """
    from opentelemetry.sdk.trace import SpanProcessor

    global is_used
    is_used = True

    class Processor(SpanProcessor):
        def on_start(self, span: Any, parent_context: Any = None) -> None:
            try:
                if active.is_on():
                    _adopt(span)
            except Exception:
                report_fault("starting a framework's span")

        def on_end(self, span: Any) -> None:
            try:
                if origin := ADOPTED.get(span.context.span_id):
                    active.submit(_AdoptedSpan(span, origin))
            except Exception:
                report_fault("ending a framework's span")

        def force_flush(self, timeout_millis: int = 30_000) -> bool:
            return active.flush(timeout_millis / 1000)

    return Processor()


def _adopt(span: Any) -> None:
    ours, theirs = current(), span.parent and ADOPTED.get(span.parent.span_id)
    if theirs and theirs.start_ns > ours.start_ns:
        parent = Scope(theirs.trace_id, theirs.span_id, ours.labels)
    elif ours.span_id:
        parent = ours
    else:
        parent = Scope(
            span.context.trace_id.to_bytes(16), span.parent.span_id.to_bytes(8) if span.parent else b"", ours.labels
        )
    origin = Origin(parent, adopt=False)
    origin.span_id = span.context.span_id.to_bytes(8)
    # Kept past the span's end, since a task that it started may begin later.
    ADOPTED[span.context.span_id] = origin
    if len(ADOPTED) > _MAX_ADOPTED:
        # The oldest go, those that have ended before any that is still open.
        for span_id, _ in sorted(ADOPTED.copy().items(), key=lambda item: not item[1].has_ended)[: _MAX_ADOPTED // 2]:
            ADOPTED.pop(span_id, None)


class _AdoptedSpan(Record):
    def __init__(self, span: Any, origin: Origin) -> None:
        self._span, self.origin, self._capture = span, origin, True
        origin.has_ended = True
        self.size = sum(len(value) for value in span.attributes.values() if isinstance(value, str))

    def shed(self) -> None:
        self._capture = False

    def render(self, policy: Policy, blocks: Blocks) -> Iterator[Rendered]:
        span, capture = self._span, policy.capture and self._capture
        states = {ContentState.whole if capture else ContentState.cut if policy.capture else ContentState.off}
        attributes = _safe(span.attributes, policy, capture, states)
        events = [
            (policy.label(event.name), event.timestamp, _safe(event.attributes, policy, capture, states))
            for event in span.events
        ]
        attributes[names.CONTENT_STATE] = max(states).name
        error = None
        if span.status.status_code.name == "ERROR":
            error = policy.text(span.status.description or "") if capture else ""
        origin = copy(self.origin)
        origin.start_ns = span.start_time
        scope = span.instrumentation_scope
        yield Rendered(
            origin,
            span.end_time,
            policy.label(span.name),
            attributes,
            error,
            span.kind.value + 1,
            (scope.name, scope.version or ""),
            events,
        )


def _safe(given: Mapping[str, Any] | None, policy: Policy, capture: bool, states: set[ContentState]) -> Attributes:
    safe: Attributes = {}
    for key, value in (given or {}).items():
        is_list = isinstance(value, Sequence) and not isinstance(value, str | bytes)
        if _HEADERS.search(key):
            continue
        if isinstance(value, bool | int | float):
            safe[policy.label(key)] = value
        elif _FIGURES.fullmatch(key):
            safe[key] = [policy.label(str(item)) for item in value] if is_list else policy.label(str(value))
        elif capture:
            safe[policy.label(key)], state = _content(key, value, policy)
            states.add(state)
        elif key == "request_data":
            safe[key] = "{}"  # Its presence is how Logfire's dialect knows a request.
    return safe


def _content(key: str, value: Any, policy: Policy) -> tuple[Any, ContentState]:
    """As a field of that name, so that its name can give a secret away, and as JSON where it is JSON."""
    document, is_json = value, isinstance(value, str) and value.startswith(("{", "["))
    if is_json:
        try:
            document = orjson.loads(value)
        except orjson.JSONDecodeError:
            is_json = False
    data, state = policy.json(snapshot({key: document}))
    field = orjson.loads(data)
    safe = next(iter(field.values())) if isinstance(field, dict) else field
    is_plain = isinstance(safe, str) or (
        isinstance(safe, list) and not is_json and all(isinstance(item, str) for item in safe)
    )
    return safe if is_plain else orjson.dumps(safe), state
