"""Where a retrieving agent loses its cases, and what mending each stage would be worth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from spangate_evals.results.trials import Results, Trial
from spangate_evals.stats.arrays import Floats
from spangate_evals.stats.pareto import Resamples, percentile_interval
from spangate_evals.stats.rates import Interval, wilson

Stage = Literal["retrieval", "prompt", "generation"]

TARGET_RECALL = 0.95
GROUNDED = "grounded"
"""The name of the grader, if there is one, that says whether an answer keeps to its passages."""


@dataclass(frozen=True)
class Estimate:
    value: float | None
    """None if no trial shows it."""
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Miss:
    case: str
    trials: int
    literal_ids: list[str]


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    variant: str
    cases: int
    k: int
    success: Estimate
    recall: Estimate
    """Every gold passage was retrieved."""
    reached_prompt: Estimate
    """Of the trials that retrieved them."""
    solved_with: Estimate
    solved_without: Estimate
    """Measured, since a model may know the answer anyway."""
    grounded: Estimate
    worth: dict[Stage, Estimate]
    """The gain in success from recall at the target, from losing no passage, and from a perfect generator."""
    failing_stage: Stage | None
    misses: list[Miss]
    """Those that look like literal ids first."""


def diagnose(results: Results) -> list[Diagnosis]:
    """For each variant that has scored trials with gold passages."""
    found = {
        variant: [trial for trial in trials if trial.retrieval and trial.passed is not None]
        for variant, trials in results.by_variant().items()
    }
    return [_diagnosis(variant, trials) for variant, trials in found.items() if trials]


def _diagnosis(variant: str, trials: list[Trial]) -> Diagnosis:
    tallies: dict[str, Floats] = {}
    misses: dict[str, list[list[str]]] = {}
    k = 0
    for trial in trials:
        assert trial.retrieval is not None
        retrieved, in_prompt = trial.retrieval.retrieved, trial.retrieval.in_prompt
        has_it = retrieved and in_prompt is not False
        grounded = trial.scores.get(GROUNDED) if has_it else None
        row = [1, trial.passed, retrieved, retrieved and in_prompt is not None, in_prompt is True, has_it]
        row += [has_it and trial.passed, grounded is not None, grounded or 0]  # type: ignore[list-item]
        tallies[trial.task] = tallies.get(trial.task, 0) + np.array(row, float)
        k = max(k, trial.retrieval.k)
        if not retrieved:
            misses.setdefault(trial.task, []).append(trial.retrieval.literal_ids)
    by_case = np.array([tally / tally[0] for tally in tallies.values()]).T
    point, draws = _figures(by_case.sum(axis=1)), _figures(Resamples(len(tallies)).totals(by_case))
    estimates = {name: _estimate(float(value), draws[name], by_case, name) for name, value in point.items()}
    stages: tuple[Stage, ...] = ("retrieval", "prompt", "generation")
    worth = {stage: estimates.pop(stage) for stage in stages}
    failing: Stage | None = max(stages, key=lambda stage: worth[stage].value or 0)
    if estimates["solved_with"].value is None:
        failing = "prompt" if estimates["recall"].value else "retrieval"
    elif not any((one.value or 0) > 0 for one in worth.values()):
        failing = None
    missed = [Miss(case=case, trials=len(ids), literal_ids=ids[0]) for case, ids in misses.items()]
    missed.sort(key=lambda miss: (not miss.literal_ids, -miss.trials, miss.case))
    return Diagnosis(
        variant=variant, cases=len(tallies), k=k, worth=worth, failing_stage=failing, misses=missed, **estimates
    )


def _estimate(value: float, draws: Floats, by_case: Floats, name: str) -> Estimate:
    if not np.isfinite(value):
        return Estimate(None, None)
    if np.nanmax(draws) - np.nanmin(draws) > 1e-12 and (interval := percentile_interval(draws)):
        return Estimate(value, interval)
    # Resampling shows no doubt about cases that all did alike, or that are too few to be in every draw.
    trials, _, _, checked, _, with_it, _, judged, _ = by_case
    among = {"success": trials, "recall": trials, "reached_prompt": checked, "grounded": judged}
    among |= {"solved_with": with_it, "solved_without": trials - with_it}
    cases = int(np.count_nonzero(among[name] > 1e-9)) if name in among else 0
    return Estimate(value, wilson(value * cases, cases) if cases else None)


def _figures(totals: Floats) -> dict[str, Floats]:
    trials, passed, retrieved, checked, in_prompt, with_it, solved, judged, grounded = totals
    with np.errstate(invalid="ignore", divide="ignore"):
        recall, without = retrieved / trials, np.round(trials - with_it, 9)
        solved_with, solved_without = solved / with_it, np.round(passed - solved, 9) / without
        gain = solved_with - solved_without
        lost = np.round(retrieved - with_it, 9) / trials
        return {
            "success": passed / trials,
            "recall": recall,
            "reached_prompt": in_prompt / checked,
            "solved_with": solved_with,
            "solved_without": solved_without,
            "grounded": grounded / judged,
            "retrieval": np.where(recall >= TARGET_RECALL, 0, (TARGET_RECALL - recall) * with_it / retrieved * gain),
            "prompt": np.where(checked == 0, np.nan, np.where(lost == 0, 0, lost * gain)),
            "generation": with_it / trials * (1 - solved_with),
        }
