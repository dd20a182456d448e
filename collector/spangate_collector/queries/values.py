"""Ids, times and cursors, on their way to and from SQL."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from spangate.models import Period
from spangate_collector.errors import BadInput

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
END_OF_TIME_NS = 2**63 - 1

Position = tuple[int, str]
"""A run's start in nanoseconds, and its id. Runs are listed in this order."""

TRACES = "(SELECT toFixedString(unhex(arrayJoin({trace_ids:Array(String)})), 16))"
END = "toUnixTimestamp64Nano(start_time) + toInt64(duration_ns)"
"""When a span ended, spelled as the index `by_end` has it."""
IS_TOP = "parent_span_id = '' OR bitTest(flags, 9)"
"""A span whose parent is marked as remote counts as a top span."""
RANK = "(parent_span_id != '', start_time, -toInt64(duration_ns))"
"""The top span is the least by this."""
TOPLESS_US = 3_600_000_000
"""How long a run waits for its top span before it counts as finished."""
WITHOUT_TRACE_INDEX = "SETTINGS ignore_data_skipping_indices = 'by_trace'"
"""For a query that matches many traces, where asking the Bloom filter about each costs more than reading."""


def moment(parameter: str) -> str:
    """SQL for a time that is given as an `Int64` parameter, in nanoseconds."""
    return f"fromUnixTimestamp64Nano({{{parameter}:Int64}}, 'UTC')"


def in_period(period: Period, time: str = "start_time") -> tuple[str, dict[str, Any]]:
    """A condition for SQL, and its parameters."""
    where = f"{time} >= {moment('since')} AND {time} < {moment('until')}"
    parameters = {
        "since": to_ns(period.since, 0),
        "until": to_ns(period.until, END_OF_TIME_NS),
        "service": period.service or "",
    }
    return where + (" AND service = {service:String}" if period.service else ""), parameters


def to_ns(time: datetime | None, default: int) -> int:
    return default if time is None else (time - _EPOCH) // timedelta(microseconds=1) * 1000


def from_ns(ns: int) -> datetime:
    return _EPOCH + timedelta(microseconds=ns // 1000)


def is_id(text: str, size: int) -> bool:
    return re.fullmatch(f"[0-9a-fA-F]{{{2 * size}}}", text) is not None


def text(value: bytes) -> str | None:
    return value.decode() or None


def texts(values: Any) -> list[str]:
    return [value.decode() for value in values]


def to_cursor(position: Position) -> str:
    return f"{position[0]}-{position[1]}"


def from_cursor(cursor: str) -> Position:
    match = re.fullmatch(r"([1-8]?[0-9]{1,18})-([0-9a-f]{32})", cursor)
    if match is None:
        raise BadInput("the cursor is not one that this API gave; pass `next_cursor` unchanged")
    return int(match[1]), match[2]
