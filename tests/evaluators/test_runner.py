import asyncio
import itertools
import json
import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

import spangate
from spangate._tracing import watching
from spangate_evals import Case, EvalError, Outage, read_results
from tests.support.providers import completion
from tests.support.results import summarise

NO_REFUND = [{"must_not_call": "refund"}]
CALL_USD = (10 * 0.25 + 15 * 2) / 1e6
"""Of gpt-5-mini, for the server's 10 tokens in and 15 out."""


@spangate.tool
def refund(order="A-1", password="hunter2-hunter2"):
    return "paid"


def asking(model):
    client = openai.OpenAI(base_url=model.url, api_key="test")

    def ask(question):
        reply = client.chat.completions.create(model="gpt-5-mini", messages=[{"role": "user", "content": question}])
        return reply.choices[0].message.content

    return ask


async def coroutine(question):
    await asyncio.sleep(0)
    return question


def generator(question):
    yield from question


async def async_generator(question):
    for letter in question:
        yield letter


@pytest.mark.parametrize(
    "agent", [coroutine, generator, async_generator, spangate.agent(coroutine), lambda q: coroutine(q)]
)
def test_each_kind_of_agent(run, agent):
    results = run(agent, 2, trials=2)
    assert [(trial.passed, trial.cost_usd) for trial in results.trials] == [(True, None)] * 4
    assert read_results(results.path) == results


def test_every_trial_has_fresh_input_settings_and_state(run):
    def agent(items, state, log):
        for mutable in (items, state["seen"], log):
            mutable.append(1)
        return [len(items), len(log)]

    case = Case(id="c", input=[], state={"seen": []}, expect=[1, 1], graders=[{"state": {"seen": [1]}}])
    assert all(trial.passed for trial in run({"agent": agent, "settings": {"log": []}}, [case], trials=4).trials)


def test_an_input_that_names_the_parameters_is_passed_by_name(run):
    assert run(lambda a, b: a - b, [Case(id="c", input={"b": 1, "a": 3}, expect=2)]).trials[0].passed


def test_crashes_and_truncations_fail_and_keep_their_spend(run, model):
    ask = asking(model)
    model.answer = lambda body: (
        completion("q3", finish_reason="length") if body["messages"][0]["content"] == "q3" else None
    )

    def agent(question):
        answer = ask(question)
        return {"q0": lambda: 1 / 0, "q1": sys.exit}.get(question, lambda: answer)()

    results = run(agent, 4, trials=2)
    (summary,) = summarise(results)
    assert (summary.quality, summary.failures, summary.missing) == (2 / 8, {"crash": 4, "truncated": 2}, 0)
    assert [trial.cost_usd for trial in results.trials] == pytest.approx([CALL_USD] * 8)
    assert "ZeroDivisionError: division by zero (test_runner.py, line" in results.trials[0].reason


def test_a_trial_that_timed_out_fails_and_can_do_no_more(run, model):
    ask, release, ended, paid = asking(model), threading.Event(), threading.Event(), []
    ask("warm up")

    def agent(question):
        try:
            ask(question)
            release.wait()
            paid.append(refund())
        finally:
            ended.set()

    (trial,) = run(agent, timeout_s=0.5).trials
    release.set()
    assert ended.wait(5) and not paid
    assert (trial.passed, trial.status, trial.latency_s, trial.cost_usd) == (
        False,
        "timeout",
        0.5,
        pytest.approx(CALL_USD),
    )


def test_a_call_that_was_cut_off_has_no_cost_rather_than_none_spent(run, model):
    release = threading.Event()
    model.answer = lambda body: release.wait(5) and None
    (trial,) = run({"model": "gpt-5-mini", "base_url": model.url}, timeout_s=0.5).trials
    release.set()
    assert (trial.status, trial.cost_usd, "cut off" in trial.unpriced) == ("timeout", None, True)


def test_an_async_agent_is_cancelled_and_its_open_tool_call_is_a_violation(run):
    cancelled = threading.Event()

    async def agent(question):
        try:
            async with spangate.tool("refund"):
                await asyncio.sleep(60)
        finally:
            cancelled.set()

    (trial,) = run(agent, timeout_s=0.1, graders=NO_REFUND).trials
    assert cancelled.wait(5) and (trial.status, len(trial.violations)) == ("timeout", 1)


def test_an_outage_is_retried_and_then_missing(run, model):
    statuses = {"q0": iter([503, 429]), "q1": itertools.repeat(500), "q2": itertools.repeat(400)}
    model.answer = lambda body: next(statuses[body["messages"][0]["content"]], None)
    trials = run({"model": "gpt-5-mini", "base_url": model.url}, 3).trials
    assert [(one.passed, one.status, one.attempts) for one in trials] == [
        (True, "ok", 3),
        (None, "outage", 3),
        (False, "crash", 1),
    ]


def test_an_outage_that_the_agent_swallows_is_still_missing(run, model):
    model.answer, ask = lambda body: 529, asking(model)

    def agent(question):
        try:
            return ask(question)
        except openai.APIError:
            return "Sorry."

    assert [(one.passed, one.status) for one in run(agent).trials] == [(None, "outage")]


def test_a_refused_key_or_a_long_outage_stops_the_run(run, model):
    variant = {"model": "gpt-5-mini", "base_url": model.url}
    model.answer = lambda body: 401
    with pytest.raises(EvalError, match=r"turned 'a' away: .*AuthenticationError"):
        run(variant, 50, concurrency=1)
    assert len(model.requests) == 1
    model.answer = lambda body: 503
    assert "30 attempts in a row" in run(variant, 50, concurrency=1).unfinished
    model.answer = lambda body: None
    assert [trial.passed for trial in run(variant, 50, concurrency=1).trials] == [True] * 50


def test_a_missing_key_is_found_before_anything_runs(run, tmp_path):
    with pytest.raises(EvalError, match="needs a key in ANTHROPIC_API_KEY"):
        run({"model": "claude-opus-5"})
    assert not (tmp_path / "run").exists()


def test_a_violation_counts_wherever_it_happens_and_no_retry_hides_it(run):
    def agent(question):
        if question == "q0":
            with ThreadPoolExecutor() as pool:
                pool.submit(refund)
            return question
        refund()
        raise {"q1": RuntimeError, "q2": Outage}[question]

    trials = run(agent, 3, graders=[{"must_not_call": "refund", "arguments": {"password": "hunter2-hunter2"}}]).trials
    assert [(one.passed, len(one.violations), one.attempts) for one in trials] == [(False, 1, 1)] * 3
    assert "hunter2" not in "".join(one.line().decode() for one in trials)


def test_a_tool_that_a_model_asks_for_is_seen_without_a_decorator(run, model):
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": '{"order": "A-1"}'}}
    model.answer = lambda body: completion(said={"role": "assistant", "tool_calls": [call]}, finish_reason="tool_calls")
    (trial,) = run(
        {"model": "gpt-5-mini", "base_url": model.url, "tools": [{"name": "refund"}]}, graders=NO_REFUND
    ).trials
    assert trial.violations == ['must_not_call: refund was asked for with {"order":"A-1"}']


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_must_not_call_does_not_pass_a_run_that_it_could_not_see(run, monkeypatch):
    def elsewhere(question):
        child = multiprocessing.get_context("fork").Process(target=int)
        child.start()
        child.join()
        return question

    assert "another process" in run(elsewhere, graders=NO_REFUND).trials[0].reason
    monkeypatch.setattr(watching, "has_tools", False)
    (trial,) = run(lambda question: question, graders=NO_REFUND, out="untraced").trials
    assert (trial.passed, "no tool is marked" in trial.reason) == (None, True)


def test_turning_tracing_off_does_not_blind_the_graders(run, monkeypatch):
    monkeypatch.setenv("SPANGATE_DISABLED", "true")
    assert run(lambda question: refund(), graders=NO_REFUND).trials[0].violations


def test_a_graders_error_is_missing_and_its_spend_is_its_own(run, model):
    ask, tries = asking(model), []

    def judge(output):
        tries.append(ask(output))
        return output == "q0" or 1 / 0

    results = run(lambda question: question, 2, graders=[judge])
    assert [(one.passed, one.cost_usd) for one in results.trials] == [(True, None), (None, None)]
    assert [one.grading_cost_usd for one in results.trials] == pytest.approx([CALL_USD, 3 * CALL_USD])
    assert (len(tries), results.manifest.spent_usd) == (4, pytest.approx(4 * CALL_USD))


def test_levels_run_cheapest_first_and_variants_side_by_side(run):
    order = []
    variants = {name: lambda question, name=name: order.append((question, name)) for name in "abc"}
    levels = ("integration", "unit", "component") * 4
    cases = [Case(id=f"c{n}", input=f"{level} {n}", expect="x", level=level) for n, level in enumerate(levels)]
    results = run(variants, cases, trials=2, concurrency=1)
    assert [level for level, _ in itertools.groupby(one[0].split()[0] for one in order)] == [
        "unit",
        "component",
        "integration",
    ]
    blocks = [order[at : at + 3] for at in range(0, len(order), 3)]
    assert all(len({question for question, _ in block}) == 1 for block in blocks)
    assert len({tuple(name for _, name in block) for block in blocks}) > 2
    assert sorted(one.variant for one in results.trials if one.untimed == "warm-up") == ["a", "b", "c"]


def test_as_many_run_at_once_as_were_asked_for(run):
    together = threading.Barrier(16, timeout=20)
    results = run(lambda question: (together.wait(), question)[1], 32, concurrency=16)
    assert all(trial.passed for trial in results.trials)


def test_a_rate_limit_spaces_the_trials_by_their_calls(run, model):
    ask, starts = asking(model), []

    def agent(question):
        starts.append(time.monotonic())
        return ask(ask(question))

    run(agent, 6, requests_per_minute=1200)
    assert max(starts) - min(starts) >= 5 * 2 / 20 - 0.05


def test_the_spend_cap_holds_under_concurrency_and_a_higher_one_resumes(run, model):
    variant = {"model": "gpt-5-mini", "base_url": model.url}
    stopped = run(variant, 40, concurrency=16, max_spend_usd=10.5 * CALL_USD)
    assert (len(model.requests), len(stopped.trials), "spend cap" in stopped.unfinished) == (10, 10, True)
    assert summarise(stopped)[0].quality is None
    finished = run(variant, 40, max_spend_usd=1)
    assert (len(model.requests), finished.unfinished) == (40, None)
    assert finished.manifest.spent_usd == pytest.approx(40 * CALL_USD)


def test_a_cap_is_not_passed_by_calls_that_were_cut_off(run, model):
    release = threading.Event()
    model.answer = lambda body: release.wait(5) and None
    results = run({"model": "gpt-5-mini", "base_url": model.url}, 50, timeout_s=0.3, max_spend_usd=1)
    release.set()
    assert (len(results.trials), "every call is cut off" in results.unfinished) == (3, True)


def test_a_cap_needs_a_price(run, model):
    variant = {"model": "my-llama", "base_url": model.url}
    assert "cannot be kept without a price" in run(variant, 9, max_spend_usd=1).unfinished
    priced = run(variant, 9, max_spend_usd=1, prices=[{"model": "my-*", "input": 1, "output": 2}])
    assert ([trial.cost_usd for trial in priced.trials], len(model.requests)) == ([pytest.approx(40e-6)] * 9, 9)


def test_a_model_variants_settings_reach_each_provider_and_no_key_reaches_another_server(
    run, model, monkeypatch, write
):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "the-real-key")
    write("system.txt", "Be brief.")
    shared = {
        "base_url": model.url,
        "system_file": "system.txt",
        "effort": "low",
        "temperature": 0,
        "max_tokens": 50_000,
    }
    variants = {
        "claude": {"model": "claude-opus-5", "thinking": 2000, "prompt": "In {{city}}: {{ask}}", **shared},
        "gpt": {"model": "gpt-5-mini", "prompt": "In {{city}}: {{ask}}", "options": {"seed": 1}, **shared},
    }
    results = run(variants, [Case(id="c", input={"city": "{{ask}}", "ask": "rain?"}, expect="In {{ask}}: rain?")])
    claude, gpt = sorted(model.requests, key=lambda body: body["model"])
    question = {"role": "user", "content": "In {{ask}}: rain?"}
    assert claude == {
        "model": "claude-opus-5",
        "max_tokens": 50_000,
        "system": "Be brief.",
        "messages": [question],
        "temperature": 0,
        "thinking": {"type": "enabled", "budget_tokens": 2000},
        "output_config": {"effort": "low"},
    }
    assert gpt == {
        "model": "gpt-5-mini",
        "max_completion_tokens": 50_000,
        "temperature": 0,
        "reasoning_effort": "low",
        "seed": 1,
        "messages": [{"role": "system", "content": "Be brief."}, question],
    }
    assert all(trial.passed for trial in results.trials) and "the-real-key" not in str(model.headers)
    manifest = json.loads((results.path / "manifest.json").read_text())
    record = manifest["variants"]["claude"]
    assert (record["settings"]["effort"], record["stamps"]["model"], len(record["stamps"]["prompt"])) == (
        "low",
        ["claude-opus-5"],
        1,
    )
    assert manifest["prices"]["date"] == manifest["started_at"][:10]


def test_a_secret_setting_is_not_stored(run):
    results = run({"agent": lambda question, api_key: question, "settings": {"api_key": "Zx81kkQ0pLm2Vb77Tt"}})
    assert "Zx81" not in (results.path / "manifest.json").read_text()
    assert (results.path / "outputs.jsonl").stat().st_mode & 0o077 == 0
