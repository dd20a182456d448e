"""However a stream ends, there is one ended span with what had arrived."""

import asyncio
import gc
import itertools

import anthropic
import httpx2
import openai
import pytest

import spangate
from spangate._providers import taps
from tests.support.providers import (
    CLAUDE,
    GPT,
    RESPONSE,
    Provider,
    async_claude,
    async_gpt,
    chat_stream,
    claude,
    gpt,
    message_stream,
    response_stream,
    said,
    sse,
)

# How to open each kind of stream, and how many events bring the word "Hi".
STREAMS = {
    "messages": (lambda: claude(message_stream()).messages.create(**CLAUDE, stream=True), 3),
    "chat": (lambda: gpt(chat_stream).chat.completions.create(**GPT, stream=True), 1),
    "responses": (lambda: gpt(response_stream()).responses.create(**RESPONSE, stream=True), 4),
    "raw": (lambda: claude(message_stream()).messages.with_raw_response.create(**CLAUDE, stream=True).parse(), 3),
}
ASYNC_STREAMS = {
    "messages": (lambda: async_claude(message_stream()).messages.create(**CLAUDE, stream=True), 3),
    "chat": (lambda: async_gpt(chat_stream).chat.completions.create(**GPT, stream=True), 1),
}


def assert_abandoned(span, text="Hi"):
    assert (span.finish, said(span), span.output_tokens, span.cost_usd) == ("abandoned", text, None, None)


@pytest.mark.parametrize("ending", ["break", "close", "drop"])
@pytest.mark.parametrize("kind", STREAMS)
def test_leaving_early(ingested, kind, ending):
    start, events = STREAMS[kind]
    stream = start()
    for number, _ in enumerate(stream, 1):
        if number == events:
            break
    if ending == "close":
        stream.close()
    elif ending == "drop":
        del stream
    assert_abandoned(ingested.span())


@pytest.mark.parametrize("ending", ["break", "close"])
@pytest.mark.parametrize("kind", ASYNC_STREAMS)
def test_leaving_an_async_stream_early(ingested, caplog, kind, ending):
    start, events = ASYNC_STREAMS[kind]

    async def read():
        stream, seen = await start(), 0
        async for _ in stream:
            if (seen := seen + 1) == events:
                break
        if ending == "close":
            await stream.close()

    asyncio.run(read())
    gc.collect()
    assert_abandoned(ingested.span())
    assert caplog.text == ""


@pytest.mark.parametrize("kind", STREAMS)
def test_a_stream_that_is_never_read(ingested, kind):
    STREAMS[kind][0]()
    assert_abandoned(ingested.span(), text="")


def test_the_input_of_an_abandoned_stream_is_kept_where_it_is_known(ingested):
    with claude(message_stream()).messages.stream(**CLAUDE) as stream:
        next(stream)
    assert ingested.span().input_tokens == 10


def test_a_dropped_stream_frees_its_connection_without_the_garbage_collector(sink):
    spangate.init(sink.url)
    provider = Provider(chat_stream)
    gc.disable()
    try:
        next(provider.client(openai.OpenAI, api_key="test").chat.completions.create(**GPT, stream=True))
        assert provider.bodies[0].closed
        assert not spangate._delivery.active.unfinished
    finally:
        gc.enable()


def test_a_stream_that_was_flushed_halfway_and_then_finished_is_one_whole_span(stored):
    stream = STREAMS["messages"][0]()
    list(itertools.islice(stream, 3))
    assert_abandoned(stored.span())
    list(stream)
    span = stored.span()
    assert (span.finish, said(span), span.output_tokens) == ("complete", "Hi there", 15)
    assert stored.totals().model_calls == 1
    assert stored.api.traces(service=stored.service, finish="abandoned").traces == []


def test_an_error_event(ingested):
    pieces = [
        *message_stream()[:3],
        *sse([{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}]),
    ]
    with pytest.raises(anthropic.APIStatusError):
        list(claude(pieces).messages.create(**CLAUDE, stream=True))
    span = ingested.span()
    assert (span.finish, span.error_type, said(span), span.output_tokens) == ("error", "overloaded_error", "Hi", None)


def test_a_lost_connection(ingested):
    with pytest.raises((anthropic.APIConnectionError, httpx2.ReadError)) as raised:  # Before version 2, the latter.
        list(claude([*message_stream()[:3], httpx2.ReadError("reset")]).messages.create(**CLAUDE, stream=True))
    span = ingested.span()
    assert (span.finish, span.error_type, said(span)) == ("error", raised.typename, "Hi")


def test_a_stream_that_just_stops_is_an_error_though_nothing_is_raised(ingested):
    list(claude(message_stream()[:3]).messages.create(**CLAUDE, stream=True))
    span = ingested.span()
    assert (span.finish, span.error_type, span.output_tokens) == ("error", "incomplete_stream", None)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_cancelled_task(ingested, caplog, streamed):
    async def main():
        waiting = asyncio.Event()

        async def hang():
            waiting.set()
            await asyncio.Event().wait()

        @spangate.agent
        async def run():
            client = async_claude([*message_stream()[:3], hang] if streamed else [hang])
            async for _ in await client.messages.create(**CLAUDE, stream=streamed):
                pass

        task = asyncio.create_task(run())
        await waiting.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    agent, call = ingested.spans()
    assert (agent.finish, call.parent_span_id) == ("abandoned", agent.span_id)
    assert_abandoned(call, "Hi" if streamed else "")
    assert caplog.text == ""


def test_an_endless_stream_is_kept_in_bounds(ingested, monkeypatch):
    monkeypatch.setattr(taps, "_MAX_CHUNKS", 2100)
    for number, _ in enumerate(claude(message_stream(words=["x"] * 5000)).messages.create(**CLAUDE, stream=True)):
        if number == 4000:
            spangate.flush()
    span = ingested.span()
    assert (span.content_state, span.output_tokens, span.finish) == ("cut", 15, "complete")
    assert len(said(span)) < 3200
