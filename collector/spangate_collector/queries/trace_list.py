"""Listing runs, newest first, by reading back through time only as far as one page needs."""

import json
import re
from typing import Any

import orjson

from spangate.models import Facets, TracePage, TraceQuery
from spangate.score_names import COST, SIGNALS
from spangate_collector.queries.stamps import STAMPS
from spangate_collector.queries.summaries import Summary, add_previews, locate, read_summaries
from spangate_collector.queries.values import (
    END_OF_TIME_NS,
    WITHOUT_TRACE_INDEX,
    from_cursor,
    from_ns,
    is_id,
    moment,
    texts,
    to_cursor,
    to_ns,
)
from spangate_collector.store.database import Database

_FIRST_WINDOW_SPANS = 16_384
_WINDOW_GROWTH = 16
_MAX_CANDIDATES = 2000
_FACET_SPANS = 100_000

_MATCHING_PIECES = f"""
    arrayExists(piece -> piece IN (
        SELECT hash FROM contents WHERE day >= toDate({moment("floor")}) AND match(body, {{search_pattern:String}})
    ), content_hashes)
"""
_SEARCH = f"""
    positionCaseInsensitiveUTF8(name, {{search:String}})
    OR positionCaseInsensitiveUTF8(error_message, {{search:String}})
    OR trace_id = toFixedString(unhex({{search_id:String}}), 16) OR {_MATCHING_PIECES}
    OR trace_id IN (SELECT trace_id FROM events WHERE time >= {moment("floor")} AND {_MATCHING_PIECES})
"""
_FILTERS = {
    "service": "service = {service:String}",
    "model": "served_model = {model:String} OR request_model = {model:String}",
    "finish": "finish = {finish:String}",
    "session_id": "session_id = {session_id:String}",
    "user_id": "user_id = {user_id:String}",
    "variant": "variant = {variant:String}",
    "tag": "has(tags, {tag:String})",
    "stamp": " OR ".join(f"{column} = {{stamp:String}}" for column in STAMPS.values()),
    "source": "source = {source:String}",
    "poor_score": f"""trace_id IN (
        SELECT trace_id FROM events WHERE time >= {moment("floor")} AND score_name != ''
            AND NOT match(score_name, '(^|_){COST}$') AND if(score_name IN {SIGNALS}, ifNull(score_value, 1) >= 0.5,
                ifNull(score_value, 0) < 0.5 OR score_label != '' OR positionCaseInsensitive(score_name, 'down'))
    )""",
    "search": _SEARCH,
}

_FLOOR = f"""
SELECT toUnixTimestamp64Nano(start_time) AS floor FROM spans
WHERE start_time BETWEEN {moment("since")} AND {moment("before_ns")}
ORDER BY start_time DESC LIMIT 1 OFFSET {{window:UInt64}}
"""


def list_traces(database: Database, query: TraceQuery) -> TracePage:
    before = (to_ns(query.until, END_OF_TIME_NS), "")
    if query.cursor:
        before = min(before, from_cursor(query.cursor))
    since = to_ns(query.since, 0)
    sql, parameters = _candidates(query)
    found: list[Summary] = []
    window = _FIRST_WINDOW_SPANS
    while len(found) <= query.limit:
        parameters |= {"since": since, "before_ns": before[0], "before_id": before[1], "window": window}
        floors = database.rows(_FLOOR, parameters)
        floor = floors[0]["floor"] if floors else since
        wanted = min(query.limit + 8, _MAX_CANDIDATES)
        candidates = database.rows(sql, parameters | {"floor": floor, "wanted": wanted})
        if candidates:
            # A run that began before the window only seems to start in it. A later window finds its true place.
            summaries = read_summaries(database, locate(database, [row["id"].decode() for row in candidates]))
            found += [
                summary for summary in reversed(summaries) if floor <= summary.position[0] and summary.position < before
            ]
        if len(candidates) == wanted:
            before = (candidates[-1]["start_ns"], candidates[-1]["id"].decode())
        elif floors:
            before, window = (floor, ""), window * _WINDOW_GROWTH
        else:
            break
    page = found[: query.limit]
    next_cursor = to_cursor(page[-1].position) if len(found) > query.limit else None
    return TracePage(traces=add_previews(database, page), next_cursor=next_cursor)


def matching(query: TraceQuery) -> tuple[str, dict[str, Any]]:
    """SQL to add to a condition, for the query's filters. It also takes `floor`, before which no span is read."""
    parameters: dict[str, Any] = {name: value for name in _FILTERS if (value := getattr(query, name))}
    # A matching span may start after the window ends, but never before its run does. Only `finish` can change
    # when a span is sent again, so only it needs FINAL.
    matches = "".join(
        f" AND trace_id IN (SELECT trace_id FROM spans {'FINAL' if name == 'finish' else ''}"
        f" WHERE start_time >= {moment('floor')} AND ({_FILTERS[name]}))"
        for name in parameters
    )
    if not (query.source or is_id(query.search or "", 16)):  # A shadow is a copy of a run that is listed already.
        matches += " AND source != 'shadow'" if query.service else " AND source NOT IN ('shadow', 'grading')"
    if query.search:
        parameters["search_pattern"] = _pattern(query.search)
        parameters["search_id"] = query.search if is_id(query.search, 16) else ""
    return matches, parameters


def _candidates(query: TraceQuery) -> tuple[str, dict[str, Any]]:
    """SQL for the newest matching runs that have a span in the window."""
    matches, parameters = matching(query)
    sql = f"""
        SELECT lower(hex(trace_id)) AS id, toUnixTimestamp64Nano(min(start_time)) AS start_ns FROM spans
        WHERE start_time BETWEEN {moment("floor")} AND {moment("before_ns")} {matches}
        GROUP BY trace_id HAVING (start_ns, id) < ({{before_ns:Int64}}, {{before_id:String}})
        ORDER BY start_ns DESC, id DESC LIMIT {{wanted:UInt32}}
        {WITHOUT_TRACE_INDEX}
    """
    return sql, parameters


def _pattern(search: str) -> str:
    """Matches the text in stored JSON, and in JSON within it, such as a tool's arguments, but not as a field's name."""
    plain = orjson.dumps(search).decode()[1:-1]
    spellings = {plain, *(orjson.dumps(inner).decode()[1:-1] for inner in (plain, json.dumps(search)[1:-1]))}
    literals = "|".join(re.sub(r"[!-/:-@\[-^`{-~]", r"\\\g<0>", spelling) for spelling in sorted(spellings))
    return f'(?i)(?:{literals})(?:[^"]|"[^:]|"$)'


def read_facets(database: Database) -> Facets:
    (row,) = database.rows(f"""
        SELECT groupUniqArray(200)(service) AS services, groupUniqArrayArray(200)(tags) AS tags,
            groupUniqArrayIf(200)(served_model, served_model != '') AS models,
            groupUniqArrayIf(200)(variant, variant != '') AS variants
        FROM (
            SELECT service, tags, served_model, variant, source FROM spans ORDER BY start_time DESC LIMIT {_FACET_SPANS}
        )
        WHERE source != 'grading'
    """)
    sql = "SELECT toUnixTimestamp64Nano(min(start_time)) AS first, toUnixTimestamp64Nano(max(start_time)) AS last"
    first, last = (from_ns(ns) if ns else None for ns in database.rows(f"{sql} FROM spans")[0].values())
    return Facets(**{name: sorted(texts(values)) for name, values in row.items()}, first_span=first, last_span=last)
