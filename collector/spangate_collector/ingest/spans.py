"""One span as a row."""

from typing import get_args

import orjson
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from spangate import names
from spangate.finish import Finish, finish_of, worst
from spangate.formats import standard_message
from spangate.messages import parsed, parts_of
from spangate.prices import PriceTable, usage_of
from spangate_collector.errors import BadRecord
from spangate_collector.ingest.attributes import CALL_COLUMNS, SPAN_COLUMNS, Attributes, Keeper
from spangate_collector.ingest.dialects import translate
from spangate_collector.ingest.kinds import kind_of
from spangate_collector.ingest.values import attributes_of
from spangate_collector.store.columns import DAY_NS, Row

EARLIEST_NS = 10_957 * DAY_NS  # 2000-01-01
LATEST_NS = 47_482 * DAY_NS  # 2100-01-01

_FINISHES = frozenset(get_args(Finish))
_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)
_RARE_FIELDS = (
    "events",
    "links",
    "trace_state",
    "dropped_attributes_count",
    "dropped_events_count",
    "dropped_links_count",
)


def span_row(span: Span, shared: Row, labels: dict[str, str], keeper: Keeper, prices: PriceTable) -> Row:
    row = _identity(span, shared)
    sent = attributes_of(span.attributes)
    standard, own_content = translate(sent, shared["scope_name"])
    if labels:
        standard = {**labels, **standard}
    row["kind"] = kind = kind_of(standard)
    columns = SPAN_COLUMNS
    if kind == "model":
        usage = usage_of(standard)
        # No real call uses nothing. All zeros is a sender that did not count.
        columns, usage = (CALL_COLUMNS, usage) if any(usage.values()) else (SPAN_COLUMNS, {})
        price = prices.price_of(standard, usage, row["start_time"])
        row["cost_picodollars"], row["price_source"], row["unpriced_reason"], row["cost_parts"] = price
        row["price_version"] = prices.version
    details = keeper.keep(row, row["start_time"] // DAY_NS, sent, standard, own_content, columns)
    if span.HasField("status"):
        row["status_code"], row["error_message"] = min(max(span.status.code, 0), 2), span.status.message
    if names.FINISH not in sent or row.get("finish") not in _FINISHES:
        if kind == "model" and names.TOOL_CALLS not in sent and _add_tool_calls(row, standard):
            details.setdefault("added", []).append(names.TOOL_CALLS)
        row["finish"] = _finish(row)
        if names.FINISH in sent:
            details.setdefault("corrected", {})[names.FINISH] = sent[names.FINISH]
        else:
            details.setdefault("added", []).append(names.FINISH)
    if (
        span.events
        or span.links
        or span.trace_state
        or span.dropped_attributes_count
        or span.dropped_events_count
        or span.dropped_links_count
    ):
        details |= MessageToDict(Span(**{name: getattr(span, name) for name in _RARE_FIELDS}))
    if details:
        row["details"] = orjson.dumps(details)
    return row


def _identity(span: Span, shared: Row) -> Row:
    trace_id, span_id, parent_id = span.trace_id, span.span_id, span.parent_span_id
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    if len(trace_id) != 16 or trace_id == _NO_TRACE:
        raise BadRecord("the trace id must be 16 bytes, not all zero")
    if len(span_id) != 8 or span_id == _NO_SPAN or len(parent_id) not in (0, 8):
        raise BadRecord("a span id must be 8 bytes, not all zero")
    if not EARLIEST_NS <= start < LATEST_NS or end >= LATEST_NS:
        raise BadRecord("times must be nanoseconds since 1970, in the years 2000 to 2099")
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


def _add_tool_calls(row: Row, standard: Attributes) -> bool:
    """Other senders do not list the tools that were called. Their messages show them."""
    output = standard.get(names.OUTPUT)
    if output is None or (isinstance(output, str) and "tool_" not in output and "function_call" not in output):
        return False
    messages = parsed(output)
    parts = (
        [part for one in messages for part in parts_of(standard_message(one, "assistant"))]
        if isinstance(messages, list)
        else []
    )
    if calls := [str(part.get("name")) for part in parts if part.get("type") == "tool_call"]:
        row["tool_calls"] = calls
    return bool(calls)


def _finish(row: Row) -> Finish:
    if row.get("status_code") == Status.STATUS_CODE_ERROR or row.get("error_type"):
        return "error"
    if row["kind"] != "model" or row["operation"] == "embeddings":
        return "complete"
    if row.get("finish") == "refused":  # Found in the provider's reply, whose stop reason may not say so.
        return "refused"
    finish = worst(map(finish_of, row.get("stop_reasons", ())))
    return "tool_call" if finish in ("complete", "unknown") and row.get("tool_calls") else finish
