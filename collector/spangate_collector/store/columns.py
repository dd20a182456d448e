"""The columns that ingest writes."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

_TEXT, _TEXTS, _COUNT = pa.string(), pa.list_(pa.string()), pa.uint64()

SPANS = pa.schema(
    {
        "start_time": pa.timestamp("ns", "UTC"),
        "trace_id": pa.binary(16),
        "span_id": pa.binary(8),
        "parent_span_id": pa.binary(),
        "duration_ns": _COUNT,
        "service": _TEXT,
        "source": _TEXT,
        "name": _TEXT,
        "kind": _TEXT,
        "finish": _TEXT,
        "error_type": _TEXT,
        "error_message": _TEXT,
        "session_id": _TEXT,
        "user_id": _TEXT,
        "variant": _TEXT,
        "tags": _TEXTS,
        "agent": _TEXT,
        "function": _TEXT,
        "release": _TEXT,
        "prompt_stamp": _TEXT,
        "tools_stamp": _TEXT,
        "index_stamp": _TEXT,
        "operation": _TEXT,
        "provider": _TEXT,
        "server": _TEXT,
        "api": _TEXT,
        "request_model": _TEXT,
        "served_model": _TEXT,
        "response_id": _TEXT,
        "result_id": _TEXT,
        "stop_reasons": _TEXTS,
        "tool_calls": _TEXTS,
        "tier": _TEXT,
        "first_chunk_s": pa.float64(),
        "result_bytes": _COUNT,
        "input_tokens": _COUNT,
        "cache_read_tokens": _COUNT,
        "cache_write_tokens": _COUNT,
        "cache_write_1h_tokens": _COUNT,
        "output_tokens": _COUNT,
        "reasoning_tokens": _COUNT,
        "web_searches": _COUNT,
        "cost_picodollars": _COUNT,
        "cost_parts": pa.list_(_COUNT),
        "price_source": _TEXT,
        "price_version": _TEXT,
        "unpriced_reason": _TEXT,
        "content_state": _TEXT,
        "content_fields": _TEXTS,
        "content_hashes": pa.list_(pa.binary(16)),
        "attributes": pa.binary(),
        "resource": pa.binary(),
        "scope": pa.binary(),
        "scope_name": _TEXT,
        "span_kind": pa.uint8(),
        "status_code": pa.uint8(),
        "flags": pa.uint32(),
        "details": pa.binary(),
    }
)
EVENTS = pa.schema(
    {
        "time": pa.timestamp("ns", "UTC"),
        "digest": pa.binary(16),
        "position": pa.uint32(),
        "from_span": pa.bool_(),
        "score_name": _TEXT,
        "score_value": pa.float64(),
        "score_label": _TEXT,
        **{
            name: SPANS.field(name).type
            for name in (
                *("trace_id", "span_id", "service", "name", "response_id", "content_fields", "content_hashes"),
                *("attributes", "resource", "scope", "details"),
            )
        },
    }
)
DROPS = pa.schema({"service": _TEXT, "instance": _TEXT, "spans": _COUNT})
CONTENTS = pa.schema({"day": pa.date32(), "hash": pa.binary(16), "body": pa.large_binary()})

Row = dict[str, Any]
"""A row's values by column. One that is left out is unknown."""
ContentKey = tuple[int, bytes]
"""The day, counted from 1970, and the hash."""

DAY_NS = 86_400 * 10**9


@dataclass
class Rows:
    """What one request adds to the store."""

    spans: list[Row] = field(default_factory=list)
    events: list[Row] = field(default_factory=list)
    drops: list[Row] = field(default_factory=list)
    contents: dict[ContentKey, bytes] = field(default_factory=dict)
    packed: pa.Table | None = None

    @property
    def span_count(self) -> int:
        return len(self.spans) + len(self.packed or ())

    def pack(self) -> None:
        """Turn the spans into columns, which pass between processes for almost nothing."""
        if self.spans:
            self.packed, self.spans = table_of(self.spans, SPANS), []


def spans_table(group: list[Rows]) -> pa.Table | None:
    loose = [span for rows in group for span in rows.spans]
    tables = [rows.packed for rows in group if rows.packed] + ([table_of(loose, SPANS)] if loose else [])
    # The engine pays for each chunk, so they are joined.
    return pa.concat_tables(tables, promote_options="default").combine_chunks() if tables else None


def table_of(rows: list[Row], schema: pa.Schema) -> pa.Table:
    # Columns that no row has are left to the table's defaults, which spares converting and parsing them.
    present = set().union(*rows)
    fields = pa.struct([column for column in schema if column.name in present])
    return pa.Table.from_struct_array(pa.array(rows, fields))


def contents_table(contents: dict[ContentKey, bytes]) -> pa.Table:
    days, hashes = zip(*contents, strict=True)
    return pa.table([days, hashes, list(contents.values())], schema=CONTENTS)
