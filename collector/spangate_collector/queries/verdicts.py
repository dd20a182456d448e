"""Keeping verdicts on live runs, and reading them back."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from spangate.jsontext import valid_text
from spangate.models import LiveVerdict, VerdictQuery, Verdicts
from spangate_collector.queries.values import (
    TRACES,
    from_cursor,
    from_ns,
    in_period,
    is_id,
    moment,
    text,
    texts,
    to_cursor,
    to_ns,
)
from spangate_collector.store.database import Connections

_TEXTS = (
    *("judge", "kind", "binding", "model", "service", "variant", "release", "session_id", "sampled_for", "state"),
    *("reason", "request"),
)
_NUMBERS = {"shape": pa.uint32(), "probability": pa.float64(), "passed": pa.bool_(), "cost_usd": pa.float64()}
_COLUMNS = f"""
toUnixTimestamp64Nano(start_time) AS start_ns, toUnixTimestamp64Nano(updated_at) AS updated_ns, trace_id, criteria,
scores, {", ".join((*_TEXTS, *_NUMBERS))}
"""
_FILTERS = {
    "judge": "judge = {judge:String}",
    "trace_id": "trace_id = toFixedString(unhex({trace_id:String}), 16)",
    "state": "state = {state:String}",
    "passed": "passed = {passed:Bool}",
}


def read_verdicts(database: Connections, query: VerdictQuery) -> Verdicts:
    """A page ends with a whole run, so it may hold a few more than its limit."""
    if query.trace_id and not is_id(query.trace_id, 16):
        return Verdicts(verdicts=[])
    where, parameters = in_period(query)
    given = {name: value for name in _FILTERS if (value := getattr(query, name)) is not None}
    where += "".join(f" AND {_FILTERS[name]}" for name in given) + " AND state != 'withdrawn'"
    if query.cursor:
        given["before"], given["before_id"] = from_cursor(query.cursor)
        where += " AND (start_ns, lower(hex(trace_id))) < ({before:Int64}, {before_id:String})"
    order = f"ORDER BY start_time DESC, trace_id DESC LIMIT {query.limit} WITH TIES"
    found = select_verdicts(database, f"{where} {order}", parameters | given)
    add_reasoning(database, found)
    cursor = to_cursor((to_ns(found[-1].start_time, 0), found[-1].trace_id)) if len(found) >= query.limit else None
    return Verdicts(verdicts=found, next_cursor=cursor)


def select_verdicts(database: Connections, where: str, parameters: dict[str, Any]) -> list[LiveVerdict]:
    """Without their reasoning."""
    return list(map(_verdict, database.rows(f"SELECT {_COLUMNS} FROM verdicts FINAL WHERE {where}", parameters)))


def add_reasoning(database: Connections, verdicts: Sequence[LiveVerdict]) -> None:
    if not verdicts:
        return
    sql = f"""
        SELECT lower(hex(trace_id)) AS id, judge, reasoning FROM reasonings FINAL
        WHERE start_time IN (SELECT fromUnixTimestamp64Nano(arrayJoin({{starts:Array(Int64)}}), 'UTC'))
            AND start_time BETWEEN {moment("first")} AND {moment("last")} AND trace_id IN {TRACES}
    """
    starts = [to_ns(one.start_time, 0) for one in verdicts]
    parameters = {"starts": starts, "first": min(starts), "last": max(starts)}
    rows = database.rows(sql, parameters | {"trace_ids": [one.trace_id for one in verdicts]})
    found = {(row["id"].decode(), row["judge"].decode()): text(row["reasoning"]) for row in rows}
    for one in verdicts:
        one.reasoning = found.get((one.trace_id, one.judge))


def write_verdicts(database: Connections, verdicts: Sequence[LiveVerdict], now_us: int, *, reasoning: bool) -> None:
    """Without `reasoning`, what is stored of it stays."""
    if not verdicts:
        return
    key = {
        "start_time": pa.array([to_ns(one.start_time, 0) for one in verdicts], pa.timestamp("ns", "UTC")),
        "trace_id": pa.array([bytes.fromhex(one.trace_id) for one in verdicts], pa.binary(16)),
        "judge": [one.judge for one in verdicts],
        "updated_at": pa.array([now_us] * len(verdicts), pa.timestamp("us", "UTC")),
    }
    if reasoning:
        words = [valid_text(one.reasoning or "") for one in verdicts]
        database.insert("reasonings", pa.table(key | {"reasoning": words}))
    columns = {
        **{name: [getattr(one, name) or "" for one in verdicts] for name in _TEXTS},
        **{name: pa.array([getattr(one, name) for one in verdicts], kind) for name, kind in _NUMBERS.items()},
        "criteria": pa.array([list(one.scores) for one in verdicts], pa.list_(pa.string())),
        "scores": pa.array([list(one.scores.values()) for one in verdicts], pa.list_(pa.float64())),
    }
    database.insert("verdicts", pa.table(columns | key))


def _verdict(row: dict[str, Any]) -> LiveVerdict:
    return LiveVerdict(
        trace_id=row["trace_id"].hex(),
        start_time=from_ns(row["start_ns"]),
        updated_at=from_ns(row["updated_ns"]),
        scores=dict(zip(texts(row["criteria"]), row["scores"], strict=True)),
        **{name: text(row[name]) for name in _TEXTS},  # type: ignore[arg-type]
        **{name: row[name] for name in _NUMBERS},
    )
