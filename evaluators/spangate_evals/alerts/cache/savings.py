"""What a fix would have saved on the calls that were seen, by the same prices that they were billed at."""

from collections.abc import Sequence
from contextlib import suppress

from spangate import names
from spangate.prices import PICODOLLARS, PriceTable
from spangate_evals.alerts.cache.history import Seen
from spangate_evals.alerts.cache.providers import LIFETIMES
from spangate_evals.alerts.cache.request import Request

_LONG_WRITES = {"1h": "cache_write_1h_tokens", "12h": "cache_write_12h_tokens"}


class Unpriced(Exception):
    """The message says why."""


def cost(prices: PriceTable, request: Request, *, read: int, written: int, lifetime: str = "", sent: int = 0) -> float:
    """Dollars for the request's input, had this much been read and written."""
    call = request.call
    attributes = {
        names.PROVIDER: call.provider,
        names.SERVER: call.server,
        names.API: call.api,
        names.TIER: call.tier,
        names.REQUEST_MODEL: call.request_model,
        names.RESPONSE_MODEL: call.served_model,
        names.SPEED: call.speed,
        names.GEOGRAPHY: call.geography,
    }
    usage = {"input_tokens": sent or call.input_tokens, "output_tokens": 0}
    usage |= {"cache_read_tokens": read, "cache_write_tokens": written}
    if lifetime in _LONG_WRITES:
        usage[_LONG_WRITES[lifetime]] = written
    elif not lifetime:
        usage["cache_write_1h_tokens"] = min(call.write_1h_tokens, written)
    price = prices.price_of(attributes, usage, call.start_ns)
    if price.picodollars is None:
        raise Unpriced(price.unpriced_reason)
    return price.picodollars / PICODOLLARS


def paid(prices: PriceTable, request: Request) -> float:
    return cost(prices, request, read=request.read, written=request.written)


def saving(prices: PriceTable, seen: Seen) -> float:
    request, miss = seen.request, seen.miss
    if miss is None:
        return 0.0
    if miss.difference.cause == "below_minimum":  # The fix is to lengthen the prefix, which costs something too.
        padded = max(request.caching.minimum_tokens, miss.tokens)
        fixed = cost(prices, request, read=padded, written=0, sent=request.call.input_tokens + padded - miss.tokens)
    elif miss.is_premium_only and not any(one.is_proven for one in miss.patterns[:-1]):
        fixed = cost(prices, request, read=request.read, written=0)
    else:
        tokens = min(miss.tokens, request.call.input_tokens - request.read)
        fixed = cost(prices, request, read=request.read + tokens, written=max(request.written - tokens, 0))
    return paid(prices, request) - fixed


def better_lifetime(prices: PriceTable, calls: Sequence[Seen]) -> tuple[float, str | None]:
    """The best saving from playing the calls again with the longest lifetime, or with no cache, which is None."""
    actual = sum(paid(prices, seen.request) for seen in calls)
    options: list[tuple[float, str | None]] = [
        (actual - sum(cost(prices, seen.request, read=0, written=0) for seen in calls), None)
    ]
    last = calls[-1].request
    if (longest := last.caching.longest_lifetime) and LIFETIMES[longest] > LIFETIMES[last.lifetime]:
        with suppress(Unpriced):  # The other option stands.
            options.append((actual - sum(_with_lifetime(prices, seen, longest) for seen in calls), longest))
    return max(options, key=lambda option: option[0])


def _with_lifetime(prices: PriceTable, seen: Seen, lifetime: str) -> float:
    request = seen.request
    is_alive = seen.idle_s is not None and seen.idle_s <= LIFETIMES[lifetime]
    read = max(request.read, min(seen.reusable, request.call.input_tokens) if is_alive else 0)
    return cost(prices, request, read=read, written=max(request.written + request.read - read, 0), lifetime=lifetime)
