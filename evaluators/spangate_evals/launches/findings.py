"""What a launch's comparison finds, as plain data. Its JSON is what `--json` prints."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from spangate.launches import Launch, Margins
from spangate_evals.gate.findings import EXIT_CODES as GATE
from spangate_evals.judges.findings import Orders
from spangate_evals.stats.rates import Interval

Verdict = Literal["better", "worse", "equivalent", "trade-off", "not yet known", "refused"]
EXIT_CODES: dict[Verdict, int] = {
    "better": GATE["pass"],
    "equivalent": GATE["pass"],
    "worse": GATE["regression"],
    "trade-off": GATE["trade-off"],
    "not yet known": GATE["inconclusive"],
    "refused": GATE["refused"],
}

Role = Literal["quality", "guard", "signal", "description"]
"""Each but the last can be better or worse. To ship, `quality` must be within its margin, and no `guard` lean out."""
Finding = Literal["better", "worse", "equivalent", "not yet known", "not tested"]
Form = Literal["rate", "dollars", "seconds", "count"]


@dataclass(kw_only=True)
class Axis:
    axis: str
    role: Role
    form: Form = "rate"
    higher_is_better: bool = False
    margin: float = 0.0
    units: int
    baseline: float | None
    candidate: float | None
    change: float | None
    """A difference for a rate; otherwise a share of the baseline. It is of the runs that the candidate finished."""
    bounds: Interval | None = None
    """The least and the most that the change would be with the other runs too. An end with no limit is null."""
    interval: Interval | None = None
    """Allows for any number of looks, and for those bounds, unless they have no limit and stand for few runs."""
    finding: Finding = "not tested"


@dataclass(frozen=True, kw_only=True)
class FreshStart:
    stamp: str
    before: str
    after: str
    at: datetime
    """The first run that counts."""


@dataclass(kw_only=True)
class Decision:
    verdict: Verdict
    exit_code: int
    reasons: list[str]
    more_runs: int | None = None
    """About how many would decide, if they went like these. Null if no number would."""
    axes: list[Axis] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Agreement:
    steps: int
    rate: float
    """Each unit weighs the same."""
    interval: Interval


@dataclass(kw_only=True)
class ShadowReport(Decision):
    launch: Launch
    runs: int
    completed: int
    diverged: int
    blocked: int
    skipped: int
    failed: int
    missing: int
    """The counts are of every pair. The axes are of those since the last fresh start."""
    compared: int
    units: int
    fresh_start: FreshStart | None
    causes: dict[str, dict[str, int]]
    """For each status but `completed`, its runs by reason."""
    skipped_steps: dict[str, int]
    forbidden_calls: dict[str, int] | None
    agreement: dict[str, Agreement]
    judge: Orders | None
    spend_usd: dict[str, float | None]
    notes: list[str]


@dataclass(kw_only=True)
class VariantDecision(Decision):
    variant: str


@dataclass(frozen=True, kw_only=True)
class Arm:
    variant: str
    weight: float
    units: int
    runs: int


@dataclass(kw_only=True)
class ExperimentReport:
    experiment: str
    verdict: Verdict
    exit_code: int
    reasons: list[str]
    more_runs: int | None
    control: str
    margins: Margins
    runs: int
    units: int
    variants: list[Arm]
    sample_ratio_p: float | None
    units_in_two_variants: int
    fresh_start: FreshStart | None
    comparisons: list[VariantDecision]
    notes: list[str]
