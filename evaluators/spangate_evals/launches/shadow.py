"""A shadow launch's comparison."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, get_args

import numpy as np

from spangate.launches import LaunchDetail, Margins, Pair, PairStatus
from spangate_evals.errors import counted
from spangate_evals.launches.deciding import Measured, decide
from spangate_evals.launches.findings import Agreement, FreshStart, ShadowReport
from spangate_evals.launches.guards import add_guards
from spangate_evals.launches.paired import agreement
from spangate_evals.launches.quality import add_quality
from spangate_evals.launches.review import COMPARABLE
from spangate_evals.launches.units import numbered
from spangate_evals.launches.versions import Stamped, fresh_start
from spangate_evals.policy import MAX_MISSING
from spangate_evals.pricing import total_of

_CURE = "add graders or a pairwise judge, or give blind preferences on the launch's page"


def compare_launch(detail: LaunchDetail, margins: Margins | None = None) -> ShadowReport:
    """`margins` are the launch's own by default."""
    launch = detail.launch.model_copy(update={"margins": margins or detail.launch.margins})
    own, current, start = current_pairs(detail.pairs)
    pairs = [pair for pair in current if pair.status in COMPARABLE]
    found, units = Measured(refusals=_gaps(current, pairs)), len({pair.unit for pair in pairs})
    orders, notes = add_quality(launch, pairs, found), found.notes
    add_guards(pairs, launch.margins, found)
    # Whatever production has changed since, this very candidate made these calls.
    unsafe = [pair for pair in own if pair.candidate.forbidden_calls]
    violation = f"the candidate made a forbidden call in {counted(len(unsafe), 'run')}" if unsafe else None
    decision = decide(found, len(current), len({pair.unit for pair in current}), violation=violation, cure=_CURE)
    statuses = Counter(pair.status for pair in detail.pairs)
    counts: dict[str, Any] = {status: statuses[status] for status in get_args(PairStatus)}
    changed = Counter(note for pair in current if pair.notes for note in set(pair.notes))
    notes += [f"In {counted(runs, 'run')}: {note}." for note, runs in changed.most_common()]
    forbidden = _forbidden(own)
    if forbidden and (unseen := sum(pair.candidate.forbidden_calls is None for pair in pairs)):
        notes.append(f"In {counted(unseen, 'run')}, whether the candidate made a forbidden call is not known.")
    notes += [f"The oldest {counted(detail.omitted, 'pair')} are left out."] * bool(detail.omitted)
    return ShadowReport(
        **vars(decision),
        launch=launch,
        runs=len(detail.pairs),
        **counts,
        compared=len(pairs),
        units=units,
        fresh_start=start,
        causes=_causes(detail.pairs),
        skipped_steps=dict(
            sum((Counter(pair.skipped_steps) for pair in detail.pairs if pair.skipped_steps), Counter())
        ),
        forbidden_calls=forbidden,
        agreement=_agreement(pairs),
        judge=orders,
        spend_usd={
            "candidate": total_of(pair.candidate.cost_usd for pair in detail.pairs if pair.status in COMPARABLE),
            "grading": total_of(pair.judge_cost_usd for pair in detail.pairs),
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


def _agreement(pairs: Sequence[Pair]) -> dict[str, Agreement]:
    units = numbered([pair.unit for pair in pairs for _ in pair.steps])
    steps, found = [step for pair in pairs for step in pair.steps], {}
    for name in ("same_tools", "same_arguments", "same_answer", "same_finish"):
        agreed = np.array(list(map(attrgetter(name), steps)), float)
        if (is_known := ~np.isnan(agreed)).any():
            found[name] = agreement(units[is_known], agreed[is_known])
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
