"""How often intervals hold the truth, how often a judge is wrongly licensed, and how long each step takes."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import numpy as np

from benchmarks.report import show
from spangate_evals import Asker, Batch, Item, Judge, Label, corrected_rate, economics, read_labels, write_labels
from spangate_evals.judges.cache import VerdictCache
from spangate_evals.judges.findings import against_bars
from spangate_evals.stats.agreement import kappa
from spangate_evals.stats.rates import wilson
from tests.support import judging
from tests.support.model_server import ModelServer

SCENES = {
    "50 labels": {"rate": 0.7},
    "50 labels, a near-perfect judge": {"rate": 0.7, "catches": 0.98, "false_alarms": 0.01, "items": 2000},
    "50 labels, a judge that misses a few": {"rate": 0.5, "catches": 0.92, "false_alarms": 0.0, "items": 2000},
    "50 labels, a useless judge": {"rate": 0.7, "catches": 0.3, "false_alarms": 0.3},
    "30 labels": {"rate": 0.8, "labels": 30},
    "50 labels, 5% fail": {"rate": 0.95},
    "50 labels, 2% fail": {"rate": 0.98},
    "200 labels, 1% fail": {"rate": 0.99, "labels": 200, "false_alarms": 0.005, "items": 2000},
    "unequal, 50 labels": {"rate": 0.9, "flagged": 0.8},
    "unequal, 200 labels": {"rate": 0.9, "flagged": 0.5, "labels": 200},
    "unequal, 50 labels drawn by weight": {"rate": 0.9, "flagged": 0.8, "by_weight": True},
    "unequal, 30 labels, half fail": {"rate": 0.5, "flagged": 0.95, "labels": 30, "catches": 0.5},
    "unequal, 50 labels, 2% fail": {"rate": 0.98, "flagged": 0.5},
}


def rates(draws):
    random, rows = np.random.default_rng(0), []
    for name, scene in SCENES.items():
        covered, width, alone = judging.coverage(partial(judging.traffic, random, **scene), scene["rate"], draws)
        rows.append((name, f"{covered:.1%}", f"{width:.3f}", f"{alone:.3f}"))
    show("Corrected rates, simulated", ("scene", "covered", "width", "labels alone"), rows)


def published(draws):
    random, rows = np.random.default_rng(0), []
    for judge in ("judge_gpt4", "judge_davinci003"):
        found = [
            judging.coverage(partial(judging.relabelled, random, pairs, 100), np.mean([one for _, one in pairs]), draws)
            for pairs in judging.nq301_systems(judge).values()
        ]
        covered, width, alone = np.transpose(found)
        narrower = f"{(width < alone).sum()} of {len(found)}"
        rows.append((judge, f"{covered.min():.1%}", f"{width.mean():.3f}", f"{alone.mean():.3f}", narrower))
    show("NQ301's systems, 100 labels each", ("judge", "least covered", "width", "labels alone", "narrower"), rows)


def costs(draws):
    random, rows = np.random.default_rng(0), []
    for name in ("50 labels", "50 labels, 2% fail", "unequal, 200 labels"):
        rate = SCENES[name]["rate"]
        truth = judging.true_cost(rate) / rate
        found = [economics(judging.traffic(random, **SCENES[name])).against_limit(truth) for _ in range(draws)]
        rows.append((name, *(f"{found.count(word) / draws:.1%}" for word in ("undecided", "within", "over"))))
    show("A limit at the true cost per acceptable outcome", ("scene", "covered", "within", "over"), rows)


def licences(draws):
    random, rows = np.random.default_rng(0), []
    judges = {"kappa at the bar": (0.4, 0.1, 0.1, 0.4), "fail-recall at the bar": (0.24, 0.06, 0.0, 0.7)}
    for name, shares in (judges | {"a good judge": (0.28, 0.02, 0.03, 0.67)}).items():
        truth = kappa(np.reshape(shares, (2, 2))).value
        for size in (50, 200):
            tables = random.multinomial(size, shares, draws).reshape(-1, 2, 2)
            found = [(kappa(table).interval, wilson(table[0, 0], table[0].sum())) for table in tables]
            covered = np.mean([low <= truth <= high for (low, high), _ in found])
            licensed = np.mean([against_bars("pass-fail", *one) == "licensed" for one in found])
            rows.append((name, size, f"{covered:.1%}", f"{licensed:.1%}"))
    show("Licences", ("judge", "labels", "kappa covered", "licensed"), rows)


def speed(folder):
    random, rows = np.random.default_rng(0), []

    def timed(name, work):
        began = time.perf_counter()
        work()
        rows.append((name, f"{time.perf_counter() - began:.2f}"))

    for size in (200, 200_000):
        cells = (random.random((size, 1)) < 0.6) ^ (random.random((size, 4)) < 0.05)
        np.savetxt(file := folder / f"{size}.csv", cells, "%d", ",", header="a,b,c,judge", comments="")
        words = f"-m spangate_cli calibrate {file} --human a b c --judge judge --provenance independent".split()
        timed(f"calibrate, {size:,} rows", partial(subprocess.run, [sys.executable, *words], capture_output=True))
    timed("a corrected rate of 1,000,000 items", partial(corrected_rate, judging.traffic(random, 0.8, items=10**6)))
    labels = [Label(item=str(n), label=True, input="question " * 10, output="an answer; " * 50) for n in range(50_000)]
    timed("writing 50,000 labels as CSV", partial(write_labels, folder / "labels.csv", labels))
    timed("reading them", partial(read_labels, folder / "labels.csv"))
    with ModelServer(judging.judging) as server:
        judge = Judge(rubric="completeness", model="gpt-5-mini", base_url=server.url)
        batch = Batch(Asker(judge, cache=VerdictCache(folder / "verdicts")))
        items = [Item(input=f"question {n}", output="an answer " * 100) for n in range(2000)]
        timed("2,000 verdicts from a loopback server", partial(batch.verdicts, items))
        timed("the same from the cache", partial(batch.verdicts, items))
    show("Speed", ("step", "seconds"), rows)


@click.command()
@click.option("--draws", default=2000)
@click.argument("parts", nargs=-1, type=click.Choice(["rates", "published", "costs", "licences", "speed"]))
def main(draws, parts):
    for part in (rates, published, costs, licences):
        if part.__name__ in (parts or [part.__name__]) and (part is not published or judging.LABELS.is_dir()):
            part(draws)
    if "speed" in (parts or ["speed"]):
        with tempfile.TemporaryDirectory() as folder:
            speed(Path(folder))


if __name__ == "__main__":
    main()
