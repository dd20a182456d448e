"""Anthropic's Messages API."""

from collections import Counter
from typing import Any

from spangate._providers.api import (
    Api,
    Json,
    Reply,
    Usage,
    counts,
    failure_of,
    mapping,
    other_part,
    parts_of,
    sequence,
    text,
    text_part,
    without_markers,
)
from spangate.finish import finish_of
from spangate.jsontext import loads

# For each kind of delta: its field, and the block's field that it adds to.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "input_json_delta": ("partial_json", "input"),
    "compaction_delta": ("content", "content"),
}


def _part(block: Json) -> Json:
    kind = str(block.get("type"))
    if kind == "text":
        return text_part(block.get("text"))
    if kind == "thinking":
        return {"type": "reasoning", "content": block.get("thinking")}
    if kind.endswith("tool_use"):
        standard = "tool_call" if kind == "tool_use" else "server_tool_call"
        return {"type": standard, "id": block.get("id"), "name": block.get("name"), "arguments": block.get("input")}
    if kind.endswith("tool_result"):
        standard = "tool_call_response" if kind == "tool_result" else "server_tool_call_response"
        part = {"type": standard, "id": block.get("tool_use_id"), "response": without_markers(block.get("content"))}
        return {**part, "is_error": True} if block.get("is_error") else part
    source = mapping(block.get("source"))
    if source.get("type") == "base64":
        return {"type": "blob", "modality": kind, "mime_type": source.get("media_type"), "content": source.get("data")}
    if source.get("type") == "url":
        return {"type": "uri", "modality": kind, "uri": source.get("url")}
    return other_part(block)


def _message(native: Any) -> Json:
    message = mapping(native)
    return {"role": message.get("role"), "parts": parts_of(message.get("content"), _part)}


def _system_part(native: Any) -> Json:
    return _part(native) if isinstance(native, dict) else text_part(native)


def tool(native: Any) -> Json:
    definition = other_part(native)
    if "input_schema" in definition:
        definition.update(type="function", parameters=definition.pop("input_schema"))
    return definition


def _counts(usage: Json) -> Usage:
    found = counts(
        input_tokens=usage.get("input_tokens"),
        cache_read_tokens=usage.get("cache_read_input_tokens"),
        cache_write_tokens=usage.get("cache_creation_input_tokens"),
        cache_write_1h_tokens=mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"),
        output_tokens=usage.get("output_tokens"),
        reasoning_tokens=mapping(usage.get("output_tokens_details")).get("thinking_tokens"),
        web_searches=mapping(usage.get("server_tool_use")).get("web_search_requests"),
    )
    if "input_tokens" in found:  # Anthropic's figure leaves the cache out.
        found["input_tokens"] += found.get("cache_read_tokens", 0) + found.get("cache_write_tokens", 0)
    return found


def _read(body: Json) -> Reply:
    raw = mapping(body.get("usage"))
    stop_reason = text(body.get("stop_reason"))
    reply = Reply(
        id=text(body.get("id")),
        model=text(body.get("model")),
        stop_reasons=[stop_reason] if stop_reason else [],
        finish=finish_of(stop_reason) if stop_reason else None,
        failure=failure_of(body.get("error")),
        refusal_category=text(mapping(body.get("stop_details")).get("category")),
        usage=_counts(raw),
        raw_usage=raw or None,
        tier=text(raw.get("service_tier")),
        speed=text(raw.get("speed")),
        geography=text(raw.get("inference_geo")),
        cache_miss_reason=text(mapping(mapping(body.get("diagnostics")).get("cache_miss_reason")).get("type")),
    )
    if iterations := [mapping(iteration) for iteration in sequence(raw.get("iterations"))]:
        # The top-level counts leave out compaction, advisors and models that declined.
        total: Counter[str] = Counter()
        reply.iterations = []
        for iteration in iterations:
            usage = _counts(iteration)
            total.update(usage)
            reply.iterations.append(
                {"type": text(iteration.get("type")), "model": text(iteration.get("model")), **usage}
            )
        reply.usage |= total
    return reply


def _fold(events: list[Json]) -> Json:
    body: Json = {}
    usage: Json = {}
    blocks: dict[Any, Json] = {}
    pieces: dict[tuple[Any, Any], list[str]] = {}
    for event in events:
        kind = event.get("type")
        if kind == "content_block_delta":
            delta = event["delta"]
            if fields := _DELTAS.get(delta.get("type")):
                pieces.setdefault((event.get("index"), fields[1]), []).append(delta.get(fields[0]) or "")
        elif kind == "content_block_start":
            blocks[event.get("index")] = mapping(event.get("content_block"))
        elif kind == "message_start":
            body = mapping(event.get("message"))
            # Its output count is a placeholder, which must not outlive a stream that ends early.
            usage = {**mapping(body.get("usage")), "output_tokens": None}
        elif kind == "message_delta":
            body |= mapping(event.get("delta"))
            # These counts are cumulative.
            usage |= {key: value for key, value in mapping(event.get("usage")).items() if value is not None}
        elif kind == "error":
            body["error"] = event.get("error") or "error"
    for (index, name), strings in pieces.items():
        block, joined = blocks.setdefault(index, {"type": "text"}), "".join(strings)
        block[name] = _arguments(joined) if name == "input" else (block.get(name) or "") + joined
    for block in blocks.values():
        if block.get("type") == "fallback":
            body["model"] = mapping(block.get("to")).get("model") or body.get("model")
    return {**body, "usage": usage, "content": [*sequence(body.get("content")), *blocks.values()]}


def _arguments(partial: str) -> Any:
    try:
        return loads(partial or "{}")
    except ValueError:  # Cut off by max_tokens.
        return partial


def _join(bodies: list[Json]) -> Json:
    iterations, searches = [], 0
    for body in bodies:
        usage = mapping(body.get("usage"))
        searches += _counts(usage).get("web_searches", 0)
        for iteration in map(mapping, sequence(usage.get("iterations")) or [{**usage, "type": "message"}]):
            iterations.append({**iteration, "model": iteration.get("model") or body.get("model")})
    usage = {**usage, "iterations": iterations, "server_tool_use": {"web_search_requests": searches}}
    return {**body, "usage": usage, "content": [block for body in bodies for block in sequence(body.get("content"))]}


def _output(body: Json) -> list[Json]:
    return [{"role": "assistant", "parts": parts_of(body["content"], _part)}] if body.get("content") else []


MESSAGES = Api(
    name="anthropic.messages",
    input_field="messages",
    system_field="system",
    to_message=_message,
    to_system_part=_system_part,
    to_tool=tool,
    read=_read,
    output=_output,
    fold=_fold,
    join=_join,
)
