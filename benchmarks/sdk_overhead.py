"""The CPU that tracing adds to a call, beside the peers': `python -m benchmarks.sdk_overhead [ROUNDS]`.

Real clients over a mock transport, with content on, and spangate's redaction and stamps. The tools take turns
in every round. The calling thread's figure is the median difference from an untraced twin of the same process, and
the process's adds what its other threads used.
"""

import itertools
import json
import multiprocessing
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.peers import environment, pinned
from benchmarks.report import show
from benchmarks.workloads import prose
from tests.support import providers

PACKAGES = ("anthropic", "openai")
# Logfire and OpenLIT are left out: neither was the lightest in any cell when they were measured.
PEERS = {
    "anthropic's own": (),
    "OpenTelemetry GenAI": [f"opentelemetry-instrumentation-genai-{package}==1.3b0" for package in PACKAGES],
    "OpenLLMetry": [f"opentelemetry-instrumentation-{package}==0.62.4" for package in PACKAGES],
    "OpenInference": ["openinference-instrumentation-anthropic==3.1.0", "openinference-instrumentation-openai==0.1.81"],
    "Langfuse": ["langfuse==5.4.0"],
}
ONLY = {"anthropic's own": "anthropic", "Langfuse": "openai"}
FOLDERS = {"OpenTelemetry GenAI": "genai"}
CALLS = {"small": 200, "turn": 60, "stream": 10, "conversation": 50}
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


def requests(package, shape):
    """Fresh text for each round: in a turn, the newest two of the 20 messages have never been seen."""
    calls = CALLS[shape]
    texts = [{"role": ("user", "assistant")[number % 2], "content": prose(400)} for number in range(2 * calls + 21)]
    for call in range(calls):
        request = {**(providers.CLAUDE if package == "anthropic" else providers.GPT), "stream": shape == "stream"}
        histories = {"turn": texts[2 * call + 1 : 2 * call + 21], "conversation": texts[: 2 * call + 1]}
        request["messages"] = histories.get(shape, [{"role": "user", "content": prose(60)}])
        if shape in histories and package == "anthropic":
            request |= {"system": SYSTEM, "tools": [{**tool, "input_schema": SCHEMA} for tool in TOOLS]}
        elif shape in histories:
            request["messages"].insert(0, {"role": "system", "content": SYSTEM})
            request["tools"] = [{"type": "function", "function": {**tool, "parameters": SCHEMA}} for tool in TOOLS]
        yield request


def reply(package, is_stream):
    words = [word + " " for word in prose(3000).split()[:200]]
    if not is_stream:
        return [
            json.dumps((providers.message if package == "anthropic" else providers.completion)(prose(200))).encode()
        ]
    if package == "anthropic":
        return list(providers.message_stream(words=words))
    chunks = [*(providers.chat_chunk({"content": word}) for word in words), providers.chat_chunk(None, "stop")]
    return [
        *providers.sse([*chunks, providers.chat_chunk(choices=[], usage=providers.CHAT_USAGE)]),
        b"data: [DONE]\n\n",
    ]


def job_of(package, shape, *, is_async=False, is_paced=False):
    job = {"package": package, "is_async": is_async, "is_stream": shape == "stream", "is_paced": is_paced}
    return job | {
        "requests": list(requests(package, shape)),
        "reply": reply(package, job["is_stream"]),
    }


class Probe:
    def __init__(self, tool, url, spool):
        python = sys.executable
        if PEERS.get(tool):
            common = (
                *pinned(*PACKAGES, "pydantic", "httpx2"),
                "opentelemetry-sdk",
                "opentelemetry-exporter-otlp-proto-http",
            )
            python = environment(FOLDERS.get(tool, tool.lower()), *PEERS[tool], *common)
        settings = {"SPANGATE_SPOOL_DIR": spool, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}
        settings["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
        self.process = subprocess.Popen(
            [python, "-P", Path(__file__).with_name("sdk_probe.py"), tool, url],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **settings},
        )
        self.setup_ms = 1000 * float(self.process.stdout.readline())

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.communicate(pickle.dumps(None), 60)

    def added(self, job):
        pickle.dump(job, self.process.stdin)
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())


def beside_best(figures):
    """spangate's figure, the lowest of the peers', whose that is, and the ratio."""
    ours = figures.pop("spangate")
    best = min(figures, key=figures.get)
    return ours, figures[best], best, f"{ours / figures[best]:.2f}"


def cpu_row(probes, package, shape, is_async, rounds):
    times = {tool: [] for tool in probes}
    for _ in range(rounds + 1):
        job = job_of(package, shape, is_async=is_async)
        for tool, probe in probes.items():
            times[tool].append(probe.added(job))
    row = [package, shape, "async" if is_async else "sync"]
    thread = {tool: statistics.median(us for blocks, _ in own[1:] for us in blocks) for tool, own in times.items()}
    whole = {tool: thread[tool] + statistics.median(rest for _, rest in own[1:]) for tool, own in times.items()}
    return [*row, *beside_best(thread), *beside_best(whole)]


def bytes_row(probes, package, is_paced, received):
    job, sent = job_of(package, "conversation", is_paced=is_paced), {}
    for tool, probe in probes.items():
        before = received.value
        probe.added(job)
        sent[tool] = (received.value - before) / 1000
        assert sent[tool] > 20, f"{tool} did not send the content"
    return package, "each sent alone" if is_paced else "sent together", *beside_best(sent)


def main(rounds):
    port, received = multiprocessing.Queue(), multiprocessing.Value("q")
    multiprocessing.Process(target=discard, args=(port, received), daemon=True).start()
    url, tools = f"http://127.0.0.1:{port.get()}", ("spangate", *PEERS)
    with tempfile.TemporaryDirectory() as spool, ExitStack() as opened:
        every = {tool: opened.enter_context(Probe(tool, url, spool)) for tool in tools}
        cpu, sent = [], []
        for package in PACKAGES:
            probes = {tool: probe for tool, probe in every.items() if ONLY.get(tool, package) == package}
            sent += [bytes_row(probes, package, is_paced, received) for is_paced in (False, True)]
            for shape, is_async in itertools.product(("small", "turn", "stream"), (False, True)):
                cpu.append(cpu_row(probes, package, shape, is_async, rounds))
        columns = ("client", "call", "", "thread", "peer", "", "ratio", "process", "peer", "", "ratio")
        show("Added CPU, µs a call, beside the best peer", columns, cpu)
        show("KB sent over 50 turns", ("client", "turns", "spangate", "peer", "", "ratio"), sent)
        setups = {tool: [] for tool in tools}
        for _, tool in itertools.product(range(5), tools):
            with Probe(tool, url, spool) as probe:
                setups[tool].append(probe.setup_ms)
        show(
            "Import and set-up, after the clients'",
            ("", "ms"),
            [(t, statistics.median(ms)) for t, ms in setups.items()],
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 11)
