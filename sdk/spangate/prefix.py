"""A request as a provider's prompt cache sees it: blocks in the order tools, system, messages, known by hash alone."""

import re
import string
from collections.abc import Callable, Sequence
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
_MOMENT = re.compile(rb"\d:\d\d|^1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d*)*$")
_WORD = (string.ascii_letters + "_-").encode()
# The word before a number says whether it passes with the call, or tells one owner's prompt from another's.
_PASSING = {b"request", b"session", b"conversation", b"trace", b"nonce", b"call", b"turn", b"run", b"time", b"now"}
_OWNERS = {
    *(b"tenant", b"customer", b"client", b"user", b"account", b"org", b"organization", b"organisation", b"company"),
    *(b"workspace", b"team", b"shop", b"store", b"brand", b"project"),
}
_LABELS = _PASSING | _OWNERS
_WORDS = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+")
_LEAD_BYTES = 1000
_MAX_HEADS = 1024

_heads: dict[tuple[str, bytes], str] = {}


class Lead(NamedTuple):
    """A user message without its last part: a document, say, before the question about it."""

    digest: bytes
    size: int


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
    @property
    def lead(self) -> Lead | None: ...


class Layout(NamedTuple):
    tools: int
    system: int
    prompt: int
    """The blocks before the conversation: those two, and system messages."""
    head: int
    """The blocks that conversations could share: the prompt, and context that comes before the first question."""
    prompt_bytes: int
    head_bytes: int
    total_bytes: int
    """0 if that is not known."""


def lead_of(message: dict[str, Any], size: int) -> Lead | None:
    parts = message.get("parts") if size > _LEAD_BYTES and message.get("role") == "user" else None
    if not isinstance(parts, list) or len(parts) < 2 or len(data := orjson.dumps(parts[:-1])) < _LEAD_BYTES:
        return None
    return Lead(xxh3_64_digest(data), len(data))


def describe(blocks: Sequence[Block], tools: int, system: int, document: Callable[[int], Any]) -> dict[str, str]:
    """The attributes for a request's blocks. `document` gives one of the head's in its standard form."""
    # A hash covers a block and the one before. So a history is recognised wherever it moves, and with content off a
    # short message cannot be guessed from its hash without its neighbour.
    digests = [block.digest for block in blocks]
    hashes = b"".join(map(xxh3_64_digest, map(bytes.__add__, [b"", *digests], digests))).hex()
    prompt = tools + system
    while prompt < len(blocks) and blocks[prompt].role in PROMPT_ROLES:
        prompt += 1
    whole = prompt
    while whole + 1 < len(blocks) and blocks[whole].role == "user":
        if blocks[whole + 1].role != "user" and (blocks[whole].lead or not blocks[whole].marker):
            break
        whole += 1
    lead = blocks[whole].lead if whole < len(blocks) else None
    key = hashes[: whole * HASH_DIGITS], lead.digest if lead else b""
    if (heads := _heads.get(key)) is None:
        documents = list(map(document, range(whole)))
        documents += [document(whole)["parts"][:-1]] if lead else []
        if len(_heads) >= _MAX_HEADS:
            _heads.clear()
        heads = _heads[key] = xxh3_64_hexdigest(key[0].encode() + key[1]) + _families_of(documents, prompt)
    sizes = [block.size for block in blocks]
    head_bytes = sum(sizes[:whole]) + (lead.size if lead else 0)
    layout = Layout(tools, system, prompt, whole + bool(lead), sum(sizes[:prompt]), head_bytes, all(sizes) * sum(sizes))
    return {names.PREFIX_HASHES: hashes, names.PREFIX_LAYOUT: ",".join(map(str, layout)), names.PREFIX_HEADS: heads}


def describe_parameters(request: dict[str, Any]) -> str:
    return ",".join(
        f"{name}:{xxh3_64_hexdigest(orjson.dumps(request[name]))[:8]}" for name in sorted(PARAMETERS & request.keys())
    )


def _families_of(documents: list[Any], prompt: int) -> str:
    """Two hashes that ignore the order of blocks, lines and keys. One ignores clocks too, and the other any number.

    Heads with the same hash are one prompt that will not hold still, and not prompts for different purposes.
    """
    clockless: list[bytes] = []
    numberless: list[bytes] = []
    for position, document in enumerate(documents):
        # Quotes end lines too, or the first and last line of a text could not change places with the others.
        text = orjson.dumps(document, option=orjson.OPT_SORT_KEYS).replace(b"\\n", b'"')
        loose = _NUMBER.split(text)
        strict = loose.copy()
        for index in range(1, len(loose), 2):
            masked = loose[index - 1].rstrip(_WORD), b"#"
            words = _WORDS.findall(loose[index - 1][-40:].rpartition(b".")[2])
            label = next((word for word in map(bytes.lower, words[:-4:-1]) if word in _LABELS), None)
            if label in _PASSING or _MOMENT.search(loose[index]):
                strict[index - 1 : index + 1] = loose[index - 1 : index + 1] = masked
            elif not label and position < prompt:  # Documents may well differ in their numbers alone.
                loose[index - 1 : index + 1] = masked
        clockless += b"".join(strict).split(b'"')
        numberless += b"".join(loose).split(b'"')
    return "".join(xxh3_64_hexdigest(b'"'.join(sorted(lines))) for lines in (clockless, numberless))
