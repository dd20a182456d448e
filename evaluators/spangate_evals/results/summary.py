"""One variant's figures. Each is either defensible, or None with the reason."""

import math
from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean

from spangate import names
from spangate_evals.errors import counted
from spangate_evals.policy import MAX_MISSING, MAX_UNPRICED, AxisName
from spangate_evals.pricing import tokens_in
from spangate_evals.results.trials import Results, Trial
from spangate_evals.stats import rates
from spangate_evals.stats.rates import Count, Interval

MAX_UNRECORDED = 0.25
"""The share of trials for which a harness gave no figure, so long as nearly every case has one."""
_MOST_K = 10


@dataclass(slots=True)
class CaseFigures:
    trials: list[Trial] = field(default_factory=list)
    passes: int = 0
    scored: int = 0
    costs: list[float] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)

    @property
    def count(self) -> Count:
        return self.passes, self.scored


@dataclass(kw_only=True)
class Summary:
    variant: str
    cases: int
    trials: int
    missing: int
    """Trials that were planned or run, and have no result."""
    quality: float | None
    """The mean over cases of the share of trials that passed."""
    quality_ci: Interval | None
    majority: float | None
    """The share of cases that passed most of their trials."""
    flake_rate: float | None
    pass_k: list[float]
    """pass^1, pass^2 and so on."""
    cost_usd: float | None
    """The mean for a trial."""
    costed_trials: int
    """Those that the mean is of."""
    cache_hit_rate: float | None
    p95_latency_s: float | None
    timed_trials: int
    failures: dict[str, int]
    """Crashes, timeouts and truncations."""
    violations: int
    unknown: dict[AxisName, str]
    """Why a figure is None."""

    def on(self, axis: AxisName) -> float | None:
        return {"quality": self.quality, "cost": self.cost_usd, "latency": self.p95_latency_s}[axis]


class Side:
    """One variant's trials, by case."""

    def __init__(self, variant: str, trials: list[Trial], results: Results, max_missing: float = MAX_MISSING) -> None:
        self.variant, self.trials, self.manifest = variant, trials, results.manifest
        self.cases = {name: CaseFigures() for name in self.manifest.cases} if self.manifest else {}
        # Where other trials show that the variant's calls are seen, a trial that made none was really free.
        self.is_metered = any(trial.calls for trial in trials)
        for trial in trials:
            case = self.cases.get(trial.task) or self.cases.setdefault(trial.task, CaseFigures())
            case.trials.append(trial)
            if trial.passed is not None:
                case.passes, case.scored = case.passes + trial.passed, case.scored + 1
            if trial.status == "outage":
                continue
            if trial.cost_usd is not None or (self.is_metered and trial.calls == [] and not trial.unpriced):
                case.costs.append(trial.cost_usd or 0.0)
            if trial.latency_s is not None and not trial.untimed:
                case.latencies.append(trial.latency_s)
        self.summary = self._summary(max_missing)

    def _summary(self, max_missing: float) -> Summary:
        cases, trials = self.cases.values(), self.trials
        planned = max(len(cases) * self.manifest.trials if self.manifest else 0, len(trials))
        missing = planned - sum(case.scored for case in cases)
        reasons: dict[AxisName, str | None] = {
            "quality": self._why_no_quality(missing, planned, max_missing),
            "cost": self._why_no_cost(),
            "latency": self._why_no_latency(),
        }
        counts = [] if reasons["quality"] else [case.count for case in cases if case.scored]
        latencies = [seconds for case in cases for seconds in case.latencies]
        calls = [call for trial in trials for call in trial.calls or ()]
        # A server that reports no cache reads may have made them all the same.
        sent = tokens_in(calls, "input_tokens") * any(names.USAGE["cache_read_tokens"] in call for call in calls)
        most_k = min(max((scored for _, scored in counts), default=0), _MOST_K)
        return Summary(
            variant=self.variant,
            cases=len(cases),
            trials=len(trials),
            missing=missing,
            quality=rates.pass_rate(counts) if counts else None,
            quality_ci=rates.pass_rate_interval(counts) if counts else None,
            majority=rates.majority_rate(counts) if counts else None,
            flake_rate=rates.flake_rate(counts),
            pass_k=[rates.pass_hat_k(counts, k + 1) or 0.0 for k in range(most_k)],
            cost_usd=None if reasons["cost"] else fmean(fmean(case.costs) for case in cases if case.costs),
            costed_trials=sum(len(case.costs) for case in cases),
            cache_hit_rate=tokens_in(calls, "cache_read_tokens") / sent if sent else None,
            p95_latency_s=None if reasons["latency"] else rates.p95(latencies),
            timed_trials=len(latencies),
            failures=dict(Counter(trial.status for trial in trials if trial.status not in ("ok", "outage"))),
            violations=sum(bool(trial.violations) for trial in trials),
            unknown={axis: reason for axis, reason in reasons.items() if reason},
        )

    def _why_no_quality(self, missing: int, planned: int, max_missing: float) -> str | None:
        if self.manifest and self.manifest.objections:
            return self.manifest.objections[0]
        if missing < planned and missing <= max_missing * planned + 1e-9:
            return None
        causes = Counter(trial.reason for trial in self.trials if trial.passed is None and trial.reason)
        if planned - len(self.trials) > causes.total():
            cause = "; the run did not finish, so run it again to resume"
        else:
            cause = f"; most often: {causes.most_common(1)[0][0]}" if causes else ""
        return f"{missing:,} of {counted(planned, 'trial')} have no result, and the limit is {max_missing:.0%}{cause}"

    def _why_no_cost(self) -> str | None:
        ran = [trial for trial in self.trials if trial.status != "outage"]
        unpriced = Counter(trial.unpriced for trial in ran if trial.unpriced)
        if unpriced.total() > MAX_UNPRICED * len(ran):
            cause = unpriced.most_common(1)[0][0]
            return f"{unpriced.total():,} of {counted(len(ran), 'trial')} are unpriced ({cause})"
        return self._why_too_few([len(case.costs) for case in self.cases.values()], len(ran), "cost")

    def _why_no_latency(self) -> str | None:
        sizes = [len(case.latencies) for case in self.cases.values()]
        timed = [trial for trial in self.trials if trial.status != "outage" and not trial.untimed]
        if self.manifest and any(sizes):
            return None  # The runner times every trial, and leaves some out on purpose.
        return self._why_too_few(sizes, len(timed), "latency")

    def _why_too_few(self, sizes: list[int], trials: int, figure: str) -> str | None:
        if not any(sizes):
            return "no model call was seen" if self.manifest and figure == "cost" else f"no {figure} was recorded"
        if sum(sizes) < (1 - MAX_UNRECORDED) * trials:
            return f"only {sum(sizes):,} of {counted(trials, 'trial')} have a {figure}"
        if sizes.count(0) > math.floor(MAX_MISSING * len(sizes)):
            return f"{sizes.count(0):,} of {counted(len(sizes), 'case')} have no {figure}"
        return None


def sides_of(results: Results, max_missing: float = MAX_MISSING) -> dict[str, Side]:
    return {name: Side(name, trials, results, max_missing) for name, trials in results.by_variant().items()}


def probably_broken(sides: list[Side]) -> list[str]:
    """Cases that two or more variants tried, and none ever passed. They stay in the score."""
    failed = Counter(name for side in sides for name, case in side.cases.items() if case.scored and not case.passes)
    return [name for name, variants in failed.items() if variants == len(sides) > 1]
