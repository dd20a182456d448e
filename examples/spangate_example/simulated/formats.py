"""The script's moves in each provider's wire format."""

import json
import secrets
import time
from collections.abc import Iterator
from typing import Any

from spangate_example.simulated.cache import PrefixCache, tokens_in
from spangate_example.simulated.judge import verdict_on
from spangate_example.simulated.script import Move, next_move

Json = dict[str, Any]


def anthropic_message(request: Json, cache: PrefixCache) -> Json:
    blocks = [*request.get("tools", ()), *request.get("system", ()), *request["messages"]]
    marked = max((index + 1 for index, block in enumerate(blocks) if "cache_control" in block), default=0)
    total, read, written = cache.look_up(request["model"], blocks, marked)
    move, cut = _move(request, request["max_tokens"])
    usage = {
        "input_tokens": total - read - written,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": min(tokens_in(move), request["max_tokens"]),
    }
    content: list[Json] = [{"type": "text", "text": move.text}] if move.text else []
    if move.tool:
        content.append({"type": "tool_use", "id": _id(), "name": move.tool, "input": move.arguments})
    stop = "max_tokens" if cut else "refusal" if move.refusal else "tool_use" if move.tool else "end_turn"
    head = {"id": _id(), "type": "message", "role": "assistant", "model": request["model"]}
    return {**head, "content": content, "stop_reason": stop, "usage": usage}


def anthropic_events(message: Json) -> Iterator[Json]:
    usage = message["usage"]
    start: Json = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(message["content"]):
        if text := block.get("text"):
            deltas = [{"type": "text_delta", "text": text[at : at + 24]} for at in range(0, len(text), 24)]
        else:
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        empty = {**block, "text": ""} if text else {**block, "input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    yield {"type": "message_stop"}


def chat_completion(request: Json, cache: PrefixCache) -> Json:
    blocks = [*request.get("tools", ()), *request["messages"]]
    total, read, _ = cache.look_up(request["model"], blocks, len(blocks))
    move, cut = _move(request, request["max_completion_tokens"])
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


def _move(request: Json, max_tokens: int) -> tuple[Move, bool]:
    """The next move, and whether `max_tokens` cut it short."""
    prompt, question, results = _text(request.get("system", "")), "", []
    for message in request["messages"]:
        content = message.get("content")
        if message["role"] == "system":
            prompt += _text(content)
        elif message["role"] == "tool":
            results.append(_text(content))
        elif message["role"] == "user" and _text(content):
            question, results = _text(content), []
        elif message["role"] == "user":
            results += [_text(block["content"]) for block in content]
    shape = request.get("output_config", {}).get("format") or request.get("response_format", {}).get("json_schema")
    if shape:
        return Move(json.dumps(verdict_on(question, shape["schema"]))), False
    move = next_move(request["model"], prompt, question, results)
    return (Move(move.text[: 4 * max_tokens]), True) if tokens_in(move) > max_tokens else (move, False)


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def _id() -> str:
    return f"simulated_{secrets.token_hex(8)}"
