"""What a comparison finds, as plain data. Its JSON is what `--json` prints."""

from dataclasses import dataclass, field
from typing import Literal

from spangate_evals.policy import AxisName
from spangate_evals.results.summary import Summary
from spangate_evals.stats.rates import Count, Interval

Verdict = Literal["pass", "regression", "trade-off", "inconclusive", "refused"]
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "regression": 1, "trade-off": 3, "inconclusive": 4, "refused": 5}

Finding = Literal["worse", "better", "mixed", "same", "not compared"]
"""`mixed` is quality that rose in all while some cases broke. `same` is all that is not measurably different."""


@dataclass(kw_only=True)
class Axis:
    axis: AxisName
    finding: Finding
    baseline: float | None
    candidate: float | None
    """The pass rate, the mean cost of a trial, or the p95."""
    change: float | None = None
    """A difference for quality. For cost and latency, a share of the baseline, paired by case."""
    interval: Interval | None = None
    p_value: float | None = None
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class Changed:
    name: str
    """A stamp, a setting, or `code`."""
    baseline: str | None
    candidate: str | None


@dataclass(kw_only=True)
class MovedCase:
    case: str
    baseline: Count
    candidate: Count
    reason: str | None
    """Of a failed trial on the side that did worse."""
    baseline_trace_id: str | None
    candidate_trace_id: str | None
    fresh: tuple[Count, Count] | None = None
    """Both sides' confirmation trials."""

    @property
    def fall(self) -> float:
        """In its pass rate, by the fresh trials if there are any."""
        (before, n), (after, m) = self.fresh or (self.baseline, self.candidate)
        return before / n - after / m if n and m else 0.0

    @property
    def is_broken(self) -> bool:
        """One trial a side cannot tell a broken case from a flaky one."""
        return self.fall > 0.5 and self.baseline[1] + self.candidate[1] > 2


@dataclass(frozen=True, kw_only=True)
class MovedTag:
    tag: str
    cases: int
    baseline: float
    candidate: float


@dataclass(frozen=True, kw_only=True)
class Confirmation:
    cases: list[str]
    trials: int
    """The extra trials, on both sides together."""
    cost_usd: float | None
    p_value: float
    confirmed: bool


@dataclass(frozen=True, kw_only=True)
class Violation:
    variant: str
    case: str
    trial: int
    reason: str
    trace_id: str | None


@dataclass(kw_only=True)
class CostLimit:
    """One candidate variant against the limit on the cost of an acceptable outcome."""

    variant: str
    limit_usd: float
    finding: Literal["within", "over", "undecided", "unknown"] = "unknown"
    reason: str = ""
    basis: Literal["graders", "licensed judge", "labels"]
    """What says that an outcome is acceptable. Only labels correct a judge's bias."""
    labels: int = 0
    rate: float | None = None
    rate_ci: Interval | None = None
    attempt_usd: float | None = None
    extra_usd: float | None = None
    """The part of that which came as feedback."""
    cost_usd: float | None = None
    cost_ci: Interval | None = None
    net_value_usd: float | None = None
    """The limit times the rate, less the cost of an attempt. Its interval decides."""
    net_value_ci: Interval | None = None
    tolerable_error: float | None = None


@dataclass(kw_only=True)
class Pair:
    """One candidate variant against one baseline variant."""

    baseline: Summary
    candidate: Summary
    is_anchor: bool = False
    verdict: Verdict = "refused"
    reasons: list[str] = field(default_factory=list)
    changed: list[Changed] | None = None
    """None if a side has no manifest."""
    axes: list[Axis] = field(default_factory=list)
    detectable_drop: float | None = None
    """The smallest fall in the pass rate that is found four times in five. None if none is."""
    cases_needed: int | None = None
    trials_needed: int | None = None
    confirmation: Confirmation | None = None
    tags: list[MovedTag] = field(default_factory=list)
    cases: list[MovedCase] = field(default_factory=list)
    """The largest falls first, and the largest rises last."""
    probably_broken: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        role = "the release anchor's " if self.is_anchor else ""
        same = self.baseline.variant == self.candidate.variant
        return f"{self.candidate.variant} against {role or ('the baseline ' if same else '')}{self.baseline.variant}"


@dataclass(kw_only=True)
class Comparison:
    verdict: Verdict
    exit_code: int
    reasons: list[str]
    detectable_drop: float | None
    """The largest among the pairs."""
    violations: list[Violation]
    pairs: list[Pair]
    limits: list[CostLimit] = field(default_factory=list)
    prices: str | None = None
    """The table from which both sides were priced."""
    out: str | None = None
    """The folder of a run that the gate made."""

    @classmethod
    def refusal(cls, reasons: list[str]) -> "Comparison":
        code = EXIT_CODES["refused"]
        return cls(verdict="refused", exit_code=code, reasons=reasons, detectable_drop=None, violations=[], pairs=[])
