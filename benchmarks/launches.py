"""How often a watched launch gives a false verdict, and how many runs a real difference takes to show.

There is a look after every run. A plain statistic picks out the looks that are anywhere near a finding, and the
product's own comparison decides those. Run with: python -m benchmarks.launches [SIMULATIONS]
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import numpy as np

from spangate.launches import (
    AssignedRun,
    Assignment,
    Design,
    ExperimentDetail,
    Judged,
    Launch,
    LaunchDetail,
    Pair,
    Side,
)
from spangate_evals.launches.experiment import compare_experiment
from spangate_evals.launches.shadow import compare_launch
from spangate_evals.launches.units import by_unit
from spangate_evals.stats.anytime import Bounded, Look, highest_sum, lowest_sum
from spangate_evals.stats.rates import wilson

LAUNCH = Launch(id="0" * 16, service="simulated", kind="model", candidate="simulated")
START = datetime(2027, 1, 1, tzinfo=UTC)
COLUMNS = ("passed", "liked", "truncated", "refused", "errored", "cost", "seconds")
IS_RATE = np.arange(len(COLUMNS)) < 5
NEAR = 0.7
"""Of the threshold, for a rate's z statistic. For cost and time, z is at least as bold as the product's."""


@dataclass(frozen=True)
class Traffic:
    name: str
    turns: float = 1
    """The mean for a unit. Units' turns are interleaved, so most gain some between looks."""
    sticks: float = 0.5
    """The chance that a turn repeats its unit's outcome."""
    passes: float = 0.8
    drop: float = 0
    shared: float = 0.5
    """The chance that a run's outcome is decided by its input, and so is one draw for both sides."""
    weight: float | None = None
    """An experiment's share for the variant. None is a shadow."""
    has_judge: bool = True


def simulate(traffic: Traffic, runs: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each run's unit, and its values by side and column."""
    units = np.arange(runs)
    if traffic.turns > 1:
        activity = random.lognormal(0, 1, max(int(runs / traffic.turns), 2))
        units = random.choice(len(activity), runs, p=activity / activity.sum())

    def draws(count: int) -> np.ndarray:
        own = random.random((count, 2, 5))
        return np.where(random.random((count, 1, 5)) < traffic.shared, own[:, :1], own)

    chances = np.array([[traffic.passes - drop, 0.5, 0.03, 0.01, 0.02] for drop in (0, traffic.drop)])
    flags = np.where(random.random((runs, 1, 5)) < traffic.sticks, draws(runs)[units], draws(runs)) < chances
    # Costs and times: a long tail across units, with a part of each side's own for the unit and for the turn.
    logs = random.normal(0, 1.2, (runs, 1, 2))[units] + random.normal(0, 0.4, (runs, 2, 2))[units]
    return units, np.concatenate([flags, np.exp(logs + random.normal(0, 0.5, (runs, 2, 2)))], axis=2)


def running_sums(units: np.ndarray, values: np.ndarray, *, totals: bool = False) -> tuple[np.ndarray, ...]:
    """After each run: the number of units, and the sums of their means and of those squared."""
    order = np.argsort(units, kind="stable")
    is_first = np.r_[True, np.diff(units[order]) != 0]
    starts = np.maximum.accumulate(np.where(is_first, np.arange(len(units)), 0))
    sums = np.cumsum(values[order], axis=0)
    sums -= (sums - values[order])[starts]
    means = sums if totals else sums / (np.arange(len(units)) - starts + 1)[:, None]
    before = np.where(is_first[:, None], 0, np.roll(means, 1, axis=0))
    steps = (is_first[:, None], means - before, means**2 - before**2)
    return tuple(np.cumsum(step[np.argsort(order)], axis=0) for step in steps)


def near_looks(
    traffic: Traffic, units: np.ndarray, values: np.ndarray, arms: np.ndarray, spacing: float
) -> Iterator[int]:
    """The looks at which a z statistic is near its threshold, less those where a rate's interval finds nothing."""
    if traffic.weight is None:
        seen, alphas = values[:, 1] - values[:, 0], [0.0125, 0.0125] if traffic.has_judge else [0.025, 1e-99]
        groups = [(1, np.ones(len(units), bool), -1)]
    else:
        seen, alphas = values[np.arange(len(units)), arms], [0.0175, 0.004 if traffic.has_judge else 1e-99]
        seen[:, 6] = np.log(seen[:, 6])
        groups = [(1, arms == 1, 0), (-1, arms == 0, 0)]
    with np.errstate(all="ignore"):
        z = paired_z(units, values) if traffic.weight is None else unpaired_z(units, seen, arms)
    z, alphas = np.nan_to_num(z, posinf=100, neginf=-100), alphas + [0.003] * 5
    time = 0.05 * np.arange(1, len(units) + 1)[:, None]
    is_near = z**2 > NEAR * (1 + 1 / time) * np.log((1 + time) / np.square(alphas))

    def may_find(runs: int, column: int) -> bool:
        samples = []
        for sign, rows, low in groups:
            sample = Bounded.of(by_unit(units[:runs][rows[:runs]], seen[:runs][rows[:runs], column]), low, 1)
            samples.append(sample if sign * z[runs - 1, column] > 0 else sample.negated())
        look = Look(runs, alphas[column])
        return lowest_sum(samples, look) > -1e-5 and highest_sum(samples, look) > LAUNCH.margins.quality - 1e-5

    last = 0
    for at in np.flatnonzero(is_near.any(1)).tolist():
        if at + 1 >= spacing * last:
            last = at + 1
            if any(not IS_RATE[column] or may_find(last, column) for column in np.flatnonzero(is_near[at])):
                yield last


def paired_z(units: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Cost and time are measured from their margins."""
    ends = []
    for sign in (1, -1):
        differences = values[:, 1] - values[:, 0] * [1, 1, 1, 1, 1, 1 + sign * 0.05, 1]
        differences[:, 6] = np.log(values[:, 1, 6] / values[:, 0, 6] / (1 + sign * 0.1))
        _, total, squares = running_sums(units, differences)
        _, total[:, 5:6], squares[:, 5:6] = running_sums(units, differences[:, 5:6], totals=True)
        ends.append(sign * np.maximum(sign * total / np.sqrt(squares), 0))
    return np.add(*ends) * np.where(IS_RATE, 1, NEAR**0.5)


def unpaired_z(units: np.ndarray, seen: np.ndarray, arms: np.ndarray) -> np.ndarray:
    sums = np.zeros((2, 3, *seen.shape))
    for arm in np.unique(arms):
        for at, own in enumerate(running_sums(units[arms == arm], seen[arms == arm])):
            sums[arm, at] = np.vstack([own[:1] * 0, own])[np.cumsum(arms == arm)]
    n, total, squares = sums.swapaxes(0, 1)
    means = total / n
    change, spreads = means[1] - means[0], squares / n - means**2
    change[:, 5], spreads[..., 5] = np.log(means[1, :, 5] / means[0, :, 5]), spreads[..., 5] / means[..., 5] ** 2
    own, pooled = (spreads / n).sum(0), (spreads * n).sum(0) / n.sum(0) * (1 / n).sum(0)
    past_margin = np.maximum(abs(change) - np.log([1, 1, 1, 1, 1, 1.05, 1.1]), 0) * (n >= 30).all(0)
    spending = past_margin * np.sqrt(NEAR / np.maximum(own, pooled))
    return np.where(IS_RATE, change / np.sqrt((own + 2 * pooled) / 3), spending)


def first_finding(traffic: Traffic, runs: int, random: np.random.Generator, spacing: float = 1) -> tuple[str, int]:
    """The first `better` or `worse` on any axis, even one that the verdict would still wait on, and when it came."""
    units, values = simulate(traffic, runs, random)
    arms = (random.random(runs) < (traffic.weight or 0))[units].astype(int)
    made: list = []
    for look in near_looks(traffic, units, values, arms, spacing):
        made += [record(traffic, at, units[at], values[at], arms[at]) for at in range(len(made), look)]
        if traffic.weight is None:
            axes = compare_launch(LaunchDetail(launch=LAUNCH, pairs=made)).axes
        else:
            designs = [Design(weights={"0": 1 - traffic.weight, "1": traffic.weight}, salt="")]
            report = compare_experiment(ExperimentDetail(name="x", designs=designs, runs=made))
            if report.verdict == "refused":
                return "refused", look
            axes = report.comparisons[0].axes
        if found := {axis.finding for axis in axes} & {"better", "worse"}:
            return max(found), look
    return "none", runs + 1


def record(traffic: Traffic, at: int, unit: int, values: np.ndarray, arm: int) -> Pair | AssignedRun:
    sides = [dict(zip(COLUMNS, side, strict=True)) for side in values.tolist()]
    common = {"trace_id": f"{at + 1:032x}", "started_at": START + timedelta(seconds=at)}
    figures = [{**side, "cost_usd": side["cost"], "model_s": side["seconds"]} for side in sides]
    if traffic.weight is None:
        old, new = (Side(**side, grades={"right": side["passed"]}) for side in figures)
        winner = ("tie", "candidate", "production")[int(sides[1]["liked"] - sides[0]["liked"])]
        judged = Judged(judge="j", orders=(winner, winner)) if traffic.has_judge else None
        return Pair(**common, unit=str(unit), status="completed", production=old, candidate=new, judged=judged)
    scores = {"success": sides[arm]["passed"]} | ({"thumbs": sides[arm]["liked"]} if traffic.has_judge else {})
    assignments = [Assignment(design=0, variant=str(arm), unit=str(unit))]
    return AssignedRun(
        **common, **figures[arm], assignments=assignments, is_finished=True, stamps={}, scores=scores, verdicts=[]
    )


# The forecast of more runs is most of a comparison's work, and has no part in its verdict.
@patch("spangate_evals.launches.deciding._more_runs", lambda *given: None)
def false_verdicts(traffic: Traffic, simulations: int, runs: int, seed: int = 0) -> int:
    random = np.random.default_rng(seed)
    return sum(first_finding(traffic, runs, random)[0] != "none" for _ in range(simulations))


IDENTICAL = (
    Traffic("shadow, one turn a unit"),
    Traffic("shadow, 5 correlated turns", turns=5),
    Traffic("shadow, 50 correlated turns", turns=50),
    Traffic("shadow, 50 turns, nearly all alike", turns=50, sticks=0.95, shared=0),
    Traffic("shadow, 50 independent turns", turns=50, sticks=0, shared=0),
    Traffic("50/50 experiment, 5 correlated turns", turns=5, weight=0.5),
    Traffic("90/10 experiment, 5 correlated turns", turns=5, weight=0.1),
)
CHANGED = (
    ("shadow, outcomes agree 84% of the time", {"shared": 0.5}, 1),
    ("shadow, outcomes independent", {"shared": 0}, 1),
    ("shadow, 5 correlated turns", {"shared": 0.5, "turns": 5}, 3),
    ("50/50 experiment", {"weight": 0.5}, 3),
)


def main(simulations: int) -> None:
    print(f"Identical variants, {simulations:,} simulations of 2,000 runs")
    for traffic in IDENTICAL:
        false = false_verdicts(traffic, simulations, 2000)
        low, high = wilson(false, simulations)
        print(f"  {traffic.name:44} {false / simulations:.1%} false ({low:.1%} to {high:.1%})", flush=True)
    print(
        f"Runs until `worse`, from a pass rate of 80%: half the time, and four times in five ({simulations // 10} each)"
    )
    for name, fields, longer in CHANGED:
        for drop in (0.05, 0.10):
            random, traffic = np.random.default_rng(0), Traffic(name, drop=drop, has_judge=False, **fields)
            looks = [runs_to_see(traffic, int(longer * 12 / drop**2), random) for _ in range(simulations // 10)]
            half, most = np.quantile(looks, (0.5, 0.8))
            print(f"  {name:44} {drop * 100:2.0f} points: {half:6,.0f} {most:6,.0f}", flush=True)


@patch("spangate_evals.launches.deciding._more_runs", lambda *given: None)
def runs_to_see(traffic: Traffic, most: int, random: np.random.Generator) -> int:
    """Looks 5% apart, which can only make it later."""
    verdict, runs = first_finding(traffic, most, random, spacing=1.05)
    return runs if verdict == "worse" else most + 1


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
