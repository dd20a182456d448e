"""Spans a second, durable and queryable, through OTLP/HTTP into `spangate serve`: `python -m benchmarks.ingest`."""

import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import spangate
from benchmarks.report import show
from benchmarks.workloads import BATCH_SPANS, batches
from spangate_collector.store.database import Database
from spangate_collector.store.location import Folder
from tests.support.otlp import PROTOBUF, http
from tests.support.processes import Server

BATCHES = 400


def measure(bodies, senders):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        with Server(folder) as server, spangate.Client(server.url) as client:
            client.usage()
            ready = time.perf_counter()

            def post(body):
                http.post(f"{server.url}/v1/traces", content=body, headers=PROTOBUF).raise_for_status()

            with ThreadPoolExecutor(senders) as pool:
                list(pool.map(post, bodies))
            totals = client.usage().totals
            seconds = time.perf_counter() - ready
            assert (totals.spans, totals.unpriced_calls) == (len(bodies) * BATCH_SPANS, 0)
            peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])
        database = Database(Folder(Path(folder)))
        (disk,) = database.rows("SELECT sum(bytes_on_disk) AS bytes FROM system.parts WHERE active")
        database.close()
    return totals.spans / seconds, disk["bytes"] / totals.spans, peak_kb / 1024, f"{ready - started:.1f}"


def main():
    rows = []
    for content in (False, True):
        bodies = list(batches(BATCHES, time.time_ns(), content=content))
        wire = sum(map(len, bodies)) / len(bodies) / BATCH_SPANS
        rows += [("content" if content else "lean", wire, senders, *measure(bodies, senders)) for senders in (1, 8)]
    columns = ("spans", "wire bytes", "senders", "spans a second", "disk bytes a span", "peak MB", "first start, s")
    show(f"Ingest of {BATCHES * BATCH_SPANS:,} spans, {BATCH_SPANS} a request", columns, rows)


if __name__ == "__main__":
    main()
