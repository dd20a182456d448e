"""Alerts, and what the collector and the alert watcher pass each other."""

from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import Field

from spangate.models._base import Model, Period, Text
from spangate.models._metrics import StampChange

AlertKind = Literal[
    "cache_break",
    "truncation_rate",
    "refusal_rate",
    "tool_error_rate",
    "cost_per_run",
    "p95_latency",
    "forbidden_tool",
    "model_alias",
    "unpriced_model",
    "service_silent",
    "quality_drop",
]
AlertState = Literal["firing", "resolved"]
Cause = Literal[
    "system_changed",
    "tools_changed",
    "messages_changed",
    "model_changed",
    "parameters_changed",
    "no_marker",
    "below_minimum",
    "expired",
    "unknown",
]


class Comparison(Model):
    """Where a diff comes from. An alert keeps no content, so erasure and retention reach the diff too."""

    field: Literal["tools", "system", "input"]
    index: int
    spans: list[tuple[int, str]]
    """The start in nanoseconds and the id of the earlier span, and of the later."""


class Delivery(Model):
    """A message that a webhook has yet to accept."""

    webhook: str
    """A hash of its address, which is often a secret."""
    state: AlertState
    error: str | None = None


class Finding(Model):
    """What a rule saw."""

    kind: AlertKind
    service: str
    subject: str | None = None
    """The call site, tool, model or score."""
    summary: str
    fix: str | None = None
    last_seen: datetime
    trace_id: str | None = None
    """An example."""
    value: float | None = None
    threshold: float | None = None
    calls: int | None = None
    """How many calls or runs the finding rests on."""

    cause: Cause | None = None
    block: str | None = None
    """The first block that differs, such as `system[0]`, `tools[2]` or `messages[5]`, or a request field's name."""
    since: datetime | None = None
    release: str | None = None
    stamps: list[StampChange] = Field(default_factory=list)
    """What changed between the last call that was well and the first that was not."""
    usd_per_day: float | None = None
    """What the fix would save, at the call site's recent rate of calls."""
    basis: str | None = None
    """How `usd_per_day` was worked out, or why it could not be."""
    provider_reason: str | None = None
    comparison: Comparison | None = None


class Alert(Finding):
    id: str
    key: str
    """The same for every alert of one rule about one thing."""
    state: AlertState
    fired_at: datetime
    resolved_at: datetime | None = None
    diff: str | None = None
    """A unified diff of `block`, while the content is kept."""
    undelivered: list[Delivery] = Field(default_factory=list)


class Alerts(Model):
    alerts: list[Alert]
    """Firing alerts first, and then the newest."""


class AlertQuery(Period):
    """An alert matches when it was firing at some time in the period."""

    id: Text | None = None
    kind: AlertKind | None = None
    state: AlertState | None = None
    diffs: bool = True
    limit: int = Field(default=200, ge=1, le=100_000)


class PromptCall(NamedTuple):
    """A model call, as the cache watch needs it. From `speed` to `markers`, these are its attributes."""

    start_ns: int
    end_ns: int
    ingested_us: int
    trace_id: str
    span_id: str
    service: str
    call_site: str | None
    """None for another sender's span whose parent has yet to arrive."""
    is_own: bool
    """From our SDK, which sees cache markers and request fields."""
    session: str
    """Or else the user."""
    provider: str
    server: str
    api: str
    request_model: str
    served_model: str
    tier: str
    release: str
    prompt_stamp: str
    tools_stamp: str
    input_tokens: int
    read_tokens: int | None
    write_tokens: int | None
    write_1h_tokens: int
    speed: str
    geography: str
    miss_reason: str
    hashes: str
    layout: str
    heads: str
    parameters: str
    markers: str
    weight: float = 1.0
    """How many calls it stands for, where there were too many to read."""


Sight = Literal["service", "tool", "served_model", "unpriced_model"]


class Sighting(NamedTuple):
    """Something that a service did in a period, such as calling a tool or being served a model."""

    service: str
    name: str
    """The tool, or the model."""
    detail: str
    """Whether the tool ran, the model that was served, or why the model has no price."""
    calls: int
    first: datetime
    last: datetime
    """When it was ingested, as is `first`."""
    trace_id: str
    """Of the last."""
    first_start_ns: int
