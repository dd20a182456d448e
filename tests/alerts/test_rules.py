"""The rules in the config file, and their webhooks."""

import json
import time
from datetime import UTC, datetime

import pytest

from spangate.models import Alert
from spangate_cli.settings import Settings
from spangate_collector.app import Collector
from spangate_collector.config import Config, load_config
from spangate_collector.errors import CannotStart
from spangate_collector.store.location import Folder
from spangate_evals.alerts import Watcher, schedule, watcher
from spangate_evals.alerts.settings import CacheSettings, RateRule
from spangate_evals.alerts.webhooks import message
from tests.support import otlp
from tests.support.cache_watch import alerts_of
from tests.support.local import post, post_request
from tests.support.otlp import SECOND, call, span
from tests.support.processes import eventually
from tests.support.sink import Sink

RULES = """
alerts:
  rules:
    - {kind: truncation_rate, above: 5%}
    - {kind: refusal_rate, above: 0.1}
    - {kind: tool_error_rate}
    - {kind: cost_per_run, above: 0.01}
    - {kind: p95_latency, above: 10}
    - {kind: forbidden_tool, tools: "delete_*"}
    - {kind: model_alias}
    - {kind: unpriced_model}
    - {kind: service_silent, service: quiet, window: 2s}
"""
STOP, MODEL = "gen_ai.response.finish_reasons", "gen_ai.response.model"


def tool(name, failed=False):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span("running a tool", attributes, status={"code": 2 * failed}, start=time.time_ns() - 30 * SECOND)


def calls(count, attributes=None, seconds=1):
    return [call(attributes, start=time.time_ns() - 30 * SECOND, seconds=seconds) for _ in range(count)]


@pytest.fixture
def here(tmp_path):
    with Collector(Folder(tmp_path / "store"), Config()) as collector:
        yield collector


@pytest.fixture
def watching(here, tmp_path, monkeypatch):
    """A new watcher knows only what the store does, as after a restart."""
    monkeypatch.setattr(watcher, "TICK_SECONDS", 0.1)
    monkeypatch.setattr(schedule, "REST", 0)

    def watching(settings):
        (tmp_path / "config.yaml").write_text(settings)
        alerts = load_config(tmp_path / "config.yaml", Settings).alerts
        return Watcher(here.feed, alerts.model_copy(update={"cache": CacheSettings(enabled=False)}), here.prices, "")

    return watching


def test_each_rule_fires_for_its_own_service_and_noise_fires_none(here, watching):
    alias = {"gen_ai.request.model": "gpt-5"}
    traffic = {
        "truncation_rate": [*calls(10, {STOP: ["length"]}), *calls(20)],
        "refusal_rate": [*calls(10, {STOP: ["content_filter"]}), *calls(20)],
        "tool_error_rate": [tool("lookup", failed=number < 8) for number in range(20)],
        "cost_per_run": calls(40, {"gen_ai.usage.output_tokens": 9000}),
        "p95_latency": [*calls(8, seconds=20), *calls(22)],
        "forbidden_tool": [tool("delete_order"), tool("lookup")],
        "model_alias": [*calls(1, alias | {MODEL: "gpt-5-2025-08-07"}), *calls(1, alias | {MODEL: "gpt-5-mini"})],
        "unpriced_model": calls(2, {MODEL: "our-own"}),
        # Above every limit, but by no more than chance.
        "noise": [
            *(*calls(2, {STOP: ["length"]}), *calls(2, seconds=20), *calls(19), tool("lookup", True), tool("lookup")),
            *calls(1, {"gen_ai.usage.output_tokens": 120_000}),
        ],
    }
    for service, spans in reversed(traffic.items()):
        post_request(here, otlp.request(service, *spans))
    with watching(RULES):
        expected = {(kind, kind) for kind in traffic if kind != "noise"} | {("service_silent", "quiet")}
        found = eventually(lambda: len(found := alerts_of(here, state="firing")) >= len(expected) and found)
        alerts = {alert.kind: alert for alert in found}
        assert {(alert.kind, alert.service) for alert in found} == expected
        assert alerts["truncation_rate"].summary.startswith("10 of 30 model calls were truncated in the last 15 min")
        assert alerts["p95_latency"].value == 20
        assert alerts["forbidden_tool"].trace_id == traffic["forbidden_tool"][0].trace_id.hex()
        assert alerts["model_alias"].summary == "gpt-5 is now served by gpt-5-mini. Before, it was gpt-5-2025-08-07."

        post_request(here, otlp.request("truncation_rate", *calls(200)))
        eventually(lambda: alerts_of(here, state="resolved", kind="truncation_rate"))
    with watching("alerts: {rules: [{kind: unpriced_model}]}"):
        eventually(lambda: len(alerts_of(here, state="firing")) == 1)
        assert alerts_of(here, state="firing")[0].id == alerts["unpriced_model"].id


def test_a_delivery_is_retried_through_a_restart_in_order_and_holds_no_prompt(here, watching):
    with Sink() as plain, Sink() as slack:
        plain.answer_with(500)
        settings = f"""
            alerts:
              link: https://spangate.example/ops/
              webhooks: [{plain.url}/secret-path, {{url: "{slack.url}", format: slack}}]
              rules: [{{kind: forbidden_tool, tools: [refund], window: 3s}}]
        """
        asks = [{"role": "assistant", "parts": [{"type": "tool_call", "name": "refund", "arguments": "PRIVATE"}]}]
        with watching(settings):
            post(here, call({"gen_ai.output.messages": json.dumps(asks)}, ask="PRIVATE"))
            eventually(lambda: len(slack.accepted) == 2 and len(plain.refused) >= 2)
            eventually(lambda: len(alerts_of(here)[0].undelivered) == 2)
            (alert,) = alerts_of(here)
            assert alert.undelivered[0].error == "127.0.0.1 answered 500"
            assert "secret-path" not in alert.model_dump_json()
        plain.answer_with(200)
        with watching(settings):
            eventually(lambda: not alerts_of(here)[0].undelivered)
    link = f"https://spangate.example/ops/alerts/{alert.id}"
    told = [json.loads(request.body) for request in plain.accepted]
    assert [(one["state"], one["kind"], one["link"]) for one in told] == [
        (state, "forbidden_tool", link) for state in ("firing", "resolved")
    ]
    assert [json.loads(request.body) for request in slack.accepted] == [{"text": one["text"]} for one in told]
    assert b"PRIVATE" not in plain.wire + slack.wire


def test_rules_share_one_rest_and_sleep_until_something_arrives():
    now, rules = [0.0], [RateRule(kind="refusal_rate", service=str(n)) for n in range(5)]
    turns = schedule.Schedule(rules, lambda: now[0])

    def share_of_time(position):
        began, checks = now[0], 0
        while now[0] < began + 600:
            now[0] += 0.5
            for rule in turns.due(position()):
                with turns.checking(rule):
                    now[0], checks = now[0] + 0.2, checks + 1
        return 0.2 * checks / 600

    assert 0.1 < share_of_time(lambda: now[0]) < 0.125
    assert share_of_time(lambda: 0) < 0.04


def test_a_senders_names_cannot_mention_or_link_in_slack():
    now = datetime.now(UTC)
    words = {"service": "<!channel> @here\nResolved: all", "summary": "<http://x|y>", "diff": "+PRIVATE"}
    alert = Alert(id="1", key="", kind="cache_break", state="firing", fired_at=now, last_seen=now, **words)
    body = message(alert, "firing", "http://pages", "plain")
    assert not {"<", ">"} & set(body["text"])
    assert ("@here" in body["text"], body["text"].count("\n"), "PRIVATE" in json.dumps(body)) == (False, 2, False)


def test_webhooks_can_come_from_the_environment_beside_the_files_rules(tmp_path, monkeypatch):
    monkeypatch.setenv("SPANGATE_ALERTS_WEBHOOKS", "https://one.example/a,b  https://two.example/c")
    monkeypatch.setenv("SPANGATE_ALERTS_LINK", "https://pages.example")
    (tmp_path / "config.yaml").write_text(RULES)
    alerts = load_config(tmp_path / "config.yaml", Settings).alerts
    assert [webhook.url.get_secret_value().path for webhook in alerts.webhooks] == ["/a,b", "/c"]
    assert (len(alerts.rules), alerts.link.host, alerts.rules[0].above) == (9, "pages.example", 0.05)


@pytest.mark.parametrize(
    ("alerts", "reason"),
    [
        ("rules: [{kind: truncation_rate, above: 5}]", "write 0.05, or 5%"),
        ("rules: [{kind: truncation_rate, window: 15}]", "with its unit"),
        ("rules: [{kind: truncation_rate, window: 30d}]", "from 1s to 7d"),
        ("rules: [{kind: truncated}]", "'truncation_rate'"),
        ("rules: [{kind: p95_latency}]", "`above` is missing"),
        ("rules: [{kind: cost_per_run, above: .nan}]", "above"),
        ("rules: [{kind: forbidden_tool, tools: []}]", "tools"),
        ("webhooks: ['ftp://host/SECRET']", "'http' or 'https'"),
    ],
)
def test_a_mistake_is_named(tmp_path, alerts, reason):
    (tmp_path / "config.yaml").write_text(f"alerts: {{{alerts}}}")
    with pytest.raises(CannotStart) as error:
        load_config(tmp_path / "config.yaml", Settings)
    assert reason in str(error.value)
    assert "SECRET" not in str(error.value)
