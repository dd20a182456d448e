"""The price of one model span."""

import functools
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import genai_prices
import orjson
from xxhash import xxh3_64_hexdigest

from spangate import names
from spangate.prices._models import find_model
from spangate.prices._rates import PICODOLLARS, Schedule, Unpriced, schedule_of
from spangate.prices._rules import PriceRule

_MAX_COUNT = 10**10
_MAX_DOLLARS = 10**6
_SEARCHES = ("web_searches", "file_searches")
_USAGE_OF = {attribute: name for name, attribute in names.USAGE.items()}
# Anthropic charges a tenth more for tokens that stay in the United States. The table does not model it.
_PERCENT_BY_GEOGRAPHY = {"": 100, "global": 100, "not_available": 100, "us": 110}
_PART_OF = dict.fromkeys(names.USAGE, 4) | {
    "input_tokens": 0,
    "input_audio_tokens": 0,
    "cache_read_tokens": 1,
    "cache_write_tokens": 2,
    "cache_write_1h_tokens": 2,
    "cache_write_12h_tokens": 2,
    "output_tokens": 3,
    "output_audio_tokens": 3,
    "reasoning_tokens": 3,
}
"""Each count's place in `Price.parts`. The fifth is for fees, which are not for tokens."""

_Cost = tuple[int, str, list[int]]


class Price(NamedTuple):
    picodollars: int | None
    source: str = ""
    """The table's entry, as `provider/model`, or `reported` when the server said what it billed."""
    unpriced_reason: str = ""
    parts: Sequence[int] = ()
    """What went on fresh input, cache reads, cache writes and output, where the rates are known."""


def usage_of(attributes: Mapping[str, Any]) -> dict[str, int]:
    """The counts in a span's attributes, by the keys of `names.USAGE`."""
    return {
        _USAGE_OF[key]: count
        for key in attributes.keys() & _USAGE_OF.keys()
        if type(count := attributes[key]) is int and 0 <= count < _MAX_COUNT
    }


class PriceTable:
    """The first of `rules` that applies to a call prices it. Without one, the list price does."""

    def __init__(self, rules: Sequence[PriceRule] = ()) -> None:
        self.rules = tuple(rules)
        # By the minute, because some prices follow the time of day.
        self._schedule = functools.lru_cache(maxsize=16384)(self._find_schedule)
        self.version = f"genai-prices {genai_prices.__version__}"
        if rules:
            self.version += (
                " + rules " + xxh3_64_hexdigest("".join(rule.model_dump_json() for rule in rules).encode())[:8]
            )

    def price_of(self, attributes: Mapping[str, Any], usage: dict[str, int], start_ns: int) -> Price:
        """Price a model span whose counts are `usage`. A result read later is priced on the day it was made."""
        reported = attributes.get(names.REPORTED_COST)
        if isinstance(reported, float | int) and 0 <= reported < _MAX_DOLLARS:
            return Price(round(reported * PICODOLLARS), "reported")
        if reason := attributes.get(names.UNPRICED_REASON):
            return Price(None, unpriced_reason=str(reason)[:200])
        created = attributes.get(names.RESULT_CREATED)
        seconds = created if type(created) is int and 10**9 < created < 4 * 10**9 else start_ns // 10**9
        try:
            if names.ITERATIONS in attributes:
                cost, source, parts = self._iterations_cost(attributes, usage, seconds // 60)
            else:
                cost, source, parts = self._cost(attributes, None, usage, seconds // 60)
        except Unpriced as refusal:
            return Price(None, unpriced_reason=str(refusal))
        if cost >= _MAX_DOLLARS * PICODOLLARS:
            return Price(None, unpriced_reason="the usage is too large to be real")
        return Price(cost, source, "", parts)

    def _iterations_cost(self, attributes: Mapping[str, Any], usage: dict[str, int], minute: int) -> _Cost:
        """Each iteration has its own model and its own long-context tier. Searches are counted for the whole call."""
        try:
            iterations = [dict(iteration) for iteration in orjson.loads(attributes[names.ITERATIONS])]
        except (ValueError, TypeError):
            raise Unpriced("the usage iterations cannot be read") from None
        searches = {name: usage[name] for name in _SEARCHES if name in usage}
        costs = [self._cost(attributes, None, {"input_tokens": 0, "output_tokens": 0, **searches}, minute)]
        fell_back = any(iteration.get("type") == "fallback_message" for iteration in iterations)
        for iteration in iterations:
            model = iteration.get("model") or (attributes.get(names.REQUEST_MODEL) if fell_back else None)
            counts = usage_of({names.USAGE[name]: iteration.get(name) for name in names.USAGE if name not in _SEARCHES})
            costs.append(self._cost(attributes, model, counts, minute))
        totals, sources, parts = zip(*costs, strict=True)
        return sum(totals), sources[0], list(map(sum, zip(*parts, strict=True)))

    def _cost(self, attributes: Mapping[str, Any], model: object, usage: dict[str, int], minute: int) -> _Cost:
        get = attributes.get
        sent = usage.get("input_tokens")
        if sent is None or ("output_tokens" not in usage and get(names.OPERATION) != "embeddings"):
            raise Unpriced("the call's usage is not known")
        read, written = usage.get("cache_read_tokens", 0), usage.get("cache_write_tokens", 0)
        if read + written > sent or usage.get("cache_write_1h_tokens", 0) > written:
            raise Unpriced("the cache counts exceed the total that should include them")
        served = str(get(names.RESPONSE_MODEL) or "")
        other_model = model and model != served
        found = self._schedule(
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
        source, schedule, share = found
        rates = next(rates for start, rates in schedule if sent > start)
        percent = _PERCENT_BY_GEOGRAPHY.get(str(get(names.GEOGRAPHY) or ""))
        if percent is None:
            raise Unpriced("no price for this inference geography")
        parts = [0, 0, 0, 0, rates.per_call]
        for name, count in usage.items():
            if count:
                if name not in rates.per_unit:
                    raise Unpriced(f"no price for {name.replace('_', ' ')} on this model")
                parts[_PART_OF[name]] += rates.per_unit[name] * count
        if read or written:  # A rate is what a unit adds to the count that includes it.
            base = rates.per_unit["input_tokens"]
            parts[:3] = parts[0] - base * (read + written), parts[1] + base * read, parts[2] + base * written
        fees = parts.pop()
        cost = sum(parts) * percent + fees * 100
        if cost < 0:
            raise Unpriced("the detailed counts exceed the total that should include them")
        if share is not None or percent != 100:
            parts = [int(part * percent * (1 if share is None else share) / 100) for part in parts]
        return (
            cost // 100 if share is None else round(cost * share / 100),
            source,
            parts if min(parts) >= 0 else [0] * 4,
        )

    def _find_schedule(
        self, provider: str, server: str, api: str, requested: str, served: str, tier: str, speed: str, minute: int
    ) -> tuple[str, Schedule, Decimal | None] | str:
        """The source, the rates and the share of them that is paid; or the reason that there are none."""
        day = datetime.fromtimestamp(minute * 60, UTC).date()
        service = tier if speed in ("", "standard") else speed
        rule = next(
            (rule for rule in self.rules if rule.applies(provider, server, served or requested, service, day)), None
        )
        if rule is not None and rule.discount_percent is None:
            return f"custom/{rule.model}", ((-1, rule.rates()),), None
        found = find_model(provider, server, api, requested, served)
        if found is None:
            return "the model is not in the price table for this server"
        try:
            source, schedule = f"{found[0].id}/{found[1].id}", schedule_of(*found, tier, speed, minute)
        except (Unpriced, ValueError) as reason:
            return str(reason)
        if rule is None or rule.discount_percent is None:
            return source, schedule, None
        return f"{source} less {rule.discount_percent}%", schedule, 1 - rule.discount_percent / 100
