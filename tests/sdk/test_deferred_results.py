"""Batch and background results are billed once, when they are read."""

import asyncio
import json

import pytest

import spangate
from tests.support.providers import RESPONSE, async_claude, claude, completion, gpt, message, response, said

FULL_PRICE = (10 * 5 + 15 * 25) / 1e6


def in_pieces(entries, size=50):
    body = "\n".join(map(json.dumps, entries)).encode()
    return [body[start : start + size] for start in range(0, len(body), size)]


@pytest.fixture
def anthropic_batch(service):
    batch = {"id": service, "results_url": f"https://api.anthropic.com/v1/messages/batches/{service}/results"}
    failure = {"type": "error", "error": {"type": "invalid_request_error", "message": "Too long"}}
    entries = [
        {"custom_id": "a", "result": {"type": "succeeded", "message": message()}},
        {"custom_id": "b", "result": {"type": "errored", "error": failure}},
        {"custom_id": "c", "result": {"type": "succeeded", "message": message()}},
    ]
    return lambda request: in_pieces(entries) if request.url.path.endswith("/results") else batch


def test_anthropic_results_are_billed_once_at_the_batch_price(stored, anthropic_batch):
    for _ in range(2):
        results = list(claude(anthropic_batch).messages.batches.results("batch"))
        assert [result.custom_id for result in results] == ["a", "b", "c"]
        totals = stored.totals()
        assert (totals.model_calls, totals.input_tokens, totals.unpriced_calls) == (3, 20, 1)
        assert totals.cost_usd == pytest.approx(FULL_PRICE)
    assert sum(span.cost_usd or 0 for span in stored.spans()) == pytest.approx(FULL_PRICE)


def test_async_results(ingested, anthropic_batch):
    async def read():
        return [result async for result in await async_claude(anthropic_batch).messages.batches.results("batch")]

    assert len(asyncio.run(read())) == 3
    assert sorted(span.finish for span in ingested.spans()) == ["complete", "complete", "error"]


@pytest.mark.parametrize("streamed", [False, True])
def test_openai_results_are_found_in_the_output_file(stored, service, streamed):
    entries = [
        {"id": f"batch_req_{number}", "custom_id": str(number), "response": {"status_code": 200, "body": body}}
        for number, body in enumerate([completion(), response()])
    ]
    files = gpt(in_pieces(entries)).files
    for _ in range(2):
        if streamed:
            with files.with_streaming_response.content(service) as raw:
                assert len(list(raw.iter_lines())) == 2
        else:
            assert len(files.content(service).text.splitlines()) == 2
    billed = [span for span in stored.spans() if not span.repeat]
    assert sorted((span.api, span.tier, said(span)) for span in billed) == [
        ("openai.chat", "batch", "Hi there"),
        ("openai.responses", "batch", "Hi there"),
    ]
    assert stored.totals().cost_usd == pytest.approx((10 * 0.25 + 15 * 2) / 1e6)


def test_a_batchs_input_file_is_not_billed(ingested):
    gpt(in_pieces([{"custom_id": "a", "method": "POST", "url": "/v1/responses", "body": RESPONSE}])).files.content("f")
    assert ingested.spans() == []


def test_a_background_response_is_unpriced_until_it_is_read_and_then_billed_once(stored, service):
    pending = {"id": service, "background": True, "usage": None, "output": []}
    done = response(id=service, background=True)
    api = gpt(response(status="queued", **pending), response(status="in_progress", **pending), done).responses
    api.create(**RESPONSE, background=True)
    api.retrieve(service)
    totals = stored.totals()
    assert (totals.spans, totals.unpriced_calls, totals.cost_usd) == (1, 1, None)

    with spangate.agent("reader"):
        api.retrieve(service)
    api.retrieve(service)
    totals = stored.totals()
    assert (totals.model_calls, totals.unpriced_calls, totals.output_tokens) == (1, 0, 15)
    assert [trace.totals.model_calls for trace in stored.traces()] == [0, 1, 0]


def test_retrieving_an_ordinary_response_is_not_billed_again(stored):
    api = gpt(response()).responses
    api.retrieve(api.create(**RESPONSE).id)
    assert stored.totals().spans == 1


def test_a_cancelled_response_is_one_unpriced_call_however_often_it_is_read(stored, service):
    pending = {"id": service, "background": True, "usage": None, "output": []}
    api = gpt(response(status="queued", **pending), response(status="cancelled", **pending)).responses
    api.cancel(api.create(**RESPONSE, background=True).id)
    api.retrieve(service)
    assert (stored.totals().model_calls, stored.totals().unpriced_calls) == (1, 1)
