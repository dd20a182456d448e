"""Cache alerts from end to end: the real clients, the SDK and a collector with no settings."""

import json
import time
from contextlib import ExitStack, contextmanager

import pytest

import spangate
from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.store.location import Server
from spangate_collector.upkeep import roster
from spangate_evals.alerts import AlertSettings, Watcher
from spangate_evals.alerts.cache import watch
from tests.support import otlp, traffic
from tests.support.cache_watch import alerts_of
from tests.support.caches import Caches
from tests.support.local import client_of, post
from tests.support.processes import eventually
from tests.support.providers import claude, gpt

POLICY = traffic.text("policy", 8000)


def asker(provider):
    if provider == "anthropic":
        client = claude(Caches())
        return lambda system: client.messages.create(
            model="claude-opus-5",
            max_tokens=99,
            system=[{"type": "text", "text": system, **traffic.MARKER}],
            messages=[{"role": "user", "content": "Hello"}],
        )
    client = gpt(Caches())
    return lambda system: client.chat.completions.create(
        model="gpt-5.6-terra", messages=[{"role": "system", "content": system}, {"role": "user", "content": "Hello"}]
    )


def break_the_cache(stored, ask, **settings):
    stored.init(release="1", **settings)
    for _ in range(5):
        ask(POLICY)
    assert spangate.flush()
    stored.init(release="2", **settings)
    for second in range(10):
        ask(f"It is 12:00:{second:02}.\n{POLICY}")
    (alert,) = eventually(lambda: stored.api.alerts(service=stored.service).alerts)
    return alert


@pytest.mark.parametrize(("provider", "block"), [("anthropic", "system[0]"), ("openai", "messages[0] (system)")])
def test_a_clock_fires_one_alert_that_resolves_by_itself(stored, provider, block):
    ask = asker(provider)
    alert = break_the_cache(stored, ask)
    assert (alert.kind, alert.state, alert.cause, alert.block) == ("cache_break", "firing", "system_changed", block)
    assert "-It is 12:00:08.\n+It is 12:00:09.\n" in alert.diff
    assert (alert.release, alert.stamps[0].before, alert.subject.endswith("<lambda>")) == ("2", "1", True)
    assert alert.usd_per_day > 0
    assert stored.api.trace(alert.trace_id).service == stored.service
    for _ in range(10):
        ask(POLICY)
    (resolved,) = eventually(lambda: stored.api.alerts(service=stored.service, state="resolved").alerts)
    assert [one.id for one in stored.api.alerts(service=stored.service).alerts] == [alert.id] == [resolved.id]


def test_with_content_off_it_still_names_the_block(stored):
    alert = break_the_cache(stored, asker("anthropic"), capture_content=False)
    assert (alert.cause, alert.block, alert.diff) == ("system_changed", "system[0]", None)


def foreign_calls(parent, count, system):
    usage = {"gen_ai.usage.cache_read.input_tokens": 0, "gen_ai.usage.cache_creation.input_tokens": 12_000}
    claude = {"gen_ai.provider.name": "anthropic", "gen_ai.response.model": "claude-opus-5", **usage}
    return [
        otlp.call(
            claude | {"gen_ai.system_instructions": json.dumps([{"type": "text", "content": system(number)}])},
            parent=parent,
            start=parent.start_time_unix_nano + number * otlp.SECOND,
            seconds=0.5,
        )
        for number in range(count)
    ]


def with_a_clock(number):
    return f"{POLICY}\nNow: 2027-01-04T10:00:{number:02}Z"


def test_another_senders_call_site_is_its_parent_span_even_when_that_comes_late(collector, service):
    now = time.time_ns() - 60 * otlp.SECOND
    plan, write = (otlp.span(name, start=now, seconds=40) for name in ("plan", "write"))
    calls = foreign_calls(plan, 12, with_a_clock)
    otlp.send(collector.url, service, *calls[:6])
    time.sleep(1.5)
    otlp.send(collector.url, service, plan, *calls[6:])
    otlp.send(collector.url, service, write, *foreign_calls(write, 10, lambda number: f"Write. {with_a_clock(number)}"))
    eventually(lambda: len(collector.client.alerts(service=service).alerts) == 2)
    alerts = collector.client.alerts(service=service).alerts
    assert {(alert.subject, alert.cause) for alert in alerts} == {
        (f"{name} > claude-opus-5", "system_changed") for name in ("plan", "write")
    }
    assert all("+Now: 2027-01-04T10:00:" in alert.diff for alert in alerts)


def test_imported_history_and_offline_runs_wake_nobody(collector, service):
    old, fresh = (otlp.span(start=time.time_ns() - hours * 3600 * otlp.SECOND, seconds=40) for hours in (30, 1))
    offline = foreign_calls(fresh, 12, with_a_clock)
    for call in offline:
        call.attributes.add(key="spangate.source").value.string_value = "offline"
    otlp.send(collector.url, service, old, fresh, *offline, *foreign_calls(old, 12, with_a_clock))
    otlp.send(collector.url, f"{service}-live", fresh, *foreign_calls(fresh, 12, with_a_clock))
    eventually(lambda: collector.client.alerts(service=f"{service}-live").alerts)
    assert collector.client.alerts(service=service).alerts == []


def test_two_collectors_fire_one_alert_that_the_survivor_resolves_and_erasure_takes_its_diff(database_url, monkeypatch):
    monkeypatch.setattr(roster, "BEAT_SECONDS", 0.3)
    monkeypatch.setattr(watch, "SETTLE_SECONDS", 0)
    parent = otlp.span("plan", start=time.time_ns() - 60 * otlp.SECOND, seconds=50)
    calls = foreign_calls(parent, 24, lambda number: with_a_clock(min(number, 11)))
    for call in calls[12:]:
        values = {one.key: one.value for one in call.attributes}
        values["gen_ai.usage.cache_read.input_tokens"].int_value = 12_000
        values["gen_ai.usage.cache_creation.input_tokens"].int_value = 0

    @contextmanager
    def started():
        with Collector(Server(database_url), Config()) as one, Watcher(one.feed, AlertSettings(), one.prices, ""):
            yield one

    with ExitStack() as others:
        with started() as leader:
            other = others.enter_context(started())
            post(leader, parent, *calls[:6])
            post(other, *calls[6:12])
            (alert,) = eventually(lambda: alerts_of(other))
        post(other, *calls[12:])
        eventually(lambda: alerts_of(other, state="resolved"))
        assert [(one.id, "Now: " in one.diff) for one in alerts_of(other)] == [(alert.id, True)]
        client_of(other).post("/api/erase", json={"trace_id": alert.trace_id})
        assert ["Now: " in one.model_dump_json() for one in alerts_of(other)] == [False]
