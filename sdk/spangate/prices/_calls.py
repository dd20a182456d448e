"""The price of one model span."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import genai_prices
import orjson

from spangate import names
from spangate.prices._models import find_model
from spangate.prices._rates import PICODOLLARS as PICODOLLARS
from spangate.prices._rates import Schedule, Unpriced, schedule_of

PRICE_VERSION = f"genai-prices {genai_prices.__version__}"

_MAX_COUNT = 10**10
_MAX_DOLLARS = 10**6
_SEARCHES = ("web_searches", "file_searches")
_USAGE_OF = {attribute: name for name, attribute in names.USAGE.items()}
# Anthropic charges a tenth more for tokens that stay in the United States. The table does not model it.
_PERCENT_BY_GEOGRAPHY = {"": 100, "global": 100, "not_available": 100, "us": 110}


class Price(NamedTuple):
    picodollars: int | None
    source: str = ""
    """The table's entry, as `provider/model`, or `reported` when the server said what it billed."""
    unpriced_reason: str = ""


def usage_of(attributes: Mapping[str, Any]) -> dict[str, int]:
    """The counts in a span's attributes, by the keys of `names.USAGE`."""
    return {
        _USAGE_OF[key]: count
        for key in attributes.keys() & _USAGE_OF.keys()
        if type(count := attributes[key]) is int and 0 <= count < _MAX_COUNT
    }


def price_of(attributes: Mapping[str, Any], usage: dict[str, int], start_ns: int) -> Price:
    """Price a model span whose counts are `usage`. A result read later is priced on the day it was made."""
    reported = attributes.get(names.REPORTED_COST)
    if isinstance(reported, float | int) and 0 <= reported < _MAX_DOLLARS:
        return Price(round(reported * PICODOLLARS), "reported")
    created = attributes.get(names.RESULT_CREATED)
    seconds = created if type(created) is int and 10**9 < created < 4 * 10**9 else start_ns // 10**9
    try:
        if names.ITERATIONS in attributes:
            cost, source = _iterations_cost(attributes, usage, seconds // 60)
        else:
            cost, source = _cost(attributes, None, usage, seconds // 60)
    except Unpriced as reason:
        return Price(None, unpriced_reason=str(reason))
    if cost >= _MAX_DOLLARS * PICODOLLARS:
        return Price(None, unpriced_reason="the usage is too large to be real")
    return Price(cost, source)


def _iterations_cost(attributes: Mapping[str, Any], usage: dict[str, int], minute: int) -> tuple[int, str]:
    """Each iteration has its own model and its own long-context tier. Searches are counted for the whole call."""
    try:
        iterations = [dict(iteration) for iteration in orjson.loads(attributes[names.ITERATIONS])]
    except (ValueError, TypeError):
        raise Unpriced("the usage iterations cannot be read") from None
    searches = {name: usage[name] for name in _SEARCHES if name in usage}
    cost, source = _cost(attributes, None, {"input_tokens": 0, "output_tokens": 0, **searches}, minute)
    fell_back = any(iteration.get("type") == "fallback_message" for iteration in iterations)
    for iteration in iterations:
        model = iteration.get("model") or (attributes.get(names.REQUEST_MODEL) if fell_back else None)
        counts = usage_of({names.USAGE[name]: iteration.get(name) for name in names.USAGE if name not in _SEARCHES})
        cost += _cost(attributes, model, counts, minute)[0]
    return cost, source


def _cost(attributes: Mapping[str, Any], model: object, usage: dict[str, int], minute: int) -> tuple[int, str]:
    get = attributes.get
    sent = usage.get("input_tokens")
    if sent is None or ("output_tokens" not in usage and get(names.OPERATION) != "embeddings"):
        raise Unpriced("the call's usage is not known")
    written = usage.get("cache_write_tokens", 0)
    if usage.get("cache_read_tokens", 0) + written > sent or usage.get("cache_write_1h_tokens", 0) > written:
        raise Unpriced("the cache counts exceed the total that should include them")
    served = str(get(names.RESPONSE_MODEL) or "")
    other_model = model and model != served
    found = _schedule(
        str(get(names.PROVIDER) or ""),
        str(get(names.SERVER) or ""),
        str(get(names.API) or ""),
        str(model if other_model else get(names.REQUEST_MODEL) or ""),
        str(model or served),
        str(get(names.TIER) or ""),
        str(get(names.SPEED) or ""),
        minute,
    )
    if isinstance(found, str):
        raise Unpriced(found)
    source, schedule = found
    rates = next(rates for start, rates in schedule if sent > start)
    percent = _PERCENT_BY_GEOGRAPHY.get(str(get(names.GEOGRAPHY) or ""))
    if percent is None:
        raise Unpriced("no price for this inference geography")
    cost = rates.per_call * 100
    for name, count in usage.items():
        if count:
            if name not in rates.per_unit:
                raise Unpriced(f"no price for {name.replace('_', ' ')} on this model")
            cost += rates.per_unit[name] * count * (100 if name in _SEARCHES else percent)
    if cost < 0:
        raise Unpriced("the detailed counts exceed the total that should include them")
    return cost // 100, source


@functools.lru_cache(maxsize=16384)
def _schedule(
    provider: str, server: str, api: str, requested: str, served: str, tier: str, speed: str, minute: int
) -> tuple[str, Schedule] | str:
    """Or the reason that there is none. By the minute, because some prices follow the time of day."""
    found = find_model(provider, server, api, requested, served)
    if found is None:
        return "the model is not in the price table for this server"
    try:
        return f"{found[0].id}/{found[1].id}", schedule_of(*found, tier, speed, minute)
    except (Unpriced, ValueError) as reason:
        return str(reason)
