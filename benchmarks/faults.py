"""Spans through the SDK while the collector is killed with `kill -9`: `python -m benchmarks.faults`.

Each run is an agent, one real client's call over a mock transport, and six tools. Kills come at seeded points in
the traffic, so they land in the middle of requests, inserts and merges.
"""

import multiprocessing
import random
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx2
import openai

import spangate
from benchmarks.report import show
from tests.support.processes import Server
from tests.support.providers import GPT, completion

SPANS_A_RUN = 8
SPANS_A_SECOND = 8000


class Result(NamedTuple):
    sent_spans: int
    stored_spans: int
    sent_tokens: int
    stored_tokens: int
    spooled: int
    dropped: int
    seconds: float


def application(url, spool, runs, progress, outcome):
    spangate.init(url, spool_dir=spool)
    replies = (completion(usage={"prompt_tokens": 1 + run % 1000, "completion_tokens": 1}) for run in range(runs))
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=next(replies)))
    client = openai.OpenAI(api_key="test", http_client=httpx2.Client(transport=transport))
    tool, tokens, start = spangate.tool("lookup")(lambda run: run), 0, time.monotonic()
    for run in range(runs):
        with spangate.agent("support"):
            tokens += client.chat.completions.create(**GPT).usage.prompt_tokens
            for _ in range(SPANS_A_RUN - 2):
                tool(run)
        progress.value = run + 1
        time.sleep(max(start + run * SPANS_A_RUN / SPANS_A_SECOND - time.monotonic(), 0))
    spangate.flush(300)
    outcome.put((tokens, spangate.stats()))


def run(spans, kills):
    processes, runs = multiprocessing.get_context("spawn"), spans // SPANS_A_RUN
    progress, outcome = processes.Value("q", lock=False), processes.Queue()
    with tempfile.TemporaryDirectory() as folder:
        server, started = Server(Path(folder, "store")), time.monotonic()
        sender = processes.Process(
            target=application, args=(server.url, Path(folder, "spool"), runs, progress, outcome)
        )
        sender.start()
        for point in sorted(random.Random(0).sample(range(1, runs), kills)):
            accepted = server.client.status
            # Only a collector that is taking spans is worth killing.
            while sender.is_alive() and (progress.value < point or not accepted().intake.accepted["traces"]):
                time.sleep(0.01)
            with server:
                server.process.kill()
            server = Server(Path(folder, "store"), port=server.url.rpartition(":")[2])
        with server:
            tokens, stats = outcome.get(timeout=600)
            sender.join()
            totals = server.client.usage().totals
    seconds = time.monotonic() - started
    return Result(spans, totals.spans, tokens, totals.input_tokens, stats.spooled, stats.dropped, seconds)


def main():
    result = run(spans=1_000_000, kills=20)
    show("A million spans, and 20 kills", [name.replace("_", " ") for name in result._fields], [result])
    assert (result.stored_spans, result.stored_tokens) == (result.sent_spans, result.sent_tokens)


if __name__ == "__main__":
    main()
