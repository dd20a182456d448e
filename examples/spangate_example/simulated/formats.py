"""The script's moves in each provider's wire format."""

import json
import secrets
import time
from collections.abc import Iterator
from typing import Any

from spangate_example.simulated.cache import PrefixCache, tokens_in
from spangate_example.simulated.script import Move, next_move

Json = dict[str, Any]


def anthropic_events(request: Json, cache: PrefixCache) -> Iterator[Json]:
    blocks = [*request["tools"], *request["system"], *request["messages"]]
    marked = max((index + 1 for index, block in enumerate(blocks) if "cache_control" in block), default=0)
    total, read, written = cache.look_up(request["model"], blocks, marked)
    move, cut = _move(request["messages"], request["max_tokens"])
    usage = {
        "input_tokens": total - read - written,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": 1,
    }
    message = {"id": _id(), "type": "message", "role": "assistant", "model": request["model"], "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    content: list[tuple[Json, list[Json]]] = []
    if move.text:
        pieces = [move.text[start : start + 24] for start in range(0, len(move.text), 24)]
        content.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces]))
    if move.tool:
        call = {"type": "tool_use", "id": _id(), "name": move.tool, "input": {}}
        content.append((call, [{"type": "input_json_delta", "partial_json": json.dumps(move.arguments)}]))
    for index, (block, deltas) in enumerate(content):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = "max_tokens" if cut else "refusal" if move.refusal else "tool_use" if move.tool else "end_turn"
    output = min(tokens_in(move), request["max_tokens"])
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": output}}
    yield {"type": "message_stop"}


def chat_completion(request: Json, cache: PrefixCache) -> Json:
    blocks = [*request["tools"], *request["messages"]]
    total, read, _ = cache.look_up(request["model"], blocks, len(blocks))
    move, cut = _move(request["messages"], request["max_completion_tokens"])
    message: Json = {"role": "assistant", "refusal" if move.refusal else "content": move.text or None}
    if move.tool:
        function = {"name": move.tool, "arguments": json.dumps(move.arguments)}
        message["tool_calls"] = [{"id": _id(), "type": "function", "function": function}]
    output = min(tokens_in(move), request["max_completion_tokens"])
    return {
        "id": _id(),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request["model"],
        "choices": [
            {
                "index": 0,
                "message": message,
                "finish_reason": "length" if cut else "tool_calls" if move.tool else "stop",
            }
        ],
        "usage": {
            "prompt_tokens": total,
            "prompt_tokens_details": {"cached_tokens": read // 128 * 128},
            "completion_tokens": output,
            "total_tokens": total + output,
        },
    }


def _move(messages: list[Json], max_tokens: int) -> tuple[Move, bool]:
    """The next move, and whether `max_tokens` cut it short."""
    question, results = "", []
    for message in messages:
        content = message.get("content")
        if message["role"] == "tool":
            results.append(message["content"])
        elif message["role"] == "user" and isinstance(content, list):
            results += [block["content"] for block in content]
        elif message["role"] == "user":
            question, results = message["content"], []
    move = next_move(question, results)
    return (Move(move.text[: 4 * max_tokens]), True) if tokens_in(move) > max_tokens else (move, False)


def _id() -> str:
    return f"simulated_{secrets.token_hex(8)}"
