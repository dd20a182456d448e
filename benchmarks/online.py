"""What live judging costs ingest, and its pages on a large store: `python -m benchmarks.online [MILLIONS]`."""

import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.queries import fill, milliseconds
from benchmarks.report import show
from benchmarks.workloads import BATCH_SPANS, batches
from tests.support.judging import judging
from tests.support.model_server import ModelServer
from tests.support.otlp import PROTOBUF, SECOND, http
from tests.support.processes import Server

BATCHES = 200


def configured(folder, model):
    judge = {"rubric": "completeness", "model": "claude-haiku-4-5", "base_url": model.url}
    judges = [{"judge": judge, "sample": 0.01, "suspicious": {"not_clean": 1, "thumbs_down": 1}}, {"max_tool_calls": 5}]
    path = Path(folder, "config.yaml")
    path.write_text(json.dumps({"judges": judges, "signals": {"escalation_tools": "transfer"}}))
    return "--config", path


def cpu_seconds(server):
    return sum(map(int, Path(f"/proc/{server.process.pid}/stat").read_text().split()[13:15])) / 100


def ingest(bodies, model):
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "store"), *(configured(folder, model) if model else ())) as server,
    ):

        def post(body):
            http.post(f"{server.url}/v1/traces", content=body, headers=PROTOBUF).raise_for_status()

        began, used = time.perf_counter(), cpu_seconds(server)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(post, bodies))
        ended, used = time.perf_counter(), cpu_seconds(server) - used
        while model and server.client.judge("completeness").seen < BATCHES * BATCH_SPANS // 8:
            time.sleep(1)
        while model and any(one.waiting for one in server.client.judges().judges):
            time.sleep(1)
        judged = sum(one.scored for one in server.client.judges().judges)
        return len(bodies) * BATCH_SPANS / (ended - began), f"{used:.1f}", judged, time.perf_counter() - ended


def large_store(millions, model):
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder, "store"), millions, time.time_ns() - 100 * SECOND)
        time.sleep(5)
        with Server(Path(folder, "store"), *configured(folder, model)) as server:
            began = time.perf_counter()
            queued = server.client.backfill("completeness", since=datetime.now(UTC) - timedelta(days=7)).queued
            rows = [(f"backfill of a week, {queued:,} runs queued", (time.perf_counter() - began) * 1000)]
            paths = ("/judges", "/judges/completeness", "/judges/completeness?period=7d", "/api/verdicts")
            rows += [(path, milliseconds(server.url + path)) for path in paths]
            show(f"On {millions:g} million spans, while judging", ("", "ms"), rows)


def main(millions):
    with ModelServer(judging) as model:
        if millions:
            return large_store(millions, model)
        bodies = list(batches(BATCHES, time.time_ns() - 600 * SECOND, content=True))
        rows = [("on" if judge else "off", *ingest(bodies, judge)) for judge in (None, model) * 2]
        columns = ("judges and signals", "spans a second", "CPU seconds", "verdicts", "seconds to catch up")
        show(f"Ingest of {BATCHES * BATCH_SPANS:,} spans with content", columns, rows)
    return None


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 0)
