"""Reading messages in the standard GenAI format, from any sender."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from spangate.models import Message, Span, ToolCall
from spangate.prefix import PROMPT_ROLES

_PREVIEW_CHARACTERS = 200
_LOOKAHEAD_CALLS = 8


def parts_of(message: Message) -> list[dict[str, Any]]:
    parts = message.get("parts")
    return [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []


def parsed(value: Any) -> Any:
    """Tool arguments and results are often JSON inside a string."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            document = orjson.loads(value)
            orjson.dumps(document)  # orjson reads deeper nesting than it writes.
            return document
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            pass
    return value


def answered_calls(messages: Sequence[Message]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each tool call that has a response, with that response.

    Conversations reuse call ids, so a response answers the first open call with its id in the latest turn.
    """
    waiting: list[dict[str, Any]] = []
    answering = False
    for message in messages:
        for part in parts_of(message):
            if part.get("type") in ("tool_call", "server_tool_call"):
                if answering:
                    waiting, answering = [], False
                waiting.append(part)
            elif part.get("type") in ("tool_call_response", "server_tool_call_response"):
                answering = True
                index = next((index for index, call in enumerate(waiting) if call.get("id") == part.get("id")), None)
                if index is not None:
                    yield waiting.pop(index), part


def add_tool_calls(spans: Sequence[Span]) -> None:
    """Fill in each model span's `tool_calls` from its output, with the results that a later span was sent."""
    calls = [span for span in spans if span.kind == "model"]
    for position, span in enumerate(calls):
        asked = [part for message in span.output or () for part in parts_of(message) if part.get("type") == "tool_call"]
        if not asked:
            continue
        results: dict[int, Any] = {}
        for later in calls[position + 1 : position + 1 + _LOOKAHEAD_CALLS]:
            pairs = answered_calls([{"parts": asked}, *_since_last_call(later.input or [])])
            if results := {id(call): response.get("response") for call, response in pairs}:
                break
        span.tool_calls = [
            ToolCall(
                name=str(part.get("name")),
                id=None if part.get("id") is None else str(part["id"]),
                arguments=parsed(part.get("arguments")),
                result=parsed(results.get(id(part))),
            )
            for part in asked
        ]


def added_messages(earlier_input: Sequence[Message], messages: Sequence[Message]) -> list[Message]:
    """`messages` without the history that an earlier call was sent, and without the answer that it gave."""
    start = 0
    for earlier, message in zip(earlier_input, messages, strict=False):
        if message.get("role") not in PROMPT_ROLES and parts_of(earlier) != parts_of(message):
            break
        start += 1
    if start and start == len(messages):
        start -= 1  # The same question again.
    while 0 < start < len(messages) - 1 and messages[start].get("role") == "assistant":
        start += 1
    return list(messages[start:])


def preview(value: Any) -> str | None:
    """One line that stands for a message, a list of them, or a function's arguments or result."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "".join(value)  # A stream's pieces. Strings among the arguments are whole.
    return " ".join(_gist(value)[: 4 * _PREVIEW_CHARACTERS].split())[:_PREVIEW_CHARACTERS] or None


def _since_last_call(messages: list[Message]) -> list[Message]:
    for index in reversed(range(len(messages))):
        if any(part.get("type") == "tool_call" for part in parts_of(messages[index])):
            return messages[index + 1 :]
    return messages


def _gist(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and value:
        if all(isinstance(item, str) for item in value):
            return " ".join(value)
        if isinstance(value[-1], dict) and value[-1].keys() & {"role", "type"}:
            return _gist(value[-1])
    if isinstance(value, dict):
        if "parts" in value:
            return " ".join(_gist(part) for part in parts_of(value) if part.get("type") != "reasoning")
        if value.get("type") == "tool_call":
            return f"{value.get('name')}({_json(parsed(value.get('arguments')))})"
        if value.get("type") in ("blob", "uri"):
            return f"[{value.get('modality')}]"
        for key in ("content", "text", "response", "messages", "message", "question", "query", "answer"):
            if gist := _gist(value.get(key)):
                return gist
        texts = [item for item in value.values() if isinstance(item, str) and " " in item]
        if texts or len(value) <= 1:
            return max(texts, key=len) if texts else "".join(map(_gist, value.values()))
    return _json(value)


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()
