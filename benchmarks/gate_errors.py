"""How often the gate blocks a clean change and misses a real one, beside a noise band on the same draws.

The baseline is five runs of three trials a case, and the candidate is one. Cost and latency are noisy and unchanged,
and latency is allowed to block, so every axis has its chance of a false alarm.
"""

import itertools
from collections import defaultdict

import click
import numpy as np

from benchmarks.report import show
from spangate_evals import Results, Trial, compare

SUITES = {
    "all 0.98": lambda random, cases: np.full(cases, 0.98),
    "mixed": lambda random, cases: random.choice([0.99, 0.9, 0.6, 0.05], cases, p=[0.6, 0.2, 0.1, 0.1]),
    "Beta(0.6, 0.5)": lambda random, cases: random.beta(0.6, 0.5, cases),
}
CHANGES = ("none", "a few cases break", "all slip by a tenth")


def changed(chances, change):
    after = chances * (0.9 if change == CHANGES[2] else 1)
    if change == CHANGES[1]:
        after[np.argsort(-chances)[: 2 if len(chances) <= 30 else 3]] = 0.02
    return after


def trials(random, variant, passes, typical, cases=None):
    """`passes` has a row for each case. Costs and latencies vary by 40% about each case's own."""
    costs, latencies = (typical[:, None] * random.lognormal(0, 0.4, (2, *passes.shape))).tolist()
    return [
        Trial(variant=variant, task=str(case), trial=number, passed=passed, cost_usd=cost / 100, latency_s=latency)
        for case, *row in zip(cases or range(len(passes)), passes.tolist(), costs, latencies, strict=True)
        for number, (passed, cost, latency) in enumerate(zip(*row, strict=True), 1)
    ]


def band_blocks(before, after):
    """Majority of three, blocking below the mean of the baseline's runs less their range."""
    runs = (before.reshape(len(before), -1, 3).sum(axis=2) >= 2).mean(axis=0)
    return (after.sum(axis=1) >= 2).mean() < runs.mean() - np.ptp(runs) - 1e-12


def one_draw(random, cases, suite, change, confirming=True):
    """Whether the band, the gate and the confirming gate block, and the extra trials that confirming took."""
    chances, typical = SUITES[suite](random, cases), random.lognormal(0, 0.7, cases)
    sides = {"old": chances, "new": changed(chances, change)}
    before, after = (random.random((cases, n)) < sides[name][:, None] for name, n in (("old", 15), ("new", 3)))
    results = Results(trials(random, "old", before, typical)), Results(trials(random, "new", after, typical))
    extra = []

    def confirm(old, new, suspects):
        rows = list(map(int, suspects))
        for name in (old, new):
            extra.extend(
                trials(random, name, random.random((len(rows), 10)) < sides[name][rows, None], typical[rows], rows)
            )
        return Results(extra)

    blocked = [
        compare(*results, interleaved=True, confirm=fresh).verdict in ("regression", "trade-off")
        for fresh in (None, confirm)[: 1 + confirming]
    ]
    return band_blocks(before, after), blocked[0], blocked[-1], len(extra)


@click.command()
@click.option("--draws", default=500, help="For each cell of the grid.")
@click.option("--seed", default=0)
def main(draws, seed):
    random, rows, totals = np.random.default_rng(seed), [], defaultdict(list)
    for cases, suite, change in itertools.product((30, 100), SUITES, CHANGES):
        *blocked, extra = np.mean([one_draw(random, cases, suite, change) for _ in range(draws)], axis=0)
        wrong = [share if change == "none" else 1 - share for share in blocked]
        totals["clean changes blocked" if change == "none" else "regressions missed"].append([*wrong, extra])
        rows.append([str(cases), suite, change, *(f"{share:.1%}" for share in wrong), extra])
    rules = ("noise band", "gate", "gate, confirming", "extra trials")
    show(f"Wrong decisions, of {draws} draws", ("cases", "pass rates", "change", *rules), rows)
    means = {name: np.mean(cells, axis=0) for name, cells in totals.items()}
    show(
        "Over the grid",
        ("", *rules),
        [[name, *(f"{x:.2%}" for x in mean[:3]), mean[3]] for name, mean in means.items()],
    )


if __name__ == "__main__":
    main()
