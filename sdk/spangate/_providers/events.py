"""Parsing a whole stream's events at once, which costs a tenth of what parsing them one by one does."""

import re
from itertools import groupby
from operator import methodcaller
from typing import Any

import orjson

from spangate._providers.api import Json, mapping, sequence
from spangate.jsontext import loads

DONE = "[DONE]"

_SAID = ("content", "refusal", "reasoning", "reasoning_content", "tool_calls", "function_call", "audio")
_EVENT_END = re.compile(r"\r\n\r\n|\n\n|\r\r")
_EVENT_END_KEPT = re.compile(f"({_EVENT_END.pattern})".encode())
_WORTH_JOINING = 16
# The text of a delta, between all that comes before it and the rest of its choice or event.
_TEXT_EVENT = re.compile(
    r"""(.{0,600}?"delta": ?\{(?:"type": ?"text_delta", ?"text"|(?:"role": ?"assistant", ?)?"content"): ?")"""
    r"""(?:[^"\\]|\\.)*+("\}(?:[^{}\]]*\}\]|(?=\s*\})))"""
)
_DATA_LINE = re.compile(r"^data: ?([^\r\n]*)", re.MULTILINE)


def data_of(body: bytes) -> list[str]:
    """The data of each event in the bytes of a server-sent event stream."""
    return ["\n".join(_DATA_LINE.findall(event)) for event in _EVENT_END.split(body.decode(errors="replace"))]


def parse(data: list[str]) -> list[Json]:
    data = [item for item in _with_text_joined(data) if item and item != DONE]
    try:
        events = orjson.loads(f"[{','.join(data)}]")
    except orjson.JSONDecodeError:
        events = [parse_one(item) for item in data]
    return [event for event in events if type(event) is dict]


def _with_text_joined(data: list[str]) -> list[str]:
    """Most of a stream's events differ only in a few words of text, so a run of those is parsed as one.

    Its last is left apart, since that may hold a running count or have been cut off.
    """
    if len(data) < _WORTH_JOINING or not (pattern := _TEXT_EVENT.match(data[len(data) // 2])):
        return data
    head, tail = pattern.groups()
    start = len(head)
    joined: list[str] = []
    for is_like, group in groupby(data, methodcaller("startswith", head)):
        *run, last = group
        if is_like and run and min(ends := [item.rfind(tail, start) for item in run]) >= 0:
            text = "".join([item[start:end] for item, end in zip(run, ends, strict=True)])
            if type(parse_one(f'"{text}"')) is str:  # Or a delta had more in it than text.
                run = [head + text + run[-1][ends[-1] :]]
        joined += *run, last
    return joined


def parse_one(data: str | bytes) -> Any:
    try:
        return loads(data)
    except (ValueError, RecursionError):  # Cut off, or not JSON at all.
        return None


def is_usage_only(data: str) -> bool:
    """Whether this is the chunk that `include_usage` adds to a chat stream."""
    event = mapping(parse_one(data))
    usage = mapping(event.get("usage"))
    # Some gateways give it an empty choice. OpenRouter, which adds the cost, sends it whether asked or not.
    says_something = any(
        choice.get("finish_reason")
        or choice.get("text")
        or any(mapping(choice.get("delta")).get(name) for name in _SAID)
        for choice in map(mapping, sequence(event.get("choices")))
    )
    return bool(usage) and not (says_something or "error" in event or "is_byok" in usage)


def without_usage_chunk(stream: bytes) -> tuple[bytes, bytes]:
    """The bytes that may be passed on, and those to hold because they may yet become the usage chunk."""
    *pieces, rest = _EVENT_END_KEPT.split(stream)
    shown = [
        event + end
        for event, end in zip(pieces[::2], pieces[1::2], strict=True)
        if not (b'"prompt_tokens"' in event and is_usage_only(data_of(event)[0]))
    ]
    return b"".join(shown), rest
