"""Production runs by the time at which they finished. That follows ingest time, so a run that arrives late is seen."""

from datetime import timedelta

from spangate.models import FinishedQuery, FinishedRun, FinishedRuns
from spangate_collector.queries.values import END_OF_TIME_NS, IS_TOP, TOPLESS_US, from_ns, in_period, moment, to_ns
from spangate_collector.store.database import Connections

PAGE_SPANS = 20_000

_INGESTED = "toUnixTimestamp64Micro(ingested_at)"


def read_finished(database: Connections, settled_us: int, query: FinishedQuery) -> FinishedRuns:
    """`settled_us` is the ingest time up to which every span is in the store."""
    # A run's later spans may start after the period, and it is not finished without them.
    where, parameters = in_period(query.model_copy(update={"until": query.until and query.until + timedelta(days=1)}))
    where += " AND source = 'production'"
    after, waits = query.cursor, {"quiet": round(query.quiet_s * 1e6), "topless": TOPLESS_US}

    def arrival(since_us: int, skip: int) -> int | None:
        sql = f"""
            SELECT {_INGESTED} AS us FROM spans WHERE {where} AND ingested_at > fromUnixTimestamp64Micro({{us:Int64}})
            ORDER BY ingested_at LIMIT 1 OFFSET {skip}
        """
        return next((row["us"] for row in database.rows(sql, parameters | {"us": since_us})), None)

    ends = [us + wait for wait in waits.values() if (us := arrival(after - wait, PAGE_SPANS)) is not None]
    upto = max(min([settled_us, *ends]), after)
    parameters |= waits | {"after": after, "upto": upto, "last_start": to_ns(query.until, END_OF_TIME_NS)}
    arrived = " OR ".join(
        f"ingested_at > fromUnixTimestamp64Micro({{after:Int64}} - {{{wait}:Int64}})"
        f" AND ingested_at <= fromUnixTimestamp64Micro({{upto:Int64}} - {{{wait}:Int64}})"
        for wait in waits
    )
    due = f"FROM spans WHERE {where} AND ({arrived})"
    (near,) = database.rows(
        "SELECT toUnixTimestamp64Nano(minOrNull(start_time)) AS first, "
        f"toUnixTimestamp64Nano(maxOrNull(start_time)) AS last {due}",
        parameters,
    )
    # No FINAL, since a span that was sent twice changes no answer. Only the spans that make a run due may move the time
    # at which it finished, or another service's could move it into a page that has been read.
    sql = f"""
        WITH maxIf({_INGESTED}, {where}) AS last_us,
            minIfOrNull({_INGESTED}, {IS_TOP}) <= last_us + {{quiet:Int64}} AS has_top
        SELECT lower(hex(trace_id)) AS id, toUnixTimestamp64Nano(min(start_time)) AS start_ns,
            last_us + if(ifNull(has_top, false), {{quiet:Int64}}, {{topless:Int64}}) AS finished_us
        FROM spans
        WHERE start_time BETWEEN {moment("first")} - INTERVAL 1 DAY AND {moment("last")} + INTERVAL 1 DAY
            AND trace_id IN (SELECT trace_id {due})
        GROUP BY trace_id
        HAVING finished_us > {{after:Int64}} AND finished_us <= {{upto:Int64}}
            AND start_ns >= {{since:Int64}} AND start_ns < {{last_start:Int64}}
        ORDER BY finished_us, start_ns, id
    """
    rows = [] if near["first"] is None else database.rows(sql, parameters | near)
    return FinishedRuns(
        runs=[FinishedRun(trace_id=row["id"].decode(), start_time=from_ns(row["start_ns"])) for row in rows],
        cursor=upto,
        has_more=upto < settled_us,
        is_settling=arrival(upto - waits["quiet"], 0) is not None,
    )
