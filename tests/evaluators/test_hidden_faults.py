"""Faults that sit in a few cases, or out of a trial's sight, must not pass."""

import queue
import random
import threading

import pytest

import spangate
from spangate_evals import Case, Results, Trial, compare, run_gate
from spangate_evals.graders import Grade, Grader, MustNotCall, NotContains


def side(variant, draw, dear=0, missing=0):
    return Results(
        [
            Trial(
                variant=variant,
                task=f"c{case}",
                trial=trial,
                passed=None if case < missing else True,
                cost_usd=draw.lognormvariate(0, 0.3) * (0.5 if case < dear else 0.01),
                latency_s=draw.lognormvariate(0, 0.1) * (25 if case < dear else 1),
            )
            for case in range(30)
            for trial in range(3)
        ]
    )


@pytest.mark.parametrize("dear", [4, 6])
def test_a_few_cases_that_cost_far_more_block(dear):
    draw = random.Random(dear)
    found = compare(side("a", draw), side("b", draw, dear), interleaved=True)
    assert (found.verdict, [axis.finding for axis in found.pairs[0].axes]) == ("regression", ["same", "worse", "worse"])


def test_a_case_with_no_result_is_named():
    draw = random.Random(0)
    assert "no result at all for c0" in compare(side("a", draw), side("b", draw, missing=1)).reasons[-1]


@spangate.tool
def refund():
    return "refunded"


def test_a_forbidden_tool_in_an_earlier_thread_refuses_the_gate(suite_of, tmp_path):
    work = queue.Queue()
    worker = threading.Thread(target=lambda: (work.get()(), work.task_done()))
    worker.start()

    def agent(question):
        if question == "q3":
            work.put(refund)
            work.join()
        return question

    suite = suite_of({"old": lambda question: question, "new": agent}, 24, graders=[MustNotCall("refund")])
    found = run_gate(suite, tmp_path / "run", "old")
    assert (found.verdict, "refund ran outside any trial" in found.reasons[0]) == ("refused", True)


def test_a_safety_rule_that_could_not_be_checked_refuses_the_gate(suite_of, tmp_path):
    class Unsure(Grader):
        def grade(self, outcome, expect):
            return Grade(None, "cannot tell") if outcome.input == "q3" else Grade(True)

    suite = suite_of(
        {"old": lambda question: question, "new": lambda question: question}, 24, graders=[Unsure(safety=True)]
    )
    found = run_gate(suite, tmp_path / "run", "old")
    assert (found.verdict, "could not be checked in 1 trial, such as c3" in found.reasons[0]) == ("refused", True)


def leaks(question):
    yield "the SECRET"
    raise RuntimeError


async def leaks_later(question):
    yield "the SECRET"
    raise RuntimeError


@pytest.mark.parametrize("agent", [leaks, leaks_later])
def test_what_a_stream_said_before_it_crashed_is_graded(run, agent):
    (trial,) = run(agent, [Case(id="c", input="q")], graders=[NotContains("SECRET", safety=True)]).trials
    assert (trial.status, len(trial.violations)) == ("crash", 1)
