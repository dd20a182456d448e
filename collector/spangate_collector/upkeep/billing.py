"""Billing each model call once: finding the spans near new ones that could be repeats, and marking those that are."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from spangate_collector.queries.values import END, TRACES, WITHOUT_TRACE_INDEX, moment
from spangate_collector.store.database import Database
from spangate_collector.upkeep.same_call import Node, nested, twins

_IDS_A_QUERY = 1500
_MAX_PASSES = 4

_NEW = """
ingested_at > fromUnixTimestamp64Micro({after:Int64}) AND ingested_at <= fromUnixTimestamp64Micro({until:Int64})
"""
# Whatever records the same call as a new span was running at the same time as it, give or take a second.
_PERIODS = f"""
SELECT toUnixTimestamp64Nano(min(start_time)) - 1000000000 AS first, max({END}) + 1000000000 AS last
FROM spans WHERE {_NEW} GROUP BY toDate(start_time) ORDER BY first DESC
"""
_NEAR = f"""
start_time BETWEEN {moment("first")} - INTERVAL 1 DAY AND {moment("last")} AND {END} >= {{first:Int64}}
"""
_SCOPES = f"""
SELECT service, groupUniqArray(2)(scope_name) AS scopes FROM spans WHERE {_NEAR} AND kind = 'model' GROUP BY service
"""
_NEW_NEAR = f"{_NEAR} AND {_NEW}"
# Our own SDK never puts a span inside a model span.
_NESTING = f"""
SELECT DISTINCT hex(trace_id) AS id FROM spans
WHERE {_NEAR} AND kind = 'model' AND scope_name != 'spangate'
    AND (trace_id, span_id) IN (
        SELECT trace_id, toFixedString(parent_span_id, 8) FROM spans
        WHERE {_NEAR} AND parent_span_id != '' AND trace_id IN (SELECT trace_id FROM spans WHERE {_NEW_NEAR})
    )
{WITHOUT_TRACE_INDEX}
"""
_NODE = """
trace_id, span_id, parent_span_id, toUnixTimestamp64Nano(start_time) AS start_ns, duration_ns, kind, service,
scope_name, response_id, input_tokens, output_tokens, cost_picodollars IS NOT NULL AS is_priced,
cache_read_tokens IS NOT NULL AS knows_cache, position(attributes, '"spangate.usage.raw"') > 0 AS has_raw_usage,
if(served_model = '', request_model, served_model) AS model, operation = 'embeddings' AS is_embedding, repeat
"""
_TRACES = f"""
SELECT {_NODE} FROM spans FINAL
WHERE trace_id IN {TRACES}
    AND start_time BETWEEN {moment("first")} - INTERVAL 1 DAY AND {moment("last")} + INTERVAL 1 DAY
"""
_CALLS = f"{_NEAR} AND kind = 'model' AND service IN {{services:Array(String)}}"
_POSSIBLE_TWINS = f"""
SELECT {_NODE} FROM spans FINAL WHERE {_CALLS} AND (
    response_id IN (
        SELECT response_id FROM spans WHERE {_CALLS} AND response_id != '' GROUP BY response_id
        HAVING min(scope_name) != max(scope_name) AND countIf({_NEW}) > 0
    ) OR trace_id IN (
        SELECT trace_id FROM spans WHERE {_CALLS} GROUP BY trace_id
        HAVING min(scope_name) != max(scope_name) AND countIf({_NEW}) > 0 AND countIf(response_id = '') > 0
    )
)
{WITHOUT_TRACE_INDEX}
"""
_MARK = """
INSERT INTO spans SELECT * REPLACE (true AS repeat) FROM (
    SELECT * FROM spans FINAL
    WHERE start_time IN (SELECT fromUnixTimestamp64Nano(arrayJoin({starts:Array(Int64)}), 'UTC'))
        AND hex(concat(trace_id, span_id)) IN {ids:Array(String)}
)
"""


def mark_repeats(database: Database, after_us: int, until_us: int) -> bool:
    """Take account of the spans that were ingested in this period. False if there were none."""
    ingested = {"after": after_us, "until": until_us}
    periods = database.upkeep.rows(_PERIODS, ingested)
    if len(periods) > _MAX_PASSES:  # An import of many days: one pass over them all is quicker than one for each.
        periods[1:] = [{"first": periods[-1]["first"], "last": max(period["last"] for period in periods[1:])}]
    for period in periods:
        repeats = list({node for node in _repeats(database, ingested | period) if not node.repeat})
        for start in range(0, len(repeats), _IDS_A_QUERY):
            nodes = repeats[start : start + _IDS_A_QUERY]
            ids = [(node.trace_id + node.span_id).hex().upper() for node in nodes]
            with database.rewriting:
                database.upkeep.execute(_MARK, {"starts": [node.start_ns for node in nodes], "ids": ids})
    return bool(periods)


def _repeats(database: Database, period: dict[str, Any]) -> Iterator[Node]:
    services = database.upkeep.rows(_SCOPES, period)
    if mixed := [row["service"].decode() for row in services if len(row["scopes"]) > 1]:
        yield from twins(Node(**row) for row in database.upkeep.rows(_POSSIBLE_TWINS, period | {"services": mixed}))
    if all(row["scopes"] == [b"spangate"] for row in services):
        return
    trace_ids = [row["id"].decode() for row in database.upkeep.rows(_NESTING, period)]
    for start in range(0, len(trace_ids), _IDS_A_QUERY):
        traces: defaultdict[bytes, list[Node]] = defaultdict(list)
        for row in database.upkeep.rows(_TRACES, period | {"trace_ids": trace_ids[start : start + _IDS_A_QUERY]}):
            traces[row["trace_id"]].append(Node(**row))
        for trace in traces.values():
            yield from nested(trace)
