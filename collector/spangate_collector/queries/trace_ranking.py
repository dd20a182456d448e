"""Listing runs by cost, duration or tokens, which takes a pass over the whole period."""

from spangate.models import TracePage, TraceQuery
from spangate_collector.queries.summaries import add_previews, locate, read_summaries
from spangate_collector.queries.trace_list import matching
from spangate_collector.queries.usage import FIGURES
from spangate_collector.queries.values import (
    END,
    END_OF_TIME_NS,
    WITHOUT_TRACE_INDEX,
    from_cursor,
    moment,
    to_cursor,
    to_ns,
)
from spangate_collector.store.columns import DAY_NS
from spangate_collector.store.database import Database

_MOST = 8 * 10**18
"""What a cursor can hold."""
_FIGURES = {
    "cost": "sum(toInt128(billed_picodollars))",
    "duration": f"max({END}) - start_ns",
    "tokens": "sum(coalesce(billed_input_tokens + billed_output_tokens, billed_input_tokens, billed_output_tokens))",
}


def rank_traces(database: Database, query: TraceQuery) -> TracePage:
    since, until = to_ns(query.since, 0), to_ns(query.until, END_OF_TIME_NS)
    below, below_id = from_cursor(query.cursor) if query.cursor else (END_OF_TIME_NS, "")
    matches, parameters = matching(query)
    # As in the run metrics, a run's spans are looked for up to a day on either side of the period.
    parameters |= {"floor": max(since - DAY_NS, 0), "ceiling": min(until + DAY_NS, END_OF_TIME_NS)}
    rows = database.rows(
        f"""
        WITH {FIGURES}, toUnixTimestamp64Nano(min(start_time)) AS start_ns
        SELECT lower(hex(trace_id)) AS id, toInt64(least(ifNull({_FIGURES[query.sort]} + 1, 0), {_MOST})) AS rank
        FROM spans FINAL WHERE start_time BETWEEN {moment("floor")} AND {moment("ceiling")} {matches}
        GROUP BY trace_id
        HAVING start_ns >= {{since:Int64}} AND start_ns < {{until:Int64}}
            AND (rank, id) < ({{below:Int64}}, {{below_id:String}})
        ORDER BY rank DESC, id DESC LIMIT {query.limit + 1}
        {WITHOUT_TRACE_INDEX}
        """,
        parameters | {"since": since, "until": until, "below": below, "below_id": below_id},
    )
    ranks = {row["id"].decode(): row["rank"] for row in rows[: query.limit]}
    summaries = read_summaries(database, locate(database, list(ranks))) if ranks else []
    summaries.sort(key=lambda summary: (ranks[summary.trace.trace_id], summary.trace.trace_id), reverse=True)
    next_cursor = to_cursor(min(zip(ranks.values(), ranks, strict=True))) if len(rows) > query.limit else None
    return TracePage(traces=add_previews(database, summaries), next_cursor=next_cursor)
