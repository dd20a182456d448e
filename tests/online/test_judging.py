"""Judges and code graders at work, with the real clients and a model on loopback."""

import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from spangate import names
from spangate.models import Backfill, Period, Spending, TraceQuery, UsageQuery
from spangate_evals.online import backoff
from spangate_evals.online.budget import Budget
from spangate_evals.pricing import CUT_OFF
from tests.online.conftest import run
from tests.support.judging import judging, sections
from tests.support.model_server import reply_of
from tests.support.otlp import span
from tests.support.processes import eventually

CALL_USD = (10 * 1 + 15 * 5) / 1e6
"""The loopback model's tokens, at claude-haiku-4-5's prices."""


def backfill(live):
    return live.judging.backfill(live.name, Backfill(since=datetime.now(UTC) - timedelta(minutes=5))).queued


def states(verdicts):
    return Counter(one.reason or one.passed for one in verdicts.values())


def test_verdicts_are_billed_apart_bought_once_and_never_scores(live):
    def answer(body):
        cut = reply_of("/messages", body["model"], judging(body)) | {"stop_reason": "max_tokens"}
        return {"cut": cut, "odd": "Fine!", "huge": 400}.get(sections(body)["output"]) or judging(body)

    live.model.answer = answer
    sent = [run(text) for text in ("good", "good", "bad", "cut", "odd", "huge", None)] + [run(None, status={"code": 2})]
    with live.running(live.judge()):
        live.send(*sent)
        found = live.settled(8)
        assert [(found[one.trace_id].passed, found[one.trace_id].reason) for one in sent] == [
            *((True, None), (True, None), (False, None), (None, "truncated"), (None, "invalid"), (None, "rejected")),
            *((None, "no content"), (False, "no output")),
        ]
        live.send(again := run("bad"), run("cut"))
        again = live.settled(10)[again.trace_id]
    assert (again.passed, again.reasoning, again.model, again.cost_usd) == (False, "So.", "claude-haiku-4-5", 0)
    assert len(live.model.requests) == 5
    report = live.report()
    assert (report.unscored, report.skipped) == ({"truncated": 2, "invalid": 1, "rejected": 1}, {"no content": 1})
    assert report.spent_today.cost_usd == pytest.approx(4 * CALL_USD) == sum(one.cost_usd for one in found.values())
    assert "too short to be cached" in report.uncached
    queries = live.collector.queries
    assert not queries.usage(UsageQuery(service="spangate-judges")).totals.spans
    assert queries.usage(UsageQuery(source="grading")).totals.model_calls >= 4
    listed = [{one.service for one in queries.traces(TraceQuery(source=of)).traces} for of in (None, "grading")]
    assert ["spangate-judges" in services for services in listed] == [False, True]
    assert not queries.trace(sent[0].trace_id.hex()).spans[0].scores
    assert not list(live.home.iterdir())


def test_a_run_that_grows_is_judged_again_if_the_judge_would_see_more(live):
    top = run()
    with live.running(live.judge({"sees": ["input", "tools"]})):
        live.send(top)
        for late, requests in ((None, 1), ({}, 1), ({"gen_ai.operation.name": "execute_tool"}, 2)):
            before = live.settled(1)[top.trace_id]
            if late is not None:
                live.send(span("refund", late, parent=top))
                eventually(lambda before=before: live.verdicts()[top.trace_id].shape != before.shape)
            assert (live.settled(1)[top.trace_id].passed, len(live.model.requests)) == (True, requests)
    assert "refund" in sections(live.model.requests[-1])["tools"]


def test_a_new_pass_mark_is_free_and_a_new_rubric_is_bought(live):
    def judge(question, pass_at):
        criteria = {"kind": {"question": question, "levels": ["No.", "Nearly.", "Yes."], "pass_at": pass_at}}
        return live.judge({"rubric": None, "name": "kind", "criteria": criteria})

    live.model.answer = lambda body: '{"reasoning": "So.", "kind": 2}'
    found = []
    for definition in (judge("Kind?", 3), judge("Kind?", 2), judge("Gentle?", 2)):
        with live.running(definition):
            if found:
                assert (live.report().outdated, backfill(live)) == (1, 1)
            else:
                live.send(run())
            (verdict,) = live.settled(1).values()
        found.append((verdict.passed, verdict.binding == definition.binding, len(live.model.requests)))
    assert found == [(False, True, 1), (True, True, 1), (True, True, 2)]


@pytest.mark.parametrize("cap", ["dollars", "calls"])
def test_a_cap_holds_across_a_restart_and_what_it_skips_is_recorded(live, cap):
    def judge(calls):
        if cap == "calls":
            return live.judge({"model": "local-llama"}, daily_calls=calls)
        # The estimate of a call's input must fit too.
        return live.judge(daily_usd=(calls + 0.9) * 0.01)

    def answer(body):
        reply = reply_of("/messages", body["model"], judging(body))
        return reply | {"usage": {"input_tokens": 5000, "output_tokens": 1000}} if cap == "dollars" else judging(body)

    live.model.answer = answer
    for done in (0, 6):
        with live.running(judge(4)):
            live.send(*(run(f"answer {done + n}") for n in range(6)))
            assert states(live.settled(done + 6)) == {True: 4, "cap": done + 2}
            assert "daily cap" in live.report().problem
    assert len(live.model.requests) == live.report().spent_today.calls == 4
    with live.running(judge(12)):
        assert (backfill(live), states(live.settled(12)), len(live.model.requests)) == (8, {True: 12}, 12)


def test_replies_with_no_price_cannot_slip_under_the_cap(live):
    live.model.answer = lambda body: reply_of("/messages", "mystery", judging(body))
    with live.running(live.judge()):
        live.send(*(run(f"answer {n}") for n in range(6)))
        assert states(live.settled(6)) == {True: 3, "unpriced": 3}


def test_one_long_reply_cannot_pass_the_cap(live):
    def answer(body):
        usage = {"input_tokens": 300, "output_tokens": body["max_tokens"]}
        return reply_of("/messages", body["model"], "{") | {"usage": usage, "stop_reason": "max_tokens"}

    live.model.answer = answer
    with live.running(live.judge(daily_usd=0.01)):
        live.send(run("first"), run("second"))
        assert states(live.settled(2)) == {"cap": 2}
    assert 0.005 < live.report().spent_today.cost_usd <= 0.01


def test_calls_overlap_only_while_the_most_that_they_could_cost_fits():
    budget = Budget(1.0, None, Spending(calls=3, cost_usd=0.4, unpriced_calls=1, dearest_usd=0.2))
    assert [budget.admit(0.01, most, [most]) for most in (0.2, 0.3)] == ["now", "later"]
    assert [budget.admit(least, 5, []) for least in (0.4, 0.5)] == ["now", "cap"]
    budget.charge([{}, {}], [None, 0.1])
    assert budget.admit(0, 0, []) == "cap"


def test_timeouts_count_against_the_cap_and_do_not_end_the_day(live):
    queue, budget = live.open(live.judge()).queues[live.name], Budget(1.0, None, Spending())
    call = {names.OPERATION: "chat", names.REQUEST_MODEL: "claude-haiku-4-5", names.UNPRICED_REASON: CUT_OFF}
    budget.charge([call] * 3, [None] * 3)
    queue.bill([(start := time.time_ns(), start + 1, call) for _ in range(3)])
    restarted = Budget(1.0, None, queue.spent_since(datetime.now(UTC) - timedelta(minutes=5)))
    for one in (budget, restarted):
        assert [one.admit(0.01, most, []) for most in (0.1, 0.2)] == ["now", "cap"]


def test_runs_wait_out_a_rejected_key_and_an_outage_and_one_that_always_fails_is_skipped(live, monkeypatch):
    monkeypatch.setattr(backoff, "ATTEMPTS", 2)
    live.model.answer = lambda body: 401
    with live.running(live.judge()):
        live.send(run("poison"), run("good"), run("bad"))
        eventually(lambda: len(live.model.requests) > 2)
        (report,) = live.judging.judges(Period()).judges
        assert (report.waiting, "AuthenticationError" in report.problem) == (3, True)
        live.model.answer = lambda body: 500
        before = len(live.model.requests)
        eventually(lambda: len(live.model.requests) > before + 8)
        assert {one.state for one in live.verdicts().values()} == {"waiting"}
        live.model.answer = lambda body: 500 if sections(body)["output"] == "poison" else judging(body)
        assert states(live.settled(3)) == {True: 1, False: 1, "outage": 1}
        live.model.answer = lambda body: 400
        live.send(*(run(f"answer {n}") for n in range(3)))
        assert (states(live.settled(6))["rejected"], "rejects" in live.judging.queues[live.name].problem) == (3, True)


CHECKS = """
import os, re
import spangate.auto

def check(output):
    if output == "hang":
        re.match(r"(a+)+$", "a" * 64 + "!")
    if output == "exit":
        os._exit(1)
    assert not spangate.recording.is_sending()
    return {"good": (1.0, "fine"), "poor": 0.25, "odd": "maybe"}[output]
"""


def test_a_grader_or_a_model_that_hangs_holds_up_no_other(live):
    (live.home / "online_checks.py").write_text(CHECKS)
    released = threading.Event()
    live.model.answer = lambda body: released.wait(60) and judging(body)
    own, stuck = live.grader(python="online_checks.py:check", timeout_s=0.5), live.judge(name=f"{live.name}-stuck")
    with live.running(own, stuck):
        live.send(*(run(text) for text in ("hang", "good", "poor", "odd", "unknown")))
        found = live.settled(5)
        assert states(found) == {True: 1, False: 1, "timeout": 1, "undecided": 1, "error": 1}
        assert sorted(one.scores["value"] for one in found.values() if one.scores) == [0.25, 1]
        assert {one.state for one in live.verdicts(stuck.name).values()} == {"waiting"}
        released.set()
        live.settled(5, stuck.name)


def test_only_the_leader_judges(live, monkeypatch):
    monkeypatch.setattr(live.collector.roster, "is_leader", False)
    with live.running(live.judge()):
        live.send(run())
        live.step(0.2)
        live.step(0.2)
        assert not live.model.requests
        monkeypatch.setattr(live.collector.roster, "is_leader", True)
        assert states(live.settled(1)) == {True: 1}
