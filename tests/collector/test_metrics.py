"""The metric views, against sums worked out here."""

import json
import math
import random
import statistics
import time
from datetime import UTC, datetime

import pytest

import spangate
from tests.support import otlp
from tests.support.otlp import SECOND, call, span
from tests.support.processes import eventually

HOUR = 3600 * SECOND
STOP = "gen_ai.response.finish_reasons"
OPUS = {"gen_ai.provider.name": "anthropic", "gen_ai.response.model": "claude-opus-5"}


@pytest.fixture
def start():
    return (time.time_ns() // HOUR - 5) * HOUR


def at(ns):
    return datetime.fromtimestamp(ns / SECOND, UTC)


def nearest_rank(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def tool(name, parent, second, failed=False, seconds=1):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    start = parent.start_time_unix_nano + second * SECOND
    return span(
        f"execute_tool {name}", attributes, parent=parent, start=start, seconds=seconds, status={"code": 2 * failed}
    )


@pytest.mark.any_store
def test_runs(collector, api, service, start):
    draw, runs, spans, scores = random.Random(1), [], [], []
    for number in range(60):
        labels = {"spangate.variant": "ab"[number % 2]}
        root = span("run", labels, start=start + number * 60 * SECOND * 2, seconds=number + 10)
        steps, is_clean, is_priced = draw.randint(1, 3), number % 5 > 0, number % 7 > 0
        last = {STOP: ["stop" if is_clean else "length"]} | ({} if is_priced else {"gen_ai.response.model": "own"})
        spans += [root, tool("lookup", root, 1)]
        spans += [
            call(last if step == 0 else {}, parent=root, start=root.start_time_unix_nano) for step in range(steps)
        ]
        runs.append(
            {"seconds": number + 10, "steps": steps, "clean": is_clean, "cost": steps * 0.00115 if is_priced else None}
        )
        for second, value in enumerate((0, number % 4 > 0) if number < 20 else ()):
            score = {"gen_ai.evaluation.name": "success", "gen_ai.evaluation.score.value": float(value)}
            scores.append(
                otlp.event("gen_ai.evaluation.result", root, score, time_unix_nano=root.end_time_unix_nano + second)
            )
    earlier = span("began before the period", start=start - 60 * SECOND, seconds=90)
    no_top = call(parent=span(), start=start)
    offline = call({"spangate.source": "offline"}, start=start)
    extras = [earlier, call(parent=earlier, start=start + SECOND), no_top, offline]
    for _ in range(2):
        otlp.send(collector.url, service, *spans, *extras)
    otlp.send_logs(collector.url, service, *scores)
    period = {"service": service, "since": at(start), "until": at(start + 2 * HOUR)}
    found = eventually(lambda: (found := api.run_metrics(**period, by="variant", step_s=3600)).total.runs and found)

    total, costs = found.total, [run["cost"] for run in runs if run["cost"]]
    assert (total.runs, total.clean_runs, total.clean_rate, total.unpriced_runs) == (60, 48, 0.8, 9)
    assert (total.scored_runs, total.success_rate) == (20, 0.75)
    assert (total.cost_per_run_usd, total.cost_deviation_usd) == pytest.approx(
        (statistics.mean(costs), statistics.stdev(costs))
    )
    assert (total.p50_s, total.p95_s) == tuple(nearest_rank([run["seconds"] for run in runs], q) for q in (0.5, 0.95))
    assert (total.model_calls_per_run, total.tool_calls_per_run) == (statistics.mean(run["steps"] for run in runs), 1)
    assert api.trace(total.slowest_trace_id).duration_s == 69
    assert [(one.key, one.runs) for one in found.groups] == [("a", 30), ("b", 30)]
    assert [(one.time, one.key, one.runs) for one in found.series] == [
        (at(start + hour * HOUR), key, 15) for hour in (0, 1) for key in "ab"
    ]
    assert api.run_metrics(**period, model="own").total.runs == api.tool_metrics(**period, model="own").total.calls == 9
    assert api.run_metrics(**period, score="thumbs").total.success_rate is None
    assert api.run_metrics(**period, slow_s=60).total.slow_runs == 9


@pytest.mark.parametrize("count", [1, 19, 20, 21, 100])
def test_quantiles_are_nearest_rank(collector, api, service, start, count):
    first_chunk = "gen_ai.response.time_to_first_chunk"
    calls = [call({first_chunk: number / 8}, start=start, seconds=number) for number in range(1, count + 1)]
    otlp.send(collector.url, service, *calls, call(start=start, seconds=999, status={"code": 2}))
    total, (p50, p95) = (
        api.latency_metrics(service=service).total,
        (nearest_rank(range(1, count + 1), q) for q in (0.5, 0.95)),
    )
    assert (total.calls, total.p50_s, total.p95_s, total.first_chunk_p95_s) == (count, p50, p95, p95 / 8)


@pytest.mark.any_store
def test_cost_by_token_type_adds_up_to_the_usage_report(collector, api, service, start):
    writing = {"gen_ai.usage.cache_read.input_tokens": 0, "gen_ai.usage.cache_write.input_tokens": 12_000}
    calls = [
        call(OPUS, start=start),
        call(
            OPUS | writing | {"spangate.usage.cache_write_1h_tokens": 12_000, "spangate.usage.web_searches": 1},
            start=start,
        ),
        call({"spangate.usage.cost_usd": 0.5}, start=start),
        call({"gen_ai.response.model": "own"}, start=start),
    ]
    otlp.send(collector.url, service, *calls)
    found, usage = api.call_metrics(service=service, by="model"), api.usage(service=service).totals
    total = found.total
    parts = (total.input_usd, total.cache_read_usd, total.cache_write_usd, total.output_usd, total.other_usd)
    assert parts == pytest.approx((0.01, 0.006, 0.12, 0.015, 0.51))
    same = ("cost_usd", "unpriced_calls", "input_tokens", "cache_read_tokens", "output_tokens", "cache_hit_rate")
    assert [getattr(total, name) for name in same] == [getattr(usage, name) for name in same]
    assert [(one.key, one.cost_usd is None) for one in found.groups] == [
        ("gpt-5-mini", False),
        ("claude-opus-5", False),
        ("own", True),
    ]
    assert round(api.call_metrics(service=service, model="own").total.cache_hit_rate, 3) == 0.923


def test_nothing_is_unknown_and_not_zero(api, service):
    for read in (api.run_metrics, api.call_metrics, api.latency_metrics, api.tool_metrics):
        found = read(service=service, by="model", step_s=3600)
        assert (found.groups, found.series) == ([], [])
        counts = {name for name, field in type(found.total).model_fields.items() if field.annotation is int}
        assert {name for name, value in found.total if value is not None} == counts
    with pytest.raises(spangate.ClientError, match="at most 2,000 steps"):
        api.call_metrics(step_s=1)


@pytest.mark.any_store
def test_retries_and_recovery(collector, api, service, start):
    mended, gave_up, side_by_side = (span("run", start=start, seconds=20) for _ in range(3))
    spans = [
        *(tool("pay", mended, 0, True), tool("look", mended, 2), tool("pay", mended, 4, True), tool("pay", mended, 6)),
        *(tool("pay", gave_up, 0, True), tool("pay", gave_up, 2, True)),
        *(tool("look", side_by_side, 0, True, seconds=5), tool("look", side_by_side, 1)),
        tool("look", span(start=start), 0),
    ]
    otlp.send(collector.url, service, *spans)
    found = api.tool_metrics(service=service, by="tool")
    assert [
        (one.key, one.calls, one.errors, one.retries, one.recoveries, one.recovery_rate) for one in found.groups
    ] == [
        ("pay", 5, 4, 3, 1, 0.5),
        ("look", 4, 1, 0, 0, 0),
    ]


def test_many_groups_are_cut_and_counted(collector, api, service, start):
    otlp.send(collector.url, service, *(call({"user.id": f"u{number}"}, start=start) for number in range(130)))
    found = api.call_metrics(service=service, by="user", step_s=3600)
    assert (found.total.calls, len(found.groups), found.omitted_groups, len(found.series)) == (130, 100, 30, 8)


def stamped(collector, service, start, minutes, release, prompt, function="ask"):
    def one(minute):
        text = prompt(minute) if callable(prompt) else prompt
        system = json.dumps([{"type": "text", "content": f"Be brief.\n{text}"}])
        attributes = {
            "spangate.stamp.prompt": text,
            "gen_ai.system_instructions": system,
            "code.function.name": function,
        }
        return call(attributes, start=start + int(minute * 60 * SECOND))

    otlp.send(collector.url, service, *map(one, minutes), release=release)


def listed(api, service):
    changes = sorted(api.changes(service=service).changes, key=lambda change: (change.time, change.stamp))
    return [(change.stamp, change.before, change.after, change.versions) for change in changes], changes


@pytest.mark.any_store
def test_a_deploy_its_rollback_and_a_clock_are_each_one_change(collector, api, service, start):
    stamped(collector, service, start, [*range(20), *range(40, 60)], "1", "old")
    stamped(collector, service, start, range(20, 40), "2", "new")
    stamped(collector, service, start, range(60, 90), "3", lambda minute: f"clock {minute}")
    found, changes = listed(api, service)
    assert found == [
        *(("prompt", "old", "new", 1), ("release", "1", "2", 1), ("prompt", "new", "old", 1), ("release", "2", "1", 1)),
        *(("prompt", "old", "clock 60", 30), ("release", "1", "3", 1)),
    ]
    assert [change.diff for change in changes[:3]] == [
        "@@ -1,2 +1,2 @@\n Be brief.\n-old\n+new",
        None,
        "@@ -1,2 +1,2 @@\n Be brief.\n-new\n+old",
    ]
    assert (changes[0].time, changes[0].call_site) == (at(start + 20 * 60 * SECOND), "ask")


def test_several_prompts_at_one_call_site_are_no_change_until_one_is_replaced(collector, api, service, start):
    for offset, prompt in enumerate(("plan", "write", "check")):
        stamped(collector, service, start, [minute + offset / 4 for minute in range(100 if offset else 50)], "", prompt)
    stamped(collector, service, start, range(50, 100), "", "plan better")
    assert listed(api, service)[0] == [("prompt", "plan", "plan better", 1)]
