"""A live experiment's comparison: each variant against the control, by the unit that was randomised."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from spangate.launches import AssignedRun, ExperimentDetail, Margins
from spangate_evals.errors import EvalError, counted, no_such
from spangate_evals.launches import unpaired
from spangate_evals.launches.deciding import ANY_COST, ENDINGS, GUARD_ALPHA, Measure, Measured, decide
from spangate_evals.launches.feedback import Warrant, add_feedback
from spangate_evals.launches.findings import (
    EXIT_CODES,
    Arm,
    Axis,
    ExperimentReport,
    FreshStart,
    VariantDecision,
    Verdict,
)
from spangate_evals.launches.unpaired import Sides
from spangate_evals.launches.versions import Stamped, fresh_start
from spangate_evals.policy import MAX_MISSING
from spangate_evals.stats.anytime import sample_ratio_p

SAMPLE_RATIO_ALPHA = 0.001

_CURE = 'send spangate.feedback("success", ...) or thumbs, or license an online judge'
_PRECEDENCE: tuple[Verdict, ...] = ("refused", "worse", "trade-off", "not yet known", "better", "equivalent")


def compare_experiment(
    detail: ExperimentDetail,
    margins: Margins | None = None,
    *,
    control: str | None = None,
    warrants: Mapping[str, Warrant] | None = None,
) -> ExperimentReport:
    """With several variants, the verdict is the least welcome of theirs. `warrants` are by judge."""
    margins, notes = margins or Margins(), list[str]()
    weights, assigned = _latest_design(detail, notes)
    if (control := next(iter(weights)) if control is None else control) not in weights:
        raise EvalError(no_such("variant", control, weights))
    mixed, moved = _in_two_variants(assigned), len(_in_two_variants(detail.runs))
    arms = _arms(assigned, weights, mixed, notes)
    if moved:
        kept = "Those that moved when the weights changed count in their new one, and any others are left out."
        notes.append(f"Seen in two variants: {counted(moved, 'unit')}. {kept}")
    if start := _fresh_start(arms):
        arms = {name: [run for run in runs if run.started_at >= start.at] for name, runs in arms.items()}
    units = {name: len({run.assignments[0].unit for run in runs}) for name, runs in arms.items()}
    p_value = sample_ratio_p(list(units.values()), list(weights.values())) if len(weights) > 1 else None
    refusals = _refusals(units, weights, p_value, len(mixed))
    finished = {name: [run for run in runs if run.is_finished] for name, runs in arms.items()}
    comparisons = [
        _against(name, Sides(finished[control], finished[name]), margins, 1 / (len(arms) - 1), warrants or {}, notes)
        for name in arms
        if name != control and not refusals
    ]
    verdict = _PRECEDENCE[min((_PRECEDENCE.index(one.verdict) for one in comparisons), default=0)]
    reasons = [f"{one.variant}: " * (len(arms) > 2) + reason for one in comparisons for reason in one.reasons]
    if detail.sampled < 1:
        share = f"This is a random {detail.sampled:.1%} of the units, so more runs will not narrow it"
        notes.append(f"{share}; a period with only these weights in it may.")
    waiting = [one for one in comparisons if one.verdict == "not yet known" and one.more_runs]
    # More runs for one pair come with the other variants' share.
    needed = [(one.more_runs or 0) / (weights[control] + weights[one.variant]) for one in waiting]
    return ExperimentReport(
        experiment=detail.name,
        verdict=verdict,
        exit_code=EXIT_CODES[verdict],
        reasons=refusals or reasons,
        more_runs=round(max(needed)) if needed else None,
        control=control,
        margins=margins,
        runs=sum(map(len, arms.values())),
        units=sum(units.values()),
        variants=[Arm(variant=name, weight=weights[name], units=units[name], runs=len(arms[name])) for name in arms],
        sample_ratio_p=p_value,
        units_in_two_variants=moved,
        fresh_start=start,
        comparisons=comparisons,
        notes=list(dict.fromkeys(notes)),
    )


def _latest_design(detail: ExperimentDetail, notes: list[str]) -> tuple[dict[str, float], list[AssignedRun]]:
    """Runs under other weights are of another time, so pooling them would compare times as well as variants."""
    live = [{name: weight for name, weight in one.weights.items() if weight} for one in detail.designs]
    used = [run.assignments[0].design for run in reversed(detail.runs)]
    design = next((one for one in used if len(live[one]) > 1), used[0])
    runs = [run for run in detail.runs if run.assignments[0].design == design]
    if others := len(detail.runs) - len(runs):
        notes.append(f"Left out: {counted(others, 'run')} under other weights or another salt.")
    return live[design], runs


def _in_two_variants(runs: Sequence[AssignedRun]) -> set[str]:
    seen = {(one.unit, one.variant) for run in runs for one in run.assignments}
    return {unit for unit, variants in Counter(unit for unit, _ in seen).items() if variants > 1}


def _arms(
    runs: Sequence[AssignedRun], weights: Mapping[str, float], mixed: set[str], notes: list[str]
) -> dict[str, list[AssignedRun]]:
    arms: dict[str, list[AssignedRun]] = {name: [] for name in weights}
    for run in runs:
        if len(run.assignments) == 1 and run.assignments[0].unit not in mixed:
            arms[run.assignments[0].variant].append(run)
    if shared := sum(len(run.assignments) > 1 for run in runs):
        notes.append(f"Left out: {counted(shared, 'run')} with more than one assignment.")
    return arms


def _fresh_start(arms: Mapping[str, Sequence[AssignedRun]]) -> FreshStart | None:
    """Variants differ in their stamps by design. A change in any one restarts them all, so that they stay abreast."""
    starts = []
    for name, runs in arms.items():
        if start := fresh_start([Stamped(run.started_at, run.assignments[0].unit, run.stamps) for run in runs]):
            starts.append(replace(start, stamp=f"{name}'s {start.stamp}"))
    return max(starts, key=lambda start: start.at, default=None)


def _refusals(units: Mapping[str, int], weights: Mapping[str, float], p_value: float | None, mixed: int) -> list[str]:
    if p_value is None:
        return [f"only {next(iter(weights))} has a weight above 0, so there is nothing to compare it with"]
    if mixed > MAX_MISSING * (mixed + sum(units.values())):
        return [f"{counted(mixed, 'unit')} got two variants; pass the same unit, weights and salt everywhere"]
    if p_value < SAMPLE_RATIO_ALPHA:
        split = ", ".join(f"{name} {n:,} for {weights[name] * sum(units.values()):,.0f}" for name, n in units.items())
        return [
            f"the sample ratio is off (p = {p_value:.1g}; units against the plan: {split}), "
            "so the groups are not alike; look for a variant whose runs are lost before they are recorded"
        ]
    return []


def _against(
    name: str, sides: Sides, margins: Margins, share: float, warrants: Mapping[str, Warrant], notes: list[str]
) -> VariantDecision:
    found, alpha = Measured(notes=notes), GUARD_ALPHA * share
    if not all(sides.runs):
        return VariantDecision(**vars(decide(found, 0, 0, cure=_CURE)), variant=name)
    add_feedback(sides, margins.quality, share, warrants, found)
    _add_cost(sides, margins, alpha, found)
    if times := sides.groups(attrgetter("model_s")):
        found.measures.append(unpaired.model_time(times, margins.time, alpha))
    for axis, flag in ENDINGS.items():
        if groups := sides.groups(attrgetter(flag)):
            found.measures.append(unpaired.rate(axis, "guard", groups, margins.quality, alpha, is_good=False))
    turns = [np.bincount(units).astype(float) for units in sides.units]
    found.measures.append(unpaired.described("runs a unit", *turns))
    decision = decide(found, sum(map(len, sides.runs)), sum(map(len, turns)), cure=_CURE)
    return VariantDecision(**vars(decision), variant=name)


def _add_cost(sides: Sides, margins: Margins, alpha: float, found: Measured) -> None:
    if not any(run.cost_usd for runs in sides.runs for run in runs):
        found.notes.append("Cost is not compared: neither side's runs have any that is known.")
        return
    unpriced = max(sum(run.cost_usd is None for run in runs) / len(runs) for runs in sides.runs)
    if unpriced > MAX_MISSING or (costs := sides.groups(attrgetter("cost_usd"))) is None:
        found.refusals.append(
            f"{unpriced:.0%} of one side's runs have a call with no price; give it one under `prices`"
        )
    elif all(side.values.any() for side in costs):
        found.measures.append(unpaired.cost(costs, margins.cost, alpha))
    elif sides.groups(attrgetter("model_s")):
        paying = costs.changed(np.sign)
        found.measures.append(unpaired.rate(ANY_COST, "guard", paying, margins.quality, alpha, is_good=False))
    else:
        before, after = (float(means.mean()) or None for means in costs.means())
        unknown = Axis(
            axis="cost", role="guard", form="dollars", units=0, baseline=before, candidate=after, change=None
        )
        found.measures.append(Measure(unknown))
        found.obstacles.append("no model call was recorded for one side, so its cost is not known")
