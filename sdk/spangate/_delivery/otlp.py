"""Encoding spans as OTLP requests, with OpenTelemetry's protobuf messages."""

import sys
from collections import deque
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from spangate import names
from spangate._content.policy import Policy
from spangate._tracing.span import OWN_SCOPE, Attributes, Rendered
from spangate.jsontext import valid_text

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BATCH_BYTES = 4 << 20
MAX_BATCH_SPANS = 2048

_MAX_BATCH_EVENTS = 512
_SAMPLED = 1
_SLICE_BYTES = 128 << 10
# A window that spans the batch lets each turn of a conversation cost only what it adds.
_ZSTD_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 3,
    zstd.CompressionParameter.window_log: 22,
    zstd.CompressionParameter.checksum_flag: 1,
}


Signal = Literal["traces", "logs"]


class Batch(NamedTuple):
    body: bytes
    """A whole OTLP request, compressed with zstd."""
    spans: int
    """Or log records."""
    signal: Signal = "traces"


class _Frame:
    """Fresh memory costs more than compressing does, so pieces are not joined first, and a compressor is used again."""

    _spare: ClassVar[deque[zstd.ZstdCompressor]] = deque(maxlen=1)

    def __init__(self) -> None:
        try:
            self._compressor = self._spare.pop()
        except IndexError:
            self._compressor = zstd.ZstdCompressor(options=_ZSTD_OPTIONS)
        self._pieces: list[bytes] = []

    def add(self, data: bytes) -> None:
        self._pieces.append(self._compressor.compress(data))

    def end(self) -> bytes:
        self._pieces.append(self._compressor.flush())
        self._spare.append(self._compressor)
        return b"".join(self._pieces)


class BatchBuilder:
    """Serialised requests can be joined end to end. Protobuf serialises a large one several times slower."""

    def __init__(self, policy: Policy, resource: Attributes) -> None:
        self._resource = resource
        self._label = policy.label
        self._frame: _Frame | None = None
        self._count = self._bytes = 0
        self._start_slice()

    def __len__(self) -> int:
        return self._count

    @property
    def is_full(self) -> bool:
        return self._bytes >= MAX_BATCH_BYTES or self._count >= MAX_BATCH_SPANS

    def add(self, rendered: Rendered) -> None:
        origin, attributes, label = rendered.origin, rendered.attributes, self._label
        session, user, variant, tags, agent, marks = origin.labels
        for name, value in ((names.SESSION, session), (names.USER, user), (names.VARIANT, variant), *marks):
            if value:
                attributes[name] = label(value)
        if agent:
            attributes.setdefault(names.AGENT_NAME, label(agent))
        if tags:
            attributes[names.TAGS] = [label(tag) for tag in tags]
        span = self._spans_of(rendered.scope).add(
            trace_id=origin.trace_id,
            span_id=origin.span_id,
            parent_span_id=origin.parent_id,
            flags=_SAMPLED,
            name=rendered.name,
            kind=rendered.kind,
            start_time_unix_nano=origin.start_ns,
            end_time_unix_nano=max(rendered.end_ns, origin.start_ns),
        )
        self._count += 1
        self._bytes += _set_attributes(span.attributes, attributes)
        for name, moment, details in rendered.events:
            self._bytes += _set_attributes(span.events.add(name=name, time_unix_nano=moment).attributes, details)
        if rendered.error is not None:
            span.status.code, span.status.message = Status.STATUS_CODE_ERROR, rendered.error
        if origin.link is not None:
            span.links.add(trace_id=origin.link.trace_id.to_bytes(16), span_id=origin.link.span_id.to_bytes(8))
        if self._bytes >= self._slice_end:
            self._end_slice()
            self._start_slice()

    def build(self) -> Batch:
        if not self._count:
            self._spans_of(OWN_SCOPE)  # Only the resource, with its count of drops.
        return Batch(self._end_slice().end(), self._count)

    def _end_slice(self) -> _Frame:
        self._frame = self._frame or _Frame()
        if self._scopes:
            self._frame.add(self._request.SerializeToString())
        return self._frame

    def _start_slice(self) -> None:
        self._request = ExportTraceServiceRequest()
        _set_attributes(self._request.resource_spans.add().resource.attributes, self._resource)
        self._scopes: dict[tuple[str, str], Any] = {}
        self._slice_end = self._bytes + _SLICE_BYTES

    def _spans_of(self, scope: tuple[str, str]) -> Any:
        if scope not in self._scopes:
            holder = self._request.resource_spans[0].scope_spans.add()
            holder.scope.name, holder.scope.version = scope
            self._scopes[scope] = holder.spans
        return self._scopes[scope]


def decompress(batch: Batch) -> bytes:
    """Empty if the batch is damaged."""
    try:
        return zstd.decompress(batch.body)
    except zstd.ZstdError:
        return b""


def compress(requests: list[bytes], spans: int, signal: Signal = "traces") -> Batch:
    frame = _Frame()
    for request in requests:
        frame.add(request)
    return Batch(frame.end(), spans, signal)


def log_batches(events: list[Rendered], resource: Attributes) -> Iterator[Batch]:
    # Most applications send no event, and should not wait for this import.
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

    for start in range(0, len(events), _MAX_BATCH_EVENTS):
        request = ExportLogsServiceRequest()
        _set_attributes(request.resource_logs.add().resource.attributes, resource)
        holder = request.resource_logs[0].scope_logs.add()
        holder.scope.name, holder.scope.version = OWN_SCOPE
        for origin, moment, name, attributes, *_ in events[start : start + _MAX_BATCH_EVENTS]:
            record = holder.log_records.add(
                time_unix_nano=moment, event_name=name, trace_id=origin.trace_id, span_id=origin.span_id
            )
            _set_attributes(record.attributes, attributes)
        yield compress([request.SerializeToString()], len(holder.log_records), "logs")


def _set_attributes(target: Any, attributes: Attributes) -> int:
    """Gives the bytes of content that were added."""
    add, size = target.add, 0
    for key, value in attributes.items():
        if value is None:
            continue
        kind, field = type(value), add(key=key).value
        if kind is int:
            field.int_value = value
        elif kind is bytes:
            field.string_value = value
            size += len(value)
        elif kind is float:
            field.double_value = value
        elif kind is bool:
            field.bool_value = value
        elif kind is list:
            for item in value:
                field.array_value.values.add(string_value=item)
        else:
            field.string_value = value if value.isascii() else valid_text(value)
    return size
