"""Live experiments, as `spangate.assign` stamped them on production's runs."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from spangate.models._base import Model, Period, Text


class ExperimentTally(Model):
    name: str
    variants: list[str]
    runs: int
    """Within about 1%, past 65,000."""
    last_run: datetime


class Experiments(Model):
    experiments: list[ExperimentTally]
    """The 200 with the latest runs."""


class ExperimentQuery(Period):
    name: Text


class Design(Model):
    weights: dict[str, Annotated[float, Field(ge=0, le=1)]]
    """The first is the control."""
    salt: str
    """A hash of it."""


class Assignment(Model):
    design: int
    """Its place in `designs`."""
    variant: str
    unit: str
    """A hash, which differs between experiments."""


class RunVerdict(Model):
    """Of a judge or a code grader on live traffic."""

    judge: str
    is_code: bool
    binding: str
    model: str
    passed: bool | None
    probability: float
    """That the run would be drawn."""


class AssignedRun(Model):
    trace_id: str
    started_at: datetime
    assignments: list[Assignment]
    """More than one if the run served several units."""
    is_finished: bool
    stamps: dict[str, list[str]]
    cost_usd: float | None
    model_s: float | None
    truncated: bool
    refused: bool
    errored: bool
    scores: dict[str, float]
    """The latest of each name."""
    verdicts: list[RunVerdict]


class ExperimentDetail(Model):
    name: str
    designs: list[Design]
    runs: list[AssignedRun]
    """Oldest first. About 50,000 at most, by a random sample of units, and each unit's newest 1,000."""
    sampled: float = 1.0
    """The share of units in that sample."""
