"""Stored spans and events as the OTLP that their senders gave."""

from collections.abc import Callable, Iterator
from typing import Any

import orjson
import pyarrow as pa
from google.protobuf.json_format import ParseDict

from spangate.models import ExportQuery
from spangate_collector.ingest import otlp
from spangate_collector.ingest.attributes import CALL_COLUMNS, sent_attributes
from spangate_collector.ingest.events import BODY, EVENT_COLUMNS
from spangate_collector.ingest.otlp import Signal
from spangate_collector.ingest.values import any_value, key_values
from spangate_collector.queries.contents import read_contents, read_sizes
from spangate_collector.queries.values import in_period
from spangate_collector.store import scan
from spangate_collector.store.columns import DAY_NS, ContentKey, Row
from spangate_collector.store.database import Database

_PAGE_ROWS = 2000
_LINE_BYTES = 2 << 20
_CONTENT_BYTES = 32 << 20

_IN_TRACE = "trace_id = toFixedString(unhex({trace_id:String}), 16)"
_ABOUT_ITS_RESPONSES = f"""
trace_id = toFixedString('', 16) AND response_id IN (SELECT response_id FROM spans WHERE {_IN_TRACE})
"""

_Fill = Callable[[Any, Row, dict[bytes, Any]], None]


def export_lines(database: Database, query: ExportQuery) -> Iterator[bytes]:
    for signal, table, time, fill in ((otlp.TRACES, "spans", "start_time", _span), (otlp.LOGS, "events", "time", _log)):
        where, parameters = in_period(query, time)
        if query.trace_id:
            where += f" AND ({_IN_TRACE})" if table == "spans" else f" AND ({_IN_TRACE} OR {_ABOUT_ITS_RESPONSES})"
        if table == "events":
            where += " AND NOT from_span"
        for page in scan.pages(database, table, where, parameters | {"trace_id": query.trace_id or ""}, _PAGE_ROWS):
            rows = page.drop_columns([time, "ingested_at"]).append_column("ns", page[time].cast(pa.int64())).to_pylist()
            for group, keys in _groups(database, rows):
                yield from _lines(signal, fill, group, read_contents(database, keys, parse=orjson.loads))


def _groups(database: Database, rows: list[Row]) -> Iterator[tuple[list[Row], set[ContentKey]]]:
    """The rows in runs whose content fits in memory, each with that content's keys."""
    uses = [{(row["ns"] // DAY_NS, digest) for digest in row["content_hashes"]} for row in rows]
    sizes = read_sizes(database, set().union(*uses))
    start = size = 0
    keys: set[ContentKey] = set()
    for end, used in enumerate(uses, 1):
        size += sum(sizes.get(digest, 0) for _, digest in used - keys)
        keys |= used
        if size > _CONTENT_BYTES or end == len(rows):
            yield rows[start:end], keys
            start, size, keys = end, 0, set()


def _lines(signal: Signal, fill: _Fill, rows: list[Row], contents: dict[bytes, Any]) -> Iterator[bytes]:
    request, size = signal.request(), 0
    holders: dict[tuple[bytes, bytes], Any] = {}
    for row in rows:
        if (source := (row["resource"], row["scope"])) not in holders:
            holders[source] = _holder(signal, request, *map(orjson.loads, source))
        record = holders[source].add()
        fill(record, row, contents)
        if (size := size + record.ByteSize()) > _LINE_BYTES or row is rows[-1]:
            yield otlp.encode(request, otlp.JSON) + b"\n"
            request, size, holders = signal.request(), 0, {}


def _holder(signal: Signal, request: Any, resource: dict[str, Any], scope: dict[str, Any]) -> Any:
    resources, scopes, records = signal.levels
    outer = getattr(request, resources).add(
        resource={"attributes": key_values(resource["attributes"])}, schema_url=resource["schema_url"]
    )
    described = {"name": scope["name"], "version": scope["version"], "attributes": key_values(scope["attributes"])}
    return getattr(getattr(outer, scopes).add(scope=described, schema_url=scope["schema_url"]), records)


def _span(span: Any, row: Row, contents: dict[bytes, Any]) -> None:
    details = orjson.loads(row["details"] or b"{}")
    ParseDict(details, span, ignore_unknown_fields=True)
    span.trace_id, span.span_id, span.parent_span_id = row["trace_id"], row["span_id"], row["parent_span_id"]
    span.name, span.kind, span.flags = row["name"], row["span_kind"], row["flags"]
    span.start_time_unix_nano, span.end_time_unix_nano = row["ns"], row["ns"] + row["duration_ns"]
    if row["status_code"] or row["error_message"]:
        span.status.code, span.status.message = row["status_code"], row["error_message"]
    span.attributes.extend(key_values(sent_attributes(row, details, contents, CALL_COLUMNS)))


def _log(record: Any, row: Row, contents: dict[bytes, Any]) -> None:
    details = orjson.loads(row["details"])
    ParseDict(details["record"], record)
    attributes = sent_attributes(row, details, contents, EVENT_COLUMNS)
    if BODY in attributes:
        record.body.CopyFrom(any_value(attributes.pop(BODY)))
    record.attributes.extend(key_values(attributes))
