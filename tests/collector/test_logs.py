"""Content and evaluation results that arrive as logs join their spans."""

import json

import pytest

from spangate_collector.ingest.otlp import LOGS
from tests.support.otlp import call, event, http, key_values, send, send_logs
from tests.support.providers import said

DETAILS = "gen_ai.client.inference.operation.details"


def bare_call(attributes=None):
    one = call(attributes)
    del one.attributes[[pair.key for pair in one.attributes].index("gen_ai.input.messages")]
    return one


def turn(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


@pytest.mark.parametrize("first", ["log", "span"])
def test_content_joins_its_span_in_either_order_and_can_be_searched(collector, stored, first):
    one = bare_call()
    content = {"gen_ai.input.messages": [turn("user", "A needle")], "gen_ai.output.messages": [turn("assistant", "Hi")]}
    steps = [lambda: send_logs(collector.url, stored.service, event(DETAILS, one, content, time_unix_nano=0))] * 2
    steps.insert(0 if first == "span" else 2, lambda: send(collector.url, stored.service, one))
    for step in steps:
        step()
    found = stored.span()
    assert (found.input, said(found), stored.totals().model_calls) == ([turn("user", "A needle")], "Hi", 1)
    assert len(stored.api.traces(service=stored.service, search="needle").traces) == 1


def test_content_given_both_ways_is_shown_once(collector, stored):
    send(collector.url, stored.service, one := call())
    send_logs(collector.url, stored.service, event(DETAILS, one, {"gen_ai.input.messages": [turn("user", "Hello")]}))
    assert stored.span().input == [turn("user", "Hello")]


@pytest.mark.parametrize("carrier", ["logs", "span events"])
def test_one_event_for_each_message(collector, stored, carrier):
    one = bare_call()
    words = [("system", "Be brief."), ("user", "Yes"), ("assistant", "Sure?"), ("user", "Yes")]
    if carrier == "logs":
        records = [event(f"gen_ai.{role}.message", one, body={"content": text}) for role, text in words]
        records.append(event("", one, {"event.name": "gen_ai.choice"}, body={"message": {"content": "Hi"}}))
        for _ in range(2):
            send_logs(collector.url, stored.service, *records)
    else:
        for role, text in words:
            one.events.add(name=f"gen_ai.{role}.message", attributes=key_values({"content": text}))
        one.events.add(name="gen_ai.choice", attributes=key_values({"message": "Hi"}))
    send(collector.url, stored.service, one)
    found = stored.span()
    assert (found.input, said(found)) == ([turn(*pair) for pair in words], "Hi")


@pytest.mark.any_store
def test_evaluation_results_join_by_span_or_by_response_id(collector, stored):
    one = call({"gen_ai.response.id": stored.service})
    by_span = {
        "gen_ai.evaluation.name": "helpful",
        "gen_ai.evaluation.score.value": 4,
        "gen_ai.evaluation.explanation": "Clear.",
    }
    by_id = {
        "gen_ai.evaluation.name": "safe",
        "gen_ai.evaluation.score.label": "pass",
        "gen_ai.response.id": stored.service,
    }
    results = [event("gen_ai.evaluation.result", one, by_span), event("gen_ai.evaluation.result", None, by_id)]
    send_logs(collector.url, "a-judge", *results)
    send(collector.url, stored.service, one)
    assert [tuple(dict(score).values()) for score in stored.span().scores] == [
        ("helpful", 4, None, "Clear."),
        ("safe", None, "pass", None),
    ]
    assert "Clear." in http.get(f"{collector.url}/traces/{one.trace_id.hex()}").text


def test_json_logs(collector, stored):
    send(collector.url, stored.service, one := call())
    name = {"key": "gen_ai.evaluation.name", "value": {"stringValue": "helpful"}}
    record = {
        "traceId": one.trace_id.hex(),
        "spanId": one.span_id.hex(),
        "eventName": "gen_ai.evaluation.result",
        "attributes": [name],
    }
    body = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]})
    assert (
        http.post(f"{collector.url}/v1/logs", content=body, headers={"content-type": "application/json"}).json() == {}
    )
    assert stored.span().scores[0].name == "helpful"


def test_other_logs_are_declined_and_the_sender_is_told(collector, service):
    reply = send_logs(collector.url, service, event("", call(), body="GET /health 200"), event(DETAILS))
    partial = LOGS.response.FromString(reply.content).partial_success
    assert (partial.rejected_log_records, "only GenAI events" in partial.error_message) == (2, True)
