"""A framework's own spans, brought in by `spangate.span_processor()`."""

import json

import anthropic
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import spangate
from tests.support.processes import eventually
from tests.support.providers import CLAUDE, Provider, message

KEY = "sk-ant-api03-" + "Zq7Lm2Xv9Rt4Bn6Kc1Wd8Hs3"


@pytest.fixture
def provider():
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(spangate.span_processor())
    return provider


def framework_call(provider, text):
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-5-mini",
        "llm.token_count.prompt": 10,
        "llm.token_count.completion": 15,
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": text,
        "input.value": json.dumps({"note": text, "password": "correct horse"}),
        "custom.list": [text],
        "db.password": "correct horse",
        "http.request.header.x-team": "header-value",
    }
    with (
        pytest.raises(ValueError, match=text),
        provider.get_tracer("framework").start_as_current_span("llm", attributes=attributes),
    ):
        raise ValueError(text)


def test_their_spans_and_ours_make_one_trace_that_is_billed_once(stored, provider):
    tracer, theirs = provider.get_tracer("framework"), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(theirs))
    client = Provider(message()).client(
        anthropic.Anthropic, api_key="test", open_telemetry={"tracer_provider": provider}
    )
    with spangate.context(user_id="u"), spangate.agent("run"), tracer.start_as_current_span("graph"):
        client.messages.create(**CLAUDE)
        with spangate.tool("lookup"), tracer.start_as_current_span("query"):
            pass
    (trace,) = stored.traces()
    names = {span.span_id: span.name.split()[-1] for span in trace.spans}
    assert {names[span.span_id]: names.get(span.parent_span_id) for span in trace.spans} == {
        "run": None,
        "graph": "run",
        "claude-opus-5": "graph",
        "anthropic.messages.create": "graph",
        "lookup": "graph",
        "query": "lookup",
    }
    assert {span.user_id for span in trace.spans} == {"u"}
    eventually(lambda: stored.totals().model_calls == 1)
    assert [span.scope for span in stored.spans() if span.cost_usd] == ["spangate"]
    graph = next(span for span in theirs.get_finished_spans() if span.name == "graph")
    assert (graph.parent, dict(graph.attributes)) == (None, {})


def test_their_spans_are_redacted_like_ours(sink, provider):
    spangate.init(sink.url, redact="Heron")
    framework_call(provider, f"Project Heron uses {KEY}")
    assert provider.force_flush()
    assert b"Project [REDACTED] uses [REDACTED]" in sink.wire
    assert [secret for secret in (b"Heron", b"Zq7Lm2", b"correct horse", b"header-value") if secret in sink.wire] == []


def test_with_content_off_their_text_stays_here_and_their_figures_arrive(sink, stored, provider):
    spangate.init(sink.url, capture_content=False)
    framework_call(provider, "confidential")
    assert spangate.flush()
    assert (len(sink.spans), b"confidential" in sink.wire) == (1, False)
    stored.init(capture_content=False)
    framework_call(provider, "confidential")
    span = stored.span()
    assert (span.model, span.input_tokens, span.finish, span.content_state) == ("gpt-5-mini", 10, "error", "off")
