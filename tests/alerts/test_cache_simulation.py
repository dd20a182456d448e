"""The cache watch on seeded traffic, through each provider's simulated cache."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spangate.models import Alert
from spangate_evals.alerts.cache import CacheWatch, savings
from spangate_evals.alerts.cache.providers import caching_of
from spangate_evals.alerts.cache.request import Request
from tests.support import traffic
from tests.support.cache_watch import PRICES, false_alerts, findings, first_cause

HEALTHY_CALLS = 500
"""For each kind of traffic and provider. `benchmarks.alerts` plays more, on more seeds."""


def test_breaks_are_named_by_their_cause():
    cases = [
        (kind, provider, seed)
        for kind, fault in traffic.BREAKS.items()
        for provider in fault.providers
        for seed in range(2)
    ]
    wrong = [case for case in cases if first_cause(*case) != traffic.BREAKS[case[0]].cause]
    assert len(wrong) <= 0.05 * len(cases), wrong


@pytest.mark.parametrize("kind", traffic.HEALTHY)
def test_healthy_traffic_raises_nothing(kind):
    runs = [(provider, seed + len(kind)) for seed, provider in enumerate(traffic.MODELS)]
    assert [alert.summary for run in runs for alert in false_alerts(kind, *run, HEALTHY_CALLS)] == []


def clock_between(first, last, calls, provider="anthropic"):
    def change(turn):
        if first <= round(turn.progress * calls) < last:
            turn.release = "2"
            traffic.BREAKS["a clock, one call a run"].change(turn)

    shape = traffic.SINGLE._replace(gap_s=(4, 5), marks=(("system",),))
    return list(traffic.as_calls(traffic.turns(provider, change, calls, 1, shape)))


@pytest.mark.parametrize("provider", traffic.MODELS)
@pytest.mark.parametrize("first", [0, 30])
def test_ten_affected_calls_fire_one_alert_and_ten_good_ones_end_it(provider, first):
    assert list(findings(clock_between(first, first + 9, first + 9, provider))) == []
    (alert,) = findings(clock_between(first, first + 10, first + 10, provider))
    assert (alert.calls, alert.release, alert.cause) == (10, "2", "system_changed")
    assert [change.stamp for change in alert.stamps] == (["release", "prompt"] if first else ["prompt"])
    assert [bool(one) for one in findings(clock_between(first, first + 300, first + 311, provider))] == [True, False]


def test_a_break_that_has_ended_does_not_fire_when_its_calls_are_read_again():
    def change(turn):
        if round(turn.progress * 22) not in range(10, 21):
            traffic.BREAKS["a clock, one call a run"].change(turn)

    watch = CacheWatch(PRICES, 1.0)
    watch.observe(traffic.as_calls(traffic.turns("anthropic", change, 22, 1, traffic.SINGLE._replace(gap_s=(4, 5)))), 0)
    assert not any(watch.observe([], 9).values())


@pytest.mark.parametrize("provider", traffic.MODELS)
def test_a_sender_may_leave_out_counts_of_zero(provider):
    calls = [
        call._replace(
            is_own=False, markers="", read_tokens=call.read_tokens or None, write_tokens=call.write_tokens or None
        )
        for call in clock_between(5, 16, 16, provider)
    ]
    assert [alert.cause for alert in findings(calls)] == ["system_changed"]


def test_an_alert_from_before_its_site_had_a_name_is_kept_after_a_restart():
    calls = [call._replace(is_own=False, call_site=None) for call in clock_between(0, 12, 12)]
    watch = CacheWatch(PRICES, 1.0)
    watch.observe(calls, 0)
    ((key, finding),) = watch.observe([], 9).items()
    alert = Alert(id="1", key=key, state="firing", fired_at=finding.last_seen, **dict(finding))
    watch = CacheWatch(PRICES, 1.0, [alert])
    watch.observe([call._replace(call_site="plan") for call in calls], 0)
    assert list(watch.observe([], 9)) == [key]


def worked_turn(**fields):
    (call,) = clock_between(0, 0, 1)
    opus = {"request_model": "claude-opus-5", "served_model": "claude-opus-5", "input_tokens": 13_000}
    return call._replace(**opus | fields)


def test_the_worked_prices():
    """12,000 tokens of prefix, 1,000 new ones, and 300 of output, which cost $0.0075."""
    request = Request(worked_turn())
    warm, uncached, writing, for_an_hour = (
        savings.cost(PRICES, request, read=read, written=written, lifetime=lifetime) + 0.0075
        for read, written, lifetime in ((12_000, 0, ""), (0, 0, ""), (0, 12_000, ""), (0, 12_000, "1h"))
    )
    assert (warm, uncached, writing, for_an_hour) == pytest.approx((0.0185, 0.0725, 0.0875, 0.1325))
    assert round(writing / warm, 1) == 4.7


def test_a_prefix_that_changes_once_a_minute_wastes_the_write_less_the_read():
    start = worked_turn().start_ns
    calls = [
        worked_turn(
            **{name: getattr(call, name) for name in ("hashes", "span_id", "heads")},
            start_ns=start + minute * 60 * 10**9,
            end_ns=start + (minute * 60 + 1) * 10**9,
            read_tokens=0,
            write_tokens=12_000,
        )
        for minute, call in enumerate(clock_between(0, 10, 10))
    ]
    (alert,) = findings(calls)
    assert alert.usd_per_day == pytest.approx((0.0875 - 0.0185) * 1440)


@pytest.mark.parametrize(("prefix_characters", "fires"), [(48_000, True), (2400, False)])
def test_six_calls_an_hour_fire_only_where_a_longer_lifetime_saves_a_dollar_a_day(prefix_characters, fires):
    shape = traffic.SINGLE._replace(system_characters=(prefix_characters, prefix_characters + 1), marks=(("system",),))
    turns = traffic.turns("anthropic", lambda turn: setattr(turn, "model", "claude-opus-5"), 2000, 3, shape)
    for earlier, turn in zip(turns, turns[1:], strict=False):  # noqa: RUF007
        turn.at = earlier.at + 1 + turn.draw.expovariate(1 / 600)
    calls = list(traffic.as_calls(turns))
    assert sum(bool(call.read_tokens) for call in calls) / len(calls) == pytest.approx(0.39, abs=0.03)
    alerts = [alert for alert in findings(calls[:60]) if alert]
    assert [(alert.cause, '"1h"' in alert.fix) for alert in alerts] == [("expired", True)] * fires


def test_a_break_on_an_unpriced_model_has_no_dollars():
    calls = [call._replace(request_model="claude-new", served_model="claude-new") for call in clock_between(0, 12, 12)]
    (alert,) = findings(calls)
    assert (alert.usd_per_day, "no price" in alert.basis) == (None, True)


def test_misses_that_nothing_explains_take_the_providers_reason():
    lost = {"read_tokens": 0, "write_tokens": 1500}
    calls = [call._replace(**lost) for call in clock_between(0, 0, 12)]
    assert [alert.cause for alert in findings(calls)] == ["unknown"]
    (alert,) = findings(call._replace(miss_reason="tools_changed") for call in calls)
    assert (alert.cause, alert.provider_reason) == ("tools_changed", "tools_changed")


def test_a_call_that_is_sent_again_counts_once():
    assert list(findings(call for call in clock_between(0, 9, 9) for _ in range(3))) == []


@pytest.mark.parametrize(
    ("model", "minimum"),
    [
        *(("claude-opus-5-5", 512), ("claude-sonnet-5-5", 512), ("claude-sonnet-5-20260101", 1024)),
        *(("anthropic/claude-4.6-sonnet", 1024), ("claude-opus-4-8", 1024), ("claude-opus-4-7", 2048)),
        *(("us.anthropic.claude-haiku-4-5-20251001-v1:0", 4096), ("claude-opus-4-6", 4096), ("gpt-5-mini", 1024)),
    ],
)
def test_minimum_prefixes(model, minimum):
    assert caching_of(model).minimum_tokens == minimum


NUMBERS = st.lists(st.integers(-2, 9) | st.integers(), min_size=6, max_size=8).map(lambda all: ",".join(map(str, all)))
ODD = st.fixed_dictionaries(
    {},
    optional={
        **{name: st.text(max_size=40) for name in ("hashes", "heads", "parameters", "request_model")},
        **{name: st.none() | st.integers(0, 10**10) for name in ("read_tokens", "write_tokens")},
        "input_tokens": st.integers(0, 10**10),
        "layout": NUMBERS,
        "markers": st.sampled_from(["", "x", "-5:1h", "99:", "0:1h,3:zzz"]),
        "is_own": st.booleans(),
    },
)
BROKEN = clock_between(3, 25, 25)


@given(ODD, st.integers(1, 3))
def test_no_senders_attributes_stop_the_watch_for_others(odd, every):
    watch = CacheWatch(PRICES, 1.0)
    strange = [call._replace(service="odd", **(odd if at % every == 0 else {})) for at, call in enumerate(BROKEN)]
    watch.observe([*strange, *BROKEN], 0)
    assert "shop" in [finding.service for finding in watch.observe([], 9).values() if finding]
