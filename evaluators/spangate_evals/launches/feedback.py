"""An experiment's measures of quality: outcomes, online judges, thumbs, and what users did."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from spangate import score_names
from spangate.launches import AssignedRun, RunVerdict
from spangate_evals.launches import unpaired
from spangate_evals.launches.deciding import Measure, Measured
from spangate_evals.launches.findings import Role
from spangate_evals.launches.uneven import unevenness
from spangate_evals.launches.unpaired import Groups, Sides
from spangate_evals.policy import MAX_MISSING

# Fixed shares of QUALITY_ALPHA, since any of these may begin to arrive at any time.
_SUCCESS_ALPHA, _JUDGES_ALPHA, _THUMBS_ALPHA, _SIGNAL_ALPHA = 0.0175, 0.0075, 0.004, 0.002
_ABSENT_ALPHA = 0.001
_MOST_DESCRIBED = 8


class Warrant(NamedTuple):
    """What a model judge on live traffic may be used for."""

    binding: str
    objection: Callable[[Collection[str], tuple[Collection[str], Collection[str]]], str | None]
    """From `standing_of`, given the models that judged and those that wrote each side."""
    is_simulated: bool = False
    """Its licence rests on simulated labels, as only the demo's may."""


def add_feedback(sides: Sides, margin: float, share: float, warrants: Mapping[str, Warrant], found: Measured) -> None:
    """The first of success, the judges and thumbs that there is must hold. `share` is this variant's of the 5%."""
    names = {name for runs in sides.runs for run in runs for name in run.scores}

    def role() -> Role:
        return "signal" if found.measures else "quality"

    def add_score(name: str, role: Role, alpha: float, *, is_good: bool) -> None:
        if name in names and (measure := _score(name, role, sides, margin, alpha * share, found, is_good=is_good)):
            found.measures.append(measure)

    add_score(score_names.SUCCESS, role(), _SUCCESS_ALPHA, is_good=True)
    judges, judges_role = dict(_judged(sides, warrants, found.notes)), role()
    for name, passes in judges.items():
        alpha = _JUDGES_ALPHA * share / len(judges)
        found.measures.append(unpaired.rate(name, judges_role, passes, margin, alpha, is_good=True))
    add_score(score_names.THUMBS, role(), _THUMBS_ALPHA, is_good=True)
    for name in score_names.SIGNALS:
        add_score(name, "signal", _SIGNAL_ALPHA, is_good=False)
    for name in sorted(names - {score_names.SUCCESS, score_names.THUMBS, *score_names.SIGNALS})[:_MOST_DESCRIBED]:
        if groups := sides.groups(partial(_value, name)):
            found.measures.append(unpaired.described(f"score {name}", *groups.means()))


def _value(name: str, run: AssignedRun) -> float | None:
    return run.scores.get(name)


def _score(
    name: str, role: Role, sides: Sides, margin: float, alpha: float, found: Measured, *, is_good: bool
) -> Measure | None:
    groups, given = sides.groups(partial(_value, name)), sides.groups(lambda run: name in run.scores)
    if groups is None:
        if absence := given and unevenness(given, alpha=_ABSENT_ALPHA):
            if name == score_names.SUCCESS:
                found.refusals.append(f"{absence.said(name)}; send it alike for every variant")
            else:
                found.notes.append(f"Not compared: {absence.said(name)}.")
        return None
    rates = groups.changed(lambda values: values.clip(0, 1))
    measure = unpaired.rate(name, role, rates, margin, alpha, is_good=is_good)
    is_constant = not np.ptp(np.concatenate([side.values for side in rates]))
    if not (uneven := given and unevenness(given, is_constant=is_constant)):
        return measure
    problem = uneven.said(name)
    found.notes.append(f"The bounds of {name} take the missing scores at their worst and their best: {problem}.")
    found.obstacles += [f"{problem}; send it alike for every variant, true or false"] * (role == "quality")
    return uneven.bounded(measure)


def _judged(sides: Sides, warrants: Mapping[str, Warrant], notes: list[str]) -> Iterator[tuple[str, Groups]]:
    by_judge: dict[str, dict[str, RunVerdict]] = {}
    for run in sorted((run for runs in sides.runs for run in runs if run.verdicts), key=lambda run: run.started_at):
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
        elif groups := sides.groups(partial(_of_run, passes)):
            yield f"judge {name}" + " (simulated licence)" * bool(warrant and warrant.is_simulated), groups


def _of_run(passes: Mapping[str, bool | None], run: AssignedRun) -> bool | None:
    return passes.get(run.trace_id)


def _objection(name: str, warrant: Warrant | None, verdicts: Mapping[str, RunVerdict], sides: Sides) -> str | None:
    if warrant is None:
        return f"the collector no longer runs judge {name}, so its licence cannot be checked"
    before, after = ({model for run in runs for model in run.stamps.get("model", ())} for runs in sides.runs)
    return warrant.objection({one.model for one in verdicts.values() if one.model}, (before, after))


def _evenly(verdicts: dict[str, RunVerdict]) -> dict[str, RunVerdict]:
    """Suspicious runs are judged more often, so they are thinned until every run had the same chance."""
    least = min((one.probability for one in verdicts.values()), default=1)
    return {
        trace_id: one
        for trace_id, one in verdicts.items()
        if int.from_bytes(sha256(f"thin {trace_id}".encode()).digest()[:6]) / 2**48 * one.probability < least
    }
