from dataclasses import replace

import pytest

from spangate_evals import EvalError, Policy, Results, compare, read_results
from tests.support.results import results_of, trials_of

PERFECT, BROKEN = [3] * 30, [0] * 4 + [3] * 26


def verdict(before, after, *policy, **options):
    return compare(before, after, *policy, **options).verdict


def without(results, field, every, **more):
    return Results(
        [replace(one, **{field: None}, **more) if at % every == 0 else one for at, one in enumerate(results.trials)]
    )


@pytest.mark.parametrize(
    ("passes", "cost", "expected", "code"),
    [
        (PERFECT, 1, "pass", 0),
        ([2, 2] + [3] * 28, 1, "pass", 0),
        (PERFECT, 0.5, "pass", 0),
        (PERFECT, 1.04, "pass", 0),
        (PERFECT, 1.2, "regression", 1),
        (BROKEN, 1, "regression", 1),
        ([2] * 10 + [3] * 20, 1, "regression", 1),
        (BROKEN, 0.97, "regression", 1),
        (BROKEN, 0.5, "trade-off", 3),
        (PERFECT[1:], 1, "refused", 5),
    ],
)
def test_verdicts(passes, cost, expected, code):
    comparison = compare(results_of("old", PERFECT, cost=1), results_of("new", passes, cost=cost))
    assert (comparison.verdict, comparison.exit_code, bool(comparison.reasons)) == (expected, code, True)


def test_better_and_dearer_is_a_trade_off_and_so_are_broken_cases_under_a_better_total():
    assert verdict(results_of("old", BROKEN, cost=1), results_of("new", PERFECT, cost=2)) == "trade-off"
    swapped = compare(
        results_of("old", [10] * 3 + [0] * 27, trials=10), results_of("new", [0] * 3 + [10] * 27, trials=10)
    )
    assert (swapped.verdict, "3 cases broke (c0, c1, c2)" in swapped.reasons[0]) == ("trade-off", True)


def test_a_small_suite_is_inconclusive_and_says_what_would_do():
    small = compare(results_of("old", [3] * 5), results_of("new", [3] * 5))
    (pair,) = small.pairs
    assert (small.verdict, small.detectable_drop > 0.2) == ("inconclusive", True)
    assert f"use {pair.cases_needed} cases, or {pair.trials_needed} trials a case" in small.reasons[0]
    assert verdict(results_of("old", [3] * pair.cases_needed), results_of("new", [3] * pair.cases_needed)) == "pass"
    assert verdict(results_of("old", [3] * 5), results_of("new", [3] * 5), Policy(drop=0.7)) == "pass"
    assert "no case ever passes" in compare(results_of("old", [0] * 30), results_of("new", [0] * 30)).reasons[0]
    assert verdict(results_of("old", [1], trials=1), results_of("new", [0], trials=1)) == "inconclusive"


def test_latency_decides_only_when_the_sides_were_interleaved():
    before, slower = results_of("old", PERFECT, latency=1), results_of("new", PERFECT, latency=1.25)
    assert (verdict(before, slower), verdict(before, slower, interleaved=True)) == ("pass", "regression")
    assert verdict(before, results_of("new", PERFECT, latency=1.08), interleaved=True) == "pass"
    assert verdict(before, results_of("new", BROKEN, latency=0.5)) == "regression"
    assert verdict(before, slower, Policy(axes=("quality", "latency"))) == "refused"


def test_one_violation_outranks_everything():
    for passes in (PERFECT, PERFECT[:3]):
        after = results_of("new", passes, cost=0.1)
        after.trials[4] = replace(after.trials[4], passed=False, status="crash", violations=["refunded"])
        comparison = compare(results_of("old", PERFECT, cost=1), after)
        assert (comparison.verdict, comparison.reasons) == (
            "regression",
            ["1 safety violation, in trial 2 of c1: refunded"],
        )
    assert verdict(after, results_of("fixed", PERFECT[:3], cost=0.1)) == "inconclusive"


def test_what_is_missing_is_neither_a_failure_nor_free():
    before, after = results_of("old", PERFECT, cost=1), results_of("new", PERFECT, cost=1)
    assert verdict(before, without(after, "passed", 11)) == "pass"
    assert "too much of the candidate is missing: 18 of 90" in compare(before, without(after, "passed", 5)).reasons[0]
    assert verdict(before, without(after, "cost_usd", 7)) == "pass"
    for unknown in (
        without(after, "cost_usd", 1),
        without(after, "cost_usd", 2),
        without(after, "cost_usd", 7, unpriced="new"),
    ):
        comparison = compare(before, unknown)
        assert (comparison.verdict, comparison.pairs[0].candidate.cost_usd) == ("refused", None)
        assert verdict(before, unknown, Policy(axes=("quality",))) == "pass"
    assert verdict(results_of("old", PERFECT), results_of("new", PERFECT)) == "pass"


@pytest.mark.parametrize(
    ("passed", "cost", "expected"),
    [(40, 10, "pass"), (24, 1, "pass"), (32, 4, "trade-off"), (24, 4, "regression"), (32, 10, "regression")],
)
def test_a_candidate_is_held_against_the_whole_frontier(passed, cost, expected):
    def variant(name, passed, cost):
        return trials_of(name, [5] * passed + [0] * (40 - passed), trials=5, cost=cost)

    baseline = Results(variant("cheap", 24, 1) + variant("good", 40, 10) + variant("dominated", 20, 20))
    comparison = compare(baseline, Results(variant("new", passed, cost)))
    assert (comparison.verdict, {pair.baseline.variant for pair in comparison.pairs}) == (expected, {"cheap", "good"})
    assert verdict(baseline, baseline) == "pass"


def test_small_drops_add_up_against_the_anchor():
    released, merged, proposed = (results_of("a", [2] * n + [3] * (40 - n)) for n in (0, 4, 8))
    assert (verdict(released, merged), verdict(merged, proposed)) == ("pass", "pass")
    comparison = compare(merged, proposed, anchor=released.only(cases=[f"c{n}" for n in range(35)]))
    assert (comparison.verdict, "release anchor" in comparison.reasons[0]) == ("regression", True)


def test_a_table_needs_only_a_task_and_a_result(write):
    results = read_results(write("mine.csv", "Case,Passed,notes\na,1,x\na,0,y\nb,,z\n"))
    assert [(*one.key, one.passed) for one in results.trials] == [
        ("mine", "a", 1, True),
        ("mine", "a", 2, False),
        ("mine", "b", 1, None),
    ]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("v,a,1,0,,", "line 3: trial 1 of 'a' by 'v' is already on line 2"),
        ("Total,,,1,,", "line 3: task is empty"),
        ("v,b,1.5,1,,", "line 3: trial is 1.5"),
        ("v,b,1,1,-1,", "line 3: cost_usd is -1; leave it empty"),
        ("v,b,1,1,,30 ms", "line 3: latency_s is '30 ms'"),
    ],
)
def test_a_bad_row_is_named(write, row, said):
    with pytest.raises(EvalError, match=said):
        read_results(write("bad.csv", f"variant,task,trial,passed,cost_usd,latency_s\nv,a,1,1,,\n{row}\n"))
