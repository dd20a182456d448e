"""A shadow's measures of quality: graders, the pairwise judge, and people's blind preferences."""

from collections.abc import Callable, Sequence
from functools import partial

from spangate.launches import Launch, Pair, Side, Winner
from spangate_evals.errors import counted
from spangate_evals.judges import findings
from spangate_evals.judges.orders import orders_of
from spangate_evals.judges.standing import LEAST_LABELS
from spangate_evals.launches.deciding import QUALITY_ALPHA, Measured
from spangate_evals.launches.findings import Role
from spangate_evals.launches.paired import Row, Runs, rate
from spangate_evals.launches.review import STOPPED, draw, is_askable, passed
from spangate_evals.policy import MAX_MISSING
from spangate_evals.stats.anytime import sample_ratio_p

_PEOPLE_ALPHA = 0.01
"""Set aside from the start, since people may be asked at any time."""
_ONE_SIDED = 0.05
_AS_ORDER = {"production": findings.FIRST, "candidate": findings.SECOND, "tie": findings.TIE, None: None}


def add_quality(launch: Launch, pairs: Sequence[Pair], found: Measured) -> findings.Orders | None:
    """`pairs` are those that can be compared. Gives what the judge's two orders showed of it."""
    people, margin = _preferred(launch, pairs, lambda pair: pair.preferred), launch.margins.quality
    graded, (judged, orders) = _graded(launch, pairs, found), _judged(launch, pairs, found)
    rows = {name: some for name, some in (("pass rate", graded), ("judge's preference", judged)) if some}

    def add(name: str, role: Role, some: Sequence[Row], alpha: float) -> None:
        found.measures.append(rate(name, role, Runs.of(some), margin, alpha, is_good=True))

    for name, some in rows.items():
        add(name, "quality", some, (QUALITY_ALPHA - _PEOPLE_ALPHA) / len(rows))
    if people:
        add("people's preference", "signal" if rows else "quality", people, _PEOPLE_ALPHA if rows else QUALITY_ALPHA)
    names = list(dict.fromkeys(name for pair in pairs for name in pair.production.grades))
    for name in names if len(names) > 1 and graded else ():
        add(f"grader {name}", "description", _passes(pairs, partial(_grade, name))[0], 0)
    return orders


def _grade(name: str, side: Side) -> bool | None:
    return side.grades.get(name)


def _passes(pairs: Sequence[Pair], grade: Callable[[Side], bool | None]) -> tuple[list[Row], list[Row]]:
    """The runs that were scored or stopped, and the others."""
    rows, unscored = list[Row](), list[Row]()
    for pair in pairs:
        before, is_stopped = grade(pair.production) and not pair.production.errored, pair.status in STOPPED
        after = None if is_stopped else pair.status != "failed" and grade(pair.candidate)
        (unscored if before is None or (after is None and not is_stopped) else rows).append((pair.unit, before, after))
    return rows, unscored


def _graded(launch: Launch, pairs: Sequence[Pair], found: Measured) -> list[Row]:
    if launch.objections:
        found.refusals += launch.objections
        return []
    graded = [pair for pair in pairs if pair.production.grades]
    if 0 < len(graded) < len(pairs):
        found.notes.append(f"The pass rate leaves out {counted(len(pairs) - len(graded), 'run')} with no grades.")
    rows, unscored = _passes(graded, passed)
    if not _is_enough("a grader", len(unscored), len(graded), found):
        return []
    # A grader that breaks mostly on the candidate's output may be breaking on its mistakes.
    ours, theirs = [row for row in unscored if row[1] is not None], sum(row[2] is not None for row in unscored)
    if len(ours) > theirs and sample_ratio_p([len(ours), theirs], [1, 1]) < _ONE_SIDED:
        problem = f"a grader could not score the candidate in {counted(len(ours), 'run')} where it scored production"
        found.obstacles.append(f"{problem}; see why on the pairs' pages")
        found.notes.append(f"The pass rate has bounds, since {problem}.")
        return rows + ours
    return rows


def _judged(launch: Launch, pairs: Sequence[Pair], found: Measured) -> tuple[list[Row], findings.Orders | None]:
    asked = [(pair, pair.judged) for pair in pairs if pair.judged and is_askable(pair)]
    if not asked:
        return [], None
    latest = max(asked, key=lambda one: one[0].finished_at)[1]
    asked = [(pair, said) for pair, said in asked if (said.judge, said.version) == (latest.judge, latest.version)]
    both = [
        findings.Rated({}, _AS_ORDER[said.orders[0]], _AS_ORDER[said.orders[1]], lengths=said.lengths)
        for _, said in asked
    ]
    orders = orders_of(both, [_AS_ORDER[pair.preferred] for pair, _ in asked])
    if objection := next((said.objection for _, said in reversed(asked) if said.objection), None):
        if (lacking := LEAST_LABELS - sum(pair.preferred is not None for pair in pairs)) > 0:
            found.refusals.append(f"{objection}; or give {counted(lacking, 'more blind preference')}")
        else:
            found.notes.append(f"People's preferences stand in for the judge's, since {objection}.")
        return [], orders
    winners = {pair.trace_id: said.winner for pair, said in asked}
    if not _is_enough(f"judge {latest.judge}", list(winners.values()).count(None), len(asked), found):
        return [], orders
    return _preferred(launch, pairs, lambda pair: winners.get(pair.trace_id)), orders


def _preferred(launch: Launch, pairs: Sequence[Pair], winner_of: Callable[[Pair], Winner | None]) -> list[Row]:
    """Nobody is asked where a side did not finish, so the same share of those pairs is drawn to go with the rest."""
    askable = [pair for pair in pairs if is_askable(pair)]
    rows: list[Row] = [
        (pair.unit, won == "production", won == "candidate") for pair in askable if (won := winner_of(pair))
    ]
    share = len(rows) / len(askable) if rows else 0
    for pair in pairs if share else ():
        if not is_askable(pair) and draw(launch, pair) < share:
            old, new = not pair.production.errored, pair.status == "completed"
            rows.append((pair.unit, None, None) if pair.status in STOPPED else (pair.unit, old, new))
    return rows


def _is_enough(who: str, unscored: int, asked: int, found: Measured) -> bool:
    problem = f"{who} left {unscored:,} of {counted(asked, 'run')} unscored"
    if unscored > MAX_MISSING * asked:
        found.refusals.append(f"{problem}, which is more than {MAX_MISSING:.0%}")
        return False
    found.notes += [f"{problem[0].upper()}{problem[1:]}."] * bool(unscored)
    return True
