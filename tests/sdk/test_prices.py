import random
from datetime import UTC, datetime, timedelta

import pytest
from genai_prices import Usage
from genai_prices.data import providers

from spangate import names
from spangate.prices import PICODOLLARS, PriceRule, PriceTable
from spangate.prices._models import find_model

NOW = datetime(2027, 1, 4, tzinfo=UTC)
USAGE = {"input_tokens": 1000, "output_tokens": 100}


def price(model, usage=USAGE, at=NOW, rules=(), **attributes):
    attributes = {getattr(names, name.upper()): value for name, value in attributes.items()}
    table = PriceTable([PriceRule(**rule) for rule in rules])
    return table.price_of({names.RESPONSE_MODEL: model, **attributes}, usage, int(at.timestamp()) * 10**9)


def test_every_price_equals_the_librarys():
    draw, compared = random.Random(0), 0
    for provider in providers:
        for model in provider.models:
            if find_model(provider.id, "", "", model.id, model.id) != (provider, model):
                continue
            for variant in [None, *(model.price_variants or ())]:
                context = variant.when if variant else {}
                if context.keys() - {"processing", "service_tier", "speed"}:
                    continue
                fresh, read, written, output = (draw.choice([7, 5000, 150_000]) for _ in range(4))
                usage = {"input_tokens": fresh + read + written, "output_tokens": output}
                usage |= {"cache_read_tokens": read, "cache_write_tokens": written}
                at = NOW - timedelta(minutes=draw.randrange(500_000))
                tier = context.get("processing") or context.get("service_tier")
                ours = price(
                    model.id,
                    usage | {"reasoning_tokens": 5},
                    at,
                    provider=provider.id,
                    tier=tier,
                    speed=context.get("speed"),
                )
                if ours.picodollars is not None:
                    counts = Usage(**usage, output_reasoning_tokens=5)
                    theirs = model.calc_price(counts, provider, genai_request_timestamp=at, price_context=context)
                    assert ours.picodollars / PICODOLLARS == pytest.approx(float(theirs.total_price), rel=1e-5), (
                        model.id
                    )
                    compared += 1
    assert compared > 1000


@pytest.mark.parametrize(
    ("fresh", "read", "written", "for_an_hour", "dollars"),
    [
        (1000, 12_000, 0, 0, 0.0185),
        (13_000, 0, 0, 0, 0.0725),
        (1000, 0, 12_000, 0, 0.0875),
        (1000, 0, 12_000, 12_000, 0.1325),
    ],
)
def test_worked_prices(fresh, read, written, for_an_hour, dollars):
    usage = {"input_tokens": fresh + read + written, "output_tokens": 300, "cache_read_tokens": read}
    usage |= {"cache_write_tokens": written, "cache_write_1h_tokens": for_an_hour}
    assert price("claude-opus-5", usage).picodollars / PICODOLLARS == dollars


def test_a_call_is_priced_at_its_own_date_and_a_result_at_the_date_it_was_made():
    before = datetime(2026, 11, 30, tzinfo=UTC)
    assert price("gpt-5.6-sol", at=before) != price("gpt-5.6-sol")
    assert price("gpt-5.6-sol", result_created=int(before.timestamp())) == price("gpt-5.6-sol", at=before)


@pytest.mark.parametrize(
    ("model", "attributes", "source"),
    [
        ("claude-sonnet-4-5-20250929", {}, "anthropic/claude-sonnet-4-5"),
        ("claude-sonnet-4-5@20250929", {"provider": "gcp.vertex_ai"}, "google/claude-sonnet-4-5"),
        ("us.anthropic.claude-opus-5", {"provider": "anthropic"}, "aws/regional.anthropic.claude-opus-5"),
        ("bedrock/global.anthropic.claude-opus-5", {"provider": "openai"}, "aws/global.anthropic.claude-opus-5"),
        (
            "anthropic/claude-4.6-sonnet-20260217",
            {"provider": "openai", "server": "gateway"},
            "anthropic/claude-sonnet-4-6",
        ),
        ("openai/gpt-4o-2024-08-06", {"provider": "openai", "server": "gateway"}, "openai/gpt-4o"),
        ("models/gemini-2.5-pro", {"server": "generativelanguage.googleapis.com"}, "google/gemini-2.5-pro"),
        ("openai/gpt-oss-120b", {"provider": "openai", "server": "api.groq.com"}, "groq/openai/gpt-oss-120b"),
        ("gpt-oss-120b", {"provider": "openai", "server": "localhost"}, ""),
        ("deepseek-r1:8b", {"provider": "openai", "server": "localhost"}, ""),
        ("my-fine-tune", {"provider": "openai", "request_model": "gpt-4o"}, ""),
    ],
)
def test_model_names(model, attributes, source):
    assert price(model, **attributes).source == source


@pytest.mark.parametrize(
    ("model", "usage", "attributes", "reason"),
    [
        ("claude-opus-5", {"input_tokens": 10}, {}, "usage is not known"),
        ("claude-opus-5", {**USAGE, "cache_read_tokens": 2000}, {}, "exceed the total"),
        ("claude-haiku-4-5", USAGE, {"speed": "fast"}, "no price for fast service"),
        ("gpt-5-mini", USAGE, {"tier": "scale"}, "no price for scale service"),
        ("gpt-5-mini", USAGE, {"tier": "batch", "provider": "azure.ai.openai"}, "no price for batch service"),
        ("gpt-5.6-sol", {**USAGE, "cache_write_tokens": 5, "cache_write_12h_tokens": 5}, {}, "cache write 12h"),
        ("gpt-5.6-sol", {**USAGE, "generated_images": 1}, {}, "generated images"),
        ("claude-3-opus-20240229", {**USAGE, "web_searches": 1}, {}, "web searches"),
        ("claude-opus-5", USAGE, {"geography": "mars"}, "geography"),
        ("claude-opus-5", USAGE, {"iterations": "[1]"}, "cannot be read"),
    ],
)
def test_a_price_that_cannot_be_defended_is_refused_with_the_reason(model, usage, attributes, reason):
    refused = price(model, usage, **attributes)
    assert refused.picodollars is None
    assert reason in refused.unpriced_reason


def test_the_first_rule_that_applies_sets_the_price():
    rules = [
        {"model": "GPT-5-mini", "provider": "azure*", "input": 1, "output": 2, "until": "2027-01-01"},
        {"model": "gpt-5-mini", "tier": "flex", "input": 0, "output": 0},
        {"model": "gpt-*", "discount_percent": "12.5"},
    ]
    earlier, listed = NOW - timedelta(days=9), price("gpt-5-mini").picodollars
    assert price("gpt-5-mini", at=earlier, rules=rules, provider="azure").picodollars / PICODOLLARS == 0.0012
    assert price("gpt-5-mini", rules=rules, provider="azure").picodollars == listed * 0.875
    assert price("gpt-5-mini", rules=rules, tier="flex").picodollars == 0
    assert price("gpt-5-mini", rules=rules, tier="batch").picodollars == listed / 2 * 0.875
    assert price("claude-opus-5", rules=rules) == price("claude-opus-5")


def test_a_rule_prices_only_what_it_has_a_rate_for():
    rules = [{"model": "local", "input": 1, "output": 2, "web_search": 10}]
    assert (
        price("local", {**USAGE, "web_searches": 1, "reasoning_tokens": 9}, rules=rules).picodollars / PICODOLLARS
        == 0.0112
    )
    assert "cache read tokens" in price("local", {**USAGE, "cache_read_tokens": 5}, rules=rules).unpriced_reason
    assert price("local", rules=rules, tier="batch").picodollars is None
