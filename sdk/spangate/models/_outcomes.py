"""Outcomes on live traffic: how often runs pass, what that costs, and what users' behaviour says."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from spangate.models._base import Model, Period, Step, Text
from spangate.models._metrics import Point

Basis = Literal["corrected", "licensed", "code", "feedback", "none"]
OutcomeSplit = Literal["variant", "release", "service"]
Dollars = Annotated[float, Field(gt=0, le=1e9)]

_Interval = tuple[float, float]


class OutcomeQuery(Period):
    """With no `since`, the last 24 hours."""

    score: Text = "success"
    """A judge or code grader that the collector runs, or else a score from feedback."""
    variant: Text | None = None
    by: OutcomeSplit = "variant"
    step_s: Step = 0
    """The width of each point of `series`. 0 gives no series."""
    value_usd: Dollars | None = None
    """What an acceptable outcome is worth. This and the next default to the config file's."""
    limit_usd: Dollars | None = None
    """The most that one may cost."""


class OutcomeFigures(Model):
    """Intervals are 95%. A figure that cannot be defended is null, and a refusal says why."""

    key: str | None = None
    """The value of `by`."""
    time: datetime | None = None
    basis: Basis = "none"
    """`corrected` by people's labels; a `licensed` judge's own rate, bias included; `code`; or `feedback`."""
    simulated: bool = False
    """It rests on simulated labels, which count only in the demo."""
    rate: float | None = None
    rate_ci: _Interval | None = None
    effective_runs: float | None = None
    """How many independent, evenly drawn runs would say as much."""
    refusal: str | None = None
    runs: int = 0
    """Those that were sampled or, for feedback, scored."""
    unscored: int = 0
    labels: int = 0
    labels_needed: int = 0
    """At least this many more, before a judge's rate can be corrected."""
    cost_per_attempt_usd: float | None = None
    """A run's model calls, and the costs reported for it through feedback. Judging is not included."""
    cost_per_acceptable_usd: float | None = None
    cost_per_acceptable_ci: _Interval | None = None
    net_value_usd: float | None = None
    """For an attempt, given `value_usd`."""
    net_value_ci: _Interval | None = None
    against_limit: Literal["within", "over", "undecided"] | None = None
    cost_refusal: str | None = None
    tolerable_error: float | None = None
    """The false rejects at which an uncorrected cost would seem to reach `limit_usd`. It needs a corrected rate."""
    false_accepts: float | None = None
    """The share of all runs that the judge passes and people fail, as the labels show it."""
    false_accepts_ci: _Interval | None = None
    false_rejects: float | None = None
    false_rejects_ci: _Interval | None = None


class Outcomes(Model):
    score: str
    kind: Literal["model", "code", "feedback"]
    service: str | None
    value_usd: float | None
    limit_usd: float | None
    total: OutcomeFigures
    groups: list[OutcomeFigures]
    """The 100 values of `by` with the most traffic."""
    omitted_groups: int
    series: list[OutcomeFigures]
    """For the 8 largest groups, in order of time. Each step stands on its own labels."""


class SignalMetrics(Point):
    """Thumbs and implicit signals of finished runs. Each rate is among the runs that have that score."""

    view = "signal_metrics"
    size = "runs"

    runs: int
    thumbs: int
    thumbs_up_rate: float | None
    escalation_rate: float | None
    repeated_question_rate: float | None
    abandonment_rate: float | None
    reported_cost_usd: float | None
    """The sum of the costs that came as feedback."""
