"""The version stamps that changed in a period."""

from spangate.models import Change, ChangeQuery, Changes
from spangate_collector.queries.diffs import Wanted, read_diffs
from spangate_collector.queries.metrics import call_of, scope_of
from spangate_collector.queries.stamps import STAMPS
from spangate_collector.queries.values import from_ns, text
from spangate_collector.store.database import Database

_EXAMPLES = f"""
SELECT toUnixTimestamp64Nano(start_time) AS start_ns, lower(hex(span_id)) AS id, lower(hex(trace_id)) AS trace, service,
    arrayJoin([{", ".join(STAMPS.values())}]) AS value
FROM spans WHERE start_time IN (SELECT fromUnixTimestamp64Nano(arrayJoin({{starts:Array(Int64)}}), 'UTC'))
LIMIT 1 BY start_ns, service, value
"""


def read_changes(database: Database, query: ChangeQuery) -> Changes:
    scope = scope_of(query)
    sql = f"""
        SELECT toUnixTimestamp64Nano(time) AS time_ns, toUnixTimestamp64Nano(before_last_seen) AS before_ns, service,
            stamp, call_site, before, after, versions, replaced
        FROM {call_of("stamp_changes", scope)} ORDER BY time DESC, service, stamp, call_site LIMIT {query.limit}
    """
    rows = database.rows(sql, scope)
    starts = [row[name] for row in rows for name in ("before_ns", "time_ns")]
    found = database.rows(_EXAMPLES, {"starts": starts}) if rows else []
    examples = {(span["start_ns"], span["service"], span["value"]): span for span in found}
    changes, compared = [], []
    for row in rows:
        before = examples.get((row["before_ns"], row["service"], row["before"]))
        after = examples.get((row["time_ns"], row["service"], row["after"]))
        known = {name: text(row[name]) for name in ("stamp", "call_site")} | {
            "time": from_ns(row["time_ns"]),
            "diff": None,
        }
        changes.append(Change.model_validate(row | known | {"trace_id": after and after["trace"]}))
        if query.diffs and before and after and changes[-1].stamp in ("prompt", "tools"):
            spans = [(span["start_ns"], span["id"].decode()) for span in (before, after)]
            compared.append((changes[-1], Wanted(spans, changes[-1].stamp)))
    for (change, _), diff in zip(compared, read_diffs(database, [wanted for _, wanted in compared]), strict=True):
        change.diff = diff
    return Changes(changes=changes)
