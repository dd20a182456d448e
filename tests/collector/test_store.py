"""The store itself, opened in this process."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

import spangate
from spangate.models import UsageQuery
from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.errors import CannotStart, Unavailable
from spangate_collector.ingest import intake
from spangate_collector.store import migrate
from tests.support.local import count, post
from tests.support.otlp import call, send
from tests.support.processes import Server


@pytest.mark.any_store
def test_one_batch_twice_changes_no_figure_before_or_after_a_merge(local):
    spans = [call(), call({"spangate.result.id": "r"}), call({"spangate.result.id": "r"})]
    post(local, *spans)
    once = local.queries.usage(UsageQuery())
    assert (once.totals.spans, once.totals.model_calls) == (3, 2)
    post(local, *spans)
    assert local.queries.usage(UsageQuery()) == once
    local.database.upkeep.execute(f"OPTIMIZE TABLE spans{'_local' if local.database.location.cluster else ''} FINAL")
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
        patch.setattr(local.database.ingest, "insert", fail)
        response = post(local, one)
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert post(local, one).status_code == 200
    assert local.queries.trace(one.trace_id.hex()).input_preview == "Keep me"


def test_a_slow_store_makes_senders_wait_their_turn_outside(local, monkeypatch):
    monkeypatch.setattr(intake, "MAX_PENDING_BYTES", 100_000)
    stuck, release, insert = Event(), Event(), local.database.ingest.insert
    monkeypatch.setattr(
        local.database.ingest, "insert", lambda *arguments: (stuck.set(), release.wait(), insert(*arguments))
    )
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


@pytest.mark.parametrize("statements", [1, 7])
@pytest.mark.any_store
def test_a_migration_that_was_interrupted_is_finished_by_the_next_start(location, monkeypatch, statements):
    def run(connections, script, run=migrate._run):
        nonlocal statements
        for statement in script.split(";\n"):
            if (statements := statements - 1) < 0:
                raise KeyboardInterrupt
            run(connections, statement)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(migrate, "_run", run)
        Collector(location, Config())
    with Collector(location, Config()) as collector:
        assert post(collector, one := call()).status_code == 200
        assert collector.queries.trace(one.trace_id.hex()).totals.model_calls == 1


def test_a_store_from_a_later_version_is_refused(location):
    with Collector(location, Config()) as collector:
        collector.database.upkeep.execute("INSERT INTO schema_migrations (version) SELECT 999")
    with pytest.raises(CannotStart, match="schema version 999"):
        Collector(location, Config())
