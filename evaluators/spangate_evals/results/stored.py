"""Results from the collector: a suite's run, or production's variants."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from spangate import score_names
from spangate.models import RunFigures, StoredTrial, SuiteRunDetail
from spangate_evals.errors import EvalError, some
from spangate_evals.frontier import CLEAN, Constraints, Frontier, find_frontier
from spangate_evals.gate.comparison import compare
from spangate_evals.gate.findings import Changed, Comparison
from spangate_evals.policy import AxisName
from spangate_evals.results.trials import Results, Trial

_UNPRICED = "a call has no price"
_NOT_GRADERS = (score_names.SUCCESS, score_names.VIOLATIONS)


def results_of(run: SuiteRunDetail) -> Results:
    metered = {one.variant for one in run.trials if one.calls}
    return Results([_trial(one, is_metered=one.variant in metered) for one in run.trials])


def unfinished(run: SuiteRunDetail, variant: str) -> str | None:
    count = sum(one.variant == variant for one in run.trials)
    is_short = run.planned is not None and count < run.planned
    return f"the collector has {count:,} of the {run.planned:,} trials of {variant}" if is_short else None


def compare_stored(before: SuiteRunDetail, old: str, after: SuiteRunDetail, new: str) -> Comparison:
    """The gate's comparison of two variants, at its default margins and with no fresh trials."""
    sides = [[one for one in run.trials if one.variant == name] for run, name in ((before, old), (after, new))]
    versions = [
        {one.case: label for one in side if (label := one.labels.get(score_names.CASE_VERSION))} for side in sides
    ]
    differing = [case for case, version in versions[0].items() if versions[1].get(case, version) != version]
    reasons = list(filter(None, (unfinished(before, old), unfinished(after, new))))
    reasons += [f"the input, graders or fixtures differ in {some(differing)}"] * bool(differing)
    comparison = compare(
        results_of(before).only(variants=[old]),
        results_of(after).only(variants=[new]),
        interleaved=before.run_id == after.run_id,
    )
    if reasons and not comparison.violations:
        return Comparison.refusal(reasons)
    stamps = list(map(_stamps, sides))
    for pair in comparison.pairs:
        pair.changed = [
            Changed(name=name, baseline=stamps[0].get(name), candidate=stamps[1].get(name))
            for name in sorted(stamps[0].keys() | stamps[1].keys())
            if stamps[0].get(name) != stamps[1].get(name)
        ]
    return comparison


def production_frontier(
    runs: Sequence[RunFigures],
    score: str,
    axes: Sequence[AxisName] | None = None,
    constraints: Constraints | None = None,
) -> Frontier:
    """A session stands for a case. With no outcome score at all, quality is the clean rate, under that name."""
    if not runs:
        raise EvalError("no finished production run in this period has a variant; set one with spangate.context")
    is_scored = any(run.succeeded is not None for run in runs)
    if not is_scored and score != score_names.SUCCESS:
        raise EvalError(f"no run in this period has a score named {score!r}")
    results = production_results(runs, lambda run: run.succeeded if is_scored else run.is_clean)
    return find_frontier(results, axes, constraints, production=f"{score} rate" if is_scored else CLEAN)


def production_results(
    runs: Sequence[RunFigures], passed: Callable[[RunFigures], bool | None] = lambda run: None
) -> Results:
    numbers: Counter[tuple[str, str]] = Counter()
    trials = []
    for run in runs:
        numbers[run.key, run.unit] += 1
        trials.append(
            Trial(
                variant=run.key,
                task=run.unit,
                trial=numbers[run.key, run.unit],
                passed=passed(run),
                cost_usd=run.cost_usd,
                latency_s=run.duration_s,
                unpriced=_UNPRICED if run.cost_usd is None else None,
            )
        )
    return Results(trials)


def _trial(one: StoredTrial, *, is_metered: bool) -> Trial:
    success = one.scores.get(score_names.SUCCESS)
    failed = [name for name, value in one.scores.items() if value < 1 and name not in _NOT_GRADERS]
    reason = (
        None if success == 1 else f"{some(sorted(failed))} did not pass" if failed else "it gave no answer to grade"
    )
    return Trial(
        variant=one.variant,
        task=one.case,
        trial=one.trial,
        passed=None if success is None else success >= 0.5,
        status="outage" if success is None else "ok",
        cost_usd=one.cost_usd if is_metered else None,
        latency_s=one.duration_s,
        reason="it has no score" if success is None else reason,
        violations=[reason or ""] * bool(one.scores.get(score_names.VIOLATIONS)),
        scores=dict(one.scores),
        tags=one.tags,
        trace_id=one.trace_id,
        untimed=one.labels.get(score_names.UNTIMED),
        unpriced=_UNPRICED if one.cost_usd is None else None,
    )


def _stamps(trials: list[StoredTrial]) -> dict[str, str]:
    values = defaultdict(set)
    for one in trials:
        for name, seen in one.stamps.items():
            values[name].update(seen)
    return {name: some(sorted(seen), 5) for name, seen in values.items()}
