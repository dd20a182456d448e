"""Production runs in the order in which they finished, for work that follows the stream."""

from datetime import datetime

from pydantic import Field

from spangate.models._base import Model, Period


class FinishedQuery(Period):
    """Runs that started in the period, and have a span of the service."""

    cursor: int = Field(default=0, ge=0, lt=2**53)
    """From an earlier answer, or 0 for the beginning."""
    quiet_s: float = Field(default=5, ge=0, le=3600)
    """How long a run must have had no new span. One with no top span waits an hour."""


class FinishedRun(Model):
    trace_id: str
    start_time: datetime


class FinishedRuns(Model):
    runs: list[FinishedRun]
    """A run that gets another span later is given again."""
    cursor: int
    """Every run that had finished by this time, in microseconds of the store's clock, has now been given."""
    has_more: bool
    """Ask again at once."""
    is_settling: bool
    """Spans have arrived too lately for their runs to count as finished."""
