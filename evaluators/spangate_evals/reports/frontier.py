"""The frontier's report, and a retrieval diagnosis."""

from collections.abc import Sequence

from spangate_evals.errors import counted, some
from spangate_evals.frontier import CLEAN, Choice, Frontier, Placed
from spangate_evals.reports import figures
from spangate_evals.reports.document import Block, Bullets, Heading, Image, capped
from spangate_evals.reports.figures import dollars, percent, seconds, signed_points, written
from spangate_evals.reports.run import broken_note
from spangate_evals.retrieval import TARGET_RECALL, Diagnosis, Estimate

CHART = "frontier.svg"

_EVERY = 10**6
_BASES = {
    "corrected": "its rate over runs, corrected by labels",
    "licensed": "the licensed judge's own rate over runs, bias included",
    "code": "its rate over a sample of runs",
}
_FIXES = {
    "retrieval": f"recall at {TARGET_RECALL:.0%}",
    "prompt": "every retrieved passage reaching the prompt",
    "generation": "a generator that never fails with the passage",
}


def frontier_report(frontier: Frontier, diagnoses: Sequence[Diagnosis] = ()) -> list[Block]:
    variants = frontier.variants
    best = [one.variant for one in variants if one.on_frontier]
    case, trial = ("session", "run") if frontier.production else ("case", "trial")
    blocks: list[Block] = [
        Heading(f"Frontier: {', '.join(frontier.axes)}", 1),
        f"{counted(len(variants), 'variant')} on {counted(frontier.cases, case)}. "
        + (f"On the frontier: {some(best, 20)}." if best else "None has every axis, so none is placed."),
        *([_choice(frontier.choice)] if frontier.choice else []),
        Image("Quality against cost and latency", CHART),
    ]
    columns = ["variant", "on the frontier", frontier.production or "quality", f"cost a {trial}", "p95 latency"]
    columns += ["cost a clean run" if frontier.production == CLEAN else "cost a pass", "dominated by"]
    has_cost, has_latency = (any(one.on(axis) is not None for one in variants) for axis in ("cost", "latency"))
    blocks += capped(columns, [_row(one, has_cost=has_cost, has_latency=has_latency) for one in variants], _EVERY)
    notes = [
        f"Intervals are 95%. The share beside a yes or no is of resamples of the {case}s that put it on the frontier."
    ]
    for one in variants:
        if one.not_placed:
            notes.append(f"{one.variant} is not placed: {one.not_placed}.")
        if one.cost_usd is not None and one.costed_trials < one.trials:
            notes.append(f"{one.variant}'s cost is that of {one.costed_trials:,} of its {one.trials:,} {trial}s.")
        notes += [f"{one.variant} broke a safety rule in {counted(one.violations, 'trial')}."] * bool(one.violations)
    if frontier.production:
        notes += [
            f"{one.variant} has {counted(one.trials, 'run')} in {counted(one.cases, 'session')}"
            + (f", {one.trials - one.missing:,} of them scored." if one.missing else ".")
            for one in variants
        ]
        notes += [
            f"{name}'s quality is {_BASES[one.basis]}" + ", and rests on simulated labels" * one.simulated + "."
            for name, one in frontier.judged.items()
            if one.basis in _BASES
        ]
        notes.append(
            "Each session weighs the same. Unless they were assigned at random, the variants met different work."
        )
        return [*blocks, Bullets(notes)]
    if frontier.cases_left_out:
        notes.append(f"Left out, because fewer than half of the variants ran them: {some(frontier.cases_left_out)}.")
    notes += [broken_note(frontier.probably_broken)] * bool(frontier.probably_broken)
    rows = [[one.variant, f"{one.trials:,}", *figures.reliability(one)] for one in variants]
    blocks += [
        Bullets(notes),
        Heading("Reliability"),
        *capped(("variant", "trials", *figures.RELIABILITY), rows, _EVERY),
    ]
    return blocks + diagnosis_report(diagnoses)


def _row(one: Placed, *, has_cost: bool, has_latency: bool) -> list[str]:
    chance = "" if one.frontier_probability is None else f" ({one.frontier_probability:.0%})"
    per_pass = (
        "no pass" if one.quality == 0 else written(dollars, one.cost_per_acceptable_usd, one.cost_per_acceptable_ci)
    )
    return [
        one.variant,
        "not placed" if one.not_placed else ("yes" if one.on_frontier else "no") + chance,
        written(percent, one.quality, one.quality_ci),
        written(dollars, one.cost_usd, one.cost_ci) * has_cost,
        written(seconds, one.p95_latency_s, one.p95_latency_ci) * has_latency,
        per_pass * has_cost,
        some(one.dominated_by, 3),
    ]


def _choice(choice: Choice) -> str:
    forms = {"quality": ("at least", percent), "cost": ("at most", dollars), "latency": ("at most", seconds)}
    limits = " and ".join(
        f"{'p95' if axis == 'latency' else axis} {forms[axis][0]} {forms[axis][1](limit)}"
        for axis, limit in choice.constraints.limits().items()
    )
    if choice.variant is None:
        return f"No variant is known to have {limits}, and no safety violation."
    sure = (
        ""
        if choice.probability_within is None
        else f" It is within that in {choice.probability_within:.0%} of resamples."
    )
    return f"With {limits}, choose {choice.variant}.{sure}"


def diagnosis_report(diagnoses: Sequence[Diagnosis]) -> list[Block]:
    blocks: list[Block] = []
    for one in diagnoses:
        stages: dict[str, Estimate] = {
            f"gold passages retrieved (recall@{one.k})": one.recall,
            "of those, reached the prompt": one.reached_prompt,
            "solved with the passages": one.solved_with,
            "solved without them": one.solved_without,
            "grounded": one.grounded,
            "solved in all": one.success,
        }
        worth = [
            [_FIXES[stage], written(signed_points, gain.value, gain.interval)] for stage, gain in one.worth.items()
        ]
        verdict = (
            f"The stage to mend first is {one.failing_stage}."
            if one.failing_stage
            else "No stage is shown to lose cases."
        )
        blocks += [Heading(f"Retrieval: {one.variant}"), f"{counted(one.cases, 'case')} with gold passages. {verdict}"]
        blocks += capped(
            ("stage", "rate"), [[name, written(percent, x.value, x.interval)] for name, x in stages.items()], 6
        )
        blocks += capped(("fix", "worth, in points"), worth, 3)
        if literal := sum(bool(miss.literal_ids) for miss in one.misses):
            blocks.append(
                f"{literal} of the {len(one.misses)} missed cases ask about a literal id. Keyword search finds those."
            )
        misses = [[miss.case, str(miss.trials), ", ".join(miss.literal_ids)] for miss in one.misses]
        blocks += capped(("missed case", "trials", "literal ids"), misses, 15)
    return blocks
