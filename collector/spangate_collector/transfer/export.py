"""Stored spans and events as the OTLP that their senders gave."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import orjson
import pyarrow as pa
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Message
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from pydantic.alias_generators import to_camel

from spangate.models import ExportQuery
from spangate_collector.ingest import otlp, otlp_json
from spangate_collector.ingest.attributes import CALL_COLUMNS, Attributes, sent_attributes
from spangate_collector.ingest.events import BODY, EVENT_COLUMNS
from spangate_collector.ingest.otlp import Signal
from spangate_collector.ingest.values import any_value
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

_Fill = Callable[[Row, dict[bytes, Any]], tuple[Message, Attributes]]
"""Gives a record, and apart from it, its attributes."""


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
    records: defaultdict[tuple[bytes, bytes], list[orjson.Fragment]] = defaultdict(list)
    size = 0
    for row in rows:
        record, attributes = fill(row, contents)
        text = orjson.dumps(otlp_json.to_json(record) | {"attributes": otlp_json.pairs_of(attributes)})
        records[row["resource"], row["scope"]].append(orjson.Fragment(text))
        if (size := size + len(text)) > _LINE_BYTES or row is rows[-1]:
            holders = [_holder(signal, source, own) for source, own in records.items()]
            yield orjson.dumps({to_camel(signal.levels[0]): holders}, option=orjson.OPT_APPEND_NEWLINE)
            records.clear()
            size = 0


def _holder(signal: Signal, source: tuple[bytes, bytes], own: list[Any]) -> dict[str, Any]:
    resource, scope = map(orjson.loads, source)
    _, scopes, records = map(to_camel, signal.levels)
    described = {
        "name": scope["name"],
        "version": scope["version"],
        "attributes": otlp_json.pairs_of(scope["attributes"]),
    }
    return {
        "resource": {"attributes": otlp_json.pairs_of(resource["attributes"])},
        "schemaUrl": resource["schema_url"],
        scopes: [{"scope": described, "schemaUrl": scope["schema_url"], records: own}],
    }


def _span(row: Row, contents: dict[bytes, Any]) -> tuple[Message, Attributes]:
    details = orjson.loads(row["details"] or b"{}")
    span = ParseDict(details, Span(), ignore_unknown_fields=True)
    span.trace_id, span.span_id, span.parent_span_id = row["trace_id"], row["span_id"], row["parent_span_id"]
    span.name, span.kind, span.flags = row["name"], row["span_kind"], row["flags"]
    span.start_time_unix_nano, span.end_time_unix_nano = row["ns"], row["ns"] + row["duration_ns"]
    if row["status_code"] or row["error_message"]:
        span.status.code, span.status.message = row["status_code"], row["error_message"]
    return span, sent_attributes(row, details, contents, CALL_COLUMNS)


def _log(row: Row, contents: dict[bytes, Any]) -> tuple[Message, Attributes]:
    details = orjson.loads(row["details"])
    record = ParseDict(details["record"], LogRecord())
    attributes = sent_attributes(row, details, contents, EVENT_COLUMNS)
    if BODY in attributes:
        record.body.CopyFrom(any_value(attributes.pop(BODY)))
    return record, attributes
