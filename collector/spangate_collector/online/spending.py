"""What judges spend, as spans of their own. These are the record that the daily caps are kept by."""

import hashlib
from collections.abc import Sequence
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spangate import names, score_names
from spangate.models import Period, Spending
from spangate.prices import PriceTable
from spangate_collector.ingest.otlp import TRACES, Decoded
from spangate_collector.ingest.rows import rows_of
from spangate_collector.ingest.values import key_values
from spangate_collector.queries.values import in_period
from spangate_collector.store.database import Connections
from spangate_collector.store.writer import Rows

SERVICE = "spangate-judges"

# A judge's calls share a trace for a while, so that they do not crowd production out of the list of traces.
_TRACE_NS = 600 * 10**9

Call = tuple[int, int, dict[str, Any]]
"""When it started and ended, in nanoseconds, and the attributes that price it, which hold no content."""


def rows_for(judge: str, calls: Sequence[Call], prices: PriceTable) -> Rows:
    """The same calls always give the same spans, so writing them twice bills them once."""
    marks = {names.SOURCE: score_names.GRADING, names.AGENT_NAME: judge, names.CONTENT_STATE: "off"}
    spans = [
        Span(
            name=f"judge {judge}",
            trace_id=_digest(judge, start // _TRACE_NS)[:16],
            span_id=_digest(judge, start, end, attributes)[:8],
            start_time_unix_nano=start,
            end_time_unix_nano=end,
            attributes=key_values(attributes | marks),
        )
        for start, end, attributes in calls
    ]
    scope = {"scope": {"name": "spangate"}, "spans": spans}
    sender = {"resource": {"attributes": key_values({names.SERVICE: SERVICE})}, "scope_spans": [scope]}
    return rows_of(TRACES, Decoded(TRACES.request(resource_spans=[sender]), 0), prices).rows


def read_spending(database: Connections, period: Period) -> dict[str, Spending]:
    """By judge."""
    where, parameters = in_period(Period(service=SERVICE, since=period.since, until=period.until))
    sql = f"""
        SELECT agent, count() AS calls, ifNull(sum(cost), 0) / 1e12 AS cost_usd,
            countIf(cost IS NULL) AS unpriced_calls, countIf(cost IS NULL AND is_cut_off) AS cut_off_calls,
            max(cost) / 1e12 AS dearest_usd
        FROM (
            SELECT agent, argMax(tuple(cost_picodollars), ingested_at).1 AS cost,
                max(position(unpriced_reason, 'cut off')) AS is_cut_off
            FROM spans WHERE {where} AND source = '{score_names.GRADING}' GROUP BY agent, trace_id, span_id
        ) GROUP BY agent
    """
    return {row.pop("agent").decode(): Spending(**row) for row in database.rows(sql, parameters)}


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(repr(parts).encode()).digest()
