"""OTLP attribute values as JSON, and back. The two that JSON lacks are `{"$bytes": ...}` and `{"$double": ...}`."""

import base64
import math
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList


def attributes_of(pairs: Any) -> dict[str, Any]:
    attributes = {}
    for pair in pairs:
        value = pair.value
        # Most values are text or a count, and asking for one costs less than asking which it is.
        attributes[pair.key] = value.string_value or value.int_value or value_of(value)
    return attributes


def value_of(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [item.string_value or value_of(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return attributes_of(value.kvlist_value.values)
    if kind == "bytes_value":
        return {"$bytes": base64.b64encode(value.bytes_value).decode()}
    if kind == "double_value" and not math.isfinite(value.double_value):
        return {"$double": str(value.double_value)}
    return getattr(value, kind) if kind else None


def key_values(attributes: dict[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items()]


def any_value(value: Any) -> AnyValue:
    if isinstance(value, list):
        return AnyValue(array_value=ArrayValue(values=map(any_value, value)))
    if not isinstance(value, dict):
        fields = {
            str: "string_value",
            bool: "bool_value",
            int: "int_value",
            float: "double_value",
            bytes: "bytes_value",
        }
        return AnyValue() if value is None else AnyValue(**{fields[type(value)]: value})
    try:
        if value.keys() == {"$bytes"}:
            return AnyValue(bytes_value=base64.b64decode(value["$bytes"], validate=True))
        if value.keys() == {"$double"} and value["$double"] in ("nan", "inf", "-inf"):
            return AnyValue(double_value=float(value["$double"]))
    except (ValueError, TypeError):
        pass  # A sender's own object that happens to have that key.
    return AnyValue(kvlist_value=KeyValueList(values=key_values(value)))
