"""Where OTLP's JSON differs from protobuf's own: ids are hex, enums are numbers, and older exports use other names."""

import base64
import re
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message

from spangate_collector.ingest.values import any_value

_ID_BYTES = {"traceId": 16, "spanId": 8, "parentSpanId": 8, "trace_id": 16, "span_id": 8, "parent_span_id": 8}
_HEX = re.compile(r"[0-9a-fA-F]*")
_NAMES = {
    "resource_spans": ("resourceSpans", "batches"),
    "scope_spans": ("scopeSpans", "instrumentationLibrarySpans", "instrumentation_library_spans"),
    "resource_logs": ("resourceLogs",),
    "scope_logs": ("scopeLogs", "instrumentationLibraryLogs"),
    "resource_metrics": ("resourceMetrics",),
    "scope_metrics": ("scopeMetrics",),
    "log_records": ("logRecords",),
}


def has(holder: Any, field: str) -> bool:
    return isinstance(holder, dict) and any(name in holder for name in (field, *_NAMES.get(field, ())))


def take(holder: Any, field: str) -> list[Any]:
    """Remove a repeated field from `holder`, by whichever name it has."""
    if not isinstance(holder, dict):
        raise ValueError(f"expected an object that holds {field}")
    found = [holder.pop(name) or [] for name in (field, *_NAMES.get(field, ())) if name in holder]
    if not all(isinstance(items, list) for items in found):
        raise ValueError(f"{field} must be a list")
    return [item for items in found for item in items]


def fill(message: Any, document: Any) -> Any:
    if not isinstance(document, dict):
        raise ValueError("expected an object")
    if "instrumentationLibrary" in document:
        document["scope"] = document.pop("instrumentationLibrary")
    for holder in (document, *(document.get("links") or ())):
        for name in holder.keys() & _ID_BYTES:
            holder[name] = _as_base64(holder[name], _ID_BYTES[name])
    pairs = document.pop("attributes", None) if hasattr(message, "attributes") else None
    json_format.ParseDict(document, message, ignore_unknown_fields=True)
    for pair in pairs or ():
        # Text and counts are most of a request, and protobuf's parser takes twenty times as long over them.
        value = pair.get("value") or {}
        if type(text := value.get("stringValue")) is str:
            message.attributes.add(key=pair.get("key")).value.string_value = text
        elif type(count := value.get("intValue")) is int or (type(count) is str and count.isdecimal()):
            message.attributes.add(key=pair.get("key")).value.int_value = int(count)
        else:
            # The depth that protobuf itself could decode, from a request's top.
            json_format.ParseDict(pair, message.attributes.add(), ignore_unknown_fields=True, max_recursion_depth=96)
    return message


def to_json(message: Message) -> dict[str, Any]:
    document = json_format.MessageToDict(message, use_integers_for_enums=True)
    _ids_to_hex(document)
    return document


def pairs_of(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Any) -> dict[str, Any]:
    if type(value) is str:
        return {"stringValue": value}
    return {"intValue": str(value)} if type(value) is int else json_format.MessageToDict(any_value(value))


def _as_base64(value: Any, size: int) -> Any:
    """Protobuf's parser would read hex as base64, and silently give another id. Some exports really are base64."""
    if not (isinstance(value, str) and _HEX.fullmatch(value)):
        return value
    if len(value) not in (0, 2 * size):
        raise ValueError("an id has the wrong length")
    return base64.b64encode(bytes.fromhex(value)).decode()


def _ids_to_hex(holder: dict[str, Any]) -> None:
    for name, value in holder.items():
        if name in _ID_BYTES:
            holder[name] = base64.b64decode(value).hex()
        elif isinstance(value, list) and name != "attributes":
            for inner in value:
                _ids_to_hex(inner)
