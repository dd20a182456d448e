"""Reading content back by its hash."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import orjson

from spangate.formats import standard_message, standard_tool
from spangate_collector.ingest.content import ORIGINALS
from spangate_collector.store.columns import ContentKey, Row
from spangate_collector.store.database import Database

_HASHES_A_QUERY = 2000
_ANY_SIZE = 2**62
_MAX_DEPTH = 100

_WANTED = """
FROM contents
WHERE day IN (SELECT toDate(toInt32(arrayJoin({days:Array(UInt16)}))))
    AND hash IN (SELECT toFixedString(unhex(arrayJoin({hashes:Array(String)})), 16))
    AND length(body) <= {max_bytes:UInt64}
"""


def read_contents(
    database: Database,
    keys: Iterable[ContentKey],
    *,
    max_bytes: int = _ANY_SIZE,
    parse: Callable[[bytes], Any] | None = None,
) -> dict[bytes, Any]:
    """Each piece by its hash. Spans that share a piece share the object."""
    return {row["hash"]: (parse or _parse)(row["body"]) for row in _rows(database, "body", keys, max_bytes)}


def read_sizes(database: Database, keys: Iterable[ContentKey]) -> dict[bytes, int]:
    return {row["hash"]: row["size"] for row in _rows(database, "length(body) AS size", keys, _ANY_SIZE)}


def _rows(database: Database, column: str, keys: Iterable[ContentKey], max_bytes: int) -> Iterator[Row]:
    wanted = sorted(set(keys))
    for start in range(0, len(wanted), _HASHES_A_QUERY):
        days, hashes = zip(*wanted[start : start + _HASHES_A_QUERY], strict=True)
        parameters = {"days": sorted(set(days)), "hashes": [digest.hex() for digest in hashes], "max_bytes": max_bytes}
        yield from database.rows(f"SELECT hash, {column} {_WANTED}", parameters)


def content_of(rows: list[Row], contents: dict[bytes, Any]) -> dict[str, Any]:
    """The content of a span, or of its events in order, by the API's field names and in the standard form."""
    fields: dict[str, Any] = {}
    for row in rows:
        for name, digest in zip(row["content_fields"], row["content_hashes"], strict=True):
            field = name.decode()
            if field == ORIGINALS:
                continue
            if digest not in contents:
                fields["content_state"] = "cut"
            elif field in _STANDARD:
                value = contents[digest]
                items = value if isinstance(value, list) and field in ("system", "tools") else [value]
                fields.setdefault(field, []).extend(map(_STANDARD[field], items))
            else:
                fields[field] = contents[digest]
    return fields


def _system_part(part: Any) -> dict[str, Any]:
    if isinstance(part, dict) and "text" not in part:
        return part
    return {"type": "text", "content": part["text"] if isinstance(part, dict) else part}


# Senders put their provider's own format in the standard attributes, so content is converted as it is read.
_STANDARD: dict[str, Callable[[Any], dict[str, Any]]] = {
    "system": _system_part,
    "tools": standard_tool,
    "input": lambda message: standard_message(message, "user"),
    "output": lambda message: standard_message(message, "assistant"),
}


def _parse(body: bytes) -> Any:
    value = orjson.loads(body)
    # Serialisers stop at about 250 levels, and one such piece must not make its whole trace unreadable.
    if body.count(b"[") + body.count(b"{") > _MAX_DEPTH and _is_too_deep(value):
        return body.decode()
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_DEPTH):
        inner = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        if not (level := [item for items in inner for item in items]):
            return False
    return True
