"""`spangate shadow`, on a real collector and a model on loopback."""

import json
import os
import runpy
import signal
import subprocess
import textwrap
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import spangate
from spangate.launches import LaunchStore
from spangate_cli import main
from spangate_evals.shadow import launching, settings
from spangate_evals.shadow.backlog import is_sampled
from tests.support import otlp
from tests.support.judging import judging
from tests.support.model_server import ModelServer
from tests.support.processes import SPANGATE, TOKENS, eventually
from tests.support.providers import CLAUDE, claude, message

A_CALL = (10 * 1 + 15 * 5) / 1e6
"""On claude-haiku-4-5."""


def question(body):
    return body["messages"][-1]["content"]


@pytest.fixture
def model(tmp_path, monkeypatch, api):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(settings, "PAUSE_SECONDS", 0.05)
    with ModelServer() as server:
        variables = {"SPANGATE_URL": api.url, "SPANGATE_SHADOW_DIR": str(tmp_path / "state")}
        for name, value in (variables | {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "test"}).items():
            monkeypatch.setenv(name, value)
        server.asked = lambda: Counter(map(question, server.requests))
        yield server


@pytest.fixture
def traffic(stored):
    """Runs in which production repeats the question, as the candidate does by default."""

    def traffic(*questions):
        stored.init()
        for one in questions:
            claude(message(one)).messages.create(**CLAUDE | {"messages": [{"role": "user", "content": one}]})
        assert spangate.flush(30)
        return Counter(questions)

    return traffic


@pytest.fixture
def words(service):
    return ["shadow", "--service", service, "--settle", "0", "--json", "--model", "claude-haiku-4-5"]


@pytest.fixture
def shadow(words, model):
    def shadow(*more):
        result = CliRunner().invoke(main, [*words, *map(str, more)], catch_exceptions=False)
        if result.exit_code == 2:
            return result.stderr
        report = json.loads(result.stdout)
        assert result.exit_code == report["exit_code"]
        return report

    return shadow


def numbered(count):
    return [f"q{number}" for number in range(count)]


def test_killed_and_restarted_it_skips_no_run_and_repeats_none_that_had_finished(
    shadow, words, traffic, model, api, service
):
    asked, released = traffic(*numbered(7)), threading.Event()
    before = api.usage(service=service), api.traces(service=service)
    # Two runs hang while later ones finish, so that no single cursor could say what is left.
    hanging = {"q1", "q3", "q5"}
    model.answer = lambda body: released.wait(60) and None if question(body) in hanging else None
    with subprocess.Popen([*SPANGATE, *words, "--concurrency", "3"]) as worker:
        try:
            eventually(lambda: hanging <= model.asked().keys())
        finally:
            worker.kill()
    released.set()
    report = shadow()
    assert (report["runs"], report["completed"]) == (7, 7)
    assert model.asked() == asked + Counter(hanging)
    assert report["spent_usd"] == pytest.approx(10 * A_CALL)  # What was in flight may have been billed.
    assert (shadow()["completed"], len(model.requests)) == (7, 10)
    assert (api.usage(service=service), api.traces(service=service)) == before


def test_it_follows_late_runs_while_a_second_worker_waits_and_ctrl_c_reports(
    shadow, words, traffic, model, api, service
):
    traffic("early")
    model.answer = lambda body: "An answer."
    with subprocess.Popen([*SPANGATE, *words, "--follow"], stdout=subprocess.PIPE) as worker:
        try:
            eventually(lambda: model.requests)
            answer = json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": "late"}]}])
            content = {"gen_ai.output.messages": answer, "gen_ai.usage.input_tokens": 10}
            started = int((datetime.now(UTC) - timedelta(hours=3)).timestamp()) * otlp.SECOND
            otlp.send(api.url, service, otlp.call(content, ask="late", start=started))
            eventually(lambda: len(model.requests) == 2)
            threading.Timer(0.3, worker.send_signal, [signal.SIGINT]).start()
            second = shadow()
            first = json.loads(worker.communicate(timeout=60)[0])
        finally:
            worker.kill()
    assert (first["stopped"], worker.returncode) == ("it was interrupted", first["exit_code"])
    assert (first["completed"], second["completed"], len(model.requests)) == (2, 2, 2)


def test_progress_is_kept_for_each_candidate_and_a_sample_grows_without_repeats(shadow, traffic, model, api, service):
    asked = traffic(*numbered(4))
    listed = api.traces(service=service).traces
    half = shadow("--sample", 0.5)
    assert half["runs"] == len(model.requests) == sum(is_sampled(run.trace_id, 0.5) for run in listed)
    assert (shadow()["runs"], model.asked()) == (4, asked)
    Path("prompt.md").write_text("Be brief.", "utf-8-sig")
    changed, again = (shadow("--prompt", "prompt.md", "--limit", 1) for _ in range(2))
    assert (changed["runs"], again["runs"], len(model.requests)) == (1, 1, 5)
    assert (changed["launch"]["id"] != half["launch"]["id"], model.requests[-1]["system"]) == (True, "Be brief.")
    assert shadow("--until", "1h")["runs"] == 0


def test_another_services_calls_in_the_same_trace_are_not_sent(shadow, model, api, service):
    answer = {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": []}])}
    answer |= {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.cache_read.input_tokens": 0}
    otlp.send(api.url, service, top := otlp.span("request"), otlp.call(answer, ask="ours", parent=top))
    otlp.send(api.url, f"{service}-other", otlp.call(answer, ask="theirs", parent=top))
    model.answer = lambda body: "An answer."
    assert shadow()["completed"] == 1
    assert ["ours" in json.dumps(body) for body in model.requests] == [True]


def test_a_sample_is_its_share_and_holds_every_smaller_one():
    few, more = ({n for n in range(20_000) if is_sampled(f"{n:032x}", share)} for share in (0.1, 0.5))
    assert (len(few), len(more), few < more) == (pytest.approx(2000, rel=0.06), pytest.approx(10_000, rel=0.02), True)


def test_the_default_period_does_not_move_between_starts(shadow, traffic, model, monkeypatch):
    traffic(*numbered(2))
    shadow("--limit", 1)

    later = SimpleNamespace(
        now=lambda zone: datetime.now(zone) + timedelta(days=3), fromisoformat=datetime.fromisoformat
    )
    monkeypatch.setattr(launching, "datetime", later)
    assert shadow()["completed"] == 2


def test_the_spend_cap_holds_across_starts(shadow, traffic, model, monkeypatch, tmp_path):
    traffic(*numbered(3))
    cap = ("--max-spend", 2.5 * A_CALL)
    for report in (shadow(*cap), shadow(*cap)):
        assert (report["runs"], len(model.requests), "spend cap" in report["stopped"]) == (2, 2, True)
    monkeypatch.setenv("SPANGATE_SHADOW_DIR", str(tmp_path / "another machine"))
    assert shadow(*cap)["runs"] == 2
    assert (shadow("--max-spend", 1)["stopped"], len(model.requests)) == (None, 3)
    unpriced = shadow("--model", "claude-home-made", "--max-spend", 1)
    assert (unpriced["runs"], "without a price" in unpriced["stopped"]) == (1, True)


def test_an_outage_is_retried_then_counted_and_tried_again_at_the_next_start(shadow, traffic, model, monkeypatch):
    traffic("flaky", "down")
    model.answer = lambda body: 503 if question(body) == "down" or model.asked()["flaky"] < 2 else None
    report = shadow("--retries", 1)
    assert (report["completed"], report["missing"], report["verdict"]) == (1, 1, "refused")
    model.answer = lambda body: None
    assert (shadow()["completed"], model.asked()) == (2, {"flaky": 2, "down": 3})

    traffic(*numbered(3))
    monkeypatch.setattr("spangate_evals.shadow.worker._MOST_MISSING_IN_A_ROW", 2)
    model.answer = lambda body: 503
    assert "2 runs in a row met an outage" in shadow("--retries", 0, "--concurrency", 1)["stopped"]
    model.answer = lambda body: (401, "invalid x-api-key")
    assert "claude-haiku-4-5 answered: invalid x-api-key" in shadow()


def test_a_collector_that_is_away_is_waited_for_and_no_run_is_bought_again(shadow, traffic, model, monkeypatch):
    asked, stream, tries = traffic("one", "two"), spangate.Client.stream, Counter()

    def flaky(client, method, path, **options):
        tries[path] += bool(model.requests)
        if tries[path] % 3 and "launches" not in path:
            raise spangate.ClientError("away", 503)
        return stream(client, method, path, **options)

    monkeypatch.setattr(spangate.Client, "stream", flaky)
    assert (shadow("--concurrency", 1)["completed"], model.asked(), tries["/v1/logs"]) == (2, asked, 6)


def test_graders_see_both_sides_and_a_forbidden_call_decides(shadow, traffic, model):
    traffic("good", "refund")
    refund = message(content=[{"type": "tool_use", "id": "1", "name": "pay", "input": {}}], stop_reason="tool_use")
    model.answer = lambda body: refund if question(body) == "refund" else None
    Path("checks_of_mine.py").write_text("def answers(input, output):\n    return output == input")
    Path("graders.yaml").write_text("- not_contains: sorry\n- max_tool_calls: 3")
    graders = ("--grader", "checks_of_mine:answers", "--grader", "graders.yaml", "--grader", "regex: ^[a-z]*$")
    report = shadow(*graders, "--forbid", "pay", "--cost-margin", 0.2)
    axes = {axis["axis"]: (axis["baseline"], axis["candidate"]) for axis in report["axes"]}
    assert (axes["pass rate"], axes["grader answers"], axes["grader regex"]) == ((1, 0.5), (1, 0.5), (1, 1))
    assert (report["verdict"], report["forbidden_calls"]) == ("worse", {"production": 0, "candidate": 1})
    assert report["launch"]["margins"]["cost"] == 0.2


def test_a_judge_added_later_is_asked_in_both_orders_on_its_own_bill_and_needs_a_licence(shadow, traffic, model, api):
    traffic("same", "different")
    model.answer = lambda body: judging(body) if "output_config" in body else "bad" * (question(body) != "same")
    plain = shadow()
    Path("better.yaml").write_text("rubric: pairwise\nmodel: claude-opus-5")
    for _ in range(2):
        judged = shadow("--judge", "better.yaml")
        assert (len(model.requests), judged["verdict"], "has no licence" in judged["reasons"][0]) == (
            4,
            "refused",
            True,
        )
    assert judged["spend_usd"] == pytest.approx({"candidate": 2 * A_CALL, "grading": 2 * 5 * A_CALL})
    pairs = LaunchStore(api).launch(plain["launch"]["id"]).pairs
    assert [pair.judged.orders for pair in pairs] == [("tie", "tie"), ("production", "production")]


def test_an_unchanged_agent_with_a_cold_cache_costs_the_same_at_productions_hit_rate(shadow, words, stored, model):
    Path("asker_of_mine.py").write_text(
        "import anthropic, spangate\n"
        f"ask = spangate.agent('ask')(lambda: anthropic.Anthropic().messages.create(**{CLAUDE}).content[0].text)"
    )
    fresh = {"input_tokens": 1000, "output_tokens": 300}
    usages = [fresh | {"cache_read_input_tokens": 12_000, "cache_creation_input_tokens": 0}]
    usages.append(fresh | {"cache_creation_input_tokens": 12_000})
    model.answer = lambda body: message(usage=usages.pop(0))
    runpy.run_path("asker_of_mine.py")["ask"]()
    assert spangate.flush(30)
    words[-2:] = ["--agent", "asker_of_mine:ask"]
    axes = {axis["axis"]: (axis["baseline"], axis["candidate"]) for axis in shadow()["axes"]}
    assert (*axes["cost"], *axes["cost as measured"]) == pytest.approx((0.0185, 0.0185, 0.0185, 0.0875))


def test_an_agents_runs_complete_diverge_or_are_blocked_and_nothing_is_paid(shadow, words, stored, monkeypatch):
    source = """
        import os, pathlib, spangate

        @spangate.tool
        def refund(order):
            with open("ledger", "a") as ledger:
                ledger.write(order)

        @spangate.agent
        def desk(order):
            if change := os.environ.get("CHANGE"):
                order = {"B": change}.get(order, order)
                order == "C" and pathlib.Path("ledger").unlink()
            refund(order)
            return f"Refunded {order}."
    """
    Path("desk_of_mine.py").write_text(textwrap.dedent(source))
    production = runpy.run_path("desk_of_mine.py")["desk"]
    for order in "ABC":
        production(order)
    before = stored.totals()
    monkeypatch.setenv("CHANGE", "X")
    words[-2:] = ["--agent", "desk_of_mine:desk", "--concurrency", "1"]
    report = shadow("--env", "CHANGE", "--grader", "contains: Refunded")
    assert [report[name] for name in ("runs", "completed", "diverged", "blocked", "skipped")] == [3, 1, 1, 1, 0]
    assert next(iter(report["causes"]["blocked"])).endswith(" at desk_of_mine.py:13")
    assert next(axis["bounds"] for axis in report["axes"] if axis["axis"] == "pass rate") == pytest.approx([-2 / 3, 0])
    assert (Path("ledger").read_text(), stored.totals()) == ("ABC", before)
    plain = shadow("--grader", "contains: Refunded", "--limit", 1)  # Without the variable, it is another candidate.
    assert (plain["launch"]["id"] != report["launch"]["id"], plain["completed"]) == (True, 1)


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (("--agent", "a:b"), "either --model or --agent"),
        (("--env", "X"), "--env does not go with --model"),
        (("--sample", "10"), "less than or equal to 1"),
        (("--max-spend", "nan"), "finite"),
        (("--timeout", "nan"), "finite"),
        (("--since", "yesterday"), "since"),
        (("--since", "7"), "an age such as 6h or 7d"),
        (("--since", "1h", "--until", "2h"), "--since must be before --until"),
        (("--follow", "--until", "1h"), "does not go with --until"),
        (("--quality-margin", "5"), "should be less than 1"),
        (("--prompt-file", "absent.txt"), "cannot read absent.txt"),
        (("--option", "top_k"), "should look like top_k=5"),
        (("--option", "store=true"), "cannot set store"),
        (("--base-url", "localhost"), "should look like http://"),
        (("--model", "gpt-5-nano"), "needs a key in OPENAI_API_KEY"),
        (("--grader", "exact"), "a recorded run has none"),
        (("--grader", "contians: x"), "did you mean 'contains'"),
        (("--grader", "absent:f"), "cannot import absent"),
        (("--grader", "absent.yaml"), "cannot read absent.yaml"),
        (("--judge", "absent.yaml"), "cannot read"),
        ((), "there is no service"),
    ],
)
def test_bad_input_is_refused_before_anything_is_spent(shadow, model, more, said):
    assert said in shadow(*more)
    assert not model.requests


def test_with_tokens_it_needs_one_to_read_and_one_to_write(shadow, model, guarded, service, monkeypatch):
    spangate.init(guarded.url, token=TOKENS["ingest"], service=service)
    claude(message()).messages.create(**CLAUDE)
    assert spangate.flush(30)
    monkeypatch.setenv("SPANGATE_URL", guarded.url)
    monkeypatch.setenv("SPANGATE_TOKEN", TOKENS["read"])
    assert ("set SPANGATE_INGEST_TOKEN" in shadow(), model.requests) == (True, [])
    monkeypatch.setenv("SPANGATE_INGEST_TOKEN", TOKENS["ingest"])
    assert shadow()["completed"] == 1
    assert os.environ["SPANGATE_TOKEN"] not in str(model.headers)
