"""Summing past hours of spans, so that a week's figures need not read every span.

A rollup is used only while nothing in its hour has changed, and the views read the spans themselves for the rest.
So this job decides how quick a figure is, and never what it is.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from spangate_collector.store.database import Database
from spangate_collector.store.migrate import with_fragments

LEAST_SPANS = 1000
"""An hour with fewer is not worth rolling."""

_HOUR = 3600
# An insert that began just before the hour ended is not counted as a change to it.
_GRACE_SECONDS = 60
# A replaced rollup stays until no query can still be reading it.
_LINGER_US = 120 * 10**6
_REPLICA_SECONDS = 2
_SECONDS_AFTER_FAILING = 300
_HOURS_A_CALL = 200
_SPANS_A_BUILD = 500_000

_TABLES = ("span_rollups", "run_rollups", "stamp_rollups")
_HOURS = "(SELECT toDateTime(arrayJoin({hours:Array(UInt32)}), 'UTC'))"
_IN_HOURS = f"toStartOfHour(start_time) IN {_HOURS}"
_SUMS = with_fragments("""
SELECT toUInt32(toStartOfHour(start_time)) AS hour, count() AS spans, toString(sum(picodollars)) AS total
FROM ($span_facts) WHERE {where} GROUP BY hour
""")
_STATES = """
SELECT * FROM (
    SELECT toUInt32(hour) AS hour, sum(changes) AS change_count, max(built).1 AS build, max(built).3 AS spans,
        toString(max(built).4) AS total, build > 0 AND max(built).2 = change_count AS is_current
    FROM rollup_hours GROUP BY hour
)
"""
_SPAN_ROLLUP = """
INSERT INTO span_rollups
SELECT '{grain}', toStartOfHour(start_time) AS hour, {{build:Int64}}, {moment} AS at, source, service, agent, call_site,
    provider, model, variant, release, tool, {user} AS person, kind, finish, billed,
    sum(spans), sum(priced), sum(without_usage), sum(picodollars), sum(input_picodollars), sum(cache_read_picodollars),
    sum(cache_write_picodollars), sum(output_picodollars), sum(billed_input_tokens), sum(billed_cache_read_tokens),
    sum(billed_cache_write_tokens), sum(billed_output_tokens),
    max(most_picodollars), argMax(dearest, ifNull(most_picodollars, 0) + priced), {timings}
FROM ($span_facts) WHERE {where} GROUP BY ALL
"""
_TIMINGS = """
max(longest_ns), argMax(slowest, ifNull(longest_ns + 1, 0)), groupArrayArray(durations), groupArrayArray(first_chunks),
groupArrayArray(failures)
"""
_ROLLUPS = (
    _SPAN_ROLLUP.format(grain="minute", moment="toStartOfMinute(moment)", user="''", timings=_TIMINGS, where=_IN_HOURS),
    _SPAN_ROLLUP.format(
        grain="user", moment="hour", user="user_id", timings="NULL, '', [], [], []", where=f"{_IN_HOURS} AND billed"
    ),
    f"""
    INSERT INTO run_rollups
    SELECT hour, {{build:Int64}}, count() OVER (PARTITION BY trace_id) > 1 OR trace_id IN (
        SELECT trace_id FROM run_rollups
        WHERE hour NOT IN {_HOURS} AND trace_id IN (SELECT trace_id FROM spans WHERE {_IN_HOURS})
    ), * EXCEPT hour
    FROM (
        SELECT toStartOfHour(start_time) AS hour, $run_sums FROM ($run_facts) AS part WHERE {_IN_HOURS}
        GROUP BY hour, trace_id
    )
    """,
    f"""
    INSERT INTO stamp_rollups SELECT toStartOfHour(minute), {{build:Int64}}, * EXCEPT (minute, agent, function) FROM (
        SELECT toStartOfMinute(start_time) AS minute, agent, function, $stamp_sums FROM spans
        WHERE source = 'production' AND NOT repeat AND {_IN_HOURS} GROUP BY ALL
    )
    """,
)
_IN_LITTLE_MEMORY = f"""
SETTINGS max_bytes_before_external_group_by = {128 << 20}, max_bytes_before_external_sort = {64 << 20},
    min_insert_block_size_bytes = {32 << 20}
"""
_BUILT = """
INSERT INTO rollup_hours
SELECT one.1, 0, ({build:Int64}, one.2, one.3, toUInt128(one.4), one.5)
FROM (SELECT arrayJoin({built:Array(Tuple(UInt32, UInt64, UInt64, String, Bool))}) AS one)
"""
_CHANGED = f"INSERT INTO rollup_hours (hour, changes) SELECT *, 1 FROM {_HOURS}"


class Roller:
    def __init__(self, database: Database, stopped: threading.Event) -> None:
        self._database, self._stopped = database, stopped
        self._checked_until = 0
        self._waiting: dict[int, int] = {}
        self._may_have_replaced = True
        self._not_before = 0.0

    def roll(self) -> None:
        """Roll some of the hours that have not changed since the last call."""
        if time.monotonic() < self._not_before:
            return
        upkeep, until = self._database.upkeep, int(time.time() - _GRACE_SECONDS) // _HOUR * _HOUR
        if until > self._checked_until:
            self._check(self._checked_until, until)
            self._checked_until = until
        stale = upkeep.rows(f"{_STATES} WHERE NOT is_current AND hour < {until}")
        before, self._waiting = self._waiting, {row["hour"]: row["change_count"] for row in stale}
        if quiet := sorted(hour for hour, changes in self._waiting.items() if before.get(hour) == changes):
            self._not_before = time.monotonic() + _SECONDS_AFTER_FAILING
            self._build(quiet[::-1][:_HOURS_A_CALL])
            self._not_before = 0.0
            self._may_have_replaced |= any(row["build"] for row in stale)
        elif self._may_have_replaced:
            self._may_have_replaced = self._clear_replaced()

    def _check(self, since: int, until: int) -> None:
        """Find the hours that are new, and at a start any whose change went uncounted, as in a crash."""
        upkeep = self._database.upkeep
        where = f"start_time >= toDateTime({since}) AND start_time < toDateTime({until})"
        real = upkeep.rows(f"{_SUMS.format(where=where)} SETTINGS max_threads = 1")
        known = upkeep.rows(f"{_STATES} WHERE spans > 0 AND hour >= {since} AND hour < {until}")
        sums = [{(row["hour"], row["spans"], row["total"]) for row in rows} for rows in (real, known)]
        if hours := sorted({hour for hour, *_ in sums[0] ^ sums[1]}):
            upkeep.execute(_CHANGED, {"hours": hours})

    def _build(self, hours: list[int]) -> None:
        upkeep = self._database.upkeep
        sums = {row["hour"]: row for row in upkeep.rows(_SUMS.format(where=_IN_HOURS), {"hours": hours})}
        chosen, size = [], 0
        for hour in hours:
            row = sums.get(hour, {"spans": 0, "total": b"0"})
            chosen.append((hour, self._waiting[hour], row["spans"], row["total"].decode(), row["spans"] >= LEAST_SPANS))
            if (size := size + row["spans"]) >= _SPANS_A_BUILD or hour == hours[-1]:
                self._build_together(chosen)
                chosen, size = [], 0
                if self._stopped.is_set():
                    return

    def _build_together(self, built: list[tuple[int, int, int, str, bool]]) -> None:
        upkeep = self._database.upkeep
        parameters = {"build": time.time_ns() // 1000, "hours": [hour for hour, *_, has_rows in built if has_rows]}
        with self._database.rewriting:
            for sql in _ROLLUPS if parameters["hours"] else ():
                upkeep.execute(with_fragments(sql) + _IN_LITTLE_MEMORY, parameters)
        if self._database.location.cluster:
            time.sleep(_REPLICA_SECONDS)  # So that a replica has the rows before it is told to use them.
        upkeep.execute(_BUILT, parameters | {"built": built})

    def _clear_replaced(self) -> bool:
        """True if some have to stay a little longer."""
        upkeep, cutoff, remain = self._database.upkeep, time.time_ns() // 1000 - _LINGER_US, False
        for table in _TABLES:
            sql = f"""
                SELECT toYYYYMMDD(old.hour) AS day, groupArray((new.hour, old.build)) AS builds,
                    max(new.build) AS newest
                FROM (SELECT DISTINCT hour, build FROM {table}) AS old
                JOIN ({_STATES}) AS new ON toUInt32(old.hour) = new.hour
                WHERE old.build < new.build GROUP BY day
            """
            for row in upkeep.rows(sql):
                remain |= row["newest"] > cutoff
                if row["newest"] <= cutoff:
                    builds = [tuple(build.values()) for build in row["builds"]]
                    listed = "(toUInt32(hour), build) IN {builds:Array(Tuple(UInt32, Int64))}"
                    sql = f"ALTER TABLE {table} DELETE IN PARTITION ID '{row['day']}' WHERE {listed}"
                    upkeep.execute(sql, {"builds": builds})
        return remain


@contextmanager
def deleting_spans(database: Database, day: int) -> Iterator[None]:
    """A deletion is no insert, so it has to be told. The day's rollups go, since they hold ids. `day` is `YYYYMMDD`."""
    hours = f"SELECT DISTINCT hour, 1 FROM rollup_hours WHERE toYYYYMMDD(hour) = {day}"
    changed = f"INSERT INTO rollup_hours (hour, changes) {hours}"
    database.upkeep.execute(changed)
    for table in _TABLES:
        database.upkeep.execute(f"ALTER TABLE {table} DROP PARTITION ID '{day}'")
    yield
    database.upkeep.execute(changed)
