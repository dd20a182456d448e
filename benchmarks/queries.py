"""The API and pages on a large store, beside MLflow on a hundredth of it: `python -m benchmarks.queries [MILLIONS]`.

Spans with content are ingested as usual, and then copied in SQL, with new ids, to fill the week, with two releases a
day. Four runs in five have a score. The copies share their content, so content search is timed on less text than so
many real spans would have.
"""

import json
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.load import flooding, over_http
from benchmarks.peers import MLflow
from benchmarks.report import show
from benchmarks.workloads import BATCH_SPANS, batches, prose
from spangate_collector.store.database import Database
from spangate_collector.store.location import Folder
from spangate_collector.upkeep.rollups import Roller
from tests.support import otlp
from tests.support.processes import Server

SEED_BATCHES = 100
WEEK = 7 * 86_400
DASHBOARDS = {
    "overview": "runs?by=service",
    "cost": "calls?by=model",
    "latency": "latency?by=model",
    "cache": "calls?by=call_site",
    "tools": "tools?by=tool",
    "quality": "signals?by=variant",
}

COPY = """
INSERT INTO spans SELECT * REPLACE (
    start_time - toIntervalSecond({shift:UInt32}) AS start_time,
    ingested_at - toIntervalSecond({shift:UInt32}) AS ingested_at,
    sipHash128(trace_id, {shift:UInt32}) AS trace_id,
    if(session_id = '', '', concat(session_id, '-', toString({shift:UInt32}))) AS session_id,
    toString(intDiv({shift:UInt32}, 43200)) AS release
) FROM seed
"""
SCORE = """
INSERT INTO events (time, trace_id, span_id, digest, ingested_at, service, name, score_name, score_value)
SELECT start_time + 10, trace_id, span_id, sipHash128(trace_id), ingested_at, service, 'gen_ai.evaluation.result',
    'success', rand() % 10 > 0
FROM spans WHERE parent_span_id = '' AND rand(1) % 5 > 0
"""


def fill(folder, millions, now):
    copies = round(millions * 1e6 / (SEED_BATCHES * BATCH_SPANS))
    each_ns = WEEK * otlp.SECOND // copies
    with Server(folder) as server:
        gap_ns = each_ns // (SEED_BATCHES * BATCH_SPANS // 8)
        list(map(over_http(server), batches(SEED_BATCHES, now - each_ns, content=True, gap_ns=gap_ns)))
    database = Database(Folder(Path(folder)))
    database.ingest.execute("CREATE TEMPORARY TABLE seed AS SELECT * FROM spans")
    for copy in reversed(range(1, copies)):
        database.ingest.execute(COPY, {"shift": WEEK * copy // copies})
    database.upkeep.execute(SCORE)
    database.ingest.execute(
        "INSERT INTO contents SELECT day - back, hash, body FROM contents ARRAY JOIN range(1, 8) AS back"
    )
    while database.rows("SELECT 1 FROM system.merges"):
        time.sleep(1)
    # A running collector does this as each hour ends.
    started, roller = time.perf_counter(), Roller(database, threading.Event())
    for _ in range(2):
        roller.roll()
    print(f"Rolling up the whole week took {time.perf_counter() - started:.0f} s")
    database.close()


def mlflow_milliseconds(millions, now):
    """Its aggregates over spans: cost by model, and latency by name."""
    with tempfile.TemporaryDirectory() as folder, MLflow(folder) as mlflow:
        count = round(millions * 1e4 / BATCH_SPANS)
        list(map(mlflow.post, batches(count, now - count * 10**9, content=True)))
        return mlflow.spans(), [
            milliseconds(mlflow.aggregate, "total_cost", "SUM", dimensions=["span_model_name"]),
            milliseconds(mlflow.aggregate, "latency", "AVG", dimensions=["span_name"]),
        ]


def unusual_traces(url, now):
    """One with 5,000 spans, and one conversation of 500 turns."""
    wide, long = otlp.span("wide", start=now), otlp.span("long", {"gen_ai.operation.name": "invoke_agent"}, start=now)
    otlp.send(url, "other", wide, *(otlp.call(parent=wide, start=now + number) for number in range(4999)))
    history = [{"role": "user", "parts": [{"type": "text", "content": prose(300)}]} for _ in range(1000)]
    for turn in range(500):
        messages = {"gen_ai.input.messages": json.dumps(history[: 2 * turn + 1])}
        otlp.send(url, "other", long, otlp.call(messages, parent=long, start=now + turn))
    return wide.trace_id.hex(), long.trace_id.hex()


def fetch(url):
    otlp.http.get(url).raise_for_status()


def milliseconds(work, *arguments, **options):
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work(*arguments, **options)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def measure(server, now, peer_ms):
    def timed(*paths):
        return [milliseconds(fetch, server.url + path) for path in paths]

    wide, long = unusual_traces(server.url, now)
    old = server.client.traces(until=now // otlp.SECOND - WEEK // 2).traces[0]
    lookups = {
        "trace list": ("/api/traces?", "/?"),
        "trace": (f"/api/traces/{old.trace_id}", f"/traces/{old.trace_id}"),
        "trace list, by service": ("/api/traces?service=support", "/?service=support"),
        "… truncated only": ("/api/traces?finish=truncated", "/?finish=truncated"),
        "… one user": (f"/api/traces?user_id={old.user_id}", f"/?user_id={old.user_id}"),
        "… search, common": ("/api/traces?search=refund", "/?search=refund"),
        "… search, no match": ("/api/traces?search=zzzz", "/?search=zzzz"),
        "trace of 5,000 spans": (f"/api/traces/{wide}", f"/traces/{wide}"),
        "… of 500 turns": (f"/api/traces/{long}", f"/traces/{long}"),
        "session": (f"/api/session?id={old.session_id}", f"/session?id={old.session_id}"),
        **{name: (f"/api/{name}", f"/{name}") for name in ("alerts", "status", "judges", "launches")},
        "suite runs": ("/api/suite-runs", "/suites"),
        "frontier, 24h": ("/api/run-sample", "/frontier?service=support&period=24h"),
    }
    title = f"Median ms on {server.client.usage().totals.spans:,} spans"
    show(title, ("", "API", "page"), [(name, *timed(*paths)) for name, paths in lookups.items()])
    sums = {f"usage, by {by}": (f"/api/usage?group_by={by}",) for by in ("model", "day", "user_id", "session_id")}
    for period, days in (("24h", 1), ("7d", 7)):
        since = f"since={now // otlp.SECOND - days * 86_400}"
        for board, metrics in DASHBOARDS.items():
            api = f"/api/metrics/{metrics}&{since}&step_s={900 * days}"
            sums[f"{board}, {period}"] = (api, f"/dashboards/{board}?period={period}")
        sums[f"cost by user, {period}"] = (f"/api/metrics/calls?by=user&{since}",)
        sums[f"outcomes, {period}"] = (f"/api/outcomes?{since}",)
        sums[f"dearest runs, {period}"] = (f"/api/traces?sort=cost&{since}",)
        sums[f"what changed, {period}"] = (f"/api/changes?{since}", f"/changes?period={period}")
    rows = [(name, *timed(*paths)) for name, paths in sums.items()]
    rows = [(name, api, *(f"{api / ms:.2f}" for ms in peer_ms), *page) for name, api, *page in rows]
    show("Aggregates, as ratios to each of MLflow's", ("", "API", "to its cost", "to its latency", "page"), rows)
    with flooding(server):
        time.sleep(10)
        rows = [(name, *timed(*lookups[name])) for name in ("trace list", "trace")]
    show("During full ingest", ("", "API", "page"), rows)


def main(millions):
    now = time.time_ns()
    spans, peer_ms = mlflow_milliseconds(millions, now)
    show(f"MLflow's median ms on {spans:,} spans", ("cost by model", "latency by name"), [peer_ms])
    with tempfile.TemporaryDirectory() as folder:
        fill(folder, millions, now)
        with Server(folder) as server:
            measure(server, now, peer_ms)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 10)
