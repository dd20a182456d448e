"""A model call is billed once, however often its usage is repeated."""

import time
from itertools import permutations

from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.upkeep import worker
from spangate_collector.upkeep.billing import mark_repeats
from tests.support.local import post, totals
from tests.support.otlp import SECOND, call, send, span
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


CASES = [
    *(twins_in_separate_traces, a_twin_without_usage, one_id_at_different_times, twins_with_no_id_in_one_trace),
    *(two_real_calls_with_one_id_each_recorded_twice, equal_parallel_calls_from_one_instrumentation),
    *(a_copy_through_a_plain_span, an_ancestor_that_sums_its_calls, a_wrapper_without_usage),
    *(an_inner_stream_without_usage, a_subagents_own_call_under_a_tool_under_a_call),
]


def test_every_case_in_every_order_with_a_pass_after_each_span_and_then_a_retry(location, monkeypatch):
    monkeypatch.setattr(worker.Follower, "catch_up", lambda self: None)
    with Collector(location, Config()) as local:

        def arrive(scope, one):
            before = local.writer.settled_us()
            assert post(local, one, scope=scope).status_code == 200
            mark_repeats(local.database, before, local.writer.settled_us())

        now, calls, tokens = time.time_ns() - 40_000 * SECOND, 0, 0
        for case in CASES:
            orders = list(permutations(range(len(case(now)[0]))))
            # Every order where it is cheap, and both directions through the HTTP client.
            for order in orders[:: -(-len(orders) // 6)] if not local.database.is_shared else (orders[0], orders[-1]):
                spans, more_calls, more_tokens = case(now := now + 600 * SECOND)
                for index in (*order, order[0]):
                    arrive(*spans[index])
                calls, tokens = calls + more_calls, tokens + more_tokens
                assert (totals(local).model_calls, totals(local).input_tokens) == (calls, tokens), (
                    case.__name__,
                    order,
                )


def test_one_id_in_two_services_is_two_calls(collector, stored):
    marker = call({ID: "other"})
    send(collector.url, f"{stored.service}-other", call({ID: "r"}), scope="a")
    send(collector.url, stored.service, call({ID: "r"}), marker, scope="b")
    send(collector.url, stored.service, call({ID: "other"}), scope="a")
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


def test_many_twins_at_once(local):
    size = 3000
    now = time.time_ns()
    for scope in "ab":
        post(local, *(call({ID: str(number)}, start=now + number) for number in range(size)), scope=scope)
    eventually(lambda: totals(local).model_calls == size)
