"""The CPU that tracing adds to a call: `python -m benchmarks.sdk_overhead`.

Real clients over a mock transport, with content, redaction and stamps on. Rounds with and without tracing alternate
in one process, and each figure is the median of the differences. The reference is the anthropic client's own span,
with content on, through OpenTelemetry's stock exporter.
"""

import gc
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import httpx2
import openai
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import spangate
from benchmarks.report import show
from benchmarks.workloads import prose
from tests.support import providers

ROUNDS = 21
CALLS = {"small": 200, "turn": 60, "stream": 10}
SYSTEM = prose(48_000)
SCHEMA = {"type": "object", "properties": {name: {"type": "string", "description": prose(80)} for name in "abc"}}
TOOLS = [{"name": f"tool_{number}", "description": prose(200)} for number in range(10)]


def discard(port, received):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            received.value += len(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    port.put(server.server_port)
    server.serve_forever()


@contextmanager
def unhooked():
    hooks = [
        (owner, name, getattr(owner, name))
        for module in (anthropic._base_client, openai._base_client)
        for owner, name in (
            (module.BaseClient, "_build_request"),
            *((c, n) for c in (module.SyncAPIClient, module.AsyncAPIClient) for n in ("request", "_process_response")),
        )
    ]
    for owner, name, hook in hooks:
        setattr(owner, name, hook.__wrapped__)
    yield
    for hook in hooks:
        setattr(*hook)


def requests(package, shape):
    """Fresh text for each round: in a turn, the newest two of the 20 messages have never been seen."""
    calls = CALLS[shape]
    texts = [{"role": ("assistant", "user")[number % 2], "content": prose(400)} for number in range(2 * calls + 20)]
    for call in range(calls):
        request = {**(providers.CLAUDE if package is anthropic else providers.GPT), "stream": shape == "stream"}
        request["messages"] = (
            texts[2 * call : 2 * call + 20] if shape == "turn" else [{"role": "user", "content": prose(60)}]
        )
        if shape == "turn" and package is anthropic:
            request |= {"system": SYSTEM, "tools": [{**tool, "input_schema": SCHEMA} for tool in TOOLS]}
        elif shape == "turn":
            request["messages"].insert(0, {"role": "system", "content": SYSTEM})
            request["tools"] = [{"type": "function", "function": {**tool, "parameters": SCHEMA}} for tool in TOOLS]
        yield request


def caller(package, shape, **options):
    words = [word + " " for word in prose(3000).split()[:200]]
    if package is anthropic:
        whole, pieces = providers.message(prose(200)), providers.message_stream(words=words)
    else:
        chunks = [*(providers.chat_chunk({"content": word}) for word in words), providers.chat_chunk(None, "stop")]
        chunks.append(providers.chat_chunk(choices=[], usage=providers.CHAT_USAGE))
        whole, pieces = providers.completion(prose(200)), [*providers.sse(chunks), b"data: [DONE]\n\n"]
    pieces = pieces if shape == "stream" else [json.dumps(whole).encode()]
    headers = {"content-type": "text/event-stream" if shape == "stream" else "application/json"}
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, stream=providers.Chunks(pieces), headers=headers))
    kind = anthropic.Anthropic if package is anthropic else openai.OpenAI
    client = kind(api_key="benchmark-key-0123456789", http_client=httpx2.Client(transport=transport), **options)
    create = client.messages.create if package is anthropic else client.chat.completions.create
    return (lambda request: list(create(**request))) if shape == "stream" else lambda request: create(**request)


def cpu(call, batch, flush):
    """Microseconds a call: on the calling thread, and in the whole process."""
    gc.collect()
    thread, process = time.thread_time(), time.process_time()
    for request in batch:
        call(request)
    thread = time.thread_time() - thread
    flush()
    return thread / len(batch) * 1e6, (time.process_time() - process) / len(batch) * 1e6


def measure(package, shape, reference, received):
    plain = caller(package, shape)
    sides = {"bare": (plain, lambda: None, unhooked), "spangate": (plain, spangate.flush, nullcontext)}
    if package is anthropic:
        settings = {"tracer_provider": reference, "traces": {"content_mode": "content"}}
        sides["reference"] = (caller(package, shape, open_telemetry=settings), reference.force_flush, unhooked)
    times, sent = {side: [] for side in sides}, {}
    for number in range(ROUNDS + 1):
        batch = list(requests(package, shape))
        for side in sorted(sides, reverse=number % 2):
            call, flush, hooks = sides[side]
            before = received.value
            with hooks():
                times[side].append(cpu(call, batch, flush))
            sent[side] = (received.value - before) / len(batch)

    def added(side, clock):
        pairs = zip(times[side][1:], times["bare"][1:], strict=True)
        return statistics.median(traced[clock] - bare[clock] for traced, bare in pairs)

    row = [package.__name__, shape, statistics.median(bare[0] for bare in times["bare"])]
    row += [f"{added('spangate', 0):.0f} / {added('spangate', 1):.0f}", sent["spangate"]]
    if "reference" in sides:
        row += [f"{added('reference', 0):.0f} / {added('reference', 1):.0f}", sent["reference"]]
        row.append(" / ".join(f"{added('spangate', clock) / added('reference', clock):.2f}" for clock in (0, 1)))
    return row


def import_milliseconds(statement):
    program = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    runs = [subprocess.run([sys.executable, "-c", program], capture_output=True, check=True) for _ in range(11)]
    return statistics.median(float(run.stdout) for run in runs) * 1000


def main():
    port, received = multiprocessing.Queue(), multiprocessing.Value("q")
    multiprocessing.Process(target=discard, args=(port, received), daemon=True).start()
    url = f"http://127.0.0.1:{port.get()}"
    reference = TracerProvider()
    reference.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    with tempfile.TemporaryDirectory() as spool:
        spangate.init(url, spool_dir=spool)
        gc.freeze()
        rows = [measure(package, shape, reference, received) for package in (anthropic, openai) for shape in CALLS]
        columns = ("client", "call", "bare", "spangate", "bytes", "reference", "bytes", "ratio")
        show("Added CPU, µs a call: calling thread / whole process", columns, rows)
        imports = {
            "spangate, set up": f"import spangate; spangate.init({url!r}, spool_dir={spool!r})",
            "OpenTelemetry's SDK and exporter": "import opentelemetry.exporter.otlp.proto.http.trace_exporter",
        }
        show("Import", ("", "ms"), [(name, import_milliseconds(statement)) for name, statement in imports.items()])
    assert spangate.stats().dropped == 0


if __name__ == "__main__":
    main()
