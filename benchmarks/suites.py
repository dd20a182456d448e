"""How long the evaluators' commands take, start-up included, and whether running order biases latency."""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.report import show
from tests.support.model_server import ModelServer

AGENTS = """
import asyncio, time

def instant(question):
    return question

def one_second(question):
    time.sleep(1)
    return question

async def one_second_async(question):
    await asyncio.sleep(1)
    return question
"""


def spangate(folder, *arguments):
    """Its wall time, its CPU time, its peak memory in MB, and what it printed."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "spangate_cli", *map(str, arguments), "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        printed = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, json.loads(printed)


def suite(path, cases, variants, **settings):
    lines = [f"{name}: {json.dumps(value)}" for name, value in {"variants": variants, **settings}.items()]
    lines += ["cases:", *(f"  - id: c{n}\n    input: question {n}\n    expect: question {n}" for n in range(cases))]
    path.write_text("\n".join(lines))
    return path


def table(path, variants, cases, trials):
    chance = random.Random(path.name)
    rows = [
        f"v{v},c{c},{t},{int(chance.random() < 0.9 - v % 40 / 100)},{chance.lognormvariate(-5 - v % 17 / 5, 0.4):.6f},"
        f"{chance.lognormvariate(v % 7 / 5, 0.4):.3f}"
        for v, c, t in itertools.product(range(variants), range(cases), range(trials))
    ]
    path.write_text("\n".join(["variant,task,trial,passed,cost_usd,latency_s", *rows]))
    return path


def commands(folder, repeats):
    (folder / "agents.py").write_text(AGENTS)
    big = suite(folder / "big.yaml", 10_000, {"a": {"agent": "agents:instant"}})
    sleeping = {
        kind: suite(folder / f"{kind}.yaml", 30, {"a": {"agent": f"agents:{kind}"}}, concurrency=16)
        for kind in ("one_second", "one_second_async")
    }
    timed = {
        "run, 90 one-second trials, 16 at a time (6 s is ideal)": ["run", sleeping["one_second"]],
        "the same, async": ["run", sleeping["one_second_async"]],
        "run, 10,000 cases of 3 instant trials": ["run", big],
        "the same, already complete": ["run", big, "--out", "kept"],
        "the same, graded again": ["run", big, "--out", "kept", "--regrade"],
        "compare, that run with itself": ["compare", "kept", "kept"],
        "compare, 30 cases of 3 trials, CSV": ["compare", *(table(folder / f"{n}30.csv", 1, 30, 3) for n in "ab")],
        "compare, 1,000 cases of 5 trials, CSV": ["compare", *(table(folder / f"{n}1k.csv", 1, 1000, 5) for n in "ab")],
        "compare, 1,000 cases of 5 model calls, repriced": ["compare", "called", "called"],
        "frontier, 4 variants on 30 cases": ["frontier", table(folder / "few.csv", 4, 30, 3)],
        "frontier, 200 variants on 100 cases of 3 trials": ["frontier", table(folder / "many.csv", 200, 100, 3)],
    }
    spangate(folder, "run", big, "--out", "kept")
    with ModelServer() as server:
        variant = {"model": "gpt-5-mini", "base_url": server.url}
        spangate(folder, "run", suite(folder / "calls.yaml", 1000, {"a": variant}, trials=5), "--out", "called")
    rows = []
    for name, arguments in timed.items():
        wall, cpu, memory = min(spangate(folder, *arguments)[:3] for _ in range(repeats))
        rows.append([name, f"{wall:.2f}", f"{cpu:.2f}", memory])
    show(f"Commands, the best of {repeats}", ("", "seconds", "CPU seconds", "peak MB"), rows)


def latency(folder, repeats):
    """The server's first twelve calls take ten times as long, and every call varies by a tenth."""
    rows = []
    for slowdown in (1.0, 1.25):
        found = []
        for _ in range(repeats):
            calls = itertools.count()

            def delay(body, calls=calls, slowdown=slowdown):
                usual = 0.2 * (slowdown if body["messages"][0]["content"] == "new" else 1)
                time.sleep(usual * random.lognormvariate(0, 0.1) * (10 if next(calls) < 12 else 1))

            with ModelServer(delay) as server:
                variants = {
                    name: {"model": "gpt-5-mini", "base_url": server.url, "system": name} for name in ("old", "new")
                }
                found.append(
                    spangate(folder, "gate", suite(folder / "slow.yaml", 20, variants), "--baseline", "old")[3]
                )
        changes = sorted(one["pairs"][0]["axes"][2]["change"] for one in found)
        blocked = sum(one["verdict"] != "pass" for one in found)
        rows.append([f"{slowdown - 1:.0%}", f"{blocked} of {repeats}", f"{changes[0]:+.1%} to {changes[-1]:+.1%}"])
    show("Gates of 20 cases against a server that starts slowly", ("real slowdown", "blocked", "measured"), rows)


@click.command()
@click.option("--repeats", default=3)
@click.option("--gates", default=10, help="For each slowdown.")
def main(repeats, gates):
    with tempfile.TemporaryDirectory() as folder:
        if repeats:
            commands(Path(folder), repeats)
        if gates:
            latency(Path(folder), gates)


if __name__ == "__main__":
    main()
