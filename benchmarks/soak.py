"""Long loads: `python -m benchmarks.soak [MINUTES] [crowd|flood]`.

`crowd` is 200 senders with 5 spans a request, each sending again as soon as it is answered. `flood` is 8 senders with
full batches of new content, as fast as the collector takes them.
"""

import asyncio
import math
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.load import Memory, flooding
from benchmarks.report import show
from benchmarks.workloads import BATCH_SPANS, trace
from spangate_collector.store.database import Database
from spangate_collector.store.location import Folder
from tests.support import otlp
from tests.support.processes import Server

SENDERS, SPANS_A_REQUEST = 200, 5


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def crowd(seconds):
    waits, statuses = [], Counter()
    template = otlp.request("support", *trace(time.time_ns(), content=True)[:SPANS_A_REQUEST])
    spans = template.resource_spans[0].scope_spans[0].spans

    async def send(port, until):
        # By hand, since an HTTP library would take more of the machine than the collector does.
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while time.monotonic() < until:
            trace_id, shift = os.urandom(16), time.time_ns() - spans[0].start_time_unix_nano
            for span in spans:
                span.trace_id = trace_id
                span.start_time_unix_nano += shift
                span.end_time_unix_nano += shift
            body, started = template.SerializeToString(), time.perf_counter()
            head = "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            reply = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(reply.partition(b"content-length: ")[2].partition(b"\r")[0]))
            waits.append(time.perf_counter() - started)
            statuses[int(reply[9:12])] += 1
        writer.close()

    async def send_all(port):
        await asyncio.gather(*(send(port, time.monotonic() + seconds) for _ in range(SENDERS)))

    with tempfile.TemporaryDirectory() as folder:
        with Server(folder) as server, Memory(server) as memory:
            asyncio.run(send_all(int(server.url.rpartition(":")[2])))
            assert server.client.usage().totals.spans == statuses[200] * SPANS_A_REQUEST
        database = Database(Folder(Path(folder)))
        (parts,) = database.rows("SELECT count() AS n FROM system.parts WHERE active AND table = 'spans'")
        database.close()
    row = [len(waits) / seconds, *(percentile(waits, share) * 1000 for share in (0.5, 0.99, 1))]
    row += [len(waits) - statuses[200], parts["n"], max(memory.samples)]
    columns = ("requests a second", "p50 ms", "p99 ms", "most ms", "refused", "parts at the end", "peak MB")
    show(f"{SENDERS} senders for {seconds:.0f} s", columns, [row])


def flood(seconds):
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        with flooding(server) as sent, Memory(server) as memory:
            time.sleep(seconds)
        spans = len(sent) * BATCH_SPANS
        assert server.client.usage().totals.spans == spans
    fifth = len(memory.samples) // 5
    peaks = [max(memory.samples[start * fifth : (start + 1) * fifth]) for start in range(5)]
    title = f"{spans:,} spans with content in {seconds:.0f} s, {spans / seconds:,.0f} a second"
    show(f"{title}: peak MB in each fifth", "12345", [peaks])


if __name__ == "__main__":
    for load in (crowd, flood):
        if load.__name__ in sys.argv[2:] or len(sys.argv) < 3:
            load(60 * float(sys.argv[1]) if len(sys.argv) > 1 else 600)
