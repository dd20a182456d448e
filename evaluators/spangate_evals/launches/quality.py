"""A shadow's measures of quality: graders, the pairwise judge, and people's blind preferences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from spangate.launches import Launch, Pair, Side, Winner
from spangate_evals.errors import counted
from spangate_evals.judges import findings
from spangate_evals.judges.orders import orders_of
from spangate_evals.judges.standing import LEAST_LABELS
from spangate_evals.launches.deciding import QUALITY_ALPHA, Measure
from spangate_evals.launches.findings import Role
from spangate_evals.launches.paired import Rated, rate
from spangate_evals.launches.review import STOPPED, draw, is_askable, passed
from spangate_evals.policy import MAX_MISSING

_PEOPLE_ALPHA = 0.01
"""Set aside from the start, since people may be asked at any time."""
_AS_ORDER = {"production": findings.FIRST, "candidate": findings.SECOND, "tie": findings.TIE, None: None}


@dataclass
class Quality:
    measures: list[Measure] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    orders: findings.Orders | None = None


def quality_of(launch: Launch, pairs: Sequence[Pair]) -> Quality:
    """`pairs` are those that can be compared."""
    found, margin = Quality(), launch.margins.quality
    people = _preferred(launch, pairs, lambda pair: pair.preferred)
    rows = {"pass rate": _graded(launch, pairs, found), "judge's preference": _judged(launch, pairs, found)}
    rows = {name: some for name, some in rows.items() if some}
    for name, some in rows.items():
        alpha = (QUALITY_ALPHA - _PEOPLE_ALPHA) / len(rows)
        found.measures.append(rate(name, "quality", some, margin, alpha, is_good=True))
    if people:
        role: Role = "signal" if rows else "quality"
        alpha = _PEOPLE_ALPHA if rows else QUALITY_ALPHA
        found.measures.append(rate("people's preference", role, people, margin, alpha, is_good=True))
    names = list(dict.fromkeys(name for pair in pairs for name in pair.production.grades))
    for name in names if len(names) > 1 and "pass rate" in rows else ():
        some = _passes(pairs, lambda side, name=name: side.grades.get(name))  # type: ignore[misc]
        found.measures.append(rate(f"grader {name}", "description", some, margin, 0, is_good=True))
    return found


def _passes(pairs: Sequence[Pair], grade: Callable[[Side], bool | None]) -> list[Rated]:
    rows = []
    for pair in pairs:
        before, after = grade(pair.production), pair.status != "failed" and grade(pair.candidate)
        before = before and not pair.production.errored
        if before is not None and (after is not None or pair.status in STOPPED):
            rows.append(Rated(pair.unit, before, None if pair.status in STOPPED else after))
    return rows


def _graded(launch: Launch, pairs: Sequence[Pair], found: Quality) -> list[Rated]:
    if launch.objections:
        found.refusals += launch.objections
        return []
    graded = [pair for pair in pairs if pair.production.grades]
    rows = _passes(graded, passed)
    return rows if _is_enough("a grader", len(graded) - len(rows), len(graded), found) else []


def _judged(launch: Launch, pairs: Sequence[Pair], found: Quality) -> list[Rated]:
    asked = [(pair, pair.judged) for pair in pairs if pair.judged and is_askable(pair)]
    if not asked:
        return []
    latest = max(asked, key=lambda one: one[0].finished_at)[1]
    asked = [(pair, said) for pair, said in asked if (said.judge, said.version) == (latest.judge, latest.version)]
    both = [
        findings.Rated({}, _AS_ORDER[said.orders[0]], _AS_ORDER[said.orders[1]], lengths=said.lengths)
        for _, said in asked
    ]
    found.orders = orders_of(both, [_AS_ORDER[pair.preferred] for pair, _ in asked])
    if objection := next((said.objection for _, said in reversed(asked) if said.objection), None):
        if (lacking := LEAST_LABELS - sum(pair.preferred is not None for pair in pairs)) > 0:
            found.refusals.append(f"{objection}; or give {counted(lacking, 'more blind preference')}")
        else:
            found.notes.append(f"People's preferences stand in for the judge's, since {objection}.")
        return []
    winners = {pair.trace_id: said.winner for pair, said in asked}
    if not _is_enough(f"judge {latest.judge}", list(winners.values()).count(None), len(asked), found):
        return []
    return _preferred(launch, pairs, lambda pair: winners.get(pair.trace_id))


def _preferred(launch: Launch, pairs: Sequence[Pair], winner_of: Callable[[Pair], Winner | None]) -> list[Rated]:
    """Nobody is asked where a side did not finish, so the same share of those pairs is drawn to go with the rest."""
    askable = [(pair, winner_of(pair)) for pair in pairs if is_askable(pair)]
    rows = [Rated(pair.unit, won == "production", won == "candidate") for pair, won in askable if won]
    share = len(rows) / len(askable) if rows else 0
    for pair in pairs:
        if not is_askable(pair) and draw(launch, pair) < share:
            old, new = not pair.production.errored, pair.status == "completed"
            rows.append(Rated(pair.unit, None, None) if pair.status in STOPPED else Rated(pair.unit, old, new))
    return rows


def _is_enough(who: str, unscored: int, asked: int, found: Quality) -> bool:
    problem = f"{who} left {unscored:,} of {counted(asked, 'run')} unscored"
    if unscored > MAX_MISSING * asked:
        found.refusals.append(f"{problem}, which is more than {MAX_MISSING:.0%}")
        return False
    found.notes += [f"{problem[0].upper()}{problem[1:]}."] * bool(unscored)
    return True
