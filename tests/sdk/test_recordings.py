"""Real providers' replies, through the real clients, and the collector's ingest."""

import json
import subprocess
import sys

import pytest
from genai_prices import Usage, calc_price

from spangate.replay import request_of
from tests.support.data import needs_data
from tests.support.processes import ROOT
from tests.support.recordings import RECORDINGS, play

pytestmark = needs_data

# Where the bill is not what the top-level counts say: the tokens billed, as (model, fresh, read, write, output).
BILLED = {
    "anthropic-advisor-iterations": [("claude-sonnet-5", 2390, 0, 0, 121), ("claude-opus-4-8", 2518, 0, 0, 22)],
    "anthropic-compaction-iterations": [("claude-sonnet-4-6", 329, 0, 55096, 136)],
    "anthropic-compaction-iterations-stream": [("claude-sonnet-4-6", 281, 55096, 0, 91)],
    "gemini-chat-tool-call-hidden-thinking": [("gemini-2.5-pro", 35, None, None, 74)],
    "responses-max-output-tokens-stream": [("gpt-4o", None, None, None, None)],
}
EXTRA_USAGE = {
    "anthropic-cache-write-1h": {"cache_write_1h_tokens": 2056},
    "anthropic-web-search": {"web_searches": 1},
    "responses-web-search": {"web_searches": 1},
}
REPORTED_COST = {
    "openrouter-chat-cache-read-and-write": 0.00341475,
    "openrouter-chat-error-mid-stream": 0,
    "openrouter-chat-fallback-model-stream": 0.00333825,
}
SELLERS = {"anthropic": "anthropic", "deepseek": "deepseek", "gemini": "google", "groq": "groq", "azure": "azure"}


@pytest.fixture(scope="module")
def untraced(pytestconfig):
    # Earlier versions of the clients need their plugin there too.
    plugins = "".join(f"import {name}; " for name in pytestconfig.option.plugins if name.startswith("tests."))
    source = f"{plugins}import runpy; runpy.run_module('tests.support.recordings', run_name='__main__')"
    command = [sys.executable, "-c", source]
    return json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)


def expected_finish(name, stop_reason):
    if "error" in name:
        return "error"
    if "refusal" in name:
        return "refused"
    if stop_reason in ("max_tokens", "length", "max_output_tokens"):
        return "truncated"
    if stop_reason in ("tool_use", "tool_calls", "function_call") or "tool-call" in name:
        return "tool_call"
    return "unknown" if stop_reason == "queued" else "complete"


def total(counts):
    return None if all(count is None for count in counts) else sum(count or 0 for count in counts)


@pytest.mark.parametrize("mode", ["sync", "async", "raw"])
@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_is_one_right_span_and_the_application_sees_no_change(name, mode, ingested, untraced):
    seen, _ = play(name, mode)
    span = ingested.span()

    plain_seen, plain_request = untraced[name]
    assert seen == plain_seen
    assert request_of(span) == plain_request

    expected = RECORDINGS[name]["expected"]
    fields = ("model", "fresh_input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
    billed = BILLED.get(name) or [tuple(expected.get(field) for field in fields)]
    _, fresh, read, written, output = zip(*billed, strict=True)
    assert span.input_tokens == total(fresh + read + written)
    assert (span.cache_read_tokens, span.cache_write_tokens) == (total(read), total(written))
    assert span.output_tokens == total(output)
    assert span.stamps.model == expected.get("model")
    assert span.request_model == RECORDINGS[name]["request"]["model"]
    assert span.stop_reason == expected.get("stop_reason")
    assert span.finish == expected_finish(name, span.stop_reason)

    if name in REPORTED_COST:
        assert span.cost_usd == REPORTED_COST[name]
    elif span.input_tokens is None:
        assert span.cost_usd is None
        assert span.unpriced_reason
    else:
        cost = 0
        for model, fresh, read, written, output in billed:
            usage = Usage(
                input_tokens=fresh + (read or 0) + (written or 0),
                cache_read_tokens=read,
                cache_write_tokens=written,
                output_tokens=output,
                **EXTRA_USAGE.get(name, {}),
            )
            seller = SELLERS.get(name.split("-")[0], "openai")
            cost += calc_price(usage, model, provider_id=seller, genai_request_timestamp=span.start_time).total_price
        assert span.cost_usd == pytest.approx(float(cost), abs=1e-12)


def test_the_store_adds_them_up_to_the_same_bill(ingested, stored):
    for destination in (ingested, stored):
        destination.init()
        for name in RECORDINGS:
            play(name, "sync")
    spans, totals = ingested.spans(), stored.totals()
    assert (totals.spans, totals.unpriced_calls) == (len(RECORDINGS), sum(span.cost_usd is None for span in spans))
    assert totals.cost_usd == pytest.approx(sum(span.cost_usd or 0 for span in spans))
