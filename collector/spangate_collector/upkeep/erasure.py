"""Erasing a user, a session or a trace: the spans, their events, and the content that nothing else uses."""

from typing import Any

from spangate import names
from spangate.launches import SHADOW_OF
from spangate.models import Erased, Erasure
from spangate_collector.queries.values import TRACES
from spangate_collector.store.database import Database
from spangate_collector.store.writer import Writer
from spangate_collector.upkeep.labels import erase_labels
from spangate_collector.upkeep.rollups import deleting_spans
from spangate_collector.upkeep.roster import Alone

_IDS_A_STATEMENT = 1500

_KEY = "hex(concat(trace_id, span_id))"
_ATTRIBUTES = {"user_id": (names.USER, "enduser.id"), "session_id": (names.SESSION, "session.id")}
_CALL = "service, response_id, scope_name, start_time, start_time + toIntervalNanosecond(duration_ns) AS end_time"
# A candidate's run and its grading repeat the recorded run's content. They go first, since only that run leads to them.
_SHADOWS = f"""
SELECT DISTINCT hex(trace_id) AS id FROM spans
WHERE source != 'production' AND upper(JSONExtractString(attributes, '{SHADOW_OF}')) IN {{trace_ids:Array(String)}}
"""


def erase(database: Database, writer: Writer, roster: Alone, erasure: Erasure) -> Erased:
    """Content goes first, so that an erasure which is interrupted still finds its spans when it is run again."""
    ((column, value),) = ((name, value) for name, value in erasure if value)
    if column == "trace_id":
        trace_ids, of_others = [value.upper()], "false"
    else:
        in_event = " OR ".join(
            f"JSONExtractString(attributes, '{key}') = {{value:String}}" for key in _ATTRIBUTES[column]
        )
        sql = f"""
            SELECT hex(trace_id) AS id FROM spans WHERE {column} = {{value:String}}
            UNION DISTINCT SELECT hex(trace_id) AS id FROM events
            WHERE trace_id != toFixedString('', 16) AND ({in_event})
        """
        trace_ids = _ids(database, sql, {"value": value})
        # A run's unlabelled spans go too. One that serves several people keeps the spans of the others.
        of_others = f"{column} NOT IN ('', {{value:String}})"
    erased = Erased(traces=0, spans=0, contents=0)
    with roster.erasing():
        for start in range(0, len(trace_ids), _IDS_A_STATEMENT):
            with database.rewriting:
                own = {"trace_ids": trace_ids[start : start + _IDS_A_STATEMENT], "value": value}
                selection = _selection(database, of_others, own)
                _erase_verdicts(database, selection["trace_ids"])
                erase_labels(database, selection["trace_ids"])
                shadows = _ids(database, _SHADOWS, selection)
                for at in range(0, len(shadows), _IDS_A_STATEMENT):
                    copies = {"trace_ids": shadows[at : at + _IDS_A_STATEMENT], "kept": []}
                    _erase_spans(database, writer, roster, copies, erased)
                _erase_spans(database, writer, roster, selection, erased)
    return erased


def _selection(database: Database, of_others: str, own: dict[str, Any]) -> dict[str, list[str]]:
    """The traces to erase, and the spans in them to keep. Another instrumentation's twin holds the same prompt."""
    calls = f"FROM spans WHERE trace_id IN {TRACES} AND response_id != '' AND NOT ({of_others})"
    twins = f"""
        SELECT DISTINCT key AS id FROM (
            SELECT {_KEY} AS key, {_CALL} FROM spans
            WHERE response_id IN (SELECT response_id {calls}) AND NOT ({of_others})
        ) AS twin JOIN (SELECT {_CALL} {calls}) AS own USING (service, response_id)
        WHERE twin.scope_name != own.scope_name AND twin.start_time <= own.end_time AND own.start_time <= twin.end_time
    """
    twin_keys = _ids(database, twins, own)
    trace_ids = sorted({*own["trace_ids"], *(key[:32] for key in twin_keys)})
    kept = f"""
        SELECT DISTINCT {_KEY} AS id FROM spans WHERE trace_id IN {TRACES}
            AND (({of_others}) OR (hex(trace_id) NOT IN {{own:Array(String)}} AND id NOT IN {{twins:Array(String)}}))
    """
    parameters = {**own, "trace_ids": trace_ids, "own": own["trace_ids"], "twins": twin_keys}
    return {"trace_ids": trace_ids, "kept": _ids(database, kept, parameters)}


def _erase_spans(
    database: Database, writer: Writer, roster: Alone, selection: dict[str, list[str]], erased: Erased
) -> None:
    not_kept = f"{_KEY} NOT IN {{kept:Array(String)}}"
    spans = f"(trace_id IN {TRACES} AND {not_kept})"
    events = f"""(
        {spans} OR (trace_id = toFixedString('', 16) AND response_id IN (SELECT response_id FROM spans WHERE {spans}))
    )"""
    tables = (("spans", "toYYYYMMDD(start_time)", spans), ("events", "toYYYYMMDD(time)", events))
    counts = f"SELECT uniqExact(trace_id) AS traces, uniqExact(trace_id, span_id) AS spans FROM spans WHERE {spans}"
    (found,) = database.upkeep.rows(counts, selection)
    days = " UNION DISTINCT ".join(
        f"SELECT toString({day}) AS id FROM {table} WHERE {doomed}" for table, day, doomed in tables
    )
    affected = [int(day) for day in _ids(database, days, selection)]
    for day in affected:
        # All of the day's content that no remaining row uses, which includes that of a span's earlier versions.
        uses = "".join(
            f" UNION ALL SELECT arrayJoin(content_hashes), true FROM {table} WHERE {of_row} = {day} AND NOT {doomed}"
            for table, of_row, doomed in tables
        )
        unused = f"""
            SELECT hex(hash) AS id
            FROM (SELECT hash, false AS is_used FROM contents WHERE toYYYYMMDD(day) = {day} {uses})
            GROUP BY hash HAVING NOT max(is_used)
        """
        hashes = set(_ids(database, unused, selection))
        # Content is stored a moment before the span that uses it, so look again once every write has landed.
        roster.wait_for_writes()
        with writer.paused():
            hashes.intersection_update(_ids(database, unused, selection))
            _delete(database, "contents", day, "hash", sorted(hashes))
        erased.contents += len(hashes)
        digests = f"SELECT hex(digest) AS id FROM events WHERE toYYYYMMDD(time) = {day} AND {events}"
        _delete(database, "events", day, "digest", _ids(database, digests, selection))
    for day in affected:
        # A mutation runs on each replica by itself, and its text stays on disk. So it gets ids: no subquery, no name.
        listed = f"hex(trace_id) IN {{trace_ids:Array(String)}} AND {not_kept}"
        with deleting_spans(database, day):
            database.upkeep.execute(f"ALTER TABLE spans DELETE IN PARTITION ID '{day}' WHERE {listed}", selection)
    erased.traces += found["traces"]
    erased.spans += found["spans"]


def _erase_verdicts(database: Database, trace_ids: list[str]) -> None:
    """Even of a run that is partly kept, since a judge may have quoted any of it."""
    for table in ("verdicts", "reasonings"):
        sql = f"SELECT DISTINCT toString(toYYYYMMDD(start_time)) AS id FROM {table} WHERE trace_id IN {TRACES}"
        for day in _ids(database, sql, {"trace_ids": trace_ids}):
            _delete(database, table, int(day), "trace_id", trace_ids)


def _ids(database: Database, sql: str, parameters: dict[str, Any]) -> list[str]:
    return [row["id"].decode() for row in database.upkeep.rows(sql, parameters)]


def _delete(database: Database, table: str, day: int, column: str, ids: list[str]) -> None:
    for start in range(0, len(ids), _IDS_A_STATEMENT):
        sql = f"ALTER TABLE {table} DELETE IN PARTITION ID '{day}' WHERE hex({column}) IN {{ids:Array(String)}}"
        database.upkeep.execute(sql, {"ids": ids[start : start + _IDS_A_STATEMENT]})
