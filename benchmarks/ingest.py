"""Ingest, disk, memory and start-up, beside MLflow's: `python -m benchmarks.ingest`.

A rate runs from the first request until the store counts every span, so it is of spans that are durable and queryable.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.load import Memory, disk_bytes, from_senders, over_http
from benchmarks.peers import MLflow
from benchmarks.report import show
from benchmarks.workloads import BATCH_SPANS, batches
from tests.support.otlp import export_over_grpc
from tests.support.processes import SPANGATE, Server

BATCHES, MLFLOW_BATCHES = 400, 30


class Measured(NamedTuple):
    rate: float
    disk: float
    peak_mb: float
    start_s: float


def rate_of(server, senders, send, bodies, count):
    with Memory(server) as memory:
        started = time.perf_counter()
        from_senders(senders, send, bodies)
        assert count() == len(bodies) * BATCH_SPANS
        return len(bodies) * BATCH_SPANS / (time.perf_counter() - started), max(memory.samples)


def of_spangate(bodies, senders, protocol):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        with Server(folder) as server:
            server.client.usage()
            start_s = time.perf_counter() - started
            send = over_http(server) if protocol == "HTTP" else lambda body: export_over_grpc(server.grpc, body)
            rate, peak = rate_of(server, senders, send, bodies, lambda: server.client.usage().totals.spans)
            assert server.client.usage().totals.unpriced_calls == 0
        return Measured(rate, disk_bytes(Path(folder)) / len(bodies) / BATCH_SPANS, peak, start_s)


def of_mlflow(bodies):
    """With one sender, which is its best: SQLite makes several wait for one another."""
    with tempfile.TemporaryDirectory() as folder, MLflow(folder) as mlflow:
        empty = mlflow.disk_bytes()
        mlflow.post(bodies[0])  # Its first request loads much of it.
        rate, peak = rate_of(mlflow, 1, mlflow.post, bodies[1:], lambda: mlflow.spans() - BATCH_SPANS)
        return Measured(rate, (mlflow.disk_bytes() - empty) / len(bodies) / BATCH_SPANS, peak, mlflow.start_seconds)


def help_seconds():
    started = time.perf_counter()
    subprocess.run([*SPANGATE, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    rows = []
    for spans in ("lean", "content"):
        bodies = list(batches(BATCHES, time.time_ns(), content=spans == "content"))
        peer = of_mlflow(bodies[:MLFLOW_BATCHES])
        ways = {"MLflow, HTTP, 1 sender": peer}
        for senders, protocol in ((1, "HTTP"), (8, "HTTP"), (8, "gRPC")):
            ways[f"spangate, {protocol}, {senders}"] = of_spangate(bodies, senders, protocol)
        for name, (rate, disk, peak, start) in ways.items():
            ratios = f"{rate / peer.rate:.1f}", f"{disk / peer.disk:.3f}", f"{start / peer.start_s:.2f}"
            rows.append((spans, name, rate, ratios[0], disk, ratios[1], peak, f"{start:.1f}", ratios[2]))
    columns = ("spans", "", "a second", "ratio", "disk bytes a span", "ratio", "peak MB", "first start, s", "ratio")
    show(f"Ingest of {BATCHES * BATCH_SPANS:,} spans (MLflow: {MLFLOW_BATCHES * BATCH_SPANS:,})", columns, rows)
    print(f"spangate --help: {statistics.median(help_seconds() for _ in range(11)):.2f} s")


if __name__ == "__main__":
    main()
