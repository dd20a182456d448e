"""A model call is billed once, however often its usage is repeated."""

import time
from itertools import combinations

import pytest

from spangate.prices import PriceTable
from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.ingest import otlp
from spangate_collector.ingest.rows import rows_of
from spangate_collector.upkeep import worker
from spangate_collector.upkeep.billing import mark_repeats
from spangate_collector.upkeep.same_call import Node, nested, twins
from tests.support.local import post, totals
from tests.support.otlp import SECOND, call, request, send, span
from tests.support.processes import eventually

ID, INPUT, OUTPUT = "gen_ai.response.id", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"
NO_USAGE = {INPUT: None, OUTPUT: None, "gen_ai.usage.cache_read.input_tokens": None}
TOOL = {"gen_ai.operation.name": "execute_tool"}


def twins_in_separate_traces(now):
    return [("a", call({ID: "r"}, start=now)), ("b", call({ID: "r"}, start=now + 5))], 1, 13_000


def a_twin_without_usage(now):
    return [("a", call({ID: "r", **NO_USAGE}, start=now)), ("b", call({ID: "r"}, start=now))], 1, 13_000


def one_id_at_different_times(now):
    return [("a", call({ID: "r"}, start=now)), ("b", call({ID: "r"}, start=now + 2 * SECOND))], 2, 26_000


def two_real_calls_with_one_id_each_recorded_twice(now):
    lengths = (("a", 1.1), ("b", 1.0), ("a", 3.1), ("b", 3.0))
    return [(scope, call({ID: "r"}, start=now, seconds=seconds)) for scope, seconds in lengths], 2, 26_000


def twins_with_no_id_in_one_trace(now):
    top = span(start=now)
    return [("a", call(parent=top, start=now)), ("b", call({ID: "r"}, parent=top, start=now))], 1, 13_000


def equal_parallel_calls_from_one_instrumentation(now):
    top = span(start=now)
    return [("a", call(parent=top, start=now)), ("a", call(parent=top, start=now))], 2, 26_000


def a_copy_through_a_plain_span(now):
    outer = call(start=now - 3600 * SECOND, seconds=3603)
    between = span(parent=outer, start=now, seconds=2)
    return [("a", outer), ("a", between), ("a", call(parent=between, start=now))], 1, 13_000


def an_ancestor_that_sums_its_calls(now):
    outer = call({INPUT: 27_000, OUTPUT: 500}, start=now, seconds=5)
    second = call({INPUT: 14_000, OUTPUT: 200}, parent=outer, start=now + 2 * SECOND)
    return [("a", outer), ("a", call(parent=outer, start=now)), ("a", second)], 2, 27_000


def a_wrapper_without_usage(now):
    outer = call(NO_USAGE, start=now, seconds=2)
    return [("a", outer), ("b", call(parent=outer, start=now))], 1, 13_000


def an_inner_stream_without_usage(now):
    outer = call(start=now, seconds=2)
    return [("a", outer), ("b", call(NO_USAGE, parent=outer, start=now))], 1, 13_000


def a_subagents_own_call_under_a_tool_under_a_call(now):
    outer = call(start=now, seconds=5)
    tool = span(attributes=TOOL, parent=outer, start=now, seconds=3)
    return [("a", outer), ("a", tool), ("a", call({INPUT: 14_000, OUTPUT: 20}, parent=tool, start=now))], 2, 27_000


def two_different_calls_with_one_id_each_recorded_twice(now):
    small = {ID: "r", INPUT: 12_400, OUTPUT: 20}
    return [(scope, call(usage, start=now)) for usage in ({ID: "r"}, small) for scope in "ab"], 2, 25_400


def an_ancestor_that_sums_a_chat_and_an_embedding(now):
    outer = call({INPUT: 18_000}, start=now, seconds=5)
    embedding = call({**NO_USAGE, "gen_ai.operation.name": "embeddings", INPUT: 5000}, parent=outer, start=now)
    return [("a", outer), ("a", call(parent=outer, start=now)), ("a", embedding)], 2, 18_000


def an_ancestor_that_sums_calls_that_have_twins(now):
    outer = call({INPUT: 26_000, OUTPUT: 600}, start=now, seconds=5)
    inner = [(scope, call({ID: str(n)}, parent=outer, start=now + 2 * n * SECOND)) for n in (0, 1) for scope in "ab"]
    return [("c", outer), *inner], 2, 26_000


def another_call_inside_with_the_same_output_count(now):
    outer = call({ID: "outer"}, start=now, seconds=2)
    return [("a", outer), ("a", call({ID: "inner", INPUT: 14_000}, parent=outer, start=now))], 2, 27_000


def equal_parallel_calls_to_two_models(now):
    top, other = span(start=now), {"gen_ai.response.model": "gpt-5-2025-08-07"}
    return [("a", call(parent=top, start=now)), ("b", call(other, parent=top, start=now))], 2, 26_000


CASES = [
    *(two_different_calls_with_one_id_each_recorded_twice, an_ancestor_that_sums_a_chat_and_an_embedding),
    *(an_ancestor_that_sums_calls_that_have_twins, another_call_inside_with_the_same_output_count),
    equal_parallel_calls_to_two_models,
    *(twins_in_separate_traces, a_twin_without_usage, one_id_at_different_times, twins_with_no_id_in_one_trace),
    *(two_real_calls_with_one_id_each_recorded_twice, equal_parallel_calls_from_one_instrumentation),
    *(a_copy_through_a_plain_span, an_ancestor_that_sums_its_calls, a_wrapper_without_usage),
    *(an_inner_stream_without_usage, a_subagents_own_call_under_a_tool_under_a_call),
]


@pytest.mark.any_store
def test_every_case_in_both_directions_with_a_pass_after_each_span_and_then_a_retry(location, monkeypatch):
    monkeypatch.setattr(worker.Follower, "catch_up", lambda self: None)
    with Collector(location, Config()) as local:

        def arrive(scope, one):
            before = local.writer.settled_us()
            assert post(local, one, scope=scope).status_code == 200
            mark_repeats(local.database, before, local.writer.settled_us())

        now, calls, tokens = time.time_ns() - 60_000 * SECOND, 0, 0
        # The next test covers every other order, without the store.
        for case in CASES[::4] if local.database.is_shared else CASES:
            forwards = range(len(case(now)[0]))
            for order in (forwards, forwards[::-1]):
                spans, more_calls, more_tokens = case(now := now + 600 * SECOND)
                for index in (*order, order[0]):
                    arrive(*spans[index])
                calls, tokens = calls + more_calls, tokens + more_tokens
            found = totals(local)
            assert (found.model_calls, found.input_tokens) == (calls, tokens), case.__name__


@pytest.mark.parametrize("case", CASES)
def test_every_order_marks_the_same_spans(case):
    """Marks are for good, so what is marked on the way must be marked at the end too."""
    request_of = lambda scope, one: otlp.Decoded(request("shop", one, scope=scope), 0)  # noqa: E731
    rows = [rows_of(otlp.TRACES, request_of(*pair), PriceTable()).rows.spans[0] for pair in case(time.time_ns())[0]]
    nodes = [
        Node(
            *(row[name] for name in ("trace_id", "span_id", "parent_span_id", "start_time", "duration_ns")),
            *(row.get(name, "").encode() for name in ("kind", "service", "scope_name", "response_id", "served_model")),
            *(row.get("operation") == "embeddings", row.get("input_tokens"), row.get("output_tokens")),
            *(False, row.get("cost_picodollars") is not None, "cache_read_tokens" in row, False),
        )
        for row in rows
    ]

    def marked(arrived):
        return twins(node for node in arrived if node.kind == b"model") | nested(list(arrived))

    assert all(marked(some) <= marked(nodes) for size in range(len(nodes)) for some in combinations(nodes, size))


def test_one_id_in_two_services_is_two_calls(collector, stored):
    now = time.time_ns()
    send(collector.url, f"{stored.service}-other", call({ID: "r"}, start=now), scope="a")
    send(collector.url, stored.service, call({ID: "r"}, start=now), call({ID: "other"}, start=now), scope="b")
    send(collector.url, stored.service, call({ID: "other"}, start=now), scope="a")
    eventually(lambda: stored.totals().model_calls < 3)
    assert (
        stored.totals().model_calls == stored.api.usage(service=f"{stored.service}-other").totals.model_calls + 1 == 2
    )


def test_repeats_that_arrived_just_before_a_stop_are_found_after_the_restart(location, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(worker.Follower, "catch_up", lambda self: None)
        with Collector(location, Config()) as local:
            for scope, one in twins_in_separate_traces(time.time_ns())[0]:
                post(local, one, scope=scope)
            assert totals(local).model_calls == 2
    with Collector(location, Config()) as local:
        eventually(lambda: totals(local).model_calls == 1)


@pytest.mark.any_store
def test_many_twins_at_once(local):
    size = 3000
    now = time.time_ns()
    for scope in "ab":
        post(local, *(call({ID: str(number)}, start=now + number) for number in range(size)), scope=scope)
    eventually(lambda: totals(local).model_calls == size)
