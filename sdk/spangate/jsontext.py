"""JSON in and out, for values that orjson alone would refuse."""

import json
from typing import Any

import orjson

_MAX_DEPTH = 100
_INT64 = range(-(2**63), 2**64)


def loads(data: bytes | str) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        # The provider clients parse with the standard library, which also accepts NaN and lone surrogates.
        return _storable(json.loads(data))


def valid_text(text: str) -> str:
    """`text` with each lone surrogate replaced, since UTF-8 cannot carry one."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _storable(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return valid_text(value)
    if isinstance(value, int) and value not in _INT64:
        return str(value)
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, list):
        return [_storable(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {valid_text(key): _storable(item, depth + 1) for key, item in value.items()}
    return value
