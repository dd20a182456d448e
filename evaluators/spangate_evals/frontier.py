"""Which variants are worth choosing among, and which to choose under a limit. Axes are never blended into a score."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from spangate.models import OutcomeFigures
from spangate_evals.errors import EvalError, counted
from spangate_evals.policy import AXES, MAX_MISSING, AxisName
from spangate_evals.results.summary import Side, Summary, probably_broken, sides_of
from spangate_evals.results.trials import Results
from spangate_evals.stats.arrays import Floats
from spangate_evals.stats.pareto import DRAWS, Resamples, dominance, frontier_probability, percentile_interval
from spangate_evals.stats.rates import Interval

MAX_VARIANTS = 1000
CLEAN = "clean rate"
_LEAST_FOR_INTERVAL = 10
"""Cases. Resampling fewer gives intervals that are far too narrow."""
_LEAST_FOR_P95_INTERVAL = 72
"""With fewer trials, even the slowest is below the true p95 more than one time in forty."""
_SIGNS: dict[AxisName, int] = {"quality": -1, "cost": 1, "latency": 1}


@dataclass(frozen=True, kw_only=True)
class Constraints:
    max_cost: float | None = None
    """Dollars a trial."""
    max_p95: float | None = None
    min_quality: float | None = None

    def limits(self) -> dict[AxisName, float]:
        given: dict[AxisName, float | None] = {
            "quality": self.min_quality,
            "cost": self.max_cost,
            "latency": self.max_p95,
        }
        return {axis: limit for axis, limit in given.items() if limit is not None}


@dataclass(kw_only=True)
class Placed(Summary):
    cost_ci: Interval | None = None
    p95_latency_ci: Interval | None = None
    cost_per_acceptable_usd: float | None = None
    cost_per_acceptable_ci: Interval | None = None
    on_frontier: bool = False
    frontier_probability: float | None = None
    """Over resamples of the cases."""
    dominated_by: list[str] = field(default_factory=list)
    not_placed: str | None = None


@dataclass(frozen=True, kw_only=True)
class Choice:
    constraints: Constraints
    variant: str | None
    """None if no variant is within the limits."""
    probability_within: float | None = None
    """Over resamples of the cases."""


@dataclass(frozen=True, kw_only=True)
class Frontier:
    axes: list[AxisName]
    cases: int
    cases_left_out: list[str]
    """Fewer than half of the variants ran these."""
    variants: list[Placed]
    """The frontier first, and then by quality."""
    choice: Choice | None
    probably_broken: list[str]
    production: str | None = None
    """For live traffic, what its quality is. Each variant then has cases of its own, which are its sessions."""
    judged: dict[str, OutcomeFigures] = field(default_factory=dict)
    """By variant, where that quality is a sampled judge's or code grader's."""


def find_frontier(
    results: Results,
    axes: Sequence[AxisName] | None = None,
    constraints: Constraints | None = None,
    *,
    production: str | None = None,
    judged: Mapping[str, OutcomeFigures] | None = None,
) -> Frontier:
    """By default the axes are those that any variant has. Raises `EvalError`.

    In production, `judged` gives each variant's quality in place of its trials' results.
    """
    if not 0 < len(results.variants) <= MAX_VARIANTS:
        raise EvalError(f"a frontier takes 1 to {MAX_VARIANTS:,} variants, not {len(results.variants):,}")
    # In production it is usual for only some runs to be scored.
    sides = list(sides_of(results, 1.0 if production else MAX_MISSING).values())
    runs = Counter(name for side in sides for name in side.cases)
    cases = sorted(name for name, variants in runs.items() if production or 2 * variants >= len(sides))
    if not cases:
        raise EvalError("the variants ran different cases, so they cannot be compared")
    if len(cases) < len(runs):
        sides = list(sides_of(results.only(cases=cases)).values())
    for side in sides if judged is not None else ():
        _take_quality(side.summary, (judged or {}).get(side.variant))
    chosen: list[AxisName] = list(dict.fromkeys(axes or known_axes([side.summary for side in sides]) or ["quality"]))
    is_judged = judged is not None or (results.manifest and results.manifest.objections)
    if not axes and is_judged and "quality" not in chosen:
        chosen.insert(0, "quality")  # A judge that cannot be believed must not leave cost and speed to decide.
    if production:
        draws = {
            side.variant: _draws(side, list(side.cases), Resamples(len(side.cases), at))
            for at, side in enumerate(sides)
        }
        for at, side in enumerate(sides):
            if judged and (figures := judged.get(side.variant)) and figures.rate is not None:
                size = figures.effective_runs or 0
                shapes = figures.rate * size + 0.5, (1 - figures.rate) * size + 0.5
                draws[side.variant]["quality"] = np.random.default_rng([at, 1]).beta(*shapes, DRAWS)
        variants = [_placed(side.summary, draws[side.variant], chosen, len(side.cases)) for side in sides]
        for one, side in zip(variants, sides, strict=True):
            is_scored = judged is not None or "quality" not in chosen
            known = sum(bool(case.scored) or is_scored for case in side.cases.values())
            if known < _LEAST_FOR_INTERVAL:
                one.not_placed = f"it has {counted(known, 'session')} to go on, and needs {_LEAST_FOR_INTERVAL}"
    else:
        resamples = Resamples(len(cases))
        draws = {side.variant: _draws(side, cases, resamples) for side in sides}
        variants = [_placed(side.summary, draws[side.variant], chosen, len(cases)) for side in sides]

    placed = [one for one in variants if not one.not_placed]
    if placed:
        beaten = dominance(losses(placed, chosen))
        sampled = np.array([[_SIGNS[axis] * draws[one.variant][axis] for axis in chosen] for one in placed])
        chances = frontier_probability(sampled.transpose(2, 0, 1))
        for at, one in enumerate(placed):
            one.dominated_by = [placed[other].variant for other in np.flatnonzero(beaten[:, at])]
            one.on_frontier = not one.dominated_by
            one.frontier_probability = float(chances[at]) if len(cases) > 1 else None
    variants.sort(key=lambda one: (not one.on_frontier, bool(one.not_placed), -(one.quality or 0), one.variant))
    return Frontier(
        axes=chosen,
        cases=len(cases),
        cases_left_out=sorted(runs.keys() - cases),
        variants=variants,
        choice=_choose(placed, draws, constraints) if constraints and constraints.limits() else None,
        probably_broken=[] if production else probably_broken(sides),
        production=production,
        judged=dict(judged or {}),
    )


def _take_quality(summary: Summary, figures: OutcomeFigures | None) -> None:
    summary.quality, summary.quality_ci = (figures.rate, figures.rate_ci) if figures else (None, None)
    summary.missing = summary.trials - min(figures.runs - figures.unscored if figures else 0, summary.trials)
    summary.unknown.pop("quality", None)
    if summary.quality is None:
        summary.unknown["quality"] = (figures and figures.refusal) or "none of its runs was sampled"


def known_axes(summaries: Sequence[Summary]) -> list[AxisName]:
    return [axis for axis in AXES if any(one.on(axis) is not None for one in summaries)]


def losses(summaries: Sequence[Summary], axes: Sequence[AxisName]) -> Floats:
    """Less is better on every axis."""
    values = np.array([[one.on(axis) for axis in axes] for one in summaries], float)
    signed: Floats = values * [_SIGNS[axis] for axis in axes]
    return signed


def _draws(side: Side, cases: list[str], resamples: Resamples) -> dict[AxisName, Floats]:
    figures, summary = [side.cases.get(name) for name in cases], side.summary
    draws: dict[AxisName, Floats] = {}
    if summary.quality is not None:
        draws["quality"] = resamples.means([one.passes / one.scored if one and one.scored else None for one in figures])
    if summary.cost_usd is not None:
        draws["cost"] = resamples.means([fmean(one.costs) if one and one.costs else None for one in figures])
    if summary.p95_latency_s is not None:
        draws["latency"] = resamples.p95s([one.latencies if one else [] for one in figures])
    return draws


def _placed(summary: Summary, draws: dict[AxisName, Floats], axes: list[AxisName], cases: int) -> Placed:
    one = Placed(**vars(summary))
    if one.cases < (1 - MAX_MISSING) * cases:
        one.not_placed = f"it ran only {one.cases:,} of the {counted(cases, 'case')}"
    elif lacking := [axis for axis in axes if axis in one.unknown]:
        one.not_placed = "; ".join(one.unknown[axis] for axis in lacking)
    if one.cost_usd is not None and one.quality:
        one.cost_per_acceptable_usd = one.cost_usd / one.quality
    if one.cases >= _LEAST_FOR_INTERVAL:
        if one.cost_usd is not None:
            one.cost_ci = percentile_interval(draws["cost"])
        if one.p95_latency_s is not None and one.timed_trials >= _LEAST_FOR_P95_INTERVAL:
            one.p95_latency_ci = percentile_interval(draws["latency"])
        if one.cost_per_acceptable_usd is not None and one.cost_ci and one.quality_ci:
            one.cost_per_acceptable_ci = _per_acceptable_interval(one, draws)
    return one


def _per_acceptable_interval(one: Placed, draws: dict[AxisName, Floats]) -> Interval | None:
    assert one.cost_ci and one.quality_ci
    if np.ptp(draws["quality"]) < 1e-12:
        # Resampling cases that all did alike shows no doubt about their quality. Its own interval does.
        return one.cost_ci[0] / one.quality_ci[1], one.cost_ci[1] / one.quality_ci[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        return percentile_interval(draws["cost"] / draws["quality"])


def _choose(placed: list[Placed], draws: dict[str, dict[AxisName, Floats]], constraints: Constraints) -> Choice:
    """The best quality within the limits or, given a floor on quality, the cheapest. Never one with a violation."""
    bounds = {axis: _SIGNS[axis] * limit + 1e-12 for axis, limit in constraints.limits().items()}
    order: list[AxisName] = ["cost", "latency", "quality"] if "quality" in bounds else list(AXES)
    within = [
        one for one in placed if (losses([one], list(bounds)) <= list(bounds.values())).all() and not one.violations
    ]
    if not within:
        return Choice(constraints=constraints, variant=None)
    best = min(within, key=lambda one: np.nan_to_num(losses([one], order)[0], nan=np.inf).round(12).tolist())
    kept = np.all([_SIGNS[axis] * draws[best.variant][axis] <= bound for axis, bound in bounds.items()], axis=0)
    return Choice(
        constraints=constraints, variant=best.variant, probability_within=float(kept.mean()) if best.cases > 1 else None
    )
