"""Which pairs a person should see: the largest disagreements to read, or a random order to judge blind."""

import math
from collections.abc import Sequence
from hashlib import sha256

from spangate.launches import Launch, Pair, Side

STOPPED = ("diverged", "blocked")
COMPARABLE = ("completed", "failed", *STOPPED)


def passed(side: Side) -> bool | None:
    """Whether it passed every grader. None with no grader, or if one is unscored and none failed it."""
    grades = set(side.grades.values())
    return False if False in grades else True if grades == {True} else None


def is_askable(pair: Pair) -> bool:
    """Both sides answered, so a judge or a person can say which did better."""
    return pair.status == "completed" and not pair.production.errored


def differences(pair: Pair) -> list[tuple[float, str]]:
    """How the sides differ, each with a weight, the heaviest first."""
    old, new, found = pair.production, pair.candidate, []
    if new.forbidden_calls:
        found.append((100.0, "forbidden call"))
    if pair.status != "completed":
        weight = {"failed": 20.0, "diverged": 6.0, "blocked": 6.0}.get(pair.status, -1.0)
        return [*found, (weight, f"{pair.status}: {pair.reason}" if pair.reason else pair.status)]
    for name, now in new.grades.items():
        if {now, old.grades.get(name)} == {True, False}:
            found.append((10.0, f"now passes {name}") if now else (12.0, f"now fails {name}"))
    for name in ("truncated", "refused"):
        if getattr(old, name) != getattr(new, name):
            found.append((8.0, f"{'now' if getattr(new, name) else 'no longer'} {name}"))
    for who, winner in (("a person", pair.preferred), ("the judge", pair.judged and pair.judged.winner)):
        if winner in ("production", "candidate"):
            found.append((5.0 if winner == "production" else 4.0, f"{who} prefers {winner}"))
    steps = pair.steps
    if other := sum(not step.same_tools for step in steps):
        found.append((2 + other / len(steps), "other tools"))
    if other := sum(step.same_tools and not step.same_arguments for step in steps):
        found.append((1 + other / len(steps), "other arguments"))
    if any(step.same_answer is False for step in steps):
        found.append((0.5, "other words"))
    return sorted(found, reverse=True)


def by_disagreement(pairs: Sequence[Pair]) -> list[Pair]:
    def size(pair: Pair) -> tuple[float, float]:
        old, new = pair.production.cost_usd, matched_cost(pair.candidate)
        return sum(weight for weight, _ in differences(pair)), abs(math.log(new / old)) if old and new else 0

    return sorted(pairs, key=size, reverse=True)


def matched_cost(side: Side) -> float | None:
    return side.cost_usd if side.matched_cost_usd is None else side.matched_cost_usd


def draw(launch: Launch, pair: Pair) -> float:
    """From 0 to 1: the pair's place in the blind order, which nothing about its runs affects."""
    return int.from_bytes(sha256(f"{launch.id} {pair.trace_id}".encode()).digest()[:6]) / 2**48


def candidate_is_left(pair: Pair) -> bool:
    return sha256(f"side {pair.candidate.trace_id}".encode()).digest()[0] % 2 == 0


def fingerprint(pair: Pair) -> str:
    """It changes if the run is shadowed again, and says nothing of the sides."""
    return sha256(f"shown {pair.candidate.trace_id}".encode()).hexdigest()[:16]


def blind_queue(launch: Launch, pairs: Sequence[Pair]) -> list[Pair]:
    waiting = [pair for pair in pairs if is_askable(pair) and pair.candidate.trace_id and not pair.preferred]
    return sorted(waiting, key=lambda pair: draw(launch, pair))
