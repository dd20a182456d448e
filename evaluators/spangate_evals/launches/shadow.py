"""A shadow launch's comparison."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, get_args

from spangate.launches import LaunchDetail, Margins, Pair, PairStatus
from spangate_evals.errors import counted
from spangate_evals.launches import paired
from spangate_evals.launches.deciding import GUARD_ALPHA, Measure, decide
from spangate_evals.launches.findings import Agreement, FreshStart, ShadowReport
from spangate_evals.launches.paired import Rated, Spent
from spangate_evals.launches.quality import quality_of
from spangate_evals.launches.review import COMPARABLE, STOPPED, matched_cost
from spangate_evals.launches.versions import Stamped, fresh_start
from spangate_evals.policy import MAX_MISSING

_CURE = "add graders or a pairwise judge, or give blind preferences on the launch's page"


def compare_launch(detail: LaunchDetail, margins: Margins | None = None) -> ShadowReport:
    """`margins` are the launch's own by default."""
    launch = detail.launch.model_copy(update={"margins": margins or detail.launch.margins})
    own, current, start = current_pairs(detail.pairs)
    pairs = [pair for pair in current if pair.status in COMPARABLE]
    quality = quality_of(launch, pairs)
    refusals, notes = [*quality.refusals, *_gaps(current, pairs)], quality.notes
    measures = [*quality.measures, *_spending(pairs, launch.margins, refusals, notes), *_endings(pairs, launch.margins)]
    # Whatever production has changed since, this very candidate made these calls.
    unsafe = [pair for pair in own if pair.candidate.forbidden_calls]
    violation = f"the candidate made a forbidden call in {counted(len(unsafe), 'run')}" if unsafe else None
    decision = decide(measures, len(current), refusals=refusals, violation=violation, cure=_CURE)
    statuses = Counter(pair.status for pair in detail.pairs)
    counts: dict[str, Any] = {status: statuses[status] for status in get_args(PairStatus)}
    changed = Counter(note for pair in current for note in set(pair.notes))
    notes += [f"In {counted(runs, 'run')}: {note}." for note, runs in changed.most_common()]
    notes += [f"The oldest {counted(detail.omitted, 'pair')} are left out."] * bool(detail.omitted)
    return ShadowReport(
        **vars(decision),
        launch=launch,
        runs=len(detail.pairs),
        **counts,
        compared=len(pairs),
        units=len({pair.unit for pair in pairs}),
        fresh_start=start,
        causes=_causes(detail.pairs),
        skipped_steps=dict(
            sum((Counter(pair.skipped_steps) for pair in detail.pairs if pair.skipped_steps), Counter())
        ),
        forbidden_calls=_forbidden(own),
        agreement=_agreement(pairs),
        judge=quality.orders,
        spend_usd={
            "candidate": _total(pair.candidate.cost_usd for pair in detail.pairs if pair.status in COMPARABLE),
            "grading": _total(pair.judge_cost_usd for pair in detail.pairs),
        },
        notes=notes,
    )


def current_pairs(pairs: Sequence[Pair]) -> tuple[list[Pair], list[Pair], FreshStart | None]:
    """The pairs of the candidate as it is now; those of them with production as it is now; and the last change."""
    ours = fresh_start([Stamped(pair.finished_at, pair.unit, _own_stamps(pair)) for pair in pairs])
    own = [pair for pair in pairs if ours is None or pair.finished_at >= ours.at]
    theirs = fresh_start([Stamped(pair.started_at, pair.unit, pair.production.stamps) for pair in own])
    if theirs:
        current = [pair for pair in own if pair.started_at >= theirs.at]
        return own, current, replace(theirs, stamp=f"production's {theirs.stamp}")
    return own, own, ours and replace(ours, stamp=f"the candidate's {ours.stamp}")


def _own_stamps(pair: Pair) -> dict[str, list[str]]:
    """A stamp that the sides share, such as the prompt in a model shadow, is production's."""
    return {name: one for name, one in pair.candidate.stamps.items() if one != pair.production.stamps.get(name)}


def _gaps(current: Sequence[Pair], pairs: Sequence[Pair]) -> list[str]:
    missing = sum(pair.status == "missing" for pair in current)
    if missing > MAX_MISSING * (missing + len(pairs)):
        share = f"{missing:,} of {counted(missing + len(pairs), 'run')}"
        return [f"an outage left {share} with no result; run the shadow again to retry them"]
    if current and not pairs:
        cause = Counter(pair.reason for pair in current).most_common(1)[0][0]
        return ["every run was skipped" + (f", most often for this: {cause}" if cause else "")]
    return []


def _spending(pairs: Sequence[Pair], margins: Margins, refusals: list[str], notes: list[str]) -> list[Measure]:
    def rows(values: Iterable[tuple[float | None, float | None]]) -> list[Spent]:
        return [
            Spent(pair.unit, before, after or 0, pair.status == "completed")
            for pair, (before, after) in zip(pairs, values, strict=True)
            if before is not None and (after is not None or pair.status != "completed")
        ]

    # What a crashed run would have spent is unknown, on production's side too.
    pairs, measures = [pair for pair in pairs if not pair.production.errored], []
    costs = rows((pair.production.cost_usd, matched_cost(pair.candidate)) for pair in pairs)
    priced = sum(pair.production.cost_usd is not None for pair in pairs)
    if not any(row.production for row in costs) and priced == len(costs):
        notes += ["Cost is not compared: production's runs have none."] * bool(pairs)
    elif len(pairs) - len(costs) > MAX_MISSING * len(pairs):
        share = f"{len(pairs) - len(costs):,} of {counted(len(pairs), 'run')}"
        refusals.append(f"{share} have a call with no price on one side; give its model one under `prices`")
    else:
        measures.append(paired.cost("cost", "guard", costs, margins.cost))
        if any(pair.candidate.matched_cost_usd is not None for pair in pairs):
            measured = rows((pair.production.cost_usd, pair.candidate.cost_usd) for pair in pairs)
            measures.append(paired.cost("cost as measured", "description", measured, margins.cost))
            notes.append("Cost is at production's cache hit rate, since a shadow's own cache is colder.")
        else:
            notes.append("Cost is as measured, and a shadow may find the prompt cache colder than production does.")
    times = rows((pair.production.model_s, pair.candidate.model_s) for pair in pairs)
    if any(row.production for row in times):
        measures.append(paired.model_time(times, margins.time))
    return measures


def _endings(pairs: Sequence[Pair], margins: Margins) -> Iterable[Measure]:
    for name, flag in (("truncation", "truncated"), ("refusal", "refused"), ("error rate", "errored")) if pairs else ():
        rows = []
        for pair in pairs:
            after = getattr(pair.candidate, flag) or (flag == "errored" and pair.status == "failed")
            rows.append(Rated(pair.unit, getattr(pair.production, flag), None if pair.status in STOPPED else after))
        yield paired.rate(name, "guard", rows, margins.quality, GUARD_ALPHA, is_good=False)


def _agreement(pairs: Sequence[Pair]) -> dict[str, Agreement]:
    steps, found = [(pair.unit, step) for pair in pairs for step in pair.steps], {}
    for name in ("same_tools", "same_arguments", "same_answer", "same_finish"):
        if known := [(unit, same) for unit, step in steps if (same := getattr(step, name)) is not None]:
            found[name] = paired.agreement(*zip(*known, strict=True))
    return found


def _causes(pairs: Sequence[Pair]) -> dict[str, dict[str, int]]:
    causes: dict[str, dict[str, int]] = {}
    counts = Counter((pair.status, pair.reason or "") for pair in pairs if pair.status != "completed")
    for (status, reason), runs in counts.most_common():
        causes.setdefault(status, {})[reason] = runs
    return causes


def _forbidden(pairs: Sequence[Pair]) -> dict[str, int] | None:
    if all(pair.candidate.forbidden_calls is None for pair in pairs):
        return None
    return {side: sum(getattr(one, side).forbidden_calls or 0 for one in pairs) for side in ("production", "candidate")}


def _total(amounts: Iterable[float | None]) -> float | None:
    each = list(amounts)
    return None if None in each else sum(filter(None, each))
