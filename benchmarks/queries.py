"""The API and the pages on a large store: `python -m benchmarks.queries [MILLIONS]`.

Spans with content are ingested as usual, and then copied in SQL, with new ids, to earlier times in the week, with
two releases a day. The copies share their content, so content search is timed on less text than so many real spans
would have.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import spangate
from benchmarks.report import show
from benchmarks.workloads import BATCH_SPANS, batches, prose
from spangate_collector.store.database import Database
from spangate_collector.store.location import Folder
from tests.support import otlp
from tests.support.processes import Server

SEED_BATCHES = 100
WEEK = 7 * 86_400
DASHBOARDS = {"overview": "runs", "cost": "calls", "latency": "latency", "cache": "calls", "tools": "tools"}

COPY = """
INSERT INTO spans SELECT * REPLACE (
    start_time - toIntervalSecond({shift:UInt32}) AS start_time,
    sipHash128(trace_id, {shift:UInt32}) AS trace_id,
    if(session_id = '', '', concat(session_id, '-', toString({shift:UInt32}))) AS session_id,
    toString(intDiv({shift:UInt32}, 43200)) AS release
) FROM seed
"""


def fill(folder, millions, now):
    with Server(folder) as server:
        for body in batches(SEED_BATCHES, now, content=True):
            otlp.http.post(f"{server.url}/v1/traces", content=body, headers=otlp.PROTOBUF).raise_for_status()
    database = Database(Folder(Path(folder)))
    database.ingest.execute("CREATE TEMPORARY TABLE seed AS SELECT * FROM spans")
    copies = round(millions * 1e6 / (SEED_BATCHES * BATCH_SPANS))
    for copy in reversed(range(1, copies)):
        database.ingest.execute(COPY, {"shift": WEEK * copy // copies})
    database.ingest.execute(
        "INSERT INTO contents SELECT day - back, hash, body FROM contents ARRAY JOIN range(1, 8) AS back"
    )
    while database.rows("SELECT 1 FROM system.merges"):
        time.sleep(1)
    database.close()


def unusual_traces(url, now):
    """One with 5,000 spans, and one conversation of 500 turns."""
    wide, long = otlp.span("wide", start=now), otlp.span("long", {"gen_ai.operation.name": "invoke_agent"}, start=now)
    otlp.send(url, "other", wide, *(otlp.call(parent=wide, start=now + number) for number in range(4999)))
    history = [{"role": "user", "parts": [{"type": "text", "content": prose(300)}]} for _ in range(1000)]
    for turn in range(500):
        messages = {"gen_ai.input.messages": json.dumps(history[: 2 * turn + 1])}
        otlp.send(url, "other", long, otlp.call(messages, parent=long, start=now + turn))
    return wide.trace_id.hex(), long.trace_id.hex()


def milliseconds(url):
    times = []
    for _ in range(7):
        start = time.perf_counter()
        otlp.http.get(url).raise_for_status()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def main(millions):
    now = time.time_ns()
    with tempfile.TemporaryDirectory() as folder:
        fill(folder, millions, now)
        with Server(folder) as server, spangate.Client(server.url) as client:
            wide, long = unusual_traces(server.url, now)
            old = client.traces(until=now // otlp.SECOND - WEEK // 2).traces[0]
            paths = {
                "trace list": ("/api/traces?", "/?"),
                "… by service": ("/api/traces?service=support", "/?service=support"),
                "… truncated only": ("/api/traces?finish=truncated", "/?finish=truncated"),
                "… one user": (f"/api/traces?user_id={old.user_id}", f"/?user_id={old.user_id}"),
                "… search, common": ("/api/traces?search=refund", "/?search=refund"),
                "… search, no match": ("/api/traces?search=zzzz", "/?search=zzzz"),
                "trace": (f"/api/traces/{old.trace_id}", f"/traces/{old.trace_id}"),
                "… of 5,000 spans": (f"/api/traces/{wide}", f"/traces/{wide}"),
                "… of 500 turns": (f"/api/traces/{long}", f"/traces/{long}"),
                "session": (f"/api/session?id={old.session_id}", f"/session?id={old.session_id}"),
                "usage, all time": ("/api/usage",),
                "… by model": ("/api/usage?group_by=model",),
                "alerts": ("/api/alerts", "/alerts"),
                "status": ("/api/status", "/status"),
                "suite runs": ("/api/suite-runs", "/suites"),
                "frontier, 24h": ("/api/run-sample?by=release", "/frontier?by=release&service=support&period=24h"),
            }
            for period, days in (("24h", 1), ("7d", 7)):
                since = f"since={now // otlp.SECOND - days * 86_400}"
                paths[f"what changed, {period}"] = (f"/api/changes?{since}", f"/changes?period={period}")
                for board, metrics in DASHBOARDS.items():
                    api = f"/api/metrics/{metrics}?{since}&step_s={900 * days}"
                    paths[f"{board}, {period}"] = (api, f"/dashboards/{board}?period={period}")
            rows = [(name, *(milliseconds(server.url + path) for path in pair)) for name, pair in paths.items()]
            show(f"Median ms on {client.usage().totals.spans:,} spans", ("", "API", "page"), rows)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 10)
