"""A call's messages and tools, read strictly from the standard form: what another API could not be told is refused."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from spangate.formats import standard_message
from spangate.messages import answered_calls, parsed, parts_of
from spangate.models import Message
from spangate_evals.calling import Json
from spangate_evals.outcome import text_of
from spangate_evals.shadow.model.candidate import Uncarried

SYSTEM_ROLES = ("system", "developer")

_THOUGHTS = ("reasoning", "redacted_thinking")
_BLOCKS = ("text", "input_text", "output_text", "image", "input_image", "image_url", "document", "input_file")
_PORTABLE_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
_DATA_URL = re.compile(r"data:([\w/+.-]+);base64,(.*)", re.DOTALL)


@dataclass(frozen=True)
class Media:
    is_image: bool
    """Otherwise a PDF."""
    url: str
    """A `data:` one where the bytes were in the request."""

    @property
    def inline(self) -> tuple[str, str] | None:
        """Its type, and its bytes in base64."""
        return (found[1], found[2]) if (found := _DATA_URL.fullmatch(self.url)) else None


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: Json


@dataclass(frozen=True)
class Result:
    id: str
    parts: list[str | Media]
    is_error: bool


Part = str | Media | Call | Result


@dataclass(frozen=True)
class Turn:
    role: str
    """`system`, `user` or `assistant`. Tools' results are the user's, and come first in the turn."""
    parts: list[Part]


@dataclass(frozen=True)
class Conversation:
    system: list[str]
    turns: list[Turn]
    tools: list[Json]
    """Each has a `name` and `parameters`, and may have a `description` and `strict`."""
    had_thoughts: bool


def conversation_of(system: Sequence[Json], messages: Sequence[Message], tools: Sequence[Json]) -> Conversation:
    # Stored messages that are alike share one object, and a call is known here by its identity.
    messages = [{"role": one.get("role"), "parts": list(map(dict, parts_of(one)))} for one in messages]
    had_thoughts = any(part.get("type") in _THOUGHTS for message in messages for part in message["parts"])
    ids, turns = _call_ids(messages), list[Turn]()
    for message in ({"role": "system", "parts": system}, *messages):
        role = "system" if message["role"] in SYSTEM_ROLES else "user" if message["role"] == "tool" else message["role"]
        parts = [read for part in message["parts"] for read in _parts(part, ids)]
        allowed = {"system": str, "user": (str, Media, Result), "assistant": (str, Call)}.get(str(role), ())
        if not all(isinstance(part, allowed) for part in parts):  # type: ignore[arg-type]
            raise Uncarried("a message has a role or a part that the candidate's API lacks")
        if turns and turns[-1].role == role:
            turns[-1].parts.extend(parts)
        elif parts:
            turns.append(Turn(role, parts))
    for turn in turns:
        turn.parts.sort(key=lambda part: not isinstance(part, Result))
    prompt = turns.pop(0).parts if turns and turns[0].role == "system" else []
    if not turns or turns[-1].role == "assistant":
        raise Uncarried("it ends with the assistant's own words, or has no message")
    return Conversation(list(map(str, prompt)), turns, list(map(_tool, tools)), had_thoughts)


def type_of(value: Any) -> str:
    """A type or a field's name, where it is plainly one and not content."""
    return value if isinstance(value, str) and re.fullmatch(r"[a-z][a-z0-9_]{0,47}", value) else "unknown"


def _call_ids(messages: Sequence[Message]) -> dict[int, str]:
    """For each call and its result. APIs differ in the ids that they take, and some refuse one that is used twice."""
    ids: dict[int, str] = {}
    taken: set[str] = set()
    for number, (call, response) in enumerate(answered_calls(messages)):
        name = str(call.get("id") or "")
        if name in taken or not _PORTABLE_ID.fullmatch(name):
            name = f"call_spangate_{number}"
        taken.add(name)
        ids[id(call)] = ids[id(response)] = name
    return ids


def _parts(part: Json, ids: dict[int, str]) -> Iterator[Part]:
    kind = part.get("type")
    if kind in ("tool_call", "tool_call_response") and id(part) not in ids:
        raise Uncarried("a tool call and its result do not pair up")
    if kind == "tool_call":
        if not isinstance(arguments := parsed(part.get("arguments")) or {}, dict):
            raise Uncarried("a tool call's arguments are not a JSON object")
        yield Call(ids[id(part)], str(part.get("name")), arguments)
    elif kind == "tool_call_response":
        yield Result(ids[id(part)], _result(part.get("response", part.get("result"))), bool(part.get("is_error")))
    elif kind not in _THOUGHTS:
        yield from _content(part)


def _content(part: Json) -> Iterator[str | Media]:
    kind, modality = part.get("type"), part.get("modality")
    if kind in ("text", "refusal"):
        if (text := text_of(part.get("content"))).strip():
            yield text
        return
    if kind not in ("blob", "uri") or modality not in ("image", "document"):
        raise Uncarried(f"it has a part of type {type_of(modality or kind)}, which is not carried across APIs")
    url = str(part.get("uri") or part.get("content"))
    if kind == "blob" and not url.startswith("data:"):
        url = f"data:{part.get('mime_type') or 'application/pdf' * (modality == 'document')};base64,{url}"
    media = Media(modality == "image", url)
    if not (media.inline or url.startswith(("http://", "https://"))):
        raise Uncarried(f"it has {'an image' if media.is_image else 'a document'} that only its provider can read")
    yield media


def _result(response: Any) -> list[str | Media]:
    """It is text, JSON data, or a list of the recording API's own blocks."""
    is_blocks = isinstance(response, list) and response and all(isinstance(one, dict) for one in response)
    if not (
        is_blocks and any(block.get("type") in (*_BLOCKS, "search_result", "tool_reference") for block in response)
    ):
        return [text_of(response)]
    messages = (standard_message({"content": [block]}, "user") for block in response)
    return [read for message in messages for part in parts_of(message) for read in _content(part)]


def _tool(tool: Json) -> Json:
    if (kind := tool.get("type", "function")) != "function":
        raise Uncarried(f"it offers a tool of type {type_of(kind)}, which is not carried across APIs")
    if tool.get("defer_loading"):
        raise Uncarried("it offers a deferred tool, which is not carried across APIs")
    parameters = parsed(tool.get("parameters")) or {"type": "object", "properties": {}}
    given = {name: tool[name] for name in ("description", "strict") if tool.get(name)}
    return {"name": str(tool.get("name")), **given, "parameters": parameters}
