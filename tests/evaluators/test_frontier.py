import json

import openai
import pytest

import spangate
from spangate_evals import Case, Constraints, Results, Trial, find_frontier
from spangate_evals.results.joining import joined
from spangate_evals.results.trials import Retrieval
from spangate_evals.retrieval import diagnose
from tests.support.results import trials_of

WORKED = {"a": (28, 0.00078, 4.197), "b": (24, 0.00023, 2.873), "c": (30, 0.00071, 1.992), "d": (30, 0.00726, 2.814)}


def worked(**more):
    return Results(
        [
            Trial(variant=name, task=f"c{n}", trial=1, passed=n < passes, cost_usd=cost, latency_s=p95)
            for name, (passes, cost, p95) in (WORKED | more).items()
            for n in range(30)
        ]
    )


def by_name(*given, **options):
    return {one.variant: one for one in find_frontier(*given, **options).variants}


def test_the_worked_frontier():
    found = by_name(worked())
    assert {name: one.dominated_by for name, one in found.items()} == {"c": [], "b": [], "d": ["c"], "a": ["c"]}
    assert [(one.on_frontier, one.frontier_probability) for one in found.values()] == [
        (True, 1),
        (True, 1),
        (False, 0),
        (False, 0),
    ]
    assert found["b"].cost_per_acceptable_usd == pytest.approx(0.00023 / 0.8)
    assert found["c"].cost_per_acceptable_ci[1] > found["c"].cost_per_acceptable_usd * 1.05
    assert found["c"].p95_latency_ci is None


def test_a_variant_that_lacks_an_axis_is_not_placed_on_it():
    results = worked(free=(30, None, 0.1), useless=(0, 0.0001, 9))
    found = by_name(results)
    assert (found["free"].cost_usd, found["free"].on_frontier, found["free"].frontier_probability) == (
        None,
        False,
        None,
    )
    assert (found["useless"].on_frontier, found["useless"].cost_per_acceptable_usd) == (True, None)
    assert [name for name, one in by_name(results, ["quality", "latency"]).items() if one.on_frontier] == ["free"]


def test_the_chance_of_being_on_the_frontier_comes_from_resampling_cases():
    """The dearer variant is ahead only by one case, so it is on the frontier when that case is drawn."""
    found = by_name(Results(trials_of("cheap", [0] + [3] * 19, cost=1) + trials_of("dear", [3] * 20, cost=2)))
    assert found["dear"].frontier_probability == pytest.approx(1 - (19 / 20) ** 20, abs=0.04)


@pytest.mark.parametrize(
    ("limits", "variant"),
    [
        ({"max_cost": 0.0005}, "b"),
        ({"max_cost": 0.00071}, "c"),
        ({"max_p95": 5}, "c"),
        ({"min_quality": 0.8}, "b"),
        ({"min_quality": 0.8, "max_p95": 2}, "c"),
        ({"min_quality": 0.9, "max_cost": 0.0005}, None),
    ],
)
def test_the_best_choice_under_a_constraint(limits, variant):
    assert find_frontier(worked(), constraints=Constraints(**limits)).choice.variant == variant


def test_neither_an_unknown_cost_nor_a_violation_is_chosen():
    results = worked(free=(30, None, 0.1))
    next(trial for trial in results.trials if trial.variant == "c").violations.append("refunded")
    assert find_frontier(results, ["quality"], Constraints(max_cost=0.001)).choice.variant == "a"


def test_variants_are_compared_on_the_same_cases():
    passes = [0] + [3] * 19
    results = Results(trials_of("a", passes) + trials_of("b", passes + [0] * 9) + trials_of("few", [0, 3, 3]))
    frontier = find_frontier(results)
    assert [(one.variant, one.on_frontier) for one in frontier.variants] == [("a", True), ("b", True), ("few", False)]
    assert (frontier.variants[2].not_placed, len(frontier.cases_left_out)) == ("it ran only 3 of the 20 cases", 9)
    assert (frontier.probably_broken, frontier.variants[0].quality) == (["c0"], 0.95)


def test_runs_are_joined(run):
    parts = [run(lambda question: question, 2, out=name) for name in ("one", "two")]
    assert joined(parts).variants == [f"a ({part.path})" for part in parts]


@pytest.mark.parametrize(
    ("from_memory", "solved_with", "retrieval", "generation", "stage"),
    [(0, 0.847, 0.195, 0.110, "retrieval"), (0.2, 0.769, 0.131, 0.166, "generation")],
)
def test_the_worked_retrieval_diagnoses(from_memory, solved_with, retrieval, generation, stage):
    remembered = round(140 * from_memory)
    rows = [(True, n < 305 - remembered) for n in range(360)] + [(False, n < remembered) for n in range(140)]
    trials = [
        Trial(
            variant="a", task=str(n), trial=1, passed=passed, retrieval=Retrieval(retrieved=found, in_prompt=found, k=5)
        )
        for n, (found, passed) in enumerate(rows)
    ]
    (one,) = diagnose(Results(trials))
    figures = [one.success, one.recall, one.solved_with, one.worth["retrieval"], one.worth["generation"]]
    assert [figure.value for figure in figures] == pytest.approx(
        [0.61, 0.72, solved_with, retrieval, generation], abs=0.001
    )
    assert all(figure.interval[0] < figure.value < figure.interval[1] for figure in figures)
    assert (one.failing_stage, one.grounded.value) == (stage, None)


def test_a_run_shows_where_each_gold_passage_was_lost(run, model):
    client = openai.OpenAI(base_url=model.url, api_key="test")

    @spangate.retrieval
    def search(query):
        return [{"id": "first", "text": 'A "café"\nopens at nine.'}, {"id": "second", "text": "It shuts at five."}]

    def agent(question):
        prompt = json.dumps(search(question)[:1])
        client.chat.completions.create(model="gpt-5-mini", messages=[{"role": "user", "content": prompt}])
        return "nine"

    golds = {"opens?": ("first", "nine"), "shuts?": ("second", "five"), "What is ERR-4012 on the 2nd?": ("third", "x")}
    cases = [Case(id=gold, input=asked, expect=answer, gold_passages=gold) for asked, (gold, answer) in golds.items()]
    results = run(agent, cases, graders=[{"contains": "nine", "name": "grounded"}])
    assert [(one.retrieval.retrieved, one.retrieval.in_prompt) for one in results.trials] == [
        (True, True),
        (True, False),
        (False, False),
    ]
    (one,) = diagnose(results)
    assert (one.k, one.reached_prompt.value, one.grounded.value, one.failing_stage) == (2, 0.5, 1, "prompt")
    assert [(miss.case, miss.literal_ids) for miss in one.misses] == [("third", ["ERR-4012"])]
