"""SQL for which runs are finished, and what is suspicious about them."""

from collections.abc import Iterator
from typing import Any

from spangate import score_names
from spangate.models import FinishedRun, Suspicion
from spangate_collector.queries.values import END, IS_TOP, TOPLESS_US, TRACES, moment, to_ns
from spangate_collector.store.database import Database

Parameters = dict[str, Any]

QUIET_SECONDS = 5.0
IDS_A_QUERY = 1500

ARRIVED = f"toUnixTimestamp64Micro(ifNull(minIfOrNull(ingested_at, {IS_TOP}), max(ingested_at)))"
FINISHED = f"toUnixTimestamp64Micro(max(ingested_at)) + if(max({IS_TOP}), {{quiet_us:Int64}}, {TOPLESS_US})"

LISTED = f"trace_id IN {TRACES} AND start_time BETWEEN {moment('first')} AND {moment('last')} + INTERVAL 1 DAY"
"""The spans of some runs, which began from `first` to `last`."""
IN_PERIOD = f"""
{END} >= {{first:Int64}} AND start_time >= {moment("first")} - INTERVAL 1 DAY AND start_time < toDateTime(600 + (
    SELECT intDiv(greatest({{last:Int64}}, max({END})), 1000000000) FROM spans
    WHERE start_time BETWEEN {moment("first")} AND {moment("last")} AND {END} >= {{last:Int64}}
))
"""
"""Enough spans to tell which runs began from `first` to `last`, as in the view `runs`."""

_HAPPENED = "ifNull(score_value, 1) >= 0.5"
SUSPICIOUS_SCORES: dict[Suspicion, str] = {
    "failed": f"score_name = '{score_names.SUCCESS}' AND score_value < 0.5",
    "thumbs_down": f"""positionCaseInsensitive(score_name, 'thumb') > 0 AND (
        lower(score_label) IN {score_names.THUMBS_DOWN}
        OR (score_value > 0) = (positionCaseInsensitive(score_name, 'down') > 0)
    )""",
    "escalated": f"score_name = '{score_names.ESCALATED}' AND {_HAPPENED}",
    "repeated_question": f"score_name = '{score_names.REPEATED_QUESTION}' AND {_HAPPENED}",
    "abandoned": f"score_name = '{score_names.ABANDONED}' AND {_HAPPENED}",
}


def has_score(condition: str) -> str:
    """Whether the run ever had such a score. It takes `first`."""
    since = f"time >= {moment('first')} - INTERVAL 1 DAY"
    return f"trace_id IN (SELECT trace_id FROM events WHERE {since} AND ({condition}))"


def has_arrivals(database: Database, after_us: int, until_us: int, quiet_s: float) -> bool:
    """Whether a run may have finished, or got a score, in a period of ingest time. It is much cheaper than looking."""

    def within(wait_us: int) -> str:
        start, end = (f"fromUnixTimestamp64Micro(toInt64({us - wait_us:d}))" for us in (after_us, until_us))
        return f"ingested_at > {start} AND ingested_at <= {end}"

    sql = f"""
        (SELECT 1 FROM spans WHERE source = 'production' AND ({within(round(quiet_s * 1e6))} OR {within(TOPLESS_US)})
            LIMIT 1)
        UNION ALL (SELECT 1 FROM events WHERE score_name != '' AND {within(0)} LIMIT 1)
    """
    return until_us > after_us and bool(database.upkeep.rows(sql))


def listed(runs: list[FinishedRun]) -> Iterator[Parameters]:
    """The parameters of `LISTED`, for a few runs at a time."""
    runs = sorted(runs, key=lambda run: run.start_time)
    for at in range(0, len(runs), IDS_A_QUERY):
        some = runs[at : at + IDS_A_QUERY]
        first, last = to_ns(some[0].start_time, 0), to_ns(some[-1].start_time, 0) + 999
        yield {"trace_ids": [run.trace_id for run in some], "first": first, "last": last}


def scored_between(
    database: Database, condition: str, parameters: Parameters, after_us: int, until_us: int
) -> Iterator[Parameters]:
    """The same, for the runs that got such a score in a period of ingest time."""
    sql = f"""
        SELECT DISTINCT hex(trace_id) AS id FROM events WHERE ({condition})
            AND ingested_at > fromUnixTimestamp64Micro({{after:Int64}})
            AND ingested_at <= fromUnixTimestamp64Micro({{until:Int64}})
    """
    rows = database.upkeep.rows(sql, parameters | {"after": after_us, "until": until_us})
    starts = f"""
        SELECT toUnixTimestamp64Nano(minOrNull(start_time)) AS first, toUnixTimestamp64Nano(max(start_time)) AS last
        FROM spans WHERE trace_id IN {TRACES}
    """
    for at in range(0, len(rows), IDS_A_QUERY):
        some = {"trace_ids": [row["id"].decode() for row in rows[at : at + IDS_A_QUERY]]}
        if (period := database.upkeep.rows(starts, some)[0])["first"] is not None:
            yield some | period
