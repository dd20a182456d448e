"""Any Python value as JSON, taken at once because the application may change it afterwards."""

import base64
import dataclasses
import decimal
import os
from collections import deque
from collections.abc import Mapping, MappingView
from typing import Any

import orjson

from spangate._content.jsontext import valid_text
from spangate.replay import REFERENCE

OPAQUE = b'{"%s":"opaque"' % REFERENCE.encode()
"""Starts the stand-in for a value that JSON cannot hold."""

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
_MAX_DEPTH = 50


def snapshot(value: object) -> bytes:
    try:
        return orjson.dumps(value, _plain, _OPTIONS)
    except orjson.JSONEncodeError:
        pass
    try:
        return orjson.dumps(_repaired(value, ()))
    except Exception:
        return orjson.dumps(opaque(value))


def opaque(value: object) -> dict[str, str]:
    # The type alone: repr() can run queries, take long or print credentials.
    kind = type(value)
    return {REFERENCE: "opaque", "type": f"{kind.__module__}.{kind.__qualname__}"}


def _plain(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "model_dump") and hasattr(kind, "model_fields"):
        try:
            return value.model_dump(mode="json", by_alias=True, warnings=False)
        except Exception:
            return dict(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | set | frozenset | deque | MappingView):
        return list(value)  # type: ignore[arg-type]
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, decimal.Decimal | os.PathLike):
        return str(value)
    if isinstance(value, float):
        return float(value)
    # Never iterated: it may be a generator that the application has yet to read.
    return opaque(value)


def _repaired(value: Any, ancestors: tuple[int, ...]) -> Any:
    """The slow path, for cycles, lone surrogates, huge integers and unusual keys."""
    if isinstance(value, str):
        return valid_text(value)
    if isinstance(value, int) and value.bit_length() > 63:
        return str(value)
    if id(value) in ancestors or len(ancestors) > _MAX_DEPTH:
        return opaque(value)
    inside = (*ancestors, id(value))
    if isinstance(value, dict):
        return {valid_text(str(key)): _repaired(item, inside) for key, item in value.items()}
    if isinstance(value, list):
        return [_repaired(item, inside) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: _repaired(getattr(value, field.name), inside) for field in dataclasses.fields(value)}
    try:
        return orjson.Fragment(orjson.dumps(value, option=_OPTIONS))
    except orjson.JSONEncodeError:
        return _repaired(_plain(value), inside)
