"""Reading content back by its hash."""

from collections.abc import Iterable
from typing import Any

import orjson

from spangate_collector.store.columns import ContentKey
from spangate_collector.store.database import Database

_HASHES_A_QUERY = 2000
_MAX_DEPTH = 100
_LISTS = ("system", "tools", "input", "output")
_ROLES = {"input": "user", "output": "assistant"}

_READ = """
SELECT hash, body FROM contents
WHERE day IN (SELECT toDate(toInt32(arrayJoin({days:Array(UInt16)}))))
    AND hash IN (SELECT toFixedString(unhex(arrayJoin({hashes:Array(String)})), 16))
    AND length(body) <= {max_bytes:UInt64}
"""


def read_contents(database: Database, keys: Iterable[ContentKey], *, max_bytes: int = 2**62) -> dict[bytes, Any]:
    """Each piece by its hash. Spans that share a piece share the object."""
    wanted = sorted(set(keys))
    contents: dict[bytes, Any] = {}
    for start in range(0, len(wanted), _HASHES_A_QUERY):
        days, hashes = zip(*wanted[start : start + _HASHES_A_QUERY], strict=True)
        parameters = {"days": sorted(set(days)), "hashes": [digest.hex() for digest in hashes], "max_bytes": max_bytes}
        contents.update((row["hash"], _parse(row["body"])) for row in database.rows(_READ, parameters))
    return contents


def content_of(row: dict[str, Any], contents: dict[bytes, Any]) -> dict[str, Any]:
    """A span's content, by the API's field names."""
    fields: dict[str, Any] = {}
    for name, digest in zip(row["content_fields"], row["content_hashes"], strict=True):
        if digest not in contents:
            continue
        field, value = name.decode(), contents[digest]
        if field not in _LISTS:
            fields[field] = value
        elif isinstance(value, dict):
            fields.setdefault(field, []).append(value)
        else:
            items = value if isinstance(value, list) else [value]
            fields.setdefault(field, []).extend(
                item if isinstance(item, dict) else _wrap(field, item) for item in items
            )
    return fields


def _wrap(field: str, value: Any) -> dict[str, Any]:
    """Content that a sender did not give in the standard shape is shown as text."""
    part = {"type": "text", "content": value}
    return {"role": _ROLES[field], "parts": [part]} if field in _ROLES else part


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
