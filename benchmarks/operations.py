"""The other ways in and out of the store: `python -m benchmarks.operations`."""

import tempfile
import time
from pathlib import Path

from benchmarks.load import from_senders
from benchmarks.report import show
from benchmarks.workloads import BATCH_SPANS, batches, prose
from spangate_collector.ingest import otlp
from tests.support.otlp import SECOND, call, http, request, span
from tests.support.processes import Server, eventually, spangate_command

BATCHES = 100
SPANS = BATCHES * BATCH_SPANS


def openinference(start):
    """Half of the spans are flattened calls, and the other half repeat them from inside."""
    spans = []
    for number in range(BATCH_SPANS // 2):
        flattened = {"openinference.span.kind": "LLM", "llm.model_name": "gpt-5-mini"}
        flattened |= {"llm.token_count.prompt": 13_000, "llm.token_count.completion": 300}
        for turn in range(4):
            flattened[f"llm.input_messages.{turn}.message.role"] = "user"
            flattened[f"llm.input_messages.{turn}.message.content"] = prose(200)
        outer = span("ChatCompletion", flattened, start=start + number * 10**6, seconds=2)
        spans += [outer, call(parent=outer, start=outer.start_time_unix_nano)]
    return request("framework", *spans).SerializeToString()


def main():
    now, rows = time.time_ns(), []

    def timed(name, work, spans=SPANS):
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        rows.append((name, f"{seconds:.1f}", spans / seconds if spans else ""))

    with tempfile.TemporaryDirectory() as folder:
        folder = Path(folder)
        (folder / "prices.yaml").write_text("prices: [{model: '*', discount_percent: 10}]")

        def command(*arguments):
            assert spangate_command(*arguments, "--url", server.url).returncode == 0

        def poster(media_type):
            headers = {"content-type": media_type}
            return lambda body: http.post(f"{server.url}/v1/traces", content=body, headers=headers).raise_for_status()

        as_json = [
            otlp.encode(otlp.TRACES.request.FromString(body), otlp.JSON)
            for body in batches(BATCHES, now, content=False)
        ]
        repeated = [openinference(now + number * SECOND) for number in range(BATCHES)]
        with Server(folder / "ingest") as server:
            timed("ingest, JSON, lean", lambda: from_senders(8, poster(otlp.JSON), as_json))
            timed(
                "ingest, OpenInference, every call repeated",
                lambda: from_senders(8, poster(otlp.PROTOBUF), repeated),
            )
            usage = server.client.usage
            timed(
                "… until billed once",
                lambda: eventually(lambda: usage(service="framework").totals.model_calls == SPANS // 2),
                0,
            )
        with Server(folder / "first") as server:
            from_senders(8, poster(otlp.PROTOBUF), list(batches(BATCHES, now, content=True)))
            timed("export, with content", lambda: command("export", folder / "all.jsonl"))
            timed("backup", lambda: command("backup", folder / "all.zip"))
        with Server(folder / "second") as server:
            timed("import", lambda: command("import", folder / "all.jsonl"))
        with Server(folder / "third", "--config", folder / "prices.yaml") as server:
            timed("restore", lambda: command("restore", folder / "all.zip"))
            timed("reprice every call", lambda: command("reprice"))
            timed("erase one user", lambda: command("erase", "--user", server.client.traces().traces[0].user_id), 0)
    show(f"On {SPANS:,} spans; commands include their start-up", ("", "seconds", "spans a second"), rows)


if __name__ == "__main__":
    main()
