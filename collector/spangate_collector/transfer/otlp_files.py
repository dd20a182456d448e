"""`spangate import` and `spangate export`: OTLP files, to and from a running collector."""

import io
import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf.message import DecodeError

from spangate import Client, ClientError
from spangate.jsontext import loads
from spangate.models import ExportQuery
from spangate_collector.errors import BadInput
from spangate_collector.ingest import otlp, otlp_json
from spangate_collector.ingest.otlp import Decoded, Signal
from spangate_collector.transfer.files import opened, written

_REQUEST_BYTES = 4 << 20
_REQUEST_RECORDS = 4096
_PATIENCE_SECONDS = 60


@dataclass
class Moved:
    spans: int = 0
    log_records: int = 0
    rejected: Counter[str] = field(default_factory=Counter)

    def add(self, signal: Signal, count: int) -> None:
        self.spans += count * (signal is otlp.TRACES)
        self.log_records += count * (signal is otlp.LOGS)


def import_file(client: Client, path: Path, moved: Moved) -> None:
    with opened(path) as file:
        for signal, (request, unreadable) in _requests(file, path):
            moved.rejected += Counter({"it cannot be decoded": unreadable})
            for part, count in _parts(signal, request):
                partial = signal.response.FromString(_post(client, signal, part.SerializeToString())).partial_success
                moved.add(signal, count - getattr(partial, signal.rejected))
                moved.rejected += Counter({partial.error_message: getattr(partial, signal.rejected)})


def export_file(client: Client, query: ExportQuery, path: Path) -> Moved:
    moved, rest = Moved(), b""
    parameters = query.model_dump(mode="json", exclude_none=True)
    with written(path) as file, client.stream("GET", "/api/export", params=parameters, timeout=None) as response:
        for chunk in response.iter_bytes():
            file.write(chunk)
            *lines, rest = (rest + chunk).split(b"\n")
            for document in map(loads, lines):
                signal = _signal_of(document, str(path))
                resources, scopes, records = signal.levels
                for resource in otlp_json.take(document, resources):
                    moved.add(
                        signal, sum(len(otlp_json.take(scope, records)) for scope in otlp_json.take(resource, scopes))
                    )
    return moved


def _requests(file: io.BufferedReader, path: Path) -> Iterator[tuple[Signal, Decoded]]:
    head = file.peek(4096)[:4096]
    encoding = json.detect_encoding(head)
    start = head.decode(encoding, "replace")
    # Protobuf starts with a line feed too, and its next byte may be a brace, but control characters soon follow.
    if start.lstrip().startswith(("{", "[")) and not any(ord(character) < 9 for character in start):
        yield from _json_requests(io.TextIOWrapper(file, encoding), path)
    elif not head.strip():
        raise BadInput(f"{path} is empty")
    elif min(head) >= ord("\t") and not head.startswith(b"\n"):
        raise BadInput(f"{path} is text, but not OTLP JSON: it starts with {start.lstrip()[:20]!r}, not with a brace")
    else:
        yield from _protobuf_requests(file, path)


def _json_requests(text: io.TextIOWrapper, path: Path) -> Iterator[tuple[Signal, Decoded]]:
    place = str(path)
    try:
        for number, line in enumerate(text, 1):
            if not line.strip():
                continue
            place = f"{path}, line {number}"
            try:
                documents = loads(line)
            except json.JSONDecodeError:
                # Not one request a line, so the rest is one document. The padding keeps its line numbers true.
                place, documents = str(path), loads("\n" * (number - 1) + line + text.read())
            for document in documents if isinstance(documents, list) else [documents]:
                signal = _signal_of(document, place)
                yield signal, otlp.from_json(signal, document, limit=float("inf"))
    except otlp.DECODE_ERRORS as error:
        raise BadInput(f"{place} is not OTLP JSON: {error}") from None


def _signal_of(document: Any, place: str) -> Signal:
    for signal in otlp.SIGNALS:
        if otlp_json.has(document, signal.levels[0]) or document == {}:
            return signal
    raise BadInput(f"{place} is JSON, but has no resourceSpans, batches or resourceLogs")


def _protobuf_requests(file: BinaryIO, path: Path) -> Iterator[tuple[Signal, Decoded]]:
    head = file.read(4)
    if head.startswith(b"\n"):
        yield _from_protobuf(head + file.read(), path)
        return
    # The OpenTelemetry Collector's file exporter puts each request's length before it.
    while head:
        size = int.from_bytes(head)
        if size >= 1 << 28 or len(body := file.read(size)) < size:
            raise BadInput(f"{path} is neither OTLP JSON nor OTLP protobuf, or it is cut short")
        yield _from_protobuf(body, path)
        head = file.read(4)


def _from_protobuf(body: bytes, path: Path) -> tuple[Signal, Decoded]:
    """The two signals have the same outline. Only a span has a trace id in its first field."""
    for signal in (otlp.TRACES, otlp.LOGS):
        try:
            decoded = otlp.from_protobuf(signal, body, limit=float("inf"))
        except DecodeError:
            continue
        if signal is otlp.LOGS or any(
            span.trace_id for _, _, spans in signal.scopes(decoded.request) for span in spans
        ):
            return signal, decoded
    raise BadInput(f"{path} is neither OTLP JSON nor OTLP protobuf, or it is cut short")


def _parts(signal: Signal, request: Any) -> Iterator[tuple[Any, int]]:
    """The request as several that are each within the collector's limits, and how many records each holds."""
    resources, scopes, records = signal.levels
    part, size, count = signal.request(), 0, 0
    for resource, scope, items in signal.scopes(request):
        target = None
        for item in items:
            if count and (size + item.ByteSize() > _REQUEST_BYTES or count == _REQUEST_RECORDS):
                yield part, count
                part, size, count, target = signal.request(), 0, 0, None
            if target is None:
                outer = getattr(part, resources).add(resource=resource.resource, schema_url=resource.schema_url)
                target = getattr(getattr(outer, scopes).add(scope=scope.scope, schema_url=scope.schema_url), records)
            target.append(item)
            size, count = size + item.ByteSize(), count + 1
    if count:
        yield part, count


def _post(client: Client, signal: Signal, body: bytes) -> bytes:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return client.request(
                "POST", f"/v1/{signal.name}", content=body, headers={"Content-Type": otlp.PROTOBUF}
            ).content
        except ClientError as error:
            if error.status != 503 or time.monotonic() > deadline:
                raise
            time.sleep(1)
