"""What `spangate serve` is set to do with finished runs: which it judges, and which signals it records."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from spangate.models._base import Model, Moment, Strict, Text
from spangate.models._verdicts import JudgeKind

Suspicion = Literal[
    "not_clean", "failed", "thumbs_down", "escalated", "repeated_question", "abandoned", "dear", "slow"
]  # fmt: skip


def _probability(given: Any) -> float:
    text = str(given).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    # A run with no chance of being drawn would be missing from every rate.
    if not 1e-6 <= share <= 1:
        raise ValueError("a share of runs is over 0 and at most 1: write 0.05, or 5%")
    return share


Probability = Annotated[float, BeforeValidator(_probability)]
Names = Annotated[
    list[Annotated[Text, Field(min_length=1)]],
    Field(max_length=100),
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
]


class Section(Strict):
    """A part of the config file."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class RunFilters(Section):
    """A run matches when, for each filter that is given, one of its spans has one of the values."""

    service: Names = Field(default_factory=list)
    agent: Names = Field(default_factory=list)
    variant: Names = Field(default_factory=list)
    release: Names = Field(default_factory=list)
    model: Names = Field(default_factory=list)
    """Requested or served."""
    tag: Names = Field(default_factory=list)


class Sampling(Section):
    """A run's chance of being drawn is the highest that applies to it."""

    sample: Probability = 0.1
    where: RunFilters = RunFilters()
    suspicious: dict[Suspicion, Probability] = Field(default_factory=dict)
    dear_usd: float | None = Field(default=None, gt=0)
    """A run that cost more is `dear`."""
    slow_s: float | None = Field(default=None, gt=0)
    """A run that took longer is `slow`."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for suspicion, threshold in (("dear", "dear_usd"), ("slow", "slow_s")):
            if (suspicion in self.suspicious) != (getattr(self, threshold) is not None):
                raise ValueError(f"`{threshold}` and `suspicious: {{{suspicion}: ...}}` need each other")
        if lower := [name for name, share in self.suspicious.items() if share < self.sample]:
            raise ValueError(f"`suspicious` can only raise a run's chance, and {lower[0]} is under `sample`")
        return self


class SignalSettings(Section):
    escalation_tools: Names = Field(default_factory=list)
    """A run that calls one of these was escalated."""
    escalation_feedback: Names = Field(default_factory=list)
    """So was one that gets feedback of one of these names, with a value of 0.5 or more, or a word."""
    session_gap_s: float = Field(default=1800, ge=1, le=86_400)
    """A session with no run for so long has ended."""


class LiveJudge(Model):
    """A judge or a code grader in the collector's config."""

    name: str
    kind: JudgeKind
    binding: str
    definition: dict[str, Any]
    """A model judge's fields, or a code grader as a suite spells it."""
    sampling: Sampling
    daily_usd: float
    daily_calls: int | None
    uncached: str | None = None
    """Says so, if the rubric is too short for the provider's prompt cache."""


class Spending(Model):
    calls: int = 0
    cost_usd: float = 0.0
    """Of the calls that have a price."""
    unpriced_calls: int = 0
    cut_off_calls: int = 0
    """Those of the unpriced that timed out."""
    dearest_usd: float | None = None


class JudgeSummary(LiveJudge):
    """Its counts are of the runs that started in the period."""

    sampled: dict[str, int]
    """The runs that were drawn, by `random` or the suspicion that they were under."""
    scored: int
    waiting: int
    unscored: dict[str, int]
    """Drawn and asked about, with no verdict, by reason."""
    skipped: dict[str, int]
    """Drawn and not asked about, by reason."""
    outdated: int
    """Of those drawn, the ones that an earlier definition judged."""
    spent: Spending
    """On calls made in the period."""
    spent_today: Spending
    """Since midnight UTC, which is what the caps limit."""
    problem: str | None = None
    """What holds it up now. Only the leading collector knows."""


class JudgeDetail(JudgeSummary):
    seen: int
    """Finished production runs."""
    left_out: dict[Literal["filtered", "not drawn", "not looked at"], int]
    """Those that were seen and not sampled. A backfill takes the ones that were not looked at."""


class Judges(Model):
    judges: list[JudgeSummary]


class Backfill(Strict):
    since: Moment


class Backfilled(Model):
    queued: int
    """Runs that now wait for the judge, and did not before."""
