"""OTLP's two encodings, protobuf and JSON, and its attribute values."""

import base64
import math
import re
from typing import Any

import orjson
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spangate_collector.errors import BadInput

PROTOBUF = "application/x-protobuf"
JSON = "application/json"

_ID_FIELDS = frozenset(("traceId", "spanId", "parentSpanId"))
_HEX_ID = re.compile(r"[0-9a-fA-F]{16}|[0-9a-fA-F]{32}")
_HOLDERS = ("resourceSpans", "scopeSpans", "spans", "links")


def decode(body: bytes, media_type: str) -> ExportTraceServiceRequest:
    try:
        if media_type == PROTOBUF:
            return ExportTraceServiceRequest.FromString(body)
        document = orjson.loads(body or b"{}")
        if not isinstance(document, dict):
            raise BadInput("an OTLP JSON request is an object that holds resourceSpans")
        _ids_to_base64(document)
        return json_format.ParseDict(document, ExportTraceServiceRequest(), ignore_unknown_fields=True)
    except (DecodeError, json_format.ParseError, ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"the body is not an OTLP trace request: {str(error)[:300]}") from None


def encode(message: Message, media_type: str) -> bytes:
    return message.SerializeToString() if media_type == PROTOBUF else orjson.dumps(json_format.MessageToDict(message))


def attributes_of(pairs: Any) -> dict[str, Any]:
    attributes = {}
    for pair in pairs:
        value = pair.value
        # Most values are text or a count, and asking for one costs less than asking which it is.
        attributes[pair.key] = value.string_value or value.int_value or _value(value)
    return attributes


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [item.string_value or _value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return attributes_of(value.kvlist_value.values)
    if kind == "bytes_value":
        return {"$bytes": base64.b64encode(value.bytes_value).decode()}
    if kind == "double_value" and not math.isfinite(value.double_value):
        return {"$double": str(value.double_value)}
    return getattr(value, kind) if kind else None


def _ids_to_base64(holder: dict[str, Any]) -> None:
    """OTLP writes ids in hex. Protobuf's parser would read that as base64, and silently give other ids."""
    for name in holder.keys() & _ID_FIELDS:
        if isinstance(holder[name], str) and _HEX_ID.fullmatch(holder[name]):
            holder[name] = base64.b64encode(bytes.fromhex(holder[name])).decode()
    for name in _HOLDERS:
        for inner in holder[name] if isinstance(holder.get(name), list) else ():
            if isinstance(inner, dict):
                _ids_to_base64(inner)
