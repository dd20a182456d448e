"""An experiment's measures of quality: outcomes, online judges, thumbs, and what users did."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from spangate import score_names
from spangate.launches import AssignedRun, RunVerdict
from spangate_evals.launches import unpaired
from spangate_evals.launches.deciding import Measure
from spangate_evals.launches.findings import Role
from spangate_evals.launches.unpaired import Groups
from spangate_evals.policy import MAX_MISSING

# Fixed shares of QUALITY_ALPHA, since any of these may begin to arrive at any time.
_SUCCESS_ALPHA, _JUDGES_ALPHA, _THUMBS_ALPHA, _SIGNAL_ALPHA = 0.0175, 0.0075, 0.004, 0.002
_MOST_DESCRIBED = 8

Sides = tuple[Sequence[AssignedRun], Sequence[AssignedRun]]
"""The control's runs and a variant's."""


class Warrant(NamedTuple):
    """What a model judge on live traffic may be used for."""

    binding: str
    objection: Callable[[Collection[str], tuple[Collection[str], Collection[str]]], str | None]
    """From `standing_of`, given the models that judged and those that wrote each side."""
    is_simulated: bool = False
    """Its licence rests on simulated labels, as only the demo's may."""


def groups_of(sides: Sides, value: Callable[[AssignedRun], float | None]) -> Groups | None:
    rows = [[(run.assignments[0].unit, found) for run in runs if (found := value(run)) is not None] for runs in sides]
    return Groups(*rows) if all(rows) else None


def feedback_measures(
    sides: Sides, margin: float, share: float, warrants: Mapping[str, Warrant], notes: list[str]
) -> list[Measure]:
    """The first of success, the judges and thumbs that there is must hold. `share` is this variant's of the 5%."""

    def scored(name: str) -> Groups | None:
        return groups_of(sides, lambda run: min(max(run.scores[name], 0), 1) if name in run.scores else None)

    judges = dict(_judged(sides, warrants, notes))
    tiers = (
        ({score_names.SUCCESS: scored(score_names.SUCCESS)}, _SUCCESS_ALPHA),
        (judges, _JUDGES_ALPHA / max(len(judges), 1)),
        ({score_names.THUMBS: scored(score_names.THUMBS)}, _THUMBS_ALPHA),
    )
    measures: list[Measure] = []
    for tier, alpha in tiers:
        role: Role = "signal" if measures else "quality"
        for name, groups in tier.items():
            measures += [unpaired.rate(name, role, groups, margin, alpha * share, is_good=True)] if groups else []
    for name in score_names.SIGNALS:
        if groups := scored(name):
            measures.append(unpaired.rate(name, "signal", groups, margin, _SIGNAL_ALPHA * share, is_good=False))
    others = {name for runs in sides for run in runs for name in run.scores}
    others -= {score_names.SUCCESS, score_names.THUMBS, *score_names.SIGNALS}
    for name in sorted(others)[:_MOST_DESCRIBED]:
        if groups := groups_of(sides, lambda run, name=name: run.scores.get(name)):  # type: ignore[misc]
            measures.append(unpaired.described(f"score {name}", *groups.means()))
    return measures


def _judged(sides: Sides, warrants: Mapping[str, Warrant], notes: list[str]) -> Iterator[tuple[str, Groups]]:
    by_judge: dict[str, dict[str, RunVerdict]] = {}
    for run in sorted((run for runs in sides for run in runs if run.verdicts), key=lambda run: run.started_at):
        for verdict in run.verdicts:
            by_judge.setdefault(verdict.judge, {})[run.trace_id] = verdict
    for name, verdicts in sorted(by_judge.items()):
        latest, warrant = next(reversed(verdicts.values())), warrants.get(name)
        binding = warrant.binding if warrant else latest.binding
        verdicts = _evenly({trace_id: one for trace_id, one in verdicts.items() if one.binding == binding})
        objection = None if latest.is_code else _objection(name, warrant, verdicts, sides)
        if not objection and sum(one.passed is None for one in verdicts.values()) > MAX_MISSING * len(verdicts):
            objection = f"judge {name} left more than {MAX_MISSING:.0%} of its sample unscored"
        passes = {trace_id: one.passed for trace_id, one in verdicts.items()}
        if objection:
            notes.append(f"A judge is left out: {objection}.")
        elif groups := groups_of(sides, lambda run, passes=passes: passes.get(run.trace_id)):  # type: ignore[misc]
            yield f"judge {name}" + " (simulated licence)" * bool(warrant and warrant.is_simulated), groups


def _objection(name: str, warrant: Warrant | None, verdicts: Mapping[str, RunVerdict], sides: Sides) -> str | None:
    if warrant is None:
        return f"the collector no longer runs judge {name}, so its licence cannot be checked"
    before, after = ({model for run in runs for model in run.stamps.get("model", ())} for runs in sides)
    return warrant.objection({one.model for one in verdicts.values() if one.model}, (before, after))


def _evenly(verdicts: dict[str, RunVerdict]) -> dict[str, RunVerdict]:
    """Suspicious runs are judged more often, so they are thinned until every run had the same chance."""
    least = min((one.probability for one in verdicts.values()), default=1)
    return {
        trace_id: one
        for trace_id, one in verdicts.items()
        if int.from_bytes(sha256(f"thin {trace_id}".encode()).digest()[:6]) / 2**48 * one.probability < least
    }
