"""Judges and code graders on live traffic, and what they said."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from spangate.models._base import Model, Period, Text

JudgeKind = Literal["model", "code"]
VerdictState = Literal["waiting", "scored", "unscored", "skipped", "withdrawn"]
"""`unscored`: it was asked, and gave no verdict. `skipped`: it was not asked. `withdrawn`: no longer in the sample."""


class LiveVerdict(Model):
    """A run that was drawn for a judge. It is no score: a rate needs its weight and, for a model, a licence."""

    judge: str
    kind: JudgeKind
    trace_id: str
    start_time: datetime
    """The run's, when it was first drawn."""
    updated_at: datetime
    binding: str
    """A fingerprint of the judge's definition, which is what a licence is for."""
    model: str | None = None
    """The one that answered."""
    service: str
    variant: str | None = None
    release: str | None = None
    session_id: str | None = None
    shape: int = 0
    """A hash of the run's spans. If they change, it is judged again."""
    probability: float
    """That a run like this one would be drawn."""
    sampled_for: str
    """`random`, or the suspicion that raised its probability."""
    state: VerdictState = "waiting"
    reason: str | None = None
    """Why it is unscored or skipped, or was failed without asking."""
    passed: bool | None = None
    scores: dict[str, float] = Field(default_factory=dict)
    """Each criterion's level, or a code grader's value."""
    cost_usd: float | None = 0.0
    """Of judging this run, however often."""
    request: str | None = None
    """A hash of what the model was asked."""
    reasoning: str | None = None
    """It is content, so it goes when the run's content does."""


class VerdictQuery(Period):
    judge: Text | None = None
    trace_id: Text | None = None
    state: VerdictState | None = None
    passed: bool | None = None
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: Text | None = None


class Verdicts(Model):
    verdicts: list[LiveVerdict]
    """Newest run first."""
    next_cursor: str | None = None
