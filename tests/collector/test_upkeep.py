"""Retention, erasure and repricing."""

import json
import time

import pytest

from spangate.models import Period, TraceQuery
from spangate_collector.app import Collector
from spangate_collector.config import Config, Retention
from spangate_collector.upkeep.retention import apply_retention
from tests.support.local import all_content, client_of, count, post, post_request, totals
from tests.support.otlp import SECOND, call, event, key_values, logs, request, span
from tests.support.processes import eventually

SYSTEM = {"gen_ai.system_instructions": json.dumps([{"type": "text", "content": "A shared prompt"}])}


def days_ago(days):
    return time.time_ns() - days * 86_400 * SECOND


def wordy(words, attributes=None, **options):
    """A call and a log record, with `words` in every place that can hold text."""
    theirs = {"openinference.span.kind": "LLM", "input.value": f"{words} original", "unknown": words, "tries": 2}
    one = call({**SYSTEM, **theirs, **(attributes or {})}, ask=words, status={"message": words}, **options)
    one.events.add(name="exception", attributes=key_values({"exception.message": words}))
    result = {"gen_ai.evaluation.name": "fine", "gen_ai.evaluation.explanation": f"{words} judged", "note": words}
    return one, logs("shop", event("gen_ai.evaluation.result", one, result))


def store(local, words, attributes=None, **options):
    one, records = wordy(words, attributes, **options)
    assert post(local, one).content == post_request(local, records).content == b""
    return one


def everything(local):
    tables = (repr(local.database.table(f"SELECT * FROM {table}").to_pydict()) for table in ("spans", "events"))
    return all_content(local).decode() + "".join(tables)


@pytest.mark.any_store
def test_content_expires_before_figures_and_newer_content_stays_whole(local):
    _, middling, fresh = (
        store(local, words, start=days_ago(days)) for words, days in (("ancient", 40), ("middling", 10), ("fresh", 6))
    )
    apply_retention(local.database, Retention())
    assert totals(local).spans == 3
    for _ in range(2):
        apply_retention(local.database, Retention(days=30, content_days=7))
    assert (totals(local).spans, totals(local).cost_usd) == (2, 0.0023)
    assert [words for words in ("ancient", "middling", "fresh") if words in everything(local)] == ["fresh"]
    (old,), (new,) = (local.queries.trace(one.trace_id.hex()).spans for one in (middling, fresh))
    assert (old.content_state, old.input, old.attributes, old.scores[0].name) == ("expired", None, {"tries": 2}, "fine")
    assert (new.system[0]["content"], new.scores[0].explanation) == ("A shared prompt", "fresh judged")
    assert client_of(local).get("/api/export").status_code == 200


def test_the_collector_applies_retention_by_itself(location):
    with Collector(location, Config()) as local:
        post(local, call(start=days_ago(9)), call())
    with Collector(location, Config(retention={"days": 7})) as local:
        eventually(lambda: totals(local).spans == 1)


@pytest.mark.parametrize("by", ["user_id", "session_id", "trace_id"])
def test_erasure_removes_the_content_too_and_nobody_elses(local, by):
    name = "o'brien \\ {x}"
    top = store(local, "private top", start=days_ago(1))
    labels = {"user.id": name, "gen_ai.conversation.id": name, "gen_ai.response.id": "r"}
    store(local, "private words", labels, parent=top)
    by_id = {"gen_ai.evaluation.name": "n", "gen_ai.response.id": "r", "gen_ai.evaluation.explanation": "private note"}
    post_request(local, logs("judge", event("gen_ai.evaluation.result", None, by_id)))
    other = store(local, "other words", {"user.id": "other"})
    before = local.queries.trace(other.trace_id.hex())

    erasure = {by: top.trace_id.hex() if by == "trace_id" else name}
    erased = client_of(local).post("/api/erase", json=erasure).json()
    assert (erased["traces"], erased["spans"]) == (1, 2)
    assert ("private" in everything(local), "brien" in everything(local), count(local, "events")) == (False, False, 1)
    assert local.queries.trace(other.trace_id.hex()) == before
    assert client_of(local).post("/api/erase", json=erasure).json() == {"traces": 0, "spans": 0, "contents": 0}

    # The collector must not think that it still has the erased text.
    again = store(local, "private words")
    assert local.queries.trace(again.trace_id.hex()).input_preview == "private words"


def test_a_run_that_serves_several_users_keeps_the_others(local):
    top = span()
    for user in ("ann", "bob"):
        store(local, f"words of {user}", {"user.id": user}, parent=top)
    client_of(local).post("/api/erase", json={"user_id": "ann"})
    assert [user for user in ("ann", "bob") if f"of {user}" in everything(local)] == ["bob"]
    assert local.queries.traces(TraceQuery(user_id="bob")).traces[0].totals.spans == 1


@pytest.mark.any_store
def test_erasure_reaches_twins_earlier_versions_and_labels_on_logs_and_resources(local):
    same = {"gen_ai.response.id": "r"}
    theirs = span("their request", seconds=9)
    post(local, theirs, call(same, ask="private twin", parent=theirs), scope="other")
    post(local, call(same, ask="same id, another hour", start=days_ago(0) - 3600 * SECOND), scope="other")
    ours = call({**same, "user.id": "ann"}, ask="private first version")
    later = call(
        {**same, "user.id": "ann"},
        ask="private",
        start=ours.start_time_unix_nano,
        seconds=2,
        trace_id=ours.trace_id,
        span_id=ours.span_id,
    )
    post(local, ours, later)
    post(local, logged := call(ask="private logged"))
    post_request(local, logs("shop", event("gen_ai.user.message", logged, {"user.id": "ann"}, "private event")))
    by_resource = request("shop", call(ask="private resource"))
    by_resource.resource_spans[0].resource.attributes.extend(key_values({"user.id": "ann"}))
    post_request(local, by_resource)
    assert client_of(local).post("/api/erase", json={"user_id": "ann"}).json()["spans"] == 4
    assert ("private" in everything(local), "another hour" in everything(local), totals(local).spans) == (
        False,
        True,
        2,
    )


@pytest.mark.any_store
def test_unpriced_models_are_listed_and_repricing_reaches_history(location):
    custom = {"gen_ai.response.model": "local-7b"}
    repeated = {"spangate.result.id": "r"}
    with Collector(location, Config()) as local:
        post(local, call(custom, start=days_ago(50)), kept := call(custom), call(repeated), call(repeated))
        (row,) = local.queries.unpriced(Period()).models
        assert (row.model, row.calls, "not in the price table" in row.reason) == ("local-7b", 2, True)
        assert client_of(local).post("/api/reprice", json={}).json()["changed"] == 0
    rules = [
        {"model": "local-*", "input": 1, "cache_read": 0.5, "output": 10},
        {"model": "gpt-*", "discount_percent": 20},
    ]
    with Collector(location, Config(prices=rules)) as local:
        before, content = totals(local), local.queries.trace(kept.trace_id.hex()).spans[0].input
        preview = client_of(local).post("/api/reprice", json={"dry_run": True}).json()
        assert totals(local) == before
        assert client_of(local).post("/api/reprice", json={}).json() == preview
        assert (preview["calls"], preview["changed"], preview["unpriced_before"], preview["cost_usd_after"]) == (
            3,
            3,
            2,
            0.02092,
        )
        assert (totals(local).cost_usd, totals(local).spans, totals(local).model_calls) == (0.02092, 4, 3)
        (repriced,) = local.queries.trace(kept.trace_id.hex()).spans
        assert (repriced.price_source, repriced.input, local.queries.unpriced(Period()).models) == (
            "custom/local-*",
            content,
            [],
        )
