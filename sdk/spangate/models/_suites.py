"""Suite runs that were sent to the collector, and samples of production runs to set beside them."""

from datetime import datetime

from spangate.models._base import Model


class VariantTally(Model):
    variant: str
    trials: int
    scored: int
    passed: int
    violations: int
    cost_usd: float | None
    """Of every attempt. Null if a call has no price."""
    cache_hit_rate: float | None
    """Trials warm each other's cache, so production's may be lower."""


class SuiteRun(Model):
    run_id: str
    suite: str
    service: str
    started_at: datetime
    release: str | None
    confirms: str | None
    """For a gate's fresh trials, the run whose suspect cases they repeat."""
    cases: int
    planned: int | None
    """The trials that each variant was to have."""
    variants: list[VariantTally]


class SuiteRuns(Model):
    runs: list[SuiteRun]
    """The newest 200."""


class StoredTrial(Model):
    """A trial's last attempt."""

    variant: str
    case: str
    trial: int
    trace_id: str
    tags: list[str]
    scores: dict[str, float]
    labels: dict[str, str]
    """The scores that are words."""
    calls: int
    cost_usd: float | None
    """Null if a call has no price. One that the provider turned away costs nothing."""
    duration_s: float
    stamps: dict[str, list[str]]


class SuiteRunDetail(SuiteRun):
    trials: list[StoredTrial]


class RunFigures(Model):
    trace_id: str
    key: str
    """The value of `by`."""
    unit: str
    """Runs with the same unit are of one session, and so not independent."""
    is_clean: bool
    succeeded: bool | None
    cost_usd: float | None
    duration_s: float


class RunSample(Model):
    runs: list[RunFigures]
    """Up to 10,000 for each key and 100,000 in all, chosen at random by session. Runs with no key are left out."""
