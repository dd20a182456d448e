"""What live judging costs ingest, and its pages on a large store: `python -m benchmarks.online [MILLIONS]`."""

import json
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.load import from_senders, over_http
from benchmarks.queries import fetch, fill, milliseconds
from benchmarks.report import show
from benchmarks.workloads import BATCH_SPANS, batches
from tests.support.judging import judging
from tests.support.model_server import ModelServer
from tests.support.otlp import SECOND
from tests.support.processes import Server

BATCHES = 400


def configured(folder, model):
    judge = {"rubric": "completeness", "model": "claude-haiku-4-5", "base_url": model.url}
    judges = [{"judge": judge, "sample": 0.01, "suspicious": {"not_clean": 1, "thumbs_down": 1}}, {"max_tool_calls": 5}]
    path = Path(folder, "config.yaml")
    path.write_text(json.dumps({"judges": judges, "signals": {"escalation_tools": "transfer"}}))
    return "--config", path


def ingest(bodies, model):
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "store"), *(configured(folder, model) if model else ())) as server,
    ):
        began = time.perf_counter()
        from_senders(8, over_http(server), bodies)
        ended = time.perf_counter()
        while model and server.client.judge("completeness").seen < BATCHES * BATCH_SPANS // 8:
            time.sleep(1)
        while model and any(one.waiting for one in server.client.judges().judges):
            time.sleep(1)
        judged = sum(one.scored for one in server.client.judges().judges)
        return len(bodies) * BATCH_SPANS / (ended - began), judged, time.perf_counter() - ended


def large_store(millions, model):
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder, "store"), millions, time.time_ns() - 100 * SECOND)
        time.sleep(5)
        with Server(Path(folder, "store"), *configured(folder, model)) as server:
            began = time.perf_counter()
            queued = server.client.backfill("completeness", since=datetime.now(UTC) - timedelta(days=7)).queued
            rows = [(f"backfill of a week, {queued:,} runs queued", (time.perf_counter() - began) * 1000)]
            paths = ("/judges", "/judges/completeness", "/judges/completeness?period=7d", "/api/verdicts")
            rows += [(path, milliseconds(fetch, server.url + path)) for path in paths]
            show(f"On {millions:g} million spans, while judging", ("", "ms"), rows)


def main(millions):
    with ModelServer(judging) as model:
        if millions:
            return large_store(millions, model)
        bodies = list(batches(BATCHES, time.time_ns() - 600 * SECOND, content=True))
        rows = [("on" if judge else "off", *ingest(bodies, judge)) for judge in (None, model)]
        columns = ("judges and signals", "spans a second", "verdicts", "seconds to catch up")
        show(f"Ingest of {BATCHES * BATCH_SPANS:,} spans with content", columns, rows)
    return None


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 0)
