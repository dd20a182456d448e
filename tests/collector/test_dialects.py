"""One call and one tool, as each dialect writes them, land in the same columns."""

import json

import pytest

from tests.support.otlp import send, span
from tests.support.providers import said

ASK = [{"role": "user", "content": "Hello"}]
ANSWER = {"role": "assistant", "content": "Hi"}
MODEL = "claude-opus-5"
STANDARD = {
    "gen_ai.operation.name": "chat",
    "gen_ai.response.model": MODEL,
    "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Hello"}]}]),
    "gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "text", "content": "Hi"}]}],
    "gen_ai.usage.input_tokens": 13_500,
    "gen_ai.usage.output_tokens": 300,
    "gen_ai.usage.cache_read.input_tokens": 12_000,
    "gen_ai.usage.cache_creation.input_tokens": 500,
    "gen_ai.response.finish_reasons": ["length"],
}
VERCEL = {
    "ai.operationId": "ai.streamText.doStream",
    "ai.model.id": MODEL,
    "ai.model.provider": "anthropic.messages",
    "ai.prompt.messages": json.dumps([{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]),
    "ai.response.text": "Hi",
    "ai.response.finishReason": "length",
    "ai.usage.outputTokens": 300,
    "ai.telemetry.metadata.sessionId": "s",
    "ai.telemetry.metadata.userId": 7,
}
WHO = {"session.id": "s", "user.id": "7"}
CALLS = {
    "standard": {**STANDARD, "gen_ai.conversation.id": "s", "enduser.id": "7"},
    "counts as text": {**STANDARD, **WHO, "gen_ai.usage.input_tokens": "13500", "gen_ai.usage.output_tokens": 300.0},
    "openlit.instrumentation.anthropic": {
        **STANDARD,
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.session.id": "s",
        "gen_ai.user.id": "7",
    },
    "openlit.instrumentation.openai": {**STANDARD, "gen_ai.session.id": "s", "gen_ai.request.user": "7"},
    "openllmetry": {
        "llm.request.type": "chat",
        "gen_ai.system": "Anthropic",
        "gen_ai.request.model": MODEL,
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": '[{"type": "text", "text": "Hello"}]',
        "gen_ai.completion.0.content": "Hi",
        "gen_ai.completion.0.finish_reason": "max_tokens",
        "gen_ai.usage.prompt_tokens": 13_500,
        "gen_ai.usage.completion_tokens": 300,
        "gen_ai.usage.cache_read_input_tokens": 12_000,
        "gen_ai.usage.cache_creation_input_tokens": 500,
        "traceloop.association.properties.session_id": "s",
        "traceloop.association.properties.user_id": "7",
    },
    "openinference": {
        "openinference.span.kind": "LLM",
        "llm.model_name": MODEL,
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Hello",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": "Hi",
        "llm.finish_reason": "max_tokens",
        "llm.token_count.prompt": 13_500,
        "llm.token_count.completion": 300,
        "llm.token_count.prompt_details.cache_read": 12_000,
        "llm.token_count.prompt_details.cache_write": 500,
        **WHO,
    },
    "vercel 5": {
        **VERCEL,
        "ai.usage.inputTokens": 1000,
        "gen_ai.usage.input_tokens": 1000,
        "ai.usage.cachedInputTokens": 12_000,
        "ai.response.providerMetadata": json.dumps({"anthropic": {"cacheCreationInputTokens": 500}}),
    },
    "vercel 5, relayed": {
        **VERCEL,
        "ai.model.provider": "gateway",
        "ai.usage.inputTokens": 1000,
        "ai.usage.cachedInputTokens": 12_000,
        "ai.response.providerMetadata": json.dumps({"anthropic": {"cacheCreationInputTokens": 500}}),
    },
    "reasoning outside output": {
        **STANDARD,
        **WHO,
        "gen_ai.usage.output_tokens": 100,
        "gen_ai.usage.reasoning.output_tokens": 200,
    },
    "reasoning outside, by the total": {
        **STANDARD,
        **WHO,
        "gen_ai.usage.output_tokens": 200,
        "gen_ai.usage.reasoning_tokens": 100,
        "gen_ai.usage.total_tokens": 13_800,
    },
    "reasoning inside output": {
        **STANDARD,
        **WHO,
        "gen_ai.usage.reasoning_tokens": 100,
        "gen_ai.usage.total_tokens": 13_800,
    },
    "vercel 6": {
        **VERCEL,
        "ai.usage.inputTokens": 13_500,
        "ai.usage.inputTokenDetails.cacheReadTokens": 12_000,
        "ai.usage.inputTokenDetails.cacheWriteTokens": 500,
    },
    "langfuse": {
        "langfuse.observation.type": "generation",
        "langfuse.observation.model.name": MODEL,
        "langfuse.observation.input": json.dumps({"messages": ASK, "tools": []}),
        "langfuse.observation.output": json.dumps(ANSWER),
        "langfuse.observation.usage_details": json.dumps(
            {
                "input": 1000,
                "input_cache_read": 12_000,
                "cache_creation_input_tokens": 500,
                "output": 300,
                "total": 13_800,
            }
        ),
        **WHO,
    },
    "logfire": {
        "logfire.span_type": "span",
        "request_data": json.dumps({"model": MODEL, "messages": ASK}),
        "response_data": json.dumps(
            {
                "message": ANSWER,
                "usage": {
                    "input_tokens": 1000,
                    "cache_read_input_tokens": 12_000,
                    "cache_creation_input_tokens": 500,
                    "output_tokens": 300,
                },
            }
        ),
        **WHO,
    },
}
TOOLS = {
    "standard": {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.call.arguments": {"a": 1},
        "gen_ai.tool.call.result": "done",
    },
    "openinference": {"openinference.span.kind": "TOOL", "input.value": '{"a": 1}', "output.value": "done"},
    "openllmetry": {
        "traceloop.span.kind": "tool",
        "traceloop.entity.input": '{"a": 1}',
        "traceloop.entity.output": '"done"',
    },
    "vercel": {"ai.operationId": "ai.toolCall", "ai.toolCall.args": '{"a":1}', "ai.toolCall.result": '"done"'},
    "langfuse": {
        "langfuse.observation.type": "tool",
        "langfuse.observation.input": '{"a": 1}',
        "langfuse.observation.output": "done",
    },
    "pydantic-ai": {"gen_ai.tool.name": "t", "tool_arguments": '{"a":1}', "tool_response": "done"},
}


@pytest.fixture
def collector(embedded_collector):
    return embedded_collector


@pytest.mark.parametrize("dialect", CALLS)
def test_a_call(collector, stored, dialect):
    send(collector.url, stored.service, span("call", {**CALLS[dialect], "their.own": [1, "two"]}), scope=dialect)
    found = stored.span()
    assert (found.kind, found.model, found.session_id, found.user_id) == ("model", MODEL, "s", "7")
    assert (found.input_tokens, found.cache_read_tokens, found.cache_write_tokens) == (13_500, 12_000, 500)
    assert (found.output_tokens, found.cost_usd) == (300, 0.021625)
    assert found.finish == ("unknown" if dialect in ("langfuse", "logfire") else "truncated")
    assert (found.input, said(found)) == ([{"role": "user", "parts": [{"type": "text", "content": "Hello"}]}], "Hi")
    assert found.attributes["their.own"] == [1, "two"]
    assert "Hello" not in json.dumps(found.attributes)


@pytest.mark.parametrize("dialect", TOOLS)
def test_a_tool(collector, stored, dialect):
    send(collector.url, stored.service, span("tool", TOOLS[dialect]), scope=dialect)
    found = stored.span()
    assert (found.kind, found.arguments, found.result) == ("tool", {"a": 1}, "done")


def test_a_retriever(collector, stored):
    documents = {"retrieval.documents.0.document.id": "d", "retrieval.documents.0.document.score": 0.5}
    send(
        collector.url,
        stored.service,
        span("search", {"openinference.span.kind": "RETRIEVER", "input.value": "why", **documents}),
    )
    found = stored.span()
    assert (found.kind, found.query, found.documents) == ("retrieval", "why", [{"id": "d", "score": 0.5}])


def test_tool_calls_are_found_in_another_senders_messages(collector, stored):
    calls = json.dumps([{"toolCallId": "c", "toolName": "lookup", "input": '{"a":1}'}])
    attributes = {**CALLS["vercel 6"], "ai.response.toolCalls": calls, "ai.response.finishReason": "tool-calls"}
    send(collector.url, stored.service, span("call", attributes))
    found = stored.span()
    assert (found.finish, [(call.name, call.arguments) for call in found.tool_calls]) == (
        "tool_call",
        [("lookup", {"a": 1})],
    )


def test_logfires_two_records_of_a_stream_are_one_call(collector, stored):
    request = {"gen_ai.operation.name": "chat", "gen_ai.request.model": MODEL, "request_data": "{}"}
    opened = span("request", {**request, "logfire.span_type": "span"})
    send(
        collector.url,
        stored.service,
        opened,
        span("result", {**request, **STANDARD, "logfire.span_type": "log"}, seconds=0),
    )
    assert (stored.totals().model_calls, stored.totals().unpriced_calls) == (1, 0)


def test_the_anthropic_clients_own_extras(collector, stored):
    hour = {"anthropic.usage.cache_creation.ephemeral_1h_input_tokens": 500, "anthropic.response.service_tier": "batch"}
    compacted = {"anthropic.usage.compaction.input_tokens": 50_000, "anthropic.usage.compaction.output_tokens": 100}
    send(collector.url, stored.service, span("a", STANDARD | hour), span("b", STANDARD | compacted))
    first, second = stored.spans()
    assert first.cost_usd == pytest.approx((1000 * 5 + 12_000 * 0.5 + 500 * 10 + 300 * 25) / 2e6)
    assert (second.input_tokens, second.output_tokens, second.cost_usd) == (63_500, 400, None)
    assert "compaction" in second.unpriced_reason
