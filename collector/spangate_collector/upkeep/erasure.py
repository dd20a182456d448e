"""Erasing a user, a session or a trace: the spans, their events, and the content that nothing else uses."""

from typing import Any

from spangate.models import Erased, Erasure
from spangate_collector.queries.values import TRACES
from spangate_collector.store.database import Database
from spangate_collector.store.writer import Writer
from spangate_collector.upkeep.roster import Alone

_IDS_A_STATEMENT = 2000

_KEY = "hex(concat(trace_id, span_id))"


def erase(database: Database, writer: Writer, roster: Alone, erasure: Erasure) -> Erased:
    """Content goes first, so that an erasure which is interrupted still finds its spans when it is run again."""
    ((column, value),) = ((name, value) for name, value in erasure if value)
    erased = Erased(traces=0, spans=0, contents=0)
    if column == "trace_id":
        trace_ids, spared = [value], "false"
    else:
        sql = f"SELECT DISTINCT hex(trace_id) AS id FROM spans WHERE {column} = {{value:String}}"
        trace_ids = [row["id"].decode() for row in database.upkeep.rows(sql, {"value": value})]
        # A run's unlabelled spans go too. One that serves several people keeps the spans of the others.
        spared = f"{column} NOT IN ('', {{value:String}})"
    with roster.erasing():
        for start in range(0, len(trace_ids), _IDS_A_STATEMENT):
            with database.rewriting:
                parameters = {"trace_ids": trace_ids[start : start + _IDS_A_STATEMENT], "value": value}
                _erase_traces(database, writer, spared, parameters, erased)
    return erased


def _erase_traces(database: Database, writer: Writer, spared: str, parameters: dict[str, Any], erased: Erased) -> None:
    rows = database.upkeep.rows
    doomed_spans = f"trace_id IN {TRACES} AND NOT ({spared})"
    doomed_events = f"""
        (trace_id IN {TRACES} AND {_KEY} NOT IN (SELECT {_KEY} FROM spans WHERE trace_id IN {TRACES} AND ({spared})))
        OR (span_id = toFixedString('', 8) AND response_id IN (
            SELECT response_id FROM spans WHERE {doomed_spans} AND response_id != ''
        ))
    """
    tables = (("spans", "start_time", doomed_spans), ("events", "time", doomed_events))
    (found,) = rows(
        f"SELECT uniqExact(trace_id) AS traces, uniqExact(trace_id, span_id) AS spans FROM spans WHERE {doomed_spans}",
        parameters,
    )
    days = " UNION ALL ".join(
        f"SELECT toYYYYMMDD({time}) AS day FROM {table} WHERE {doomed}" for table, time, doomed in tables
    )
    for day in [row["day"] for row in rows(f"SELECT DISTINCT day FROM ({days})", parameters)]:
        uses = " UNION ALL ".join(
            f"SELECT arrayJoin(content_hashes) AS hash, {doomed} AS is_doomed FROM {table}"
            f" WHERE toYYYYMMDD({time}) = {day}"
            for table, time, doomed in tables
        )
        unused = f"""
            SELECT hex(hash) AS id FROM ({uses}) WHERE hash IN (SELECT hash FROM ({uses}) WHERE is_doomed)
            GROUP BY hash HAVING min(is_doomed)
        """
        with writer.paused():
            hashes = [row["id"].decode() for row in rows(unused, parameters)]
            _delete(database, "contents", day, "hash", hashes)
        erased.contents += len(hashes)
        doomed_digests = f"SELECT hex(digest) AS id FROM events WHERE toYYYYMMDD(time) = {day} AND ({doomed_events})"
        _delete(database, "events", day, "digest", [row["id"].decode() for row in rows(doomed_digests, parameters)])
    # A mutation runs on each replica by itself, and its text stays on disk. So it gets ids: no subquery, and no name.
    kept = rows(f"SELECT DISTINCT {_KEY} AS id FROM spans WHERE trace_id IN {TRACES} AND ({spared})", parameters)
    ids = {
        "traces": [trace_id.upper() for trace_id in parameters["trace_ids"]],
        "kept": [row["id"].decode() for row in kept],
    }
    listed = f"hex(trace_id) IN {{traces:Array(String)}} AND {_KEY} NOT IN {{kept:Array(String)}}"
    for row in rows(f"SELECT DISTINCT toYYYYMMDD(start_time) AS day FROM spans WHERE {doomed_spans}", parameters):
        database.upkeep.execute(f"ALTER TABLE spans DELETE IN PARTITION ID '{row['day']}' WHERE {listed}", ids)
    erased.traces += found["traces"]
    erased.spans += found["spans"]


def _delete(database: Database, table: str, day: int, column: str, ids: list[str]) -> None:
    for start in range(0, len(ids), _IDS_A_STATEMENT):
        sql = f"ALTER TABLE {table} DELETE IN PARTITION ID '{day}' WHERE hex({column}) IN {{ids:Array(String)}}"
        database.upkeep.execute(sql, {"ids": ids[start : start + _IDS_A_STATEMENT]})
