"""Any Python value as JSON, taken at once because the application may change it afterwards.

Nothing is iterated or looked up unless it is known to be plain data in memory: a generator would be used up, and a
mapping may be a database.
"""

import base64
import dataclasses
import datetime
import decimal
import os
from collections import ChainMap, UserDict, deque
from collections.abc import Iterator
from types import MappingProxyType, SimpleNamespace
from typing import Any

import orjson

from spangate._tracing.documents import IDENTIFYING_NAMES
from spangate.jsontext import valid_text
from spangate.replay import REFERENCE

OPAQUE = b'{"%s":"opaque"' % REFERENCE.encode()
"""Starts the stand-in for a value that JSON cannot hold."""

# orjson's own handling of dataclasses crashes the interpreter on a slot that is not set.
_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATACLASS
_COLLECTIONS: tuple[type, ...] = (tuple, set, frozenset, deque, *map(type, ({}.keys(), {}.values(), {}.items())))
_MAX_DEPTH = 50


def snapshot(value: object) -> bytes:
    try:
        return orjson.dumps(value, _plain, _OPTIONS)
    except orjson.JSONEncodeError:
        pass
    try:
        return orjson.dumps(_repaired(value, {}, 0))
    except Exception:
        return orjson.dumps(_opaque(value))


def _opaque(value: object) -> dict[str, Any]:
    # No repr(), which can run queries, take long or print credentials. An id and a score are what a retrieval needs.
    kind = type(value)
    own = vars(value) if kind.__dictoffset__ and not isinstance(value, type) else {}
    known = {name: own[name] for name in IDENTIFYING_NAMES if type(own.get(name)) in (str, int, float)}
    return {REFERENCE: "opaque", "type": f"{kind.__module__}.{kind.__qualname__}", **known}


def _plain(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "__pydantic_serializer__") and hasattr(kind, "model_dump"):
        try:
            return value.model_dump(by_alias=True, warnings=False)  # JSON mode would use up an `Iterable` field.
        except Exception:
            return dict(vars(value))
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(kind)}
    if issubclass(kind, tuple) and hasattr(kind, "_asdict"):
        return value._asdict()
    if kind in (MappingProxyType, ChainMap, UserDict):
        return dict(value)
    if kind is SimpleNamespace:
        return vars(value)
    if issubclass(kind, _COLLECTIONS):
        return list(value)
    if issubclass(kind, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if issubclass(kind, float):
        return float(value)
    if kind is datetime.timedelta:
        return value.total_seconds()
    # pydantic's own types are URLs, and secrets that print as stars.
    is_pydantic_scalar = kind.__module__.startswith("pydantic.") and not issubclass(kind, Iterator)
    return str(value) if is_pydantic_scalar or issubclass(kind, decimal.Decimal | os.PathLike) else _opaque(value)


def _repaired(value: Any, seen: dict[int, object], depth: int) -> Any:
    """The slow path, for cycles, lone surrogates, huge integers and unusual keys. It visits each object once."""
    if isinstance(value, str):
        return valid_text(value)
    if isinstance(value, int) and value.bit_length() > 63:
        return str(value)
    if not isinstance(value, dict | list | tuple):
        try:
            return orjson.Fragment(orjson.dumps(value, option=_OPTIONS))
        except orjson.JSONEncodeError:
            pass
    if id(value) in seen or depth > _MAX_DEPTH:
        return _opaque(value)
    seen[id(value)] = value
    if isinstance(value, dict):
        return {valid_text(str(key)): _repaired(item, seen, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_repaired(item, seen, depth + 1) for item in value]
    return _repaired(_plain(value), seen, depth + 1)
