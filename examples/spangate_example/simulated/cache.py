"""Prefix caching, as the providers do it: only an unchanged beginning of a prompt is read from the cache."""

import json
import time
from typing import Any, NamedTuple

_MINIMUM_TOKENS = 1024
_LIFETIME_SECONDS = 300


class Lookup(NamedTuple):
    total: int
    read: int
    written: int


def tokens_in(value: Any) -> int:
    return -(-len(json.dumps(value)) // 4)


class PrefixCache:
    def __init__(self) -> None:
        self._expiry: dict[int, float] = {}

    def look_up(self, model: str, blocks: list[Any], cacheable: int) -> Lookup:
        """Read the longest stored prefix of `blocks`, and store the first `cacheable` of them."""
        now, key = time.monotonic(), hash(model)
        total = read = stored = 0
        for index, block in enumerate(blocks):
            key = hash((key, json.dumps(block)))
            total += tokens_in(block)
            if index < cacheable and total >= _MINIMUM_TOKENS:
                read = total if self._expiry.get(key, 0) > now else read
                self._expiry[key], stored = now + _LIFETIME_SECONDS, total
        return Lookup(total, read, stored - read)
