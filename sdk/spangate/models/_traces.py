"""Runs, spans, sessions and usage."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from spangate.finish import Finish
from spangate.models._base import Model, Period, Text

MAX_GROUPS = 1_000_000
PROBLEMS: tuple[Finish, ...] = ("error", "refused", "truncated", "abandoned")
"""The keys of a run's `problems`."""

Kind = Literal["agent", "model", "tool", "retrieval", "other"]
GroupBy = Literal[
    "service", "model", "provider", "agent", "variant", "release", "user_id", "session_id", "finish", "day", "hour"
]
Message = dict[str, Any]
"""`{role, parts}`, as in the OpenTelemetry GenAI conventions."""


class Stamps(Model):
    """The versions that a span ran with."""

    prompt: str | None = None
    tools: str | None = None
    model: str | None = None
    index: str | None = None
    release: str | None = None


class ToolCall(Model):
    """A tool call that a model asked for, found in its messages."""

    name: str
    id: str | None = None
    arguments: Any = None
    result: Any = None
    """What the next model call in the run was told, if there was one."""


class Score(Model):
    """A `gen_ai.evaluation.result` event about a span."""

    name: str
    value: float | None
    label: str | None
    explanation: Any = None


class Event(Model):
    """One of a span's own OpenTelemetry events, such as an exception."""

    name: str
    attributes: dict[str, Any]


class Span(Model):
    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    kind: Kind
    service: str
    start_time: datetime
    duration_s: float
    finish: Finish
    error_type: str | None
    error_message: str | None
    stamps: Stamps
    session_id: str | None
    user_id: str | None
    variant: str | None
    tags: list[str]
    agent: str | None
    """The enclosing agent, or the agent itself."""
    scope: str | None
    """The instrumentation that recorded the span."""
    function: str | None
    """The decorated function, or the one that called the model."""

    provider: str | None
    api: str | None
    request_model: str | None
    model: str | None
    """The model that served the call, or the one requested if no reply named one."""
    response_id: str | None
    stop_reason: str | None
    """As the sender gave it. `finish` is the same thing in one vocabulary."""
    tier: str | None
    first_chunk_s: float | None
    input_tokens: int | None
    """Cache reads and writes included."""
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cache_write_1h_tokens: int | None
    output_tokens: int | None
    """Reasoning included."""
    reasoning_tokens: int | None
    web_searches: int | None
    cost_usd: float | None
    price_source: str | None
    price_version: str | None
    unpriced_reason: str | None
    repeat: bool
    """Another span is billed for this call, so this one has no cost and is in no total."""
    tool_calls: list[ToolCall]
    result_bytes: int | None

    content_state: str | None
    """`whole`, `redacted`, `cut`, `off` or `expired`."""
    system: list[dict[str, Any]] | None = None
    tools: list[dict[str, Any]] | None = None
    input: list[Message] | None = None
    output: list[Message] | None = None
    request: Any = None
    """The request's other fields. `spangate.replay.request_of` rebuilds the whole of it."""
    arguments: Any = None
    result: Any = None
    query: Any = None
    documents: Any = None
    scores: list[Score] = Field(default_factory=list)
    events: list[Event] = Field(default_factory=list)
    linked_trace_ids: list[str] = Field(default_factory=list)
    """For the SDK's spans, the application's own OpenTelemetry trace."""
    attributes: dict[str, Any]
    """Every attribute that has no field of its own."""


class Totals(Model):
    """Sums over billed model calls. A sum is null when there are calls and none of them has the figure."""

    spans: int
    model_calls: int
    input_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    calls_without_usage: int
    """Calls that the token sums could not include in full."""
    cost_usd: float | None
    unpriced_calls: int
    """Calls that `cost_usd` could not include."""
    cache_hit_rate: float | None
    """Cache reads over all input tokens."""


class Trace(Model):
    """One run, in brief. Its name and finish are those of its top span."""

    trace_id: str
    name: str
    kind: Kind
    service: str
    start_time: datetime
    duration_s: float
    finish: Finish
    problems: dict[Finish, int]
    """How many of its spans ended in an error, a refusal or a truncation, or were abandoned."""
    agent: str | None
    session_id: str | None
    user_id: str | None
    variant: str | None
    tags: list[str]
    models: list[str]
    input_preview: str | None = None
    output_preview: str | None = None
    totals: Totals


class TracePage(Model):
    traces: list[Trace]
    next_cursor: str | None


class TraceDetail(Trace):
    spans: list[Span]
    """In order of their start."""


class Run(Trace):
    messages: list[Message]
    """What this run added to the conversation."""


class Session(Model):
    session_id: str
    runs: list[Run]
    """Oldest first."""
    next_cursor: str | None
    run_count: int
    totals: Totals


class Group(Totals):
    key: str | None


class Usage(Model):
    totals: Totals
    groups: list[Group]
    """Days and hours in order; otherwise dearest first."""
    omitted_groups: int


class Facets(Model):
    """Values to filter by, from the newest spans."""

    services: list[str]
    models: list[str]
    tags: list[str]
    variants: list[str]
    first_span: datetime | None
    last_span: datetime | None


class TraceQuery(Period):
    """A run matches when it started in the period and, for each other filter, one of its spans matches."""

    model: Text | None = None
    """Requested or served."""
    finish: Finish | None = None
    session_id: Text | None = None
    user_id: Text | None = None
    variant: Text | None = None
    tag: Text | None = None
    stamp: Text | None = None
    """The value of any of the five stamps."""
    source: Text | None = None
    """`production`, or `offline` for a suite's trials. A candidate's runs are listed only for `shadow`."""
    poor_score: bool = False
    """It has a score that is under 0.5, is a word, or has "down" in its name; or a signal such as `escalated`."""
    search: Text | None = None
    """Text in the content, a span's name or an error, in any case; or a trace id."""
    sort: Literal["newest", "cost", "duration", "tokens"] = "newest"
    """The most first. A run goes by the calls that have the figure, and comes last if none has."""
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: Text | None = None


class UsageQuery(Period):
    group_by: GroupBy | None = None
    source: Text = "production"
    limit: int = Field(default=10_000, ge=1, le=MAX_GROUPS)
    """The most groups: the dearest, or the latest days or hours."""
