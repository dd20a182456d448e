"""Reading a conversation: its runs in order, each with what it added."""

from spangate.messages import added_messages
from spangate.models import Message, Run, Session, Span
from spangate_collector.queries.spans import read_last_calls
from spangate_collector.queries.summaries import add_previews, locate, read_summaries
from spangate_collector.queries.usage import FIGURES, TOTALS, totals_of
from spangate_collector.queries.values import from_cursor, moment, to_cursor
from spangate_collector.store.database import Database

RUNS_A_PAGE = 50

_IN_SESSION = "trace_id IN (SELECT trace_id FROM spans WHERE session_id = {session_id:String})"
_RUNS = f"""
SELECT toUnixTimestamp64Nano(min(start_time)) AS start_ns, toUnixTimestamp64Nano(max(start_time)) AS last_ns,
    lower(hex(trace_id)) AS id
FROM spans WHERE {_IN_SESSION} GROUP BY trace_id ORDER BY start_ns, id
"""
_TOTALS = f"""
WITH {FIGURES}
SELECT {TOTALS} FROM spans FINAL WHERE {_IN_SESSION} AND start_time BETWEEN {moment("first")} AND {moment("last")}
"""


def read_session(database: Database, session_id: str, cursor: str | None) -> Session | None:
    rows = database.rows(_RUNS, {"session_id": session_id}) if session_id else []
    if not rows:
        return None
    positions = [(row["start_ns"], row["id"].decode()) for row in rows]
    start = sum(position <= from_cursor(cursor) for position in positions) if cursor else 0
    # The run before the page is read too, to know what the first one added.
    located = locate(database, [trace_id for _, trace_id in positions[max(start - 1, 0) : start + RUNS_A_PAGE]])
    calls = read_last_calls(database, located)
    runs, history = [], list[Message]()
    for trace in add_previews(database, read_summaries(database, located)):
        call = _main_call([call for call in calls if call.trace_id == trace.trace_id], trace.agent)
        messages = [*added_messages(history, call.input or []), *(call.output or [])] if call else []
        history = (call.input if call else None) or history
        runs.append(Run(**dict(trace), messages=messages))
    period = {"session_id": session_id, "first": positions[0][0], "last": max(row["last_ns"] for row in rows)}
    has_more = start + RUNS_A_PAGE < len(positions)
    return Session(
        session_id=session_id,
        runs=runs[1:] if start else runs,
        next_cursor=to_cursor(positions[start + RUNS_A_PAGE - 1]) if has_more else None,
        run_count=len(positions),
        totals=totals_of(database.rows(_TOTALS, period)[0]),
    )


def _main_call(calls: list[Span], agent: str | None) -> Span | None:
    """The top agent's own last call holds the conversation. A subagent's holds a side conversation."""
    return next((call for call in calls if call.agent == agent), calls[-1] if calls else None)
