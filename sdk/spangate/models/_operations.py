"""Running the collector: export, repricing, erasure and status."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, model_validator

from spangate.models._base import Model, Period, Strict, Text

_TraceId = Annotated[str, Field(pattern="^[0-9a-fA-F]{32}$")]


class ExportQuery(Period):
    trace_id: _TraceId | None = None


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


class Erasure(Strict):
    """Exactly one of the three."""

    user_id: Text | None = None
    session_id: Text | None = None
    trace_id: _TraceId | None = None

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
