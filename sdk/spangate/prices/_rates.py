"""A model's prices as whole picodollars for each unit of usage.

genai-prices takes about 80 µs a call. Within one long-context tier its result is linear in the counts, so we ask it
once for the price of one more of each, and after that a price is a sum of products.
"""

import functools
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from genai_prices import Usage
from genai_prices.types import ModelInfo, ModelPrice, Provider, TieredPrices

PICODOLLARS = 10**12

# For each count: the library's name for it, and the count that includes it.
_UNITS = {
    "input_tokens": ("input_tokens", None),
    "cache_read_tokens": ("cache_read_tokens", "input_tokens"),
    "cache_write_tokens": ("cache_write_tokens", "input_tokens"),
    "cache_write_1h_tokens": ("cache_write_1h_tokens", "cache_write_tokens"),
    "input_audio_tokens": ("input_audio_tokens", "input_tokens"),
    "output_tokens": ("output_tokens", None),
    "reasoning_tokens": ("output_reasoning_tokens", "output_tokens"),
    "output_audio_tokens": ("output_audio_tokens", "output_tokens"),
    "web_searches": ("web_searches", None),
    "file_searches": ("storage_searches", None),
}
# These always cost extra. Where the table lacks their price the library charges nothing, which would be wrong.
_NEVER_FREE = ("cache_write_1h_tokens", "web_searches", "file_searches")
# Tiers that are charged at the list price. Anthropic's priority tier is capacity bought in advance at that price.
LIST_TIERS = ("", "standard", "default", "auto", "on_demand")


class Unpriced(Exception):
    """The message says why no price can be defended."""


class Rates(NamedTuple):
    per_call: int
    per_unit: dict[str, int]
    """What each unit adds beyond the count that includes it. One with no known price is absent."""


Schedule = tuple[tuple[int, Rates], ...]
"""Rates that apply to a whole call with more than so many input tokens, highest first."""

_Prices = tuple[tuple[str, Decimal], ...]


def schedule_of(provider: Provider, model: ModelInfo, tier: str, speed: str, minute: int) -> Schedule:
    context = {}
    if tier == "batch":
        context["processing"] = "batch"
    elif tier not in LIST_TIERS and (provider.id, tier) != ("anthropic", "priority"):
        context["service_tier"] = tier
    if speed not in ("", "standard"):
        context["speed"] = speed
    # A reseller borrows its supplier's list prices, but the library does not lend it the variants.
    variants = model.price_variants or [] if any(model is own for own in provider.models) else []
    if context and not any(variant.when == context for variant in variants):
        raise Unpriced(f"no price for {' '.join(filter(None, (tier, context.get('speed'))))} service on this model")
    prices = vars(model.get_prices(datetime.fromtimestamp(minute * 60, UTC), context))
    prices = {key: price for key, price in prices.items() if price is not None and not key.startswith("_")}
    if not prices and not model.id.endswith(":free"):
        raise Unpriced("the price table lists this model without prices")
    starts = {tier.start for price in prices.values() if isinstance(price, TieredPrices) for tier in price.tiers}
    return tuple(
        (start, _rates(tuple((key, _above(price, start)) for key, price in prices.items())))
        for start in (*sorted(starts, reverse=True), -1)
    )


def _above(price: Decimal | TieredPrices, start: int) -> Decimal:
    if not isinstance(price, TieredPrices):
        return price
    return next((tier.price for tier in reversed(price.tiers) if tier.start <= start), price.base)


@functools.lru_cache(maxsize=1024)
def _rates(prices: _Prices) -> Rates:
    model_price = ModelPrice(**dict(prices))

    def cost_of_one(unit: str | None) -> int:
        usage = dict.fromkeys((name for name, _ in _UNITS.values()), 0)
        while unit is not None:
            name, unit = _UNITS[unit]
            usage[name] = 1
        return round(model_price.calc_price(Usage(**usage))["total_price"] * PICODOLLARS)

    per_unit = {unit: cost_of_one(unit) - cost_of_one(parent) for unit, (_, parent) in _UNITS.items()}
    known = {unit: rate for unit, rate in per_unit.items() if rate or unit not in _NEVER_FREE}
    return Rates(cost_of_one(None), known)
