"""Splitting a span's content into the pieces that are stored once each, by hash."""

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
}
"""The attributes that are content, and the field of the API's span that each becomes."""


class Splitter:
    """For one request, in which the same system prompt and tools come many times."""

    def __init__(self) -> None:
        self._seen: dict[str, list[tuple[bytes, bytes]]] = {}

    def split(self, field: str, value: Any) -> list[tuple[bytes, bytes]]:
        """The hash and JSON of each piece. Messages are a piece each, since every turn repeats the ones before."""
        if field in ("system", "tools") and isinstance(value, str):
            if value not in self._seen:
                self._seen[value] = _pieces(field, value)
            return self._seen[value]
        return _pieces(field, value)


def _pieces(field: str, value: Any) -> list[tuple[bytes, bytes]]:
    try:
        # Senders may give JSON as text or as a structured value. Written afresh, the two are one piece.
        document = orjson.loads(value) if isinstance(value, str) and field != "query" else value
        is_messages = field in ("input", "output") and isinstance(document, list)
        bodies = list(map(orjson.dumps, document)) if is_messages else [orjson.dumps(document)]
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        bodies = [orjson.dumps(value)]
    return [(xxh3_128_digest(body), body) for body in bodies]
