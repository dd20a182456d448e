"""Large requests, decoded in other processes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.otlp import PROTOBUF, call, http, request, span
from tests.support.processes import Server, eventually


def decoders_of(server):
    return [child for child in psutil.Process(server.process.pid).children() if "spawn_main" in str(child.cmdline())]


def test_decoders_store_the_same_survive_a_death_and_end_with_the_collector(tmp_path):
    (tmp_path / "config.yaml").write_text("decoders: 1\nprices: [{model: '*', discount_percent: 50}]")
    with Server(tmp_path / "store", "--config", tmp_path / "config.yaml") as server:
        sent = []

        def post(body):
            return http.post(f"{server.url}/v1/traces", content=body, headers=PROTOBUF)

        def post_together():
            spans = [[call(ask=os.urandom(150).hex()) for _ in range(200)] + [span(span_id=b"bad")] for _ in range(4)]
            with ThreadPoolExecutor(4) as pool:
                replies = list(pool.map(post, [request("shop", *own).SerializeToString() for own in spans]))
            sent.extend(own for own, reply in zip(spans, replies, strict=True) if reply.status_code == 200)
            assert all(reply.status_code == 503 or b"8 bytes" in reply.content for reply in replies)
            return decoders_of(server)

        def written_by(process):
            post_together()
            return process.io_counters().write_chars > 200_000

        (first,) = eventually(post_together)
        eventually(lambda: written_by(first))
        assert post(b"\xff" * 100_000).status_code == 400
        first.kill()
        (second,) = eventually(lambda: [one for one in post_together() if one != first])
        totals = server.client.usage().totals
        assert (totals.spans, totals.cost_usd) == (200 * len(sent), pytest.approx(200 * len(sent) * 0.000575))
        assert all(server.client.trace(own[0].trace_id.hex()).spans[0].input for own in sent[-8:])
        server.process.send_signal(signal.SIGKILL)
        eventually(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)
