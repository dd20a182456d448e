"""Billing a batch or background result once, however often and wherever it is read."""

from spangate_collector.store.database import Database

_IDS_A_QUERY = 1000

# The first span to have the outcome is billed. That also retires the span of the call that only queued the work.
_MARK = """
INSERT INTO spans
WITH billed AS (
    SELECT result_id, argMin((trace_id, span_id), (input_tokens IS NULL, start_time, trace_id, span_id)) AS span
    FROM spans
    WHERE result_id IN {ids:Array(String)}
        AND (input_tokens IS NOT NULL OR finish = 'error' OR hasAny(stop_reasons, ['cancelled', 'canceled', 'expired']))
    GROUP BY result_id
)
SELECT * REPLACE (true AS repeat) FROM (
    SELECT * FROM spans FINAL
    WHERE result_id IN {ids:Array(String)} AND NOT repeat
        AND result_id IN (SELECT result_id FROM billed) AND (trace_id, span_id) NOT IN (SELECT span FROM billed)
)
"""


def mark_repeated_results(database: Database, result_ids: set[str]) -> None:
    ids = sorted(result_ids)
    for start in range(0, len(ids), _IDS_A_QUERY):
        database.ingest.execute(_MARK, {"ids": ids[start : start + _IDS_A_QUERY]})
