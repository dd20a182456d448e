"""Converting, redacting and hashing each distinct message, system part and tool once.

An agent sends its whole history on every turn, so nearly every block has been seen before.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64_digest, xxh3_128_digest

from spangate._content.policy import ContentState, Policy
from spangate.prefix import PROMPT_ROLES, Lead, lead_of
from spangate.replay import with_native

Converter = Callable[[Any], dict[str, Any]]

MARKER_FIELDS = ("cache_control", "prompt_cache_breakpoint")

_CACHE_BYTES = 16 << 20
_ENTRY_BYTES = 300


class Block(NamedTuple):
    json: bytes
    """The standard form, ready to send. Empty with content off."""
    state: ContentState
    digest: bytes
    """Of what the model reads: before redaction, in key order, without cache markers."""
    prompt_digest: bytes | None
    """Of the text alone, where the block is part of the system prompt."""
    marker: str | None
    """The lifetime of the block's cache marker, if it has one."""
    size: int
    role: Any
    lead: Lead | None


class Blocks:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._cache: dict[tuple[Converter, bytes], Block] = {}
        self._bytes = 0

    def of(self, natives: list[Any], convert: Converter) -> list[Block]:
        cached, blocks = self._cache.get, []
        for native in natives:
            key = (convert, xxh3_128_digest(orjson.dumps(native)))
            blocks.append(cached(key) or self._add(key, native))
        return blocks

    def _add(self, key: tuple[Converter, bytes], native: Any) -> Block:
        standard = key[0](native)
        data = orjson.dumps(standard)
        safe, state = b"", ContentState.off
        if self._policy.capture:
            whole = with_native(standard, native)
            safe, state = self._policy.json(data if whole is standard else orjson.dumps(whole))
        digests = xxh3_64_digest(data), _prompt_digest(standard)
        lead = lead_of(standard, len(data))
        # With a marker on its last part, a message is cached whole or not at all.
        if lead and isinstance(content := native.get("content"), list) and marker_of(content[-1]):
            lead = None
        block = Block(safe, state, *digests, marker_of(native), len(data), standard.get("role"), lead)
        self._bytes += len(safe) + _ENTRY_BYTES
        if self._bytes > _CACHE_BYTES:
            self._cache.clear()
            self._bytes = len(safe)
        self._cache[key] = block
        return block


def marker_of(native: Any) -> str | None:
    if not isinstance(native, dict):
        return None
    for field in MARKER_FIELDS:
        if isinstance(marker := native.get(field), dict):
            return str(marker.get("ttl") or "default")[:8]
    content = native.get("content")
    return next(filter(None, map(marker_of, reversed(content))), None) if isinstance(content, list) else None


def _prompt_digest(standard: dict[str, Any]) -> bytes | None:
    if "role" not in standard:
        parts = [standard]
    elif standard["role"] in PROMPT_ROLES:
        parts = standard["parts"]
    else:
        return None
    return b"".join(xxh3_64_digest(orjson.dumps(part.get("content"))) for part in parts)
