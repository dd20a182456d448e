"""Joining events to their spans, at read time, so that either may arrive first."""

from collections import defaultdict
from typing import Any

from spangate_collector.ingest.content import ORIGINALS
from spangate_collector.queries.values import TRACES, moment
from spangate_collector.store.columns import DAY_NS, ContentKey, Row
from spangate_collector.store.database import Database

_MAX_RESPONSE_IDS = 2000

_SELECT = f"""
SELECT toUnixTimestamp64Nano(time) AS time_ns, position, trace_id, span_id, digest, response_id, score_name,
    score_value, score_label, content_fields, content_hashes
FROM events WHERE time >= {moment("first")} - INTERVAL 1 DAY AND
"""
_EVENTS = f"""
SELECT * FROM (
    {_SELECT} trace_id IN {TRACES}
    UNION ALL
    {_SELECT} response_id IN {{response_ids:Array(String)}} AND span_id = toFixedString('', 8)
)
ORDER BY time_ns, position LIMIT 1 BY digest
"""


def events_of(database: Database, spans: list[Row]) -> list[list[Row]]:
    """Each span's events, in order. An event names its span or, failing that, its response."""
    if not spans:
        return []
    parameters = {
        "first": min(span["start_ns"] for span in spans),
        "trace_ids": list({span["trace_id"].hex() for span in spans}),
        "response_ids": list({span["response_id"].decode() for span in spans if span["response_id"]})[
            :_MAX_RESPONSE_IDS
        ],
    }
    found: defaultdict[Any, list[Row]] = defaultdict(list)
    for event in database.rows(_EVENTS, parameters):
        found[event["trace_id"], event["span_id"] if any(event["span_id"]) else event["response_id"]].append(event)
    return [[event for key in _keys_of(span) for event in found.get(key, ())] for span in spans]


def _keys_of(span: Row) -> list[tuple[bytes, bytes]]:
    by_response = [(trace_id, span["response_id"]) for trace_id in (span["trace_id"], bytes(16)) if span["response_id"]]
    return [(span["trace_id"], span["span_id"]), *by_response]


def content_keys(rows: list[Row], time: str) -> set[ContentKey]:
    """Of what the API shows, which leaves out the sender's original form."""
    return {
        (row[time] // DAY_NS, digest)
        for row in rows
        for field, digest in zip(row["content_fields"], row["content_hashes"], strict=True)
        if field != ORIGINALS.encode()
    }
