"""Usage and cost, from a provider's reply to the stored span."""

import json

import anthropic
import httpx2
import openai
import pytest

import spangate
from tests.support.providers import (
    CLAUDE,
    GPT,
    RESPONSE,
    Provider,
    chat_chunk,
    chat_stream,
    claude,
    completion,
    gpt,
    message,
    message_stream,
    response,
    said,
    sse,
)

MILLION = 1e6


def claude_span(stored, model="claude-opus-5", **usage):
    claude(message(usage={"input_tokens": 0, "output_tokens": 0, **usage}, model=model)).messages.create(**CLAUDE)
    return stored.span()


def test_anthropic_input_includes_the_cache(stored):
    span = claude_span(stored, input_tokens=19, cache_read_input_tokens=39_000)
    assert span.input_tokens == 39_019
    assert span.cost_usd == pytest.approx((19 * 5 + 39_000 * 0.5) / MILLION)


def test_openai_input_already_includes_the_cache(stored):
    usage = {"prompt_tokens": 13_000, "prompt_tokens_details": {"cached_tokens": 12_000}, "completion_tokens": 300}
    gpt(completion(usage=usage)).chat.completions.create(**GPT)
    totals = stored.totals()
    assert (totals.input_tokens, totals.cost_usd) == (13_000, 0.00115)
    assert totals.cache_hit_rate == pytest.approx(12 / 13)


def test_a_one_hour_write_is_priced_once_at_its_own_rate(stored):
    split = {"ephemeral_5m_input_tokens": 400, "ephemeral_1h_input_tokens": 600}
    span = claude_span(stored, cache_creation_input_tokens=1000, cache_creation=split)
    assert (span.cache_write_tokens, span.cache_write_1h_tokens) == (1000, 600)
    assert span.cost_usd == pytest.approx((400 * 6.25 + 600 * 10) / MILLION)


@pytest.mark.parametrize(("served", "rate"), [("default", 0.25), ("flex", 0.125), ("priority", 0.45)])
def test_the_served_tier_sets_the_price(ingested, served, rate):
    reply = completion(usage={"prompt_tokens": 1000, "completion_tokens": 0}, service_tier=served)
    gpt(reply).chat.completions.create(**GPT, service_tier="priority")
    span = ingested.span()
    assert span.tier == served
    assert span.cost_usd == pytest.approx(1000 * rate / MILLION)


@pytest.mark.parametrize(("tokens", "rate"), [(200_000, 3), (200_001, 6)])
def test_a_long_context_tier_applies_to_the_whole_call(stored, tokens, rate):
    span = claude_span(stored, model="claude-sonnet-4-5", input_tokens=tokens)
    assert span.cost_usd == pytest.approx(tokens * rate / MILLION)


@pytest.mark.parametrize(("field", "rate"), [({"speed": "fast"}, 10), ({"inference_geo": "us"}, 5.5)])
def test_speed_and_geography_set_the_price(stored, field, rate):
    assert claude_span(stored, input_tokens=1000, **field).cost_usd == pytest.approx(1000 * rate / MILLION)


def test_work_found_only_in_iterations_and_web_searches_are_billed(stored):
    iterations = [
        {"type": "compaction", "input_tokens": 5000, "output_tokens": 100},
        {"type": "advisor_message", "model": "claude-fable-5", "input_tokens": 2000, "output_tokens": 10},
        {"type": "message", "input_tokens": 200, "output_tokens": 5},
    ]
    searches = {"web_search_requests": 2}
    span = claude_span(stored, input_tokens=200, output_tokens=5, iterations=iterations, server_tool_use=searches)
    assert (span.input_tokens, span.output_tokens, span.web_searches) == (7200, 115, 2)
    assert span.cost_usd == pytest.approx((5200 * 5 + 105 * 25 + 2000 * 10 + 10 * 50) / MILLION + 0.02)


def test_an_iteration_on_an_unknown_model_leaves_the_whole_call_unpriced(stored):
    iterations = [
        {"type": "advisor_message", "model": "claude-mythos-5", "input_tokens": 20, "output_tokens": 1},
        {"type": "message", "input_tokens": 20, "output_tokens": 1},
    ]
    assert claude_span(stored, input_tokens=20, output_tokens=1, iterations=iterations).cost_usd is None


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 100, "total_tokens": 110, "completion_tokens_details": {"reasoning_tokens": 60}},
        {"completion_tokens": 40, "total_tokens": 110, "completion_tokens_details": {"reasoning_tokens": 60}},
        {"completion_tokens": 40, "completion_tokens_details": {"reasoning_tokens": 60}},
        {"completion_tokens": 40, "total_tokens": 110},
    ],
    ids=["inside", "outside", "outside with no total", "hidden"],
)
def test_reasoning_is_billed_once(ingested, usage):
    gpt(completion(usage={"prompt_tokens": 10, **usage})).chat.completions.create(**GPT)
    span = ingested.span()
    assert (span.output_tokens, span.reasoning_tokens) == (100, 60)
    assert span.cost_usd == pytest.approx((10 * 0.25 + 100 * 2) / MILLION)


def test_an_unknown_model_is_unpriced_and_counted(stored):
    span = claude_span(stored, model="claude-mythos-5", input_tokens=100, output_tokens=5)
    totals = stored.totals()
    assert (span.cost_usd, totals.cost_usd, totals.unpriced_calls, totals.input_tokens) == (None, None, 1, 100)
    assert "not in the price table" in span.unpriced_reason


def test_two_real_calls_with_one_response_id_are_billed_twice(stored):
    client = gpt(completion())
    client.chat.completions.create(**GPT)
    client.chat.completions.create(**GPT)
    assert (stored.totals().model_calls, stored.totals().input_tokens) == (2, 20)


def test_an_agent_does_not_add_to_the_bill_of_its_calls(stored):
    with spangate.agent("outer"), spangate.agent("inner"):
        claude(message()).messages.create(**CLAUDE)
    totals = stored.totals()
    assert (totals.spans, totals.model_calls, totals.input_tokens) == (3, 1, 10)


def test_a_streams_last_count_replaces_its_first(ingested):
    list(claude(message_stream()).messages.create(**CLAUDE, stream=True))
    assert ingested.span().output_tokens == 15


def test_a_stream_with_no_usage_is_unknown(stored):
    chunks = [*sse([chat_chunk({"content": "Hi"}), chat_chunk(finish_reason="stop")]), b"data: [DONE]\n\n"]
    list(gpt(chunks).chat.completions.create(**GPT, stream=True))
    span, totals = stored.span(), stored.totals()
    assert (span.input_tokens, span.output_tokens, span.cost_usd, span.finish) == (None, None, None, "complete")
    assert (totals.input_tokens, totals.calls_without_usage, totals.cache_hit_rate) == (None, 1, None)


def test_text_with_all_zero_usage_is_unknown(ingested):
    gpt(response(usage={"input_tokens": 0, "output_tokens": 0, "total_tokens": 0})).responses.create(**RESPONSE)
    span = ingested.span()
    assert (said(span), span.input_tokens, span.output_tokens, span.cost_usd) == ("Hi there", None, None, None)


def test_a_chat_stream_gives_us_usage_and_the_caller_no_extra_chunk(ingested):
    chunks = gpt(chat_stream).chat.completions.create(**GPT, stream=True)
    assert [chunk.choices[0].delta.content for chunk in chunks] == ["Hi", " there", None]
    span = ingested.span()
    assert span.output_tokens == 15
    assert "stream_options" not in span.request


@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_raw_bytes_hold_no_extra_chunk_either(ingested, size):
    def in_pieces(request):
        body = b"".join(chat_stream(request)).rstrip()
        return [body[start : start + size] for start in range(0, len(body), size)]

    with gpt(in_pieces).chat.completions.with_streaming_response.create(**GPT, stream=True) as raw:
        seen = b"".join(raw.iter_bytes())
    assert seen == b"".join(chat_stream(httpx2.Request("POST", "http://test", json={}))).rstrip()
    assert ingested.span().output_tokens == 15


def test_a_caller_that_asks_for_usage_gets_it(ingested):
    chunks = gpt(chat_stream).chat.completions.create(**GPT, stream=True, stream_options={"include_usage": True})
    assert list(chunks)[-1].usage.completion_tokens == 15
    assert ingested.span().output_tokens == 15


@pytest.mark.parametrize(("complaint", "times"), [("Unrecognized argument: stream_options", 1), ("Bad request", 3)])
def test_a_server_that_refuses_the_usage_option_is_asked_without_it_from_then_on(ingested, service, complaint, times):
    def strict(request):
        if "stream_options" in json.loads(request.content):
            return httpx2.Response(400, json={"error": {"message": complaint}})
        return chat_stream(request)

    provider = Provider(strict)
    client = provider.client(openai.OpenAI, api_key="test", base_url=f"http://{service}.test/v1")
    for _ in range(times + 1):
        assert len(list(client.chat.completions.create(**GPT, stream=True))) == 3
    assert ["stream_options" in request for request in provider.sent] == [True, False] * times + [False]
    assert [(span.finish, span.output_tokens) for span in ingested.spans()] == [("complete", None)] * (times + 1)


def test_a_request_that_is_bad_anyway_raises_its_own_error(ingested):
    client = gpt(lambda request: httpx2.Response(400, json={"error": {"message": "no"}}), base_url="http://x.test")
    with pytest.raises(openai.BadRequestError) as raised:
        client.chat.completions.create(**GPT, stream=True)
    assert raised.value.__context__ is None or not isinstance(raised.value.__context__, openai.APIError)
    assert ingested.span().finish == "error"


def test_a_turn_that_middleware_resumes_is_one_span_billed_for_both_requests(ingested):
    resumable = {"type": "pause_turn", "resumption": {"type": "available", "token": "t"}}
    first = message(
        "Hi", stop_reason="pause_turn", stop_details=resumable, usage={"input_tokens": 10, "output_tokens": 5}
    )
    second = message(" there", usage={"input_tokens": 15, "output_tokens": 7})
    client = claude(first, second, middleware=[anthropic.BetaAutoResumeMiddleware(max_resumes=2)])
    assert client.beta.messages.create(**CLAUDE).usage.output_tokens == 12
    span = ingested.span()
    assert (span.input_tokens, span.output_tokens, span.finish, said(span)) == (25, 12, "complete", "Hi there")


def test_the_providers_own_miss_reason_is_kept(ingested):
    reply = message(diagnostics={"cache_miss_reason": {"type": "system_changed"}})
    claude(reply).messages.create(**CLAUDE)
    assert ingested.span().attributes["spangate.cache.miss_reason"] == "system_changed"


def test_a_refusal_that_names_another_cause_is_not_sent_again(ingested):
    provider = Provider(httpx2.Response(400, json={"error": {"message": "long", "code": "context_length_exceeded"}}))
    client = provider.client(openai.OpenAI, api_key="test", base_url="http://gateway.test")
    with pytest.raises(openai.BadRequestError):
        client.chat.completions.create(**GPT, stream=True)
    assert len(provider.requests) == 1


def test_a_usage_chunk_with_an_empty_choice_is_hidden_too(ingested):
    chunks = [chat_chunk({"content": "Hi"}, "stop"), chat_chunk(usage={"prompt_tokens": 10, "completion_tokens": 15})]
    seen = list(gpt(sse(chunks)).chat.completions.create(**GPT, stream=True))
    assert ([chunk.choices[0].finish_reason for chunk in seen], ingested.span().output_tokens) == (["stop"], 15)


def test_reading_a_streams_response_directly(ingested):
    lines = list(gpt(chat_stream).chat.completions.create(**GPT, stream=True).response.iter_lines())
    assert (len([line for line in lines if line]), ingested.span().output_tokens) == (4, 15)


def test_a_stream_through_the_resuming_middleware(ingested):
    client = claude(message_stream(), middleware=[anthropic.BetaAutoResumeMiddleware(max_resumes=2)])
    with client.beta.messages.stream(**CLAUDE) as stream:
        assert stream.get_final_text() == "Hi there"
    span = ingested.span()
    assert (span.finish, span.output_tokens, said(span)) == ("complete", 15, "Hi there")
