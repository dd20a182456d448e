"""A request as a provider's prompt cache sees it: blocks in the order tools, system, messages, known by hash alone."""

import re
import string
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import orjson
from xxhash import xxh3_64_digest, xxh3_64_hexdigest

from spangate import names

HASH_DIGITS = 16
PROMPT_ROLES = ("system", "developer")
PARAMETERS = {
    *("tool_choice", "parallel_tool_calls", "thinking", "output_config", "speed", "service_tier", "reasoning"),
    *("reasoning_effort", "verbosity", "response_format", "text", "prompt", "prompt_cache_key"),
}
"""The request fields that one provider or the other makes part of its cache key."""

_NUMBER = re.compile(rb"([0-9][\w:./+-]*)")
_MOMENT_OR_ID = re.compile(rb"\d:\d\d|\d{4}-\d\d-\d\d|\d{9}|[0-9a-f-]{16}", re.IGNORECASE)
_WORD = (string.ascii_letters + "_-").encode()
# A number after one of these words says whose prompt this is, and does not make it a new version of another's.
_OWNER = re.compile(
    rb"(?:tenant|customer|client|user|account|org|company|workspace|team|shop|store|brand|project)"
    rb"[a-z_]*(?:[^\w.]+[a-z_]*){0,2}$",
    re.IGNORECASE,
)
_MAX_HEADS = 1024

_families: dict[str, str] = {}


class Block(Protocol):
    @property
    def digest(self) -> bytes: ...
    @property
    def size(self) -> int:
        """In bytes, or 0 if that is not known."""

    @property
    def role(self) -> Any: ...
    @property
    def marker(self) -> str | None: ...


class Layout(NamedTuple):
    tools: int
    system: int
    prompt: int
    """The blocks before the conversation: those two, and system messages."""
    head: int
    """The blocks that conversations could share: the prompt, and context that comes before the first question."""
    head_bytes: int
    total_bytes: int
    """0 if that is not known."""


def describe(blocks: Sequence[Block], tools: int, system: int, document: Callable[[int], Any]) -> dict[str, str]:
    """The attributes for a request's blocks. `document` gives one of the head's in its standard form."""
    # A hash covers a block and the one before. So a history is recognised wherever it moves, and with content off a
    # short message cannot be guessed from its hash without its neighbour.
    digests = [block.digest for block in blocks]
    hashes = b"".join(map(xxh3_64_digest, map(bytes.__add__, [b"", *digests], digests))).hex()
    prompt = tools + system
    while prompt < len(blocks) and blocks[prompt].role in PROMPT_ROLES:
        prompt += 1
    head = prompt
    while head + 1 < len(blocks) and blocks[head].role == "user":
        if blocks[head + 1].role != "user" and not blocks[head].marker:
            break
        head += 1
    sizes = [block.size for block in blocks]
    key = hashes[: head * HASH_DIGITS]
    if (families := _families.get(key)) is None:
        if len(_families) >= _MAX_HEADS:
            _families.clear()
        families = _families[key] = _families_of(map(document, range(head)))
    return {
        names.PREFIX_HASHES: hashes,
        names.PREFIX_LAYOUT: f"{tools},{system},{prompt},{head},{sum(sizes[:head])},{sum(sizes) if all(sizes) else 0}",
        names.PREFIX_FAMILIES: families,
    }


def describe_parameters(request: dict[str, Any]) -> str:
    return ",".join(
        f"{name}:{xxh3_64_hexdigest(orjson.dumps(request[name]))[:8]}" for name in sorted(PARAMETERS & request.keys())
    )


def _families_of(documents: Iterable[Any]) -> str:
    """Two hashes that ignore the order of blocks, lines and keys. One ignores clocks and ids, the other any number.

    Heads with the same hash are one prompt that will not hold still, and not prompts for different purposes.
    """
    clockless: list[bytes] = []
    numberless: list[bytes] = []
    for document in documents:
        # Quotes end lines too, or the first and last line of a text could not change places with the others.
        text = orjson.dumps(document, option=orjson.OPT_SORT_KEYS).replace(b"\\n", b'"')
        loose = _NUMBER.split(text)
        strict = loose.copy()
        for index in range(1, len(loose), 2):
            before = loose[index - 1]
            if not _OWNER.search(before[-40:]):
                stem = before.rstrip(_WORD)
                if _MOMENT_OR_ID.search(before[len(stem) :] + loose[index]):
                    strict[index - 1 : index + 1] = stem, b"#"
                loose[index - 1 : index + 1] = stem, b"#"
        clockless += b"".join(strict).split(b'"')
        numberless += b"".join(loose).split(b'"')
    return "".join(xxh3_64_hexdigest(b'"'.join(sorted(lines))) for lines in (clockless, numberless))
