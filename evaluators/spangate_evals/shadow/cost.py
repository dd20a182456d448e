"""A candidate's cost at production's cache hit rate. A sample sends few requests, so it finds the cache cold."""

from collections.abc import Sequence

import orjson

from spangate import names
from spangate.models import Span
from spangate_evals.pricing import Call
from spangate_evals.shadow.attempt import is_embedding

_INPUT, _READ, _WRITE, _HOUR = "input_tokens", "cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens"


def at_hit_rate_of(recorded: Span, call: Call) -> Call | None:
    """The call, with the share of its input read from the cache that production's had. None if that is unknown."""
    if not recorded.input_tokens or names.USAGE[_INPUT] not in call:
        return None
    is_alike = recorded.api == call.get(names.API) and recorded.cache_write_tokens is not None
    counts = _matched(recorded, {count: call.get(name, 0) for count, name in names.USAGE.items()}, is_alike=is_alike)
    matched = {name: value for name, value in call.items() if name != names.REPORTED_COST}
    matched |= {names.USAGE[count]: value for count, value in counts.items()}
    if names.ITERATIONS in call:
        iterations = orjson.loads(call[names.ITERATIONS])
        matched[names.ITERATIONS] = orjson.dumps(
            [one | _matched(recorded, one, is_alike=is_alike) for one in iterations]
        )
    return matched


def at_hit_rates_of(recorded: Sequence[Span], calls: Sequence[Call]) -> list[Call] | None:
    """For an agent, whose steps need not be production's: each call goes by the one in its place, or by the last."""
    answered = [span for span in recorded if span.input_tokens and not is_embedding(span)]
    embeddings = [call for call in calls if call.get(names.OPERATION) == "embeddings"]
    chats = [call for call in calls if call.get(names.OPERATION) != "embeddings"]
    if chats and not answered:
        return None
    matched = [at_hit_rate_of(answered[min(at, len(answered) - 1)], call) for at, call in enumerate(chats)]
    return None if None in matched else [*embeddings, *filter(None, matched)]


def _matched(recorded: Span, counts: dict[str, int], *, is_alike: bool) -> dict[str, int]:
    total = counts.get(_INPUT, 0)

    def scaled(count: int | None) -> int:
        return min(round(total * (count or 0) / (recorded.input_tokens or 1)), total)

    read = scaled(recorded.cache_read_tokens)
    if is_alike:
        written = min(scaled(recorded.cache_write_tokens), total - read)
        return {_READ: read, _WRITE: written, _HOUR: min(scaled(recorded.cache_write_1h_tokens), written)}
    # Providers differ in whether a write is billed. So of what is not read, as much is written as the candidate wrote.
    unread = total - counts.get(_READ, 0)
    share = (total - read) / unread if unread else 0
    return {_READ: read, **{count: round(counts.get(count, 0) * share) for count in (_WRITE, _HOUR)}}
