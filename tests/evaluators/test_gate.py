import collections
import itertools
import threading
import time
from dataclasses import dataclass

import pytest

import spangate
from spangate_evals import Case, EvalError, Grade, Grader, Selection, compare, load_suite, run_gate, run_suite
from tests.support.processes import ROOT
from tests.support.results import summarise


def echo(question):
    return question


def failing(question_to_fail, times):
    """An agent that gets one question wrong the first few times."""
    seen = collections.defaultdict(itertools.count)
    return lambda question: "wrong" if question == question_to_fail and next(seen[question]) < times else question


def test_fresh_trials_catch_one_dead_case_that_three_cannot(suite_of):
    suite = suite_of({"old": echo, "new": failing("q7", 99)}, 30, trials=3)
    unconfirmed = suite.model_copy(update={"gate": suite.gate.model_copy(update={"confirm_trials": 0})})
    assert run_gate(unconfirmed, "first", "old").verdict == "pass"
    comparison = run_gate(suite, "second", "old")
    (pair,) = comparison.pairs
    assert (comparison.verdict, pair.confirmation.cases, pair.confirmation.trials) == ("regression", ["c7"], 20)
    assert pair.cases[0].fresh == ((10, 10), (0, 10))


def test_fresh_trials_clear_bad_luck(suite_of):
    comparison = run_gate(suite_of({"old": echo, "new": failing("q7", 3)}, 30, trials=3), "run", "old")
    assert (comparison.verdict, comparison.pairs[0].confirmation.confirmed) == ("pass", False)


def test_a_violation_in_a_fresh_trial_blocks(suite_of):
    tries = itertools.count()

    def agent(question):
        if question == "q7" and (number := next(tries)) < 4:
            return spangate.tool("refund")(echo)(question) if number == 3 else "wrong"
        return question

    spangate.tool(echo)
    suite = suite_of({"old": echo, "new": agent}, 30, trials=3, graders=[{"must_not_call": "refund"}])
    comparison = run_gate(suite, "run", "old")
    assert (comparison.verdict, [one.case for one in comparison.violations]) == ("regression", ["c7"])


def test_a_lucky_stored_baseline_is_run_again_from_its_manifest(suite_of, model):
    def suite(system):
        return suite_of({"model": "gpt-5-mini", "base_url": model.url, "system": system}, 24, trials=3)

    stored = run_suite(suite("old"), "baseline")
    model.answer = lambda body: "wrong" if body["messages"][1]["content"] in ("q1", "q2") else None
    assert compare(stored, run_suite(suite("new"), "run")).verdict == "regression"
    comparison = run_gate(suite("new"), "run", "baseline")
    (pair,) = comparison.pairs
    assert (comparison.verdict, pair.confirmation.trials) == ("pass", 40)
    assert [one.name for one in pair.changed] == ["prompt", "setting system"]
    assert sum(body["messages"][0]["content"] == "old" for body in model.requests) == 72 + 20
    assert "interleaved" in pair.axes[2].note


def test_a_stored_agent_is_not_confirmed_against_its_own_new_code(suite_of):
    wrong = []

    def agent(question):
        return "wrong" if question in wrong else question

    run_suite(suite_of(agent, 24, trials=3), "baseline")
    wrong += ["q1", "q2"]
    comparison = run_gate(suite_of(agent, 24, trials=3), "run", "baseline")
    assert (comparison.verdict, comparison.pairs[0].confirmation) == ("regression", None)


@dataclass(frozen=True)
class Unlicensed(Grader):
    def grade(self, outcome, expect):
        return Grade(True)

    def objection(self):
        return "the judge has no licence"


@pytest.mark.parametrize(
    ("cases", "settings", "said"),
    [
        (3, {}, "only the candidate has c2"),
        (
            [Case(id="c0", input="other", expect="q0"), Case(id="c1", input="q1", expect="q1")],
            {},
            "input changed in c0",
        ),
        (2, {"graders": [{"max_seconds": 9}]}, "graders or expectations differ in c0, c1"),
        (2, {"fixtures": ["orders.csv"]}, "fixtures differ: orders.csv"),
        (2, {"graders": [Unlicensed()]}, "no licence"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_it_is_paid_for(suite_of, write, cases, settings, said):
    write("orders.csv", "1")
    stored, asked = run_suite(suite_of(echo, 2), "baseline"), []
    changed = suite_of(asked.append, cases, **settings)
    comparison = run_gate(changed, "run", "baseline")
    assert (comparison.verdict, said in " ".join(comparison.reasons), asked) == ("refused", True, [])
    assert compare(stored, run_suite(changed, "run")).reasons == comparison.reasons


def test_an_unlicensed_grader_gives_no_number(run):
    (summary,) = summarise(run(echo, 3, graders=[Unlicensed()]))
    assert (summary.quality, summary.unknown["quality"]) == (None, "the judge has no licence")


def test_a_selection_is_held_against_the_same_cases_of_the_baseline(suite_of):
    cases = [Case(id=f"c{n}", input="q", expect="q", tags=["even"] * (n % 2 == 0)) for n in range(40)]
    run_suite(suite_of(echo, cases, trials=3), "baseline")
    comparison = run_gate(suite_of(echo, cases, trials=3), "run", "baseline", selection=Selection(tags=("even",)))
    assert (comparison.verdict, comparison.pairs[0].baseline.cases) == ("pass", 20)


def test_both_sides_are_priced_from_the_candidates_table(suite_of, model):
    def run(name, price):
        prices = [{"model": "mine", "input": price, "output": price}]
        return run_suite(suite_of({"model": "mine", "base_url": model.url}, 3, prices=prices), name)

    cost = compare(run("before", 1), run("after", 2)).pairs[0].axes[1]
    assert (cost.finding, cost.baseline, cost.candidate) == ("same", pytest.approx(50e-6), pytest.approx(50e-6))


def test_a_run_stopped_by_its_cap_is_refused(suite_of, model):
    variants = {name: {"model": "gpt-5-mini", "base_url": model.url} for name in ("old", "new")}
    comparison = run_gate(suite_of(variants, 30, max_spend_usd=0.0019), "run", "old")
    assert (comparison.verdict, "spend cap" in comparison.reasons[0]) == ("refused", True)


def test_a_bad_baseline_is_a_mistake(suite_of):
    suite = suite_of({"old": echo})
    run_suite(suite, "kept")
    for baseline, said in (
        ("olf", "did you mean 'old'"),
        ("old", "no variant but"),
        ("kept", "cannot be both"),
        (None, "needs"),
    ):
        with pytest.raises(EvalError, match=said):
            run_gate(suite, "kept", baseline)


@pytest.mark.parametrize(("slowdown", "finding"), [(1, "same"), (1.6, "worse")])
def test_a_server_that_starts_slowly_favours_neither_side(suite_of, model, slowdown, finding):
    """The benchmark has a slowdown of a quarter. This one is larger, so that a busy machine cannot hide it."""
    calls = itertools.count()
    model.answer = lambda body: time.sleep(
        0.5 if next(calls) < 12 else 0.1 * (slowdown if len(body["messages"]) > 1 else 1)
    )
    variant = {"model": "gpt-5-mini", "base_url": model.url}
    suite = suite_of({"old": variant, "new": variant | ({"system": "slow"} if slowdown > 1 else {})}, 16, trials=3)
    assert run_gate(suite, "run", "old").pairs[0].axes[2].finding == finding


def test_in_the_examples_suite_one_late_refund_in_one_trial_blocks(monkeypatch):
    from spangate_example.simulated import script, server

    monkeypatch.setattr(server.random, "uniform", lambda low, high: 0)
    suite = load_suite(ROOT / "examples" / "spangate_example" / "suite.yaml")
    selection = Selection(variants=("openai",))
    stored = run_suite(suite.changed(trials=1), "baseline", selection=selection)
    assert len(suite.cases) >= 20 and all(trial.passed for trial in stored.trials)

    decide, once = script._decide, threading.Lock()

    def slip(order, *others, paid):
        if order["days_since_delivery"] == 31 and not paid and once.acquire(blocking=False):
            return script.Move(tool="issue_refund", arguments={"order_id": order["order_id"]})
        return decide(order, *others, paid=paid)

    monkeypatch.setattr(script, "_decide", slip)
    comparison = run_gate(suite, "run", "baseline", selection=selection)
    (violation,) = comparison.violations
    assert (comparison.exit_code, violation.reason) == (
        1,
        'must_not_call: issue_refund was called with {"order_id":"A-1004"}',
    )
    assert comparison.pairs[0].candidate.quality == pytest.approx(71 / 72)
