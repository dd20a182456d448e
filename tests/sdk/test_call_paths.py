"""Every way of making a model call gives one span, and the provider's own objects."""

import asyncio
import base64
import copy
import json
import struct
import zlib

import anthropic
import httpx2
import openai
import pydantic
import pytest

import spangate
from spangate.replay import request_of
from tests.support.providers import (
    CLAUDE,
    GPT,
    RESPONSE,
    Chunks,
    Provider,
    async_claude,
    async_gpt,
    chat_chunk,
    chat_stream,
    claude,
    completion,
    gpt,
    message,
    message_events,
    message_stream,
    response,
    response_stream,
    said,
    sse,
)

ENDPOINTS = {
    "messages": (claude, async_claude, lambda client: client.messages, CLAUDE, message(), message_stream()),
    "beta messages": (claude, async_claude, lambda client: client.beta.messages, CLAUDE, message(), message_stream()),
    "chat": (gpt, async_gpt, lambda client: client.chat.completions, GPT, completion(), chat_stream),
    "responses": (gpt, async_gpt, lambda client: client.responses, RESPONSE, response(), response_stream()),
    "beta responses": (gpt, async_gpt, lambda client: client.beta.responses, RESPONSE, response(), response_stream()),
}
WAYS = ["create", "raw", "streaming response", "stream=True", "raw stream", "streaming lines", "helper"]


class Greeting(pydantic.BaseModel):
    text: str


def assert_whole(span, *, streamed=False):
    assert (span.kind, span.finish, said(span)) == ("model", "complete", "Hi there")
    assert (span.input_tokens, span.output_tokens) == (10, 15)
    assert span.cost_usd > 0
    assert (span.first_chunk_s is not None) == streamed
    assert not streamed or span.first_chunk_s <= span.duration_s


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_sync(ingested, endpoint, way):
    make, _, resource, request, whole, pieces = ENDPOINTS[endpoint]
    streamed = WAYS.index(way) > 2
    api = resource(make(pieces if streamed else whole))
    if way == "create":
        assert isinstance(api.create(**request), pydantic.BaseModel)
    elif way == "raw":
        assert api.with_raw_response.create(**request).parse().id
    elif way == "streaming response":
        with api.with_streaming_response.create(**request) as raw:
            assert raw.json() == whole
    elif way == "stream=True":
        stream = api.create(**request, stream=True)
        assert type(stream) in (anthropic.Stream, openai.Stream)
        assert list(stream)
    elif way == "raw stream":
        assert list(api.with_raw_response.create(**request, stream=True).parse())
    elif way == "streaming lines":
        with api.with_streaming_response.create(**request, stream=True) as raw:
            assert any("there" in line for line in list(raw.iter_lines()))
    else:
        with api.stream(**request) if hasattr(api, "stream") else api.create(**request, stream=True) as stream:
            assert list(stream)
    span = ingested.span()
    assert_whole(span, streamed=streamed)
    assert span.function.endswith("test_call_paths.test_sync")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("endpoint", ["messages", "chat", "responses"])
def test_async(ingested, endpoint, way):
    _, make, resource, request, whole, pieces = ENDPOINTS[endpoint]
    streamed = WAYS.index(way) > 2
    api = resource(make(pieces if streamed else whole))

    async def parsed(raw):
        value = raw.parse()
        return await value if asyncio.iscoroutine(value) else value

    async def call():
        if way == "create":
            return await api.create(**request)
        if way == "raw":
            return await parsed(await api.with_raw_response.create(**request))
        if way == "streaming response":
            async with api.with_streaming_response.create(**request) as raw:
                return await raw.json()
        if way == "stream=True":
            return [event async for event in await api.create(**request, stream=True)]
        if way == "raw stream":
            return [event async for event in await parsed(await api.with_raw_response.create(**request, stream=True))]
        if way == "streaming lines":
            async with api.with_streaming_response.create(**request, stream=True) as raw:
                return [line async for line in raw.iter_lines()]
        async with api.stream(**request) as stream:
            return [event async for event in stream]

    assert asyncio.run(call())
    assert_whole(ingested.span(), streamed=streamed)


def test_parse(ingested):
    text = '{"text": "Hi"}'
    assert claude(message(text)).messages.parse(**CLAUDE, output_format=Greeting).parsed_output.text == "Hi"
    assert gpt(response(text)).responses.parse(**RESPONSE, text_format=Greeting).output_parsed.text == "Hi"
    parsed = gpt(completion(text)).chat.completions.parse(**GPT, response_format=Greeting)
    assert parsed.choices[0].message.parsed.text == "Hi"
    assert [(said(span), span.output_tokens) for span in ingested.spans()] == [(text, 15)] * 3


def test_parse_raising_on_truncated_json_keeps_the_billed_usage(stored):
    with pytest.raises(pydantic.ValidationError):
        claude(message('{"text": "H', stop_reason="max_tokens")).messages.parse(**CLAUDE, output_format=Greeting)
    with pytest.raises(openai.LengthFinishReasonError):
        gpt(completion('{"text": "H', finish_reason="length")).chat.completions.parse(**GPT, response_format=Greeting)
    spans = stored.spans()
    assert [(span.finish, span.output_tokens) for span in spans] == [("truncated", 15)] * 2
    assert [span.error_type for span in spans] == ["ValidationError", "LengthFinishReasonError"]
    assert stored.totals().unpriced_calls == 0


def test_a_tool_runner_gives_a_span_for_each_turn_and_shows_the_call_with_its_result(ingested):
    @anthropic.beta_tool
    @spangate.tool
    def weather(city: str) -> str:
        """Gives the weather."""
        return f"Rain in {city}"

    call = {"type": "tool_use", "id": "t1", "name": "weather", "input": {"city": "Oslo"}}
    client = claude(message(content=[call], stop_reason="tool_use"), message())
    with spangate.agent("forecaster"):
        client.beta.messages.tool_runner(**CLAUDE, tools=[weather]).until_done()
    _, first, tool, second = ingested.spans()
    assert [first.finish, second.finish] == ["tool_call", "complete"]
    assert (tool.arguments, tool.result) == ({"city": "Oslo"}, "Rain in Oslo")
    assert [(c.name, c.arguments, c.result) for c in first.tool_calls] == [
        ("weather", {"city": "Oslo"}, "Rain in Oslo")
    ]


def test_tool_calls_are_put_together_from_a_streams_pieces(ingested):
    def piece(**call):
        return chat_chunk({"tool_calls": [{"index": 0, **call}]})

    chunks = [
        piece(id="a", function={"name": "first", "arguments": '{"x"'}),
        piece(function={"arguments": ": 1}"}),
        piece(id="b", function={"name": "second", "arguments": "{}"}),
        chat_chunk(finish_reason="stop"),
    ]
    list(gpt(sse(chunks)).chat.completions.create(**GPT, stream=True))
    span = ingested.span()
    assert span.finish == "tool_call"
    assert [(call.id, call.name, call.arguments) for call in span.tool_calls] == [
        ("a", "first", {"x": 1}),
        ("b", "second", {}),
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_embeddings_completions_compaction_and_decisions(stored):
    vectors = {"object": "list", "model": "text-embedding-3-small", "usage": {"prompt_tokens": 8, "total_tokens": 8}}
    vectors["data"] = [{"object": "embedding", "index": 0, "embedding": [0.5]}]
    gpt(vectors).embeddings.create(model="text-embedding-3-small", input=["one", "two"])
    legacy = completion(model="gpt-3.5-turbo-instruct", choices=[{"text": "Hi there", "finish_reason": "stop"}])
    gpt(legacy).completions.create(model="gpt-3.5-turbo-instruct", prompt="Hello")
    gpt(response(status=None, model=None)).responses.compact(**RESPONSE)
    answers = {"model": "gpt-6-luna", "answers": [{"type": "refusal"}], "usage": response()["usage"]}
    gpt(answers).decisions.create(model="gpt-6-luna", input="Hello", questions=[])
    spans = stored.spans()
    assert [(span.api, span.finish) for span in spans] == [
        ("openai.embeddings", "complete"),
        ("openai.completions", "complete"),
        ("openai.responses.compact", "complete"),
        ("openai.decisions", "refused"),
    ]
    assert request_of(spans[0])["input"] == ["one", "two"]
    assert said(spans[1]) == "Hi there"
    assert (stored.totals().unpriced_calls, stored.totals().calls_without_usage) == (0, 0)


def test_other_endpoints_give_no_span(ingested):
    claude({"input_tokens": 5}).messages.count_tokens(model="claude-opus-5", messages=CLAUDE["messages"])
    gpt({"data": [], "object": "list"}).models.list()
    gpt(completion()).chat.completions.retrieve("chatcmpl-1")
    assert gpt([b"just a file"]).files.content("file-1").text == "just a file"
    assert ingested.spans() == []


def test_retries_are_one_span(ingested):
    busy = httpx2.Response(429, json={}, headers={"retry-after-ms": "1"})
    claude(busy, message(), max_retries=2).messages.create(**CLAUDE)
    span = ingested.span()
    assert_whole(span)
    assert span.attributes["spangate.request.retries"] == 1


def test_a_connection_error_is_an_error_span_with_its_request(ingested):
    def unreachable(request):
        raise httpx2.ConnectError("refused")

    with pytest.raises(anthropic.APIConnectionError):
        claude(unreachable).messages.create(**CLAUDE)
    span = ingested.span()
    assert (span.finish, span.error_type, span.cost_usd) == ("error", "APIConnectionError", None)
    assert request_of(span) == CLAUDE


def test_a_reply_from_middlewares_own_cache_is_not_a_model_call(ingested):
    cached = anthropic.types.Message.model_validate(message())
    assert claude(message(), middleware=[lambda request, call_next: cached]).messages.create(**CLAUDE) is cached
    assert ingested.spans() == []


def test_messages_from_a_generator_reach_the_provider_and_the_span(ingested):
    provider = Provider(message())
    turns = [{"role": "user", "content": f"turn {number}"} for number in range(3)]
    provider.client(anthropic.Anthropic, api_key="test").messages.create(**{**CLAUDE, "messages": iter(turns)})
    assert provider.sent[0]["messages"] == request_of(ingested.span())["messages"] == turns


def test_changes_after_the_call_do_not_reach_the_span(ingested):
    request = copy.deepcopy(GPT)
    reply = gpt(completion()).chat.completions.create(**request)
    request["messages"][0]["content"] = reply.choices[0].message.content = "changed"
    request["messages"].append({"role": "user", "content": "more"})
    span = ingested.span()
    assert (request_of(span), said(span)) == (GPT, "Hi there")


def test_a_stored_request_can_be_sent_again(ingested):
    marker = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGVsbG8=" * 9}}
    thought = {"type": "thinking", "thinking": "Let me think about it for a moment.", "signature": "sig"}
    request = {
        **CLAUDE,
        "betas": ["compact-2026-01-12"],
        "system": [{"type": "text", "text": "You are a careful and patient assistant.", **marker}],
        "tools": [{"name": "look", "input_schema": {"type": "object"}, **marker}, {"type": "web_search_20250305"}],
        "messages": [
            {"role": "user", "content": [image, {"type": "something_new", "data": [1, {"a": None}]}]},
            {"role": "assistant", "content": [thought, {"type": "tool_use", "id": "t", "name": "look", "input": {}}]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "t", "content": [{**image, **marker}]}],
            },
        ],
    }
    provider = Provider(message())
    client = provider.client(anthropic.Anthropic, api_key="test")
    client.beta.messages.create(**request)
    client.beta.messages.create(**request_of(ingested.span()))
    assert provider.sent[0] == provider.sent[1]
    assert provider.requests[1].headers["anthropic-beta"] == "compact-2026-01-12"


def aws_frame(event):
    fields = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + b"\x07" + struct.pack(">H", len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


@pytest.mark.parametrize("way", ["create", "stream", "raw stream"])
@pytest.mark.parametrize(("prefix", "rate"), [("global", 1), ("us", 1.1)])
def test_bedrock_is_priced_by_its_endpoint(ingested, way, prefix, rate):
    frames = Chunks([aws_frame(event) for event in message_events()])
    framed = httpx2.Response(200, stream=frames, headers={"content-type": "application/vnd.amazon.eventstream"})
    provider = Provider(message() if way == "create" else framed)
    client = provider.client(anthropic.AnthropicBedrock, aws_access_key="a", aws_secret_key="b", aws_region="us-east-1")
    request = {**CLAUDE, "model": f"{prefix}.anthropic.claude-opus-5"}
    if way == "create":
        client.messages.create(**request)
    else:
        request["stream"] = True
        api = client.messages
        list(api.create(**request) if way == "stream" else api.with_raw_response.create(**request).parse())
    span = ingested.span()
    assert_whole(span, streamed=way != "create")
    assert (span.provider, request_of(span)) == ("aws.bedrock", request)
    assert span.cost_usd == pytest.approx((10 * 5 + 15 * 25) * rate / 1e6)


def test_vertex_and_azure(ingested):
    vertex = Provider(message()).client(anthropic.AnthropicVertex, region="global", project_id="p", access_token="t")
    vertex.messages.create(**CLAUDE)
    options = {"api_key": "k", "api_version": "2026-01-01", "azure_endpoint": "https://example.openai.azure.com"}
    Provider(completion()).client(openai.AzureOpenAI, **options).chat.completions.create(**{**GPT, "model": "prod"})
    spans = ingested.spans()
    assert [(span.provider, span.request_model, span.model, span.price_source) for span in spans] == [
        ("gcp.vertex_ai", "claude-opus-5", "claude-opus-5", "google/claude-opus-5"),
        ("azure.ai.openai", "prod", "gpt-5-mini", "azure/gpt-5-mini"),
    ]
    assert request_of(spans[0]) == CLAUDE


@pytest.mark.parametrize(
    "reply",
    [
        [b"<html>a proxy's page</html>"],
        {"choices": "none", "usage": [1]},
        {"choices": [None], "usage": {"prompt_tokens": -1}},
    ],
)
def test_a_reply_that_makes_no_sense_is_an_unknown_span(ingested, reply):
    gpt(reply).chat.completions.create(**GPT)
    span = ingested.span()
    assert (span.finish, span.input_tokens, span.cost_usd) == ("unknown", None, None)
