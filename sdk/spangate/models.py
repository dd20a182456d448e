"""What the typed API takes and returns. Unknown is None, never zero."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from spangate.finish import Finish

Kind = Literal["agent", "model", "tool", "retrieval", "other"]
GroupBy = Literal[
    "service", "model", "provider", "agent", "variant", "release", "user_id", "session_id", "finish", "day", "hour"
]
Message = dict[str, Any]
"""`{role, parts}`, as in the OpenTelemetry GenAI conventions."""


def _in_range(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 2200:
        raise ValueError("the year must be from 1970 to 2199")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_range)]
"""A time with no zone is UTC."""
Text = Annotated[str, Field(max_length=1024)]


class Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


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
    scores: list[Score] = []
    events: list[Event] = []
    linked_trace_ids: list[str] = []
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


class Period(Model):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    service: Text | None = None
    since: Moment | None = None
    until: Moment | None = None
    """Not included."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value != ""} if isinstance(given, dict) else given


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
    search: Text | None = None
    """Text in the content, a span's name or an error, in any case; or a trace id."""
    limit: int = Field(50, ge=1, le=1000)
    cursor: Text | None = None


class UsageQuery(Period):
    group_by: GroupBy | None = None
    source: Text = "production"


class ExportQuery(Period):
    trace_id: Annotated[str, Field(pattern="^[0-9a-fA-F]{32}$")] | None = None


class Repricing(Period):
    dry_run: bool = False


class Repriced(Model):
    calls: int
    changed: int
    cost_usd_before: float
    cost_usd_after: float
    unpriced_before: int
    unpriced_after: int
    price_version: str


class Erasure(Model):
    """Exactly one of the three."""

    model_config = ConfigDict(extra="forbid")

    user_id: Text | None = None
    session_id: Text | None = None
    trace_id: Annotated[str, Field(pattern="^[0-9a-fA-F]{32}$")] | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> "Erasure":
        if sum(map(bool, (self.user_id, self.session_id, self.trace_id))) != 1:
            raise ValueError("give exactly one of user_id, session_id and trace_id")
        return self


class Erased(Model):
    traces: int
    spans: int
    contents: int
    """Pieces of content that no remaining span uses."""


class UnpricedModel(Model):
    provider: str | None
    server: str | None
    model: str | None
    reason: str
    calls: int
    last_seen: datetime


class Unpriced(Model):
    models: list[UnpricedModel]
    """Calls that succeeded and have no price, most first."""


class Intake(Model):
    """What this collector has been sent since it started."""

    accepted: dict[str, int]
    """Spans and log records that were stored, by signal. A retry counts again."""
    rejected: dict[str, int]
    """Spans and log records that were left out of an accepted request, by reason."""
    refused_requests: dict[str, int]
    """Whole requests, by HTTP status. A sender retries after a 503."""


class StoreStatus(Model):
    mode: Literal["embedded", "server", "cluster"]
    schema_version: int
    span_rows: int
    """Retries included, until they are merged away."""
    bytes_on_disk: int
    collectors: int
    sdk_dropped_spans: dict[str, int]
    """What the SDK has reported losing, by service."""


class Status(Model):
    version: str
    started_at: datetime
    intake: Intake
    store: StoreStatus | None
    """Null while the store does not answer."""
    price_version: str
    retention_days: int | None
    content_retention_days: int | None
