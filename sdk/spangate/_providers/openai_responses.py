"""OpenAI's Responses API, and the endpoints that borrow its items or its usage: compaction, decisions, embeddings."""

from dataclasses import replace
from typing import Any

from spangate._providers import openai_common
from spangate._providers.api import (
    Api,
    Json,
    Reply,
    counts,
    mapping,
    other_part,
    parts_of,
    sequence,
    text,
    text_part,
    without_markers,
)
from spangate.finish import finish_of

_CLIENT_CALLS = frozenset(
    ("function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call", "apply_patch_call")
)
_PENDING = ("queued", "in_progress")


def _message(native: Any) -> Json:
    if not isinstance(native, dict):
        return openai_common.plain_input(native)
    kind = str(native.get("type") or "message")
    if kind == "message":
        return {"role": native.get("role"), "parts": parts_of(native.get("content"), openai_common.part)}
    call_id = native.get("call_id") or native.get("id")
    if kind.endswith("_call_output"):
        response = without_markers(native.get("output"))
        return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": response}]}
    if kind.endswith("_call"):
        part = {
            "type": "tool_call" if kind in _CLIENT_CALLS else "server_tool_call",
            "id": call_id,
            "name": native.get("name") or kind.removesuffix("_call"),
            "arguments": next(
                (
                    native[key]
                    for key in ("arguments", "input", "action", "operation", "queries", "code")
                    if key in native
                ),
                None,
            ),
        }
        return {"role": "assistant", "parts": [part]}
    if kind == "reasoning":
        thoughts = sequence(native.get("summary")) + sequence(native.get("content"))
        parts = [{"type": "reasoning", "content": mapping(thought).get("text")} for thought in thoughts]
        return {"role": "assistant", "parts": parts}
    return {"role": "assistant", "parts": [other_part(native)]}


def _system_part(native: Any) -> Json:
    return text_part(native) if isinstance(native, str) else other_part(native)


def _output(body: Json) -> list[Json]:
    parts = [part for item in sequence(body.get("output")) for part in _message(item)["parts"]]
    return [{"role": "assistant", "parts": parts}] if parts else []


def _read(body: Json) -> Reply:
    reply = openai_common.reply_of(body)
    items = [mapping(item) for item in sequence(body.get("output"))]
    status = text(body.get("status"))
    reason = text(mapping(body.get("incomplete_details")).get("reason")) or status
    reply.background = bool(body.get("background"))
    reply.cache_miss_reason = text(mapping(body.get("prompt_cache_diagnostics")).get("reason"))
    reply.stop_reasons = [reason] if reason else []
    if reason is None or status in _PENDING:
        return reply
    reply.finish = finish_of(reason)
    if reply.finish == "unknown" and status:
        reply.finish = finish_of(status)
    # Neither a refusal nor a tool call has a status of its own.
    if any(mapping(block).get("type") == "refusal" for item in items for block in sequence(item.get("content"))):
        reply.finish = "refused"
    elif reply.finish == "complete" and any(item.get("type") in _CLIENT_CALLS for item in items):
        reply.finish = "tool_call"
    if reply.usage:
        reply.usage |= _hosted_tool_usage(mapping(body.get("tool_usage")), items)
    return reply


def _hosted_tool_usage(reported: Json, items: list[Json]) -> dict[str, int]:
    # Where the reply does not count its billable searches, its items show them. Opening a page is free.
    searches = sum(
        item.get("type") == "web_search_call" and mapping(item.get("action")).get("type", "search") == "search"
        for item in items
    )
    return counts(
        web_searches=mapping(reported.get("web_search")).get("num_requests", searches) or None,
        file_searches=sum(item.get("type") == "file_search_call" for item in items) or None,
        generated_images=sum(item.get("type") == "image_generation_call" for item in items) or None,
    )


def _fold(events: list[Json]) -> Json:
    body: Json = next((event["response"] for event in reversed(events) if mapping(event.get("response"))), {})
    if events and (events[-1].get("type") == "error" or events[-1].get("error")):
        body["error"] = events[-1].get("error") or {**events[-1], "type": events[-1].get("code")}
    if body.get("output"):
        return body
    # The stream ended before the event that holds the whole output.
    items: dict[Any, Json] = {}
    pieces: dict[Any, list[str]] = {}
    for event in events:
        index = event.get("output_index")
        if item := mapping(event.get("item")):
            items[index] = item
            pieces.pop(index, None)
        elif event.get("type") in ("response.output_text.delta", "response.function_call_arguments.delta"):
            pieces.setdefault(index, []).append(text(event.get("delta")) or "")
    for index, strings in pieces.items():
        item = items.setdefault(index, {"role": "assistant"})
        item["arguments" if item.get("type") == "function_call" else "content"] = "".join(strings)
    return {**body, "output": list(items.values())}


def _read_with_no_status(body: Json) -> Reply:
    reply = openai_common.reply_of(body)
    refused = any(mapping(answer).get("type") == "refusal" for answer in sequence(body.get("answers")))
    reply.finish = "refused" if refused else "complete"
    return reply


def _answers(body: Json) -> list[Json]:
    return [{"role": "assistant", "parts": [{"type": "answers", "content": body.get("answers")}]}]


RESPONSES = Api(
    name="openai.responses",
    input_field="input",
    system_field="instructions",
    to_message=_message,
    to_system_part=_system_part,
    to_tool=openai_common.tool,
    read=_read,
    output=_output,
    fold=_fold,
)
COMPACTION = replace(RESPONSES, name="openai.responses.compact", read=_read_with_no_status)
DECISIONS = replace(RESPONSES, name="openai.decisions", read=_read_with_no_status, output=_answers)
EMBEDDINGS = Api(
    name="openai.embeddings",
    operation="embeddings",
    input_field="input",
    to_message=openai_common.plain_input,
    read=_read_with_no_status,
    output=lambda body: [],
)
