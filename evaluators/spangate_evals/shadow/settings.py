"""Which runs a shadow takes, and how fast."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from spangate.launches import Margins
from spangate.models import Moment, Text

PAUSE_SECONDS = 1.0
"""Between looks for new runs. Every other wait is a multiple of it."""


class ShadowSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    service: Annotated[Text, Field(min_length=1)]
    since: Moment | None = None
    """The default is a day before the launch was first started without one."""
    until: Moment | None = None
    follow: bool = False
    sample: float = Field(default=1, gt=0, le=1)
    limit: int | None = Field(default=None, ge=1)
    """Of the period's runs, with those that were finished earlier."""
    max_spend: float | None = Field(default=None, gt=0)
    concurrency: int = Field(default=4, ge=1, le=256)
    retries: int = Field(default=2, ge=0, le=10)
    timeout: float = Field(default=300, gt=0, le=3600)
    margins: Margins = Margins()
    quiet_s: float = Field(default=5, ge=0, le=3600)
    """How long a run must have had no new span."""

    @property
    def pause_s(self) -> float:
        return PAUSE_SECONDS

    @model_validator(mode="after")
    def _has_a_period(self) -> Self:
        if self.since and self.since >= (self.until or datetime.now(UTC) + timedelta(days=self.follow)):
            raise ValueError("--since must be before --until" if self.until else "--since is in the future")
        if self.follow and self.until:
            raise ValueError("--follow has no end, so it does not go with --until")
        return self
