"""The store itself, opened in this process."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from starlette.testclient import TestClient

import spangate
from spangate.models import UsageQuery
from spangate_collector.app import Collector
from spangate_collector.errors import CannotStart, Unavailable
from spangate_collector.store import migrate
from spangate_collector.web import otlp
from tests.support.otlp import PROTOBUF, call, request, send
from tests.support.processes import Server


@pytest.fixture
def local(tmp_path):
    with Collector(tmp_path / "store") as collector:
        yield collector


def post(collector, *spans):
    body = request("shop", *spans).SerializeToString()
    return TestClient(collector.app, "http://localhost").post("/v1/traces", content=body, headers=PROTOBUF)


def count(collector, table):
    return collector.database.rows(f"SELECT count() AS n FROM {table}")[0]["n"]


def test_one_batch_twice_changes_no_figure_before_or_after_a_merge(local):
    spans = [call(), call({"spangate.result.id": "r"}), call({"spangate.result.id": "r"})]
    local.database.execute("SYSTEM STOP MERGES spans")
    post(local, *spans)
    once = local.queries.usage(UsageQuery())
    assert (once.totals.spans, once.totals.model_calls) == (3, 2)
    post(local, *spans)
    assert count(local, "spans") > 6
    assert local.queries.usage(UsageQuery()) == once
    local.database.execute("SYSTEM START MERGES spans")
    local.database.execute("OPTIMIZE TABLE spans FINAL")
    assert (count(local, "spans"), local.queries.usage(UsageQuery())) == (3, once)


def test_a_history_that_is_sent_on_every_turn_is_stored_once(local):
    history = [{"role": "user", "parts": [{"type": "text", "content": f"turn {number}"}]} for number in range(20)]
    system = json.dumps([{"type": "text", "content": "Be brief."}])
    for turn in range(1, 21):
        post(local, call({"gen_ai.input.messages": json.dumps(history[:turn]), "gen_ai.system_instructions": system}))
    assert count(local, "contents") == 21


def test_a_failed_write_is_a_503_and_the_retry_stores_everything(local, monkeypatch):
    def fail(table, data):
        raise Unavailable("the disk is full")

    one = call(ask="Keep me")
    with monkeypatch.context() as patch:
        patch.setattr(local.database, "insert", fail)
        response = post(local, one)
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert post(local, one).status_code == 200
    assert local.queries.trace(one.trace_id.hex()).input_preview == "Keep me"


def test_a_slow_store_makes_senders_wait_their_turn_outside(local, monkeypatch):
    monkeypatch.setattr(otlp, "MAX_PENDING_BYTES", 150_000)
    stuck, release, insert = Event(), Event(), local.database.insert
    monkeypatch.setattr(local.database, "insert", lambda *arguments: (stuck.set(), release.wait(), insert(*arguments)))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(post, local, call(ask="x" * 60_000))
        stuck.wait()
        assert post(local, call(ask="y" * 60_000)).status_code == 503
        release.set()
        assert first.result().status_code == 200
    assert post(local, call(ask="y" * 60_000)).status_code == 200


def test_what_was_acknowledged_survives_kill_9(tmp_path):
    one = call(ask="Still here")
    with Server(tmp_path) as server:
        send(server.url, "shop", one)
        server.process.kill()
    with Server(tmp_path) as server, spangate.Client(server.url) as client:
        assert client.trace(one.trace_id.hex()).input_preview == "Still here"


def test_a_migration_that_was_interrupted_is_finished_by_the_next_start(tmp_path, monkeypatch):
    def halfway(client, script, run=migrate._run):
        run(client, script.partition(";\n")[0])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(migrate, "_run", halfway)
        Collector(tmp_path)
    with Collector(tmp_path) as collector:
        assert post(collector, call()).status_code == 200


def test_a_store_from_a_later_version_is_refused(tmp_path):
    with Collector(tmp_path) as collector:
        collector.database.execute("INSERT INTO schema_migrations (version) SELECT 999")
    with pytest.raises(CannotStart, match="schema version 999"):
        Collector(tmp_path)
