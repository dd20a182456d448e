"""The FastAPI example, with its own OpenTelemetry set-up, under a server that forks and is stopped while busy."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.live.environments import free_port, program, serving
from tests.support.model_server import ModelServer

GUNICORN = ["gunicorn", "--workers", "3", "--worker-class", "uvicorn_worker.UvicornWorker", "--bind=127.0.0.1:{}"]
SERVERS = {
    "gunicorn": GUNICORN,
    "preload": [*GUNICORN, "--preload"],
    "recycled": [*GUNICORN, "--preload", "--max-requests", "10"],
    "uvicorn": ["uvicorn", "--port={}"],
}


@pytest.mark.parametrize("server", SERVERS)
def test_no_span_is_lost_or_doubled_and_the_applications_own_are_untouched(server, stored, sink, tmp_path):
    port, questions = free_port(), [f"question-{number}" for number in range(60)]
    name, *arguments = (word.format(port) for word in SERVERS[server])
    draining, stopped = threading.Event(), threading.Event()

    def answer(body):
        if body["messages"][0]["content"] == questions[-1]:
            draining.set()
            stopped.wait(60)

    def ask(question):
        return httpx2.get(f"http://127.0.0.1:{port}/ask", params={"question": question}, trust_env=False, timeout=100)

    with ModelServer(answer) as model, ThreadPoolExecutor(1 if server == "recycled" else 8) as pool:
        variables = {
            "SPANGATE_URL": stored.api.url,
            "SPANGATE_SERVICE": stored.service,
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "test",
            "MODEL": "gpt-5-mini",
            "OTEL_EXPORTER_OTLP_ENDPOINT": sink.url,
            "OTEL_PYTHON_FASTAPI_EXCLUDED_URLS": "openapi.json",
        }
        command = [program("frameworks", name), *arguments, "with_fastapi:app"]
        with serving(command, f"http://127.0.0.1:{port}/openapi.json", tmp_path / "log", **variables) as process:
            assert [reply.json() for reply in pool.map(ask, questions[:-1])] == questions[:-1]
            last = pool.submit(ask, questions[-1])
            assert draining.wait(60)
            process.terminate()
            threading.Timer(0.5, stopped.set).start()
            assert last.result().json() == questions[-1]
            process.wait(60)

    traces = stored.traces()
    assert sorted(trace.input_preview for trace in traces) == sorted(questions)
    assert {tuple(span.kind for span in trace.spans) for trace in traces} == {("agent", "model")}
    assert stored.totals().model_calls == len(model.requests) == len(questions)

    assert sink.names == ["GET /ask"] * len(questions)
    assert not [name for span in sink.spans for name in span.attributes if name.startswith(("gen_ai", "spangate"))]
    assert {span.proto.trace_id.hex() for span in sink.spans} == {one.spans[0].linked_trace_ids[0] for one in traces}
