"""Other people's published agent runs."""

import csv
import itertools
from collections import Counter

import pytest

from spangate_evals import Results, compare, find_frontier, read_results
from tests.support.data import DATA, needs_data
from tests.support.results import summarise

pytestmark = needs_data
RUNS = DATA / "agent-runs"


@pytest.fixture(scope="module")
def humaneval():
    return read_results(RUNS / "humaneval-agents.csv")


def single_trials(results):
    return {
        (variant, number): Results([trial for trial in trials if trial.trial == number])
        for variant, trials in results.by_variant().items()
        for number in {trial.trial for trial in trials}
    }


def test_humanevals_accuracies_and_costs_are_the_authors_totals(humaneval):
    with (RUNS / "humaneval-agents-run-totals.csv").open() as file:
        totals = {(row["variant"], int(row["trial"])): row for row in csv.DictReader(file)}
    ours = {key: summarise(results)[0] for key, results in single_trials(humaneval).items()}
    costed = {key: one for key, one in ours.items() if one.cost_usd is not None}
    assert (len(ours), len(costed)) == (55, 39)
    assert all(one.quality == pytest.approx(float(totals[key]["accuracy"]), abs=1e-5) for key, one in ours.items())
    assert all(
        164 * one.cost_usd == pytest.approx(float(totals[key]["total_cost_usd"]), abs=1e-3)
        for key, one in costed.items()
    )


def test_humanevals_non_dominated_set(humaneval):
    variants = find_frontier(humaneval, ["quality", "cost"]).variants
    assert {
        one.variant: (round(100 * one.quality, 1), round(164 * one.cost_usd, 2)) for one in variants if one.on_frontier
    } == {
        "GPT-3.5": (73.9, 0.05),
        "Escalation": (85.0, 0.27),
        "GPT-4": (89.6, 1.93),
        "LDB (GPT-4, GPT-3.5)": (91.0, 2.19),
        "Warming (GPT-4)": (93.2, 2.45),
        "LDB (GPT-4)": (93.3, 6.36),
    }
    assert all(("Reflexion" in one.variant) == bool(one.not_placed) for one in variants)


def test_tau_benchs_pass_k():
    (summary,) = summarise(read_results(RUNS / "tau-bench-airline.csv"))
    assert summary.pass_k == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=0.0005)


def test_one_trial_against_another_of_the_same_agent_is_seldom_blocked(humaneval):
    runs = single_trials(humaneval)
    verdicts = Counter(compare(runs[a], runs[b]).verdict for a, b in itertools.permutations(runs, 2) if a[0] == b[0])
    assert verdicts.total() == 220
    assert verdicts.total() - verdicts["pass"] <= 0.05 * 220, verdicts


def test_warming_to_gpt_35_is_a_trade_off(humaneval):
    assert (
        compare(humaneval.only(variants=["Warming (GPT-4)"]), humaneval.only(variants=["GPT-3.5"])).verdict
        == "trade-off"
    )
