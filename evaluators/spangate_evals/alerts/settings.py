"""The `alerts` section of the config file."""

import hashlib
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, HttpUrl, Secret, model_validator
from pydantic_settings import NoDecode

from spangate_evals.durations import duration_in


def _duration(given: Any) -> timedelta:
    if isinstance(given, timedelta):
        return given
    if (period := duration_in(given)) is None:
        raise ValueError("write a period with its unit, like 30s, 15m, 2h or 1d")
    if not timedelta(seconds=1) <= period <= timedelta(days=7):
        raise ValueError("a period is from 1s to 7d")
    return period


def _share(given: Any) -> Any:
    if isinstance(given, str) and given.strip().endswith("%"):
        return float(given.strip()[:-1]) / 100
    if isinstance(given, int | float) and given >= 1:
        raise ValueError("a rate is under 1: write 0.05, or 5%")
    return given


def _list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _addresses(given: Any) -> Any:
    return given.split() if isinstance(given, str) else given


Duration = Annotated[timedelta, BeforeValidator(_duration)]
Amount = Annotated[float, Field(ge=0, le=1e9)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class _Rule(_Section):
    service: str | None = None
    """Without one, each service is held to the rule by itself."""
    window: Duration = timedelta(minutes=15)

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]


class RateRule(_Rule):
    kind: Literal["truncation_rate", "refusal_rate", "tool_error_rate"]
    above: Annotated[float, BeforeValidator(_share), Field(ge=0, lt=1)] = 0.05


class LimitRule(_Rule):
    kind: Literal["cost_per_run", "p95_latency"]
    above: Amount
    """In dollars, or seconds."""


class ToolRule(_Rule):
    kind: Literal["forbidden_tool"]
    tools: Annotated[list[str], BeforeValidator(_list), Field(min_length=1)]
    window: Duration = timedelta(hours=1)


class ModelRule(_Rule):
    kind: Literal["model_alias", "unpriced_model"]
    window: Duration = timedelta(days=1)


class SilenceRule(_Rule):
    kind: Literal["service_silent"]


class QualityRule(_Rule):
    kind: Literal["quality_drop"]
    score: Annotated[str, Field(max_length=1024)] | None = None
    """A judge, a code grader or a score from feedback. Without one, each judge and code grader."""
    variant: Annotated[str, Field(max_length=1024)] | None = None
    window: Duration = timedelta(hours=1)
    baseline: Duration = timedelta(days=7)
    """The time before the window that it is set against."""
    by: Annotated[float, BeforeValidator(_share), Field(ge=0, lt=1)] = 0.05
    """The least drop that matters."""


QUALITY_RULES = tuple(QualityRule(kind="quality_drop", window=timedelta(hours=hours)) for hours in (1, 24))
"""For a collector that has judges and no such rule. The longer window sees what is too slight for the shorter."""

SpanRule = RateRule | LimitRule | ToolRule | ModelRule | SilenceRule
Rule = Annotated[SpanRule | QualityRule, Field(discriminator="kind")]


class Webhook(_Section):
    url: Secret[HttpUrl]
    format: Literal["plain", "slack"] = "plain"

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_bare_address(cls, given: Any) -> Any:
        return {"url": given} if isinstance(given, str) else given

    @property
    def id(self) -> str:
        return hashlib.sha256(str(self.url.get_secret_value()).encode()).hexdigest()[:12]


class CacheSettings(_Section):
    enabled: bool = True
    worthwhile_usd_per_day: Amount = 1.0
    """What a longer lifetime, or a longer prompt, has to save before it is suggested."""


class AlertSettings(_Section):
    link: HttpUrl | None = None
    """Where people open the pages, if that is not the address that the collector listens on."""
    webhooks: Annotated[list[Webhook], NoDecode, BeforeValidator(_addresses)] = []
    cache: CacheSettings = CacheSettings()
    quality: bool = True
    """Whether judges are watched for a drop when no rule says how."""
    rules: list[Rule] = []

    @model_validator(mode="after")
    def _webhooks_differ(self) -> Self:
        if len({webhook.id for webhook in self.webhooks}) < len(self.webhooks):
            raise ValueError("a webhook is given twice")
        return self
