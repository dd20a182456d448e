"""Simulated traffic for corrected rates, the published NQ301 labels, and a model that judges."""

import csv
import json
import re
from collections import defaultdict

import numpy as np

from spangate_evals import Observation, corrected_rate, labelled_rate
from tests.support.data import DATA

LABELS = DATA / "judge-labels"


def rows_of(name):
    with (LABELS / name).open() as file:
        return list(csv.DictReader(file))


def nq301_systems(judge):
    """Each system's verdicts and human labels. An answer that no one labelled has neither, and is left out."""
    items, systems = {row["item"]: row for row in rows_of("nq301-binary.csv")}, defaultdict(list)
    for row in rows_of("nq301-systems.csv"):
        if item := items.get(row["item"]):
            systems[row["system"]].append(({"0": 0, "1": 1}.get(item[judge]), int(item["human_final"])))
    return systems


def relabelled(random, pairs, labels):
    chosen = set(random.choice(len(pairs), labels, replace=False).tolist())
    return [Observation(judge, human if at in chosen else None) for at, (judge, human) in enumerate(pairs)]


def traffic(random, rate, *, labels=50, items=500, catches=0.85, false_alarms=0.05, flagged=None, by_weight=False):
    """`flagged` is the share of failures that a flag marks, with 5% of passes. All of those are judged, and 1% of
    the rest. `by_weight` draws labels so that they are an even sample of the traffic, and not of what was judged."""
    size = items if flagged is None else 10 * items
    human = random.random(size) < rate
    judge = np.where(human, random.random(size) >= false_alarms, random.random(size) >= catches)
    cost = random.lognormal(-2, 0.8, size) + ~human * (random.random(size) < 0.3) * 2.0
    probability = np.ones(size)
    if flagged is not None:
        probability = np.where(random.random(size) < np.where(human, 0.05, flagged), 1, 0.01)
    kept = np.flatnonzero(random.random(size) < probability)
    chance = np.full(len(kept), min(labels / len(kept), 1.0))
    if by_weight:
        chance = np.minimum(labels / probability[kept] / (1 / probability[kept]).sum(), 1)
        is_labelled = random.random(len(kept)) < chance
    else:
        is_labelled = random.permutation(len(kept)) < labels
    columns = (judge[kept], np.where(is_labelled, human[kept], None), probability[kept], chance, cost[kept])
    return list(map(Observation, *(column.tolist() for column in columns)))


def true_cost(rate):
    return np.exp(-2 + 0.8**2 / 2) + (1 - rate) * 0.3 * 2.0


def coverage(draw, truth, draws, *, alone=True):
    """How often the corrected interval holds the truth, its mean width, and that of the labels alone."""
    found = []
    for _ in range(draws):
        sample = draw()
        low, high = corrected_rate(sample).rate_ci
        found.append((low <= truth <= high, high - low, np.ptp(labelled_rate(sample).rate_ci) if alone else 0))
    return tuple(np.mean(found, axis=0))


def sections(body):
    """What a request holds inside the fences that its first line names."""
    message = body["messages"][-1]["content"]
    code = re.match(r"The code is (\w+)\.\n", message)[1]
    return dict(re.findall(rf"<(\w+)-{code}>\n(.*?)\n</\1-{code}>", message, re.DOTALL))


def schema_in(body):
    shape = body["output_config"]["format"] if "output_config" in body else body["response_format"]["json_schema"]
    return shape["schema"]


def judging(body):
    """Gives the lowest level to an output with `bad` in it, and the highest to any other."""
    seen, fields = sections(body), schema_in(body)["properties"]
    if "better" in fields:
        is_bad = "bad" in seen["output_a"], "bad" in seen["output_b"]
        return json.dumps({"reasoning": "So.", "better": "B" if is_bad == (True, False) else "A"})
    levels = {name: one["enum"][-("bad" not in seen["output"])] for name, one in fields.items() if "enum" in one}
    return json.dumps({"reasoning": "So.", **levels})
