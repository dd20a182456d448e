"""How each model's prompt cache behaves, by the vendors' guides."""

import functools
import re
from typing import NamedTuple

from spangate.prices import makers_spelling

LIFETIMES = {"5m": 300, "in_memory": 300, "30m": 1800, "1h": 3600, "12h": 43_200, "24h": 86_400}

# Later models are taken to be like the latest.
_CLAUDE_MINIMUMS = (
    (r"opus-4-[56]|haiku-4-5", 4096),
    (r"opus-4-7|3-(5-)?haiku", 2048),
    (r"opus-4|sonnet-4|sonnet-5(?!-[1-9]\b)|claude-3", 1024),
    (r"", 512),
)
_OPENAI = re.compile(r"(?:^|[/:.])(?:gpt-(?!oss|3|4(?:$|-))|chatgpt|o\d|codex)")
_PAID_WRITES = re.compile(r"gpt-(?:5\.[6-9]|[6-9])")


class Caching(NamedTuple):
    needs_marker: bool
    minimum_tokens: int
    lifetime: str
    longest_lifetime: str | None
    is_known: bool = True
    """If not, a call site has to show a cache read before anything is expected of it."""


@functools.lru_cache(maxsize=1024)
def caching_of(model: str) -> Caching:
    model = model.lower()
    if "claude" in model:
        name = makers_spelling(model)
        minimum = next(tokens for pattern, tokens in _CLAUDE_MINIMUMS if re.search(pattern, name))
        return Caching(True, minimum, "5m", "1h")
    if _OPENAI.search(model):
        return Caching(False, 1024, "30m", "12h") if _PAID_WRITES.search(model) else Caching(False, 1024, "5m", "24h")
    return Caching(False, 1024, "5m", None, is_known=False)
