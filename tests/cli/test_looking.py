"""Runs, usage and alerts in the terminal, and as DataFrames."""

import json
import re
import sys
import time
from datetime import UTC, datetime

import pandas as pd
import pytest

import spangate
from spangate.models import Alert
from spangate_cli.screens.alerts import alert_list
from tests.support.otlp import SECOND, call, send, span

SERVICE = "looking"
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m[bold]\u202e"
ANSWER = json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": f"First{HOSTILE}\n  and th"}]}])


@pytest.fixture(scope="module")
def runs(embedded_collector):
    """By name: `dear` is the oldest, and `unpriced` has no figure at all."""
    now = time.time_ns()
    tops = {
        name: span(name, start=now - hours * 3600 * SECOND, seconds=seconds)
        for name, hours, seconds in (("dear", 30, 2), ("cut", 3, 9), ("partly", 2, 3), ("unpriced", 1, 1))
    }

    def under(parent, make=call, *given):
        parent = tops[parent] if isinstance(parent, str) else parent
        return make(*given, parent=parent, start=parent.start_time_unix_nano + 1)

    silent = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "own" + HOSTILE}
    step = under("cut", span, "step" + HOSTILE)
    cut = {"gen_ai.response.finish_reasons": ["length"], "gen_ai.output.messages": ANSWER, "user.id": HOSTILE}
    last = span("last", parent=tops["cut"], start=step.start_time_unix_nano + SECOND)
    spans = [*(under("dear") for _ in range(3)), step, under(step, call, cut), under(step), last, under("partly")]
    spans += [under(name, span, "chat own", silent) for name in ("partly", "unpriced")]
    send(embedded_collector.url, SERVICE, *tops.values(), *spans)
    return {name: top.trace_id.hex() for name, top in tops.items()}


@pytest.fixture
def look(cli, collector, runs):
    def look(*words):
        result = cli(*words, *(("--service", SERVICE) if words[0] != "trace" else ()), "--url", collector.url)
        assert result.exit_code == 0, result.stderr
        assert all(one.isprintable() or one == "\n" for one in result.stdout)
        return json.loads(result.stdout) if "--json" in words else result.stdout

    return look


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("", "unpriced partly cut dear"),
        ("--sort cost", "dear cut partly unpriced"),
        ("--sort tokens --since 1d", "cut partly unpriced"),
        ("--sort duration --until 90m", "cut partly dear"),
        ("--sort cost --finish truncated", "cut"),
    ],
)
def test_runs_are_filtered_and_sorted_across_pages(look, monkeypatch, flags, names):
    monkeypatch.setattr("spangate.client._PAGE_TRACES", 2)
    assert [run["name"] for run in look("traces", *flags.split(), "--json")["traces"]] == names.split()


def test_unknown_is_shown_as_unknown_and_a_partial_sum_is_marked(look, runs):
    listed = look("traces", "--limit", 2)
    assert re.search(rf"unknown +unknown +unpriced +looking > unpriced\n +{runs['unpriced']}", listed)
    assert re.search(r"13,000 → 300\+ +92% +\$0\.001\d\+ +looking > partly", listed) and "--limit lists" in listed
    usage = look("usage")
    assert re.search(r"2( +unknown){5} +unpriced +own\?", usage) and re.search(r"8 +78,000\+.*\d\+ +in all", usage)
    assert look("usage", "--by", "user", "--limit", 1, "--json")["omitted_groups"] == 1


def test_a_run_is_a_tree_that_shows_where_an_answer_was_cut(look, runs):
    tree = look("trace", runs["cut"])
    assert re.findall(r"[│├└][│├└ ]*\w+", tree) == ["├ step", "│ ├ model", "│ └ model", "└ last"]
    assert "truncated gpt-5-mini (length)" in tree and re.search(r"It ends: First.*\[bold\]\? and th\n", tree + "\n")
    assert "?\n      and th" in look("trace", runs["cut"], "--content")
    assert len(look("trace", runs["cut"], "--json")["spans"]) == 5


def test_a_cache_alert_shows_its_diff_and_no_invented_cost(look):
    now = datetime.now(UTC)
    texts = dict.fromkeys(("id", "key", "service", "subject", "summary", "fix", "block"), HOSTILE)
    alert = Alert(kind="cache_break", state="firing", last_seen=now, fired_at=now, diff=f"-a\n+{HOSTILE}", **texts)
    shown = re.sub(r"\x1b\[\d+m", "", alert_list([alert], "http://collector", 20))
    assert "cost     unknown" in shown and "    -a\n    +?" in shown and shown.replace("\n", "").isprintable()
    assert look("alerts") == "No alert matches.\n"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("traces --sort price", "'cost'"),
        ("traces --since 7", "an age such as"),
        ("traces --since 2199-12-31T23:59-23:00", "from 1970 to 2199"),
        ("usage --by colour", "'variant'"),
        ("trace abc", "32 hex digits"),
        (f"trace {'1' * 32}", "no trace with that id"),
    ],
)
def test_mistakes_exit_2(cli, collector, words, said):
    result = cli(*words.split(), "--url", collector.url)
    assert (result.exit_code, result.stdout, said in result.stderr) == (2, "", True), result.stderr


def test_frames_have_every_row_and_unknown_is_na(api, runs, monkeypatch):
    monkeypatch.setattr("spangate.client._PAGE_TRACES", 3)
    frame = api.traces_frame(service=SERVICE)
    assert list(frame.trace_id) == list(runs.values())[::-1] and list(frame.truncated_spans) == [0, 0, 1, 0]
    assert frame.cost_usd[0] is pd.NA and frame.input_tokens[0] is pd.NA and frame.input_tokens[3] == 39_000
    assert frame.dtypes.equals(api.traces_frame(service="nobody").dtypes) and str(frame.start_time.dt.tz) == "UTC"

    models = api.usage_frame(service=SERVICE, group_by="model")
    assert list(models.cost_usd.isna()) == [False, True] and models.model[0] == "gpt-5-mini"
    hours = api.usage_frame(service=SERVICE, group_by="hour")
    assert hours.hour.is_monotonic_increasing and hours.hour.dtype == frame.start_time.dtype
    assert hours.cost_usd.sum() == pytest.approx(api.usage_frame(service=SERVICE).cost_usd.item())
    monkeypatch.setattr("spangate.client.MAX_GROUPS", 1)
    with pytest.raises(spangate.ClientError, match="shorter period"):
        api.usage_frame(service=SERVICE, group_by="model")


def test_a_frame_without_pandas_says_what_to_install(api, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    monkeypatch.delitem(sys.modules, "spangate._frames", raising=False)
    with pytest.raises(ImportError, match="pip install pandas"):
        api.traces_frame()
