"""Failures of the store, several collectors on one, and what the status says."""

import os
import signal
import subprocess
import time

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from prometheus_client.parser import text_string_to_metric_families

import spangate
from benchmarks import faults
from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.store import location as locations
from spangate_collector.upkeep import roster, worker
from tests.support import local as in_process
from tests.support.otlp import PROTOBUF, call, export_over_grpc, http, request, send, span
from tests.support.processes import Bridge, Server, eventually


def post(server, *spans):
    return http.post(f"{server.url}/v1/traces", content=request("shop", *spans).SerializeToString(), headers=PROTOBUF)


def metrics_of(server):
    families = text_string_to_metric_families(http.get(f"{server.url}/metrics").text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_the_status_and_metrics_show_what_was_accepted_rejected_and_dropped(tmp_path, monkeypatch):
    service = 'a "quoted" \\ service'
    with Server(tmp_path / "store") as server:
        post(server, call(), call(), span(start=0))
        http.post(f"{server.url}/v1/traces", content=b"\xff", headers=PROTOBUF)
        spangate.init(server.url, service=service)
        monkeypatch.setattr("spangate._delivery.pipeline.MAX_QUEUE_BYTES", -1)
        for _ in range(3):
            spangate.tool(lambda: None)()
        assert not spangate.flush()
    with Server(tmp_path / "store") as server:
        post(server, call(), call(), span(start=0))
        http.post(f"{server.url}/v1/traces", content=b"\xff", headers=PROTOBUF)
        status, metrics = server.client.status(), metrics_of(server)
    assert (status.intake.accepted["traces"], status.intake.refused_requests) == (2, {"400": 1})
    assert status.store.sdk_dropped_spans == {service: 3}
    (reason,) = status.intake.rejected
    assert (
        metrics.items()
        >= {
            ("spangate_records_accepted_total", "traces"): 2,
            ("spangate_records_rejected_total", reason): 1,
            ("spangate_requests_refused_total", "400"): 1,
            ("spangate_sdk_dropped_spans_total", service): 3,
            ("spangate_store_up",): 1,
        }.items()
    )


def test_a_database_that_is_slow_or_away_gives_503_and_loses_nothing(tmp_path):
    calls = [call() for _ in range(3)]
    with Bridge(tmp_path) as bridge, Server(bridge.url) as server:
        assert post(server, calls[0]).status_code == 200
        bridge.process.send_signal(signal.SIGSTOP)
        slow = post(server, calls[1])
        bridge.process.kill()
        for response in (slow, post(server, calls[2])):
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        with pytest.raises(grpc.RpcError) as raised:
            export_over_grpc(server.grpc, request("shop", calls[2]).SerializeToString())
        retry = RetryInfo.FromString(dict(raised.value.trailing_metadata())["google.rpc.retryinfo-bin"])
        assert (raised.value.code(), retry.retry_delay.seconds) == (grpc.StatusCode.UNAVAILABLE, 1)
        assert http.get(f"{server.url}/healthz").status_code == http.get(server.url).status_code == 503
        assert "does not answer" in http.get(f"{server.url}/status").text
        assert metrics_of(server)["spangate_store_up",] == 0
        with Bridge(tmp_path, bridge.port):
            eventually(lambda: post(server, *calls).status_code == 200)
            assert server.client.usage().totals.model_calls == 3


def test_a_full_disk_gives_an_error_and_no_corruption(tmp_path):
    private = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    script = (
        f'mount -t tmpfs -o size=24m none "{tmp_path}" && head -c 16m /dev/zero > "{tmp_path}/ballast" && exec "$@"'
    )
    launcher = [*private, "sh", "-c", script, "sh"]
    if subprocess.run(["sh", "-c", 'exec "$@"', "sh", *launcher, "true"], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted here")
    with Server(tmp_path / "store", launcher=launcher) as server:
        stored = []
        while (response := post(server, one := call(ask=os.urandom(300_000).hex()))).status_code == 200:
            stored.append(one)
        assert (response.status_code, b"disk is full" in response.content, len(stored) > 3) == (503, True, True)
        assert server.client.usage().totals.model_calls == len(stored)
        os.unlink(f"/proc/{server.process.pid}/root{tmp_path}/ballast")  # noqa: PTH108
        eventually(lambda: post(server, one).status_code == 200)
        for kept in (*stored, one):
            assert len(server.client.trace(kept.trace_id.hex()).spans[0].input[0]["parts"][0]["content"]) == 600_000


def test_killing_the_collector_loses_nothing_and_counts_nothing_twice():
    result = faults.run(spans=8000, kills=2)
    assert (result.stored_spans, result.stored_tokens, result.dropped) == (8000, result.sent_tokens, 0)


def test_an_idle_collector_writes_nothing(tmp_path):
    def files():
        return {path for path in tmp_path.rglob("*") if path.is_file()}

    with Collector(locations.Folder(tmp_path), Config()) as local:
        in_process.post(local, call())
        eventually(lambda: in_process.count(local, "cursors"))
        before = files()
        time.sleep(4 * worker.BILLING_SECONDS)
        assert files() <= before
        assert (
            local.database.rows("SELECT name FROM system.tables WHERE database = 'system' AND engine LIKE '%MergeTree'")
            == []
        )


def test_collectors_share_a_server_and_one_does_the_background_work(database_url, monkeypatch):
    monkeypatch.setattr(roster, "BEAT_SECONDS", 0.2)
    passes, mark = [], worker.mark_repeats
    monkeypatch.setattr(worker, "mark_repeats", lambda *period: (passes.append(period), mark(*period))[1])
    with Collector(locations.Server(database_url), Config()) as first:
        second = Collector(locations.Server(database_url), Config())
        for local, scope in ((first, "a"), (second, "b")):
            in_process.post(
                local, call({"gen_ai.response.id": "r", "user.id": "ann"}, ask="Shared words", seconds=60), scope=scope
            )
        eventually(lambda: in_process.totals(second).model_calls == 1 and first.status().store.collectors == 2)
        assert {database for database, _, _ in passes} == {first.database}

        # The second must not go on believing that the erased text is stored.
        in_process.client_of(first).post("/api/erase", json={"user_id": "ann"})
        in_process.post(second, again := call(ask="Shared words"))
        assert first.queries.trace(again.trace_id.hex()).input_preview == "Shared words"
    with second:
        for scope in "ab":
            in_process.post(second, call({"gen_ai.response.id": "s"}, seconds=60), scope=scope)
        eventually(lambda: in_process.totals(second).model_calls == 2)
        assert second.roster.is_leader


def test_a_servers_password_is_never_printed(tmp_path, database_url):
    with Server(
        database_url.replace("//", "//default:s%40cret@") if "@" not in database_url else database_url
    ) as server:
        send(server.url, "shop", call())
        assert "cret" not in server.output + http.get(f"{server.url}/status").text
