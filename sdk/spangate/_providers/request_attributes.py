"""A request's body as span attributes: its content, its version stamps and its cache prefix."""

from itertools import repeat
from typing import Any

import orjson
from xxhash import xxh3_64_digest

from spangate import names, prefix
from spangate._content.blocks import Block, Blocks, Converter, marker_of
from spangate._content.policy import MAX_CONTENT_BYTES, ContentState, Policy, cut_mark
from spangate._providers.api import Api, Json, counts, mapping
from spangate._tracing.span import Attributes
from spangate.replay import REFERENCE

_STAMP_BYTES = 6
_CUT_MESSAGE = orjson.dumps({"role": "system", "parts": [{"type": "text", "content": cut_mark("older messages")}]})


def describe_request(api: Api, body: Json, attributes: Attributes, policy: Policy, blocks: Blocks) -> ContentState:
    """Add to `attributes`, and give the state of the content. `body` is left holding references to that content."""
    natives: list[tuple[Converter, Any]] = []

    def take(field: str | None, reference: str, convert: Converter | None) -> list[Block]:
        value = body.get(field or "")
        if field is None or convert is None or not value:
            return []
        # A list of token ids is one input, not many.
        is_list = isinstance(value, list) and not isinstance(value[0], int)
        body[field] = {REFERENCE: [reference] if is_list else [reference, 0]}
        values = value if is_list else [value]
        natives.extend(zip(repeat(convert), values))
        return blocks.of(values, convert)

    tools = take("tools", "tools", api.to_tool)
    system = take(api.system_field, "system", api.to_system_part)
    messages = take(api.input_field, "input", api.to_message)

    limit = body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens")
    attributes[names.MAX_TOKENS] = counts(limit=limit).get("limit")
    if isinstance(temperature := body.get("temperature"), int | float):
        attributes[names.TEMPERATURE] = float(temperature)
    attributes[names.PROMPT_STAMP] = _prompt_stamp([*system, *messages], body.get("prompt"))
    attributes[names.TOOLS_STAMP] = _stamp([tool.digest for tool in tools])
    every = [*tools, *system, *messages]
    if every and api.operation != "embeddings":
        attributes |= prefix.describe(every, len(tools), len(system), lambda at: natives[at][0](natives[at][1]))
        attributes[names.PREFIX_PARAMETERS] = prefix.describe_parameters(body) or None
        attributes[names.CACHE_MARKERS] = _markers(every, body)
    if not policy.capture:
        return ContentState.off

    attributes[names.REQUEST], state = policy.recurring_json(orjson.dumps(body))
    for name, group in ((names.TOOLS, tools), (names.SYSTEM, system), (names.INPUT, messages)):
        if group:
            pieces = [block.json for block in group]
            if sum(map(len, pieces)) > MAX_CONTENT_BYTES:
                pieces, state = _newest(pieces), ContentState.cut
            attributes[name] = b"[%b]" % b",".join(pieces)
    return max(state, *[block.state for block in every], ContentState.whole)


def _newest(pieces: list[bytes]) -> list[bytes]:
    room, start = MAX_CONTENT_BYTES, len(pieces)
    while start and (room := room - len(pieces[start - 1])) >= 0:
        start -= 1
    return [_CUT_MESSAGE, *pieces[start:]]


def _prompt_stamp(blocks: list[Block], stored_prompt: Any) -> str | None:
    """Covers the system text that comes before the conversation, and a stored prompt's id and version."""
    digests = []
    for block in blocks:
        if block.prompt_digest is None:
            break
        digests.append(block.prompt_digest)
    if isinstance(stored_prompt, dict) and "id" in stored_prompt:
        digests.append(orjson.dumps([stored_prompt["id"], stored_prompt.get("version")]))
    return _stamp(digests)


def _stamp(digests: list[bytes]) -> str | None:
    return xxh3_64_digest(b"".join(digests))[:_STAMP_BYTES].hex() if digests else None


def _markers(blocks: list[Block], body: Json) -> str | None:
    markers = [f"{index}:{block.marker}" for index, block in enumerate(blocks) if block.marker]
    # OpenAI caches without a marker. A request that names a lifetime or a key shows that it is meant to.
    lifetime = mapping(body.get("prompt_cache_options")).get("ttl") or body.get("prompt_cache_retention")
    if whole := marker_of(body) or lifetime or ("prompt_cache_key" in body and "default"):
        markers.append(f"{len(blocks) - 1}:{str(whole)[:9]}")
    return ",".join(markers) or None
