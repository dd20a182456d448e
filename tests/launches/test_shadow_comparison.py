"""A shadow's verdict, from its pairs."""

import json
from datetime import timedelta

import pytest

from spangate.launches import Judged, LaunchDetail, Margins, Step
from spangate_evals.launches.review import by_disagreement
from spangate_evals.launches.shadow import compare_launch
from spangate_evals.launches.versions import Stamped, fresh_start
from spangate_evals.reports.document import as_json, as_text
from spangate_evals.reports.launch import launch_blocks
from tests.support.launches import START, axes_of, launch_of, pair_of, side

LAUNCH = launch_of(id="1" * 16)


def report(pairs, launch=LAUNCH, **options):
    found = compare_launch(LaunchDetail(launch=launch, pairs=list(pairs)), **options)
    assert found.verdict in as_text(launch_blocks(found, "http://collector"))
    assert json.loads(as_json(found))["reasons"] == found.reasons != []
    return found


def pairs_of(runs=300, production=None, **candidate):
    def values(number):
        return {name: value(number) if callable(value) else value for name, value in candidate.items()}

    return [pair_of(number, production=production, candidate=side(**values(number))) for number in range(runs)]


@pytest.mark.parametrize(
    ("candidate", "verdict", "code"),
    [
        ({}, "equivalent", 0),
        ({"cost_usd": 0.0102}, "equivalent", 0),
        ({"cost_usd": 0.005}, "better", 0),
        ({"cost_usd": 0.03, "matched_cost_usd": 0.005}, "better", 0),
        ({"model_s": 0.5}, "better", 0),
        ({"cost_usd": 0.02}, "worse", 1),
        ({"passed": lambda n: n % 5}, "worse", 1),
        ({"truncated": lambda n: n % 5 == 0}, "worse", 1),
        ({"refused": lambda n: n % 5 == 0}, "worse", 1),
        ({"forbidden_calls": lambda n: int(n == 7), "cost_usd": None}, "worse", 1),
        ({"passed": lambda n: n % 5, "cost_usd": 0.005}, "trade-off", 3),
        ({"runs": 40, "cost_usd": 0.005}, "not yet known", 4),
        ({"runs": 0}, "not yet known", 4),
        ({"cost_usd": lambda n: 0.01 if n % 5 else None}, "refused", 5),
        ({"production": side(cost_usd=None)}, "refused", 5),
        ({"production": side(cost_usd=None), "cost_usd": None}, "equivalent", 0),
        ({"production": side(cost_usd=0)}, "worse", 1),
        ({"grades": lambda n: {"right": True if n % 11 else None}}, "not yet known", 4),
        ({"grades": lambda n: {"right": True if n % 5 else None}}, "refused", 5),
    ],
)
def test_each_verdict_has_the_gates_exit_code(candidate, verdict, code):
    found = report(pairs_of(**candidate))
    assert (found.verdict, found.exit_code) == (verdict, code)


def test_the_forecast_of_more_runs_comes_true():
    more = report(pairs_of(40)).more_runs
    assert [report(pairs_of(40 + round(more * share))).verdict for share in (0.8, 1.05)] == [
        "not yet known",
        "equivalent",
    ]


def test_with_no_measure_of_quality_nothing_is_said_to_hold():
    found = report(pairs_of(production=side(None), passed=None, cost_usd=0.001))
    assert (found.verdict, found.more_runs, axes_of(found)["cost"].finding) == ("not yet known", None, "better")
    assert "nothing measures quality" in found.reasons[0]


def test_many_turns_of_a_few_users_are_a_few_observations():
    pairs = [pair.model_copy(update={"unit": f"u{n % 5}"}) for n, pair in enumerate(pairs_of(passed=lambda n: n % 5))]
    found = report(pairs)
    assert (found.verdict, found.units, axes_of(found)["pass rate"].change) == ("not yet known", 5, -0.2)
    assert "new units" in found.reasons[0]


def test_one_unit_with_many_of_the_runs_neither_hides_a_cost_nor_is_hidden():
    def shared(**candidate):
        pairs = enumerate(pairs_of(600, **candidate))
        return axes_of(report(pair.model_copy(update={"unit": pair.unit if n % 3 else "anon"}) for n, pair in pairs))

    assert shared(cost_usd=0.02)["cost"].finding == "worse"
    alone = shared(cost_usd=lambda n: 0.01 if n % 3 else 0.02)["cost"]
    assert (alone.finding, alone.interval[0] < alone.change < alone.interval[1]) == ("not yet known", True)


def test_a_few_stopped_runs_that_were_most_of_the_bill_show_no_saving():
    dear = [pair_of(n, "diverged", side(cost_usd=1), side(None, cost_usd=0.9)) for n in range(600, 606)]
    assert axes_of(report([*pairs_of(600, cost_usd=0.005), *dear]))["cost"].finding == "not yet known"


def test_stopped_runs_are_bounded_and_show_no_saving():
    stopped = [pair_of(n, "diverged", candidate=side(None, cost_usd=0.001), reason="refund") for n in range(300, 400)]
    found = report([*pairs_of(cost_usd=0.005), *stopped, pair_of(400, "skipped", reason="no content")])
    quality, cost = axes_of(found)["pass rate"], axes_of(found)["cost"]
    assert (quality.change, quality.bounds, cost.finding) == (0, (-0.25, 0), "not yet known")
    assert quality.interval[0] < -0.25 < 0 < quality.interval[1]
    assert (found.verdict, found.more_runs, found.runs, found.diverged) == ("not yet known", None, 401, 100)
    assert found.causes == {"diverged": {"refund": 100}, "skipped": {"no content": 1}}
    assert report([*pairs_of(passed=False), *stopped]).verdict == "worse"
    assert report(stopped).verdict == "not yet known"


def test_a_crash_is_a_failure_and_never_a_saving():
    found = report(pair_of(n, "failed", candidate=side(None, cost_usd=0, model_s=0)) for n in range(60))
    assert (found.verdict, axes_of(found)["pass rate"].change, axes_of(found)["error rate"].change) == ("worse", -1, 1)


def test_an_agent_that_crashes_as_often_as_production_is_no_worse():
    def pair(n):
        crashed, tie = side(cost_usd=0, model_s=0, errored=True), Judged(judge="j", orders=("tie", "tie"))
        if n % 12 == 0:
            return pair_of(n, "failed", side(), crashed)
        return pair_of(n, production=crashed) if n % 12 == 1 else pair_of(n, judged=tie)

    assert {axis.change for axis in report(map(pair, range(120))).axes} == {0}


@pytest.mark.parametrize(("status", "said"), [("missing", "outage"), ("skipped", "every run was skipped")])
def test_too_little_to_compare_is_refused(status, said):
    found = report(pair_of(n, status) for n in range(5))
    assert (found.verdict, said in found.reasons[0]) == ("refused", True)


def judged(orders, objection=None, preferred=0):
    said = Judged(judge="better", orders=orders, objection=objection)
    people = ["production"] * preferred + [None] * 200
    return [pair_of(n, "completed", side(None), side(None), judged=said, preferred=people[n]) for n in range(200)]


def test_the_judge_counts_only_in_both_orders_and_with_a_licence():
    assert report(judged(("candidate", "candidate"))).verdict == "better"
    flipping = report(judged(("production", "candidate")))
    assert (flipping.verdict, flipping.judge.flip_rate, flipping.judge.positional_excess) == ("equivalent", 1, 1)
    refused = report(judged(("candidate", "candidate"), "judge better has no licence", preferred=29))
    assert (refused.verdict, refused.reasons) == (
        "refused",
        ["judge better has no licence; or give 1 more blind preference"],
    )
    by_people = report(judged(("candidate", "candidate"), "judge better has no licence", preferred=30))
    assert by_people.verdict == "worse"
    assert "judge's preference" not in axes_of(refused) | axes_of(by_people)
    assert report(pairs_of(), launch_of(objections=["judge kind has no licence"])).verdict == "refused"


def test_margins_can_be_widened():
    assert report(pairs_of(cost_usd=0.012), margins=Margins(cost=0.5)).verdict == "equivalent"


def test_steps_are_compared_and_the_largest_disagreements_come_first():
    same, other = (Step(span_id="1", same_tools=True, same_arguments=is_same) for is_same in (True, False))
    pairs = [
        pair_of(0, steps=[same], skipped_steps={"no content": 2}),
        pair_of(1, steps=[same, other]),
        pair_of(2, "blocked"),
        pair_of(3, candidate=side(False)),
        pair_of(4, candidate=side(forbidden_calls=1)),
    ]
    found = report(pairs)
    assert (found.agreement["same_tools"].rate, found.agreement["same_arguments"].rate) == (1, 0.75)
    assert (found.skipped_steps, found.forbidden_calls) == ({"no content": 2}, {"production": 0, "candidate": 1})
    assert by_disagreement(pairs) == pairs[::-1]


def test_it_starts_afresh_when_either_side_changes():
    def pair(n, release, code):
        fields = {"finished_at": START + timedelta(seconds=n)}
        return pair_of(
            n, "completed", side(stamps={"release": [release]}), side(n >= 100, stamps={"code": [code]}), **fields
        )

    for changed, versions in (
        ("production's release", lambda n: (str(n >= 100), "a")),
        ("the candidate's code", lambda n: ("a", str(n >= 100))),
    ):
        found = report(pair(n, *versions(n)) for n in range(400))
        assert (found.verdict, found.runs, found.compared, found.fresh_start.stamp) == ("equivalent", 400, 300, changed)


@pytest.mark.parametrize(
    ("stamp", "values", "start"),
    [
        ("release", ["a"] * 50 + ["b"], 50),
        ("release", ["a"] * 50 + ["b", "a"] * 20, None),
        ("release", ["a"] * 50 + ["b", "a"] * 5 + ["b"] * 50, 60),
        ("release", ["a"] * 50 + ["b"] * 20 + ["a"] * 30, 70),
        ("prompt", ["ax"] * 50 + ["bx"] * 10, 50),
        ("prompt", ["a", "x"] * 50 + ["b", "x"] * 20, 99),
        ("prompt", ["a"] * 20 + ["ax"] * 5 + ["a"] * 100, None),
        ("prompt", ["a"] * 20 + ["x"] + ["a"] * 100, None),
        ("prompt", [[str(n)] for n in range(100)], None),
        ("prompt", [[str(n // 10)] for n in range(100)], None),
        ("index", ["a"] * 20 + [""] * 100, None),
    ],
    ids=[
        *("deploy", "canary", "rolling deploy", "rollback", "one prompt of two", "one agent of two", "a rare step"),
        *("a rare agent", "a clock", "a slow clock", "no search"),
    ],
)
def test_what_counts_as_a_change(stamp, values, start):
    runs = [Stamped(START + timedelta(seconds=n), str(n), {stamp: list(one)}) for n, one in enumerate(values)]
    found = fresh_start(runs)
    assert (found and (found.at - START).total_seconds()) == start
