"""Content as pieces that are stored once each, by hash, and that give back exactly what the sender wrote."""

import json
import re
from collections.abc import Callable
from typing import Any

import orjson
from xxhash import xxh3_128_digest

from spangate import names

FIELDS = {
    names.SYSTEM: "system",
    names.TOOLS: "tools",
    names.INPUT: "input",
    names.OUTPUT: "output",
    names.REQUEST: "request",
    names.AGENT_ARGUMENTS: "arguments",
    names.TOOL_ARGUMENTS: "arguments",
    names.RETRIEVAL_ARGUMENTS: "arguments",
    names.AGENT_RESULT: "result",
    names.TOOL_RESULT: "result",
    names.RETRIEVAL_RESULT: "result",
    names.QUERY: "query",
    names.DOCUMENTS: "documents",
    names.EXPLANATION: "explanation",
}
"""The attributes that are content, and the field of the API that each becomes."""

ORIGINALS = "originals"
"""The field for content in the sender's own form: a JSON object of attributes, cut into strings."""

_KEYS = {field: key for key, field in reversed(FIELDS.items())}
_STEP_KEYS = {
    "tool": {"arguments": names.TOOL_ARGUMENTS, "result": names.TOOL_RESULT},
    "retrieval": {"arguments": names.RETRIEVAL_ARGUMENTS, "result": names.RETRIEVAL_RESULT},
}
_MESSAGES = ("input", "output")
_MESSAGE_START = re.compile(r'(?<=role)(?=\\*")')

SPELLINGS: dict[str, Callable[[Any], Any]] = {
    "compact": lambda document: orjson.dumps(document).decode(),
    "value": lambda document: document,
    "python": json.dumps,
}
"""The ways in which senders write a document into an attribute."""

Piece = tuple[bytes, bytes]
"""A hash, and the JSON that it is the hash of."""


def key_of(field: str, kind: str) -> str:
    """The attribute that holds a field, on a span of this kind."""
    return _STEP_KEYS.get(kind, _KEYS).get(field) or _KEYS[field]


def split(field: str, value: Any) -> tuple[list[Piece], str | None]:
    """The pieces, and the spelling that gives `value` back from them, if one does.

    Messages are a piece each, since every turn repeats the ones before.
    """
    document, is_messages = value, field in _MESSAGES
    try:
        if type(value) is str and field != "query":
            document = orjson.loads(value)
        is_list = is_messages and type(document) is list
        bodies = list(map(orjson.dumps, document)) if is_list else [orjson.dumps(document)]
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        document, is_list, bodies = value, False, [orjson.dumps(value)]
    if is_messages and not (is_list and bodies):
        spelling = None
    elif document is value:
        spelling = "value"
    elif (b"[%b]" % b",".join(bodies) if is_list else bodies[0]) == value.encode():
        spelling = "compact"
    else:
        spelling = "python" if json.dumps(document) == value else None
    return [(xxh3_128_digest(body), body) for body in bodies], spelling


def join(field: str, documents: list[Any], spelling: str) -> Any:
    return SPELLINGS[spelling](documents if field in _MESSAGES else documents[0])


def split_originals(originals: dict[str, Any]) -> list[Piece]:
    # Cut wherever a message seems to start, so that a history in any format is stored once too.
    bodies = map(orjson.dumps, _MESSAGE_START.split(orjson.dumps(originals).decode()))
    return [(xxh3_128_digest(body), body) for body in bodies]


def join_originals(strings: list[str]) -> dict[str, Any]:
    originals: dict[str, Any] = orjson.loads("".join(strings) or "{}")
    return originals
