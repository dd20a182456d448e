"""Turning spans into rows. Each is checked here, because one bad value would fail a whole insert."""

from collections import Counter
from typing import Any, NamedTuple, get_args

import orjson
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from spangate import names
from spangate.finish import Finish, finish_of, worst
from spangate.prices import PRICE_VERSION, price_of, usage_of
from spangate_collector.ingest import content
from spangate_collector.ingest.otlp import attributes_of
from spangate_collector.store.columns import DAY_NS, SPANS, Row
from spangate_collector.store.writer import Rows

_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings"), "model"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), "agent"),
    "execute_tool": "tool",
    "retrieval": "retrieval",
}
_FINISHES = frozenset(get_args(Finish))

# An attribute goes to its column when it has the column's type. Any other is kept in `attributes`.
COLUMNS: dict[str, tuple[str, type]] = {
    names.OPERATION: ("operation", str),
    names.SOURCE: ("source", str),
    names.FINISH: ("finish", str),
    names.ERROR_TYPE: ("error_type", str),
    names.SESSION: ("session_id", str),
    names.USER: ("user_id", str),
    names.VARIANT: ("variant", str),
    names.TAGS: ("tags", list),
    names.AGENT_NAME: ("agent", str),
    names.FUNCTION: ("function", str),
    names.PROMPT_STAMP: ("prompt_stamp", str),
    names.TOOLS_STAMP: ("tools_stamp", str),
    names.INDEX_STAMP: ("index_stamp", str),
    names.PROVIDER: ("provider", str),
    names.SERVER: ("server", str),
    names.API: ("api", str),
    names.REQUEST_MODEL: ("request_model", str),
    names.RESPONSE_MODEL: ("served_model", str),
    names.RESPONSE_ID: ("response_id", str),
    names.RESULT_ID: ("result_id", str),
    names.STOP_REASONS: ("stop_reasons", list),
    names.TOOL_CALLS: ("tool_calls", list),
    names.TIER: ("tier", str),
    names.FIRST_CHUNK: ("first_chunk_s", float),
    names.RESULT_BYTES: ("result_bytes", int),
    names.CONTENT_STATE: ("content_state", str),
}
_USAGE_COLUMNS = frozenset(names.USAGE) & frozenset(SPANS.names)

_EARLIEST_NS = 10_957 * DAY_NS  # 2000-01-01
_LATEST_NS = 47_482 * DAY_NS  # 2100-01-01
_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)


class Accepted(NamedTuple):
    rows: Rows
    rejected: Counter[str]
    """How many spans were left out, for each reason."""


class _BadSpan(Exception):
    pass


def rows_of(request: ExportTraceServiceRequest) -> Accepted:
    rows, splitter = Rows(), content.Splitter()
    rejected: Counter[str] = Counter()
    for resource_spans in request.resource_spans:
        resource = attributes_of(resource_spans.resource.attributes)
        for scope_spans in resource_spans.scope_spans:
            scope = scope_spans.scope
            shared = {
                "source": "production",
                "service": str(resource.get(names.SERVICE) or "unknown_service"),
                "release": str(resource.get(names.RELEASE) or ""),
                "resource": orjson.dumps({"attributes": resource, "schema_url": resource_spans.schema_url}),
                "scope": orjson.dumps(
                    {
                        "name": scope.name,
                        "version": scope.version,
                        "attributes": attributes_of(scope.attributes),
                        "schema_url": scope_spans.schema_url,
                    }
                ),
            }
            for span in scope_spans.spans:
                try:
                    rows.spans.append(_row(span, shared, splitter, rows))
                except _BadSpan as reason:
                    rejected[str(reason)] += 1
    return Accepted(rows, rejected)


def _row(span: Span, shared: Row, splitter: content.Splitter, rows: Rows) -> Row:
    row = _identity(span, shared)
    attributes = attributes_of(span.attributes)
    operation = attributes.get(names.OPERATION)
    row["kind"] = kind = _KINDS.get(operation, "other") if type(operation) is str else "other"
    if kind == "model":
        _add_usage(row, attributes)
    other, fields, hashes = {}, [], []
    day = row["start_time"] // DAY_NS
    for key, value in attributes.items():
        if column := COLUMNS.get(key):
            if type(value) is column[1] and (type(value) is str or _fits(value)):
                row[column[0]] = value
                continue
        elif field := content.FIELDS.get(key):
            for digest, body in splitter.split(field, value):
                fields.append(field)
                hashes.append(digest)
                rows.contents[day, digest] = body
            continue
        other[key] = value
    if fields:
        row["content_fields"], row["content_hashes"] = fields, hashes
    if other:
        row["attributes"] = orjson.dumps(other)
    if span.HasField("status"):
        row["status_code"], row["error_message"] = min(max(span.status.code, 0), 2), span.status.message
    if row.get("finish") not in _FINISHES:
        row["finish"] = _finish(row)
    if span.events or span.links or span.trace_state:
        row["details"] = orjson.dumps(
            MessageToDict(Span(events=span.events, links=span.links, trace_state=span.trace_state))
        )
    return row


def _identity(span: Span, shared: Row) -> Row:
    trace_id, span_id, parent_id = span.trace_id, span.span_id, span.parent_span_id
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    if len(trace_id) != 16 or trace_id == _NO_TRACE:
        raise _BadSpan("the trace id must be 16 bytes, not all zero")
    if len(span_id) != 8 or span_id == _NO_SPAN or len(parent_id) not in (0, 8):
        raise _BadSpan("a span id must be 8 bytes, not all zero")
    if not _EARLIEST_NS <= start < _LATEST_NS or end >= _LATEST_NS:
        raise _BadSpan("times must be nanoseconds since 1970, in the years 2000 to 2099")
    return {
        **shared,
        "start_time": start,
        "trace_id": trace_id,
        "span_id": span_id,
        "parent_span_id": b"" if parent_id == _NO_SPAN else parent_id,
        "duration_ns": max(end - start, 0),
        "name": span.name,
        "span_kind": kind if 0 <= (kind := span.kind) <= 5 else 0,
        "flags": span.flags,
    }


def _fits(value: Any) -> bool:
    return all(type(item) is str for item in value) if type(value) is list else bool(value >= 0)


def _add_usage(row: Row, attributes: dict[str, Any]) -> None:
    usage = usage_of(attributes)
    # No real call uses nothing. All zeros is a sender that did not count.
    usage = usage if any(usage.values()) else {}
    price = price_of(attributes, usage, row["start_time"])
    row["cost_picodollars"], row["price_source"], row["unpriced_reason"] = price
    row["price_version"] = PRICE_VERSION
    for name in usage.keys() & _USAGE_COLUMNS:
        row[name] = attributes.pop(names.USAGE[name])


def _finish(row: Row) -> Finish:
    if row.get("status_code") == Status.STATUS_CODE_ERROR or row.get("error_type"):
        return "error"
    if row["kind"] != "model" or row["operation"] == "embeddings":
        return "complete"
    return worst(map(finish_of, row.get("stop_reasons", ())))
