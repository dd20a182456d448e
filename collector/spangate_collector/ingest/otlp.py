"""OTLP requests in protobuf and JSON. A record that cannot be decoded spoils only itself."""

from typing import Any, NamedTuple

import orjson
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from spangate.jsontext import loads
from spangate_collector.errors import BadInput, TooLarge
from spangate_collector.ingest import otlp_json

PROTOBUF = "application/x-protobuf"
JSON = "application/json"

MAX_RECORDS = 100_000
TOO_MANY = f"a request may hold at most {MAX_RECORDS:,} spans or events; send smaller batches"

_SMALL_BYTES = 4 << 20
DECODE_ERRORS = (
    DecodeError,
    json_format.ParseError,
    ValueError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
)


class Signal(NamedTuple):
    name: str
    request: Any
    response: Any
    levels: tuple[str, str, str]
    """The fields that lead from a request to its records."""
    rejected: str

    def scopes(self, request: Any) -> list[tuple[Any, Any, Any]]:
        """Each scope's holder, with its resource's holder before it and its records after."""
        resources, scopes, records = self.levels
        return [
            (resource, scope, getattr(scope, records))
            for resource in getattr(request, resources)
            for scope in getattr(resource, scopes)
        ]


TRACES = Signal(
    "traces",
    traces.ExportTraceServiceRequest,
    traces.ExportTraceServiceResponse,
    ("resource_spans", "scope_spans", "spans"),
    "rejected_spans",
)
LOGS = Signal(
    "logs",
    logs.ExportLogsServiceRequest,
    logs.ExportLogsServiceResponse,
    ("resource_logs", "scope_logs", "log_records"),
    "rejected_log_records",
)
METRICS = Signal(
    "metrics",
    metrics.ExportMetricsServiceRequest,
    metrics.ExportMetricsServiceResponse,
    ("resource_metrics", "scope_metrics", "metrics"),
    "rejected_data_points",
)
"""Not stored. Senders often export every signal, and are told so in a way that they do not retry."""
SIGNALS = (TRACES, LOGS, METRICS)


class Decoded(NamedTuple):
    request: Any
    unreadable: int
    """Records that were left out."""


def decode(signal: Signal, body: bytes, media_type: str) -> Decoded:
    try:
        return from_protobuf(signal, body) if media_type == PROTOBUF else from_json(signal, loads(body or b"{}"))
    except DECODE_ERRORS as error:
        raise BadInput(f"the body is not an OTLP {signal.name} request: {str(error)[:300]}") from None


def encode(message: Message, media_type: str) -> bytes:
    return message.SerializeToString() if media_type == PROTOBUF else orjson.dumps(otlp_json.to_json(message))


def from_json(signal: Signal, document: Any, limit: float = MAX_RECORDS) -> Decoded:
    request, unreadable, count = signal.request(), 0, 0
    resources, scopes, records = signal.levels
    for resource in otlp_json.take(document, resources):
        inner = otlp_json.take(resource, scopes)
        resource_holder = otlp_json.fill(getattr(request, resources).add(), resource)
        for scope in inner:
            items = otlp_json.take(scope, records)
            _check_count(count := count + len(items), limit)
            target = getattr(otlp_json.fill(getattr(resource_holder, scopes).add(), scope), records)
            for item in items:
                try:
                    otlp_json.fill(target.add(), item)
                except DECODE_ERRORS:
                    del target[-1]
                    unreadable += 1
    return Decoded(request, unreadable)


def from_protobuf(signal: Signal, body: bytes, limit: float = MAX_RECORDS) -> Decoded:
    # An empty record is two bytes on the wire and a hundred times that in memory, so a large body is counted first.
    if len(body) > _SMALL_BYTES:
        _check_count(
            sum(len(scope.items) for resource in _Outline.FromString(body).items for scope in resource.items), limit
        )
    try:
        request, unreadable = signal.request.FromString(body), 0
    except DecodeError:
        request, unreadable = _salvage(signal, body, limit)
    _check_count(sum(len(records) for _, _, records in signal.scopes(request)), limit)
    return Decoded(request, unreadable)


def _check_count(records: int, limit: float) -> None:
    if records > limit:
        raise TooLarge(TOO_MANY)


def _salvage(signal: Signal, body: bytes, limit: float) -> Decoded:
    """Leave out each record that has invalid UTF-8 or nests too deeply."""
    outline, unreadable = _Outline.FromString(body), 0
    scopes = [scope for resource in outline.items for scope in resource.items]
    _check_count(sum(len(scope.items) for scope in scopes), limit)
    for scope in scopes:
        readable = [item for item in scope.items if _is_readable(signal, item)]
        unreadable += len(scope.items) - len(readable)
        scope.items[:] = readable
    return Decoded(signal.request.FromString(outline.SerializeToString()), unreadable)


def _is_readable(signal: Signal, record: bytes) -> bool:
    try:
        signal.request.FromString(_Outline(items=[{"items": [{"items": [record]}]}]).SerializeToString())
    except DecodeError:
        return False
    return True


def _outline_class() -> Any:
    """A request of either signal with its records left as bytes. Protobuf keeps the fields that this leaves out."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="outline.proto", syntax="proto3")
    for name, number, inner in (("Scope", 2, None), ("Resource", 2, ".Scope"), ("Request", 1, ".Resource")):
        kind = field.TYPE_MESSAGE if inner else field.TYPE_BYTES
        file.message_type.add(name=name).field.add(
            name="items", number=number, label=field.LABEL_REPEATED, type=kind, type_name=inner
        )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Request"))


_Outline = _outline_class()
