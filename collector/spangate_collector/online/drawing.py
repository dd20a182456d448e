"""Putting runs in the judges' queues: as they finish, as feedback arrives, and from the past."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from spangate.models import FinishedQuery, LiveJudge, LiveVerdict
from spangate_collector.errors import Unavailable
from spangate_collector.online import runs
from spangate_collector.online.runs import Parameters
from spangate_collector.online.sampling import HAS_ROW, late_scores, runs_sql
from spangate_collector.queries.finished import read_finished
from spangate_collector.queries.values import END_OF_TIME_NS, TRACES, from_ns, moment, text, to_ns
from spangate_collector.queries.verdicts import select_verdicts, write_verdicts
from spangate_collector.store.cursors import earliest, read_cursors, write_cursors
from spangate_collector.store.database import Database
from spangate_collector.store.writer import Writer

_SLICE_SPANS = 100_000


@contextmanager
def changing(database: Database, writer: Writer) -> Iterator[None]:
    """For writing what follows from stored runs, which must not bring back any that is being erased."""
    with database.rewriting:
        if not writer.remembers_content:
            raise Unavailable("an erasure is under way")
        yield


def around(starts: dict[str, datetime]) -> tuple[str, Parameters]:
    """SQL for the verdicts within a day of these runs. A late span may move a run's start, and its verdict stays."""
    near = f"start_time BETWEEN {moment('first')} - INTERVAL 1 DAY AND {moment('last')} + INTERVAL 1 DAY"
    first, last = to_ns(min(starts.values()), 0), to_ns(max(starts.values()), 0)
    return near, {"first": first, "last": last, "trace_ids": list(starts)}


def stored_verdicts(database: Database, judge: str, starts: dict[str, datetime]) -> dict[str, LiveVerdict]:
    """By trace id."""
    near, parameters = around(starts)
    where = f"judge = {{judge:String}} AND {near} AND trace_id IN {TRACES}"
    found = select_verdicts(database.upkeep, where, parameters | {"judge": judge})
    return {one.trace_id: one for one in found}


class Drawing:
    def __init__(self, database: Database, writer: Writer, judges: Sequence[LiveJudge], quiet_s: float) -> None:
        self._database, self._writer, self._judges, self._quiet_s = database, writer, judges, quiet_s
        now = writer.now_us()
        self._began = {one.name: earliest(database, f"judge began:{one.name}", now) or now for one in judges}
        self._read: dict[str, int] = {}
        """Beyond the stored cursors, through time in which nothing happened."""
        self.has_news = {one.name: threading.Event() for one in judges}

    def positions(self) -> dict[str, int]:
        """Each judge has been offered every run that had finished by then."""
        stored = read_cursors(self._database, "judge:")
        return {name: stored.get(f"judge:{name}", began) for name, began in self._began.items()}

    def step(self, settled_us: int) -> bool:
        """Takes one page for the judges that are furthest behind. True if there is more."""
        positions = {name: max(us, self._read.get(name, 0)) for name, us in self.positions().items()}
        after = min(positions.values())
        judges = [one for one in self._judges if positions[one.name] == after]
        # Those that are behind stop where the next one is, and go on together with it.
        until = min([settled_us, *(us for us in positions.values() if us > after)])
        if not runs.has_arrivals(self._database, after, until, self._quiet_s):
            self._read |= {one.name: max(after, until) for one in judges}
            return until < settled_us
        page = read_finished(self._database.upkeep, until, FinishedQuery(cursor=after, quiet_s=self._quiet_s))
        finished, has_looked = list(runs.listed(page.runs)), False
        for judge in judges:
            condition = late_scores(judge.sampling)
            scored = runs.scored_between(self._database, condition, {}, after, page.cursor) if condition else ()
            for some in (*finished, *scored):
                with changing(self._database, self._writer):
                    self._look(judge, runs.LISTED, some | {"until_us": page.cursor}, is_backfill=False)
                has_looked = True
        if has_looked:
            write_cursors(self._database, [f"judge:{one.name}" for one in judges], page.cursor)
        self._read |= {one.name: page.cursor for one in judges}
        return page.cursor < settled_us

    def backfill(self, judge: LiveJudge, since: datetime) -> Iterator[int]:
        """A slice at a time, newest first, so that what has been covered never has a gap. Gives how many it queued."""
        sql = f"""
            SELECT toUnixTimestamp64Nano(start_time) AS ns FROM spans
            WHERE start_time BETWEEN {moment("since")} AND {moment("last")} ORDER BY start_time DESC LIMIT 1 OFFSET
        """
        since_ns = to_ns(since, 0)
        newest = self._database.upkeep.rows(f"{sql} 0", {"since": since_ns, "last": END_OF_TIME_NS})
        last = newest[0]["ns"] if newest else -1
        while last >= since_ns:
            floor = self._database.upkeep.rows(f"{sql} {_SLICE_SPANS}", {"since": since_ns, "last": last})
            first = floor[0]["ns"] if floor else since_ns
            with changing(self._database, self._writer):
                period = {"first": first, "last": last, "until_us": self._writer.now_us()}
                queued = self._look(judge, runs.IN_PERIOD, period, is_backfill=True)
                earliest(self._database, f"judge backfill:{judge.name}", first // 1000)
            yield queued
            last = first - 1

    def runs_sql(self, judge: LiveJudge, spans: str) -> tuple[str, Parameters]:
        sql, parameters = runs_sql(judge.sampling, spans)
        return sql, parameters | {"judge": judge.name, "quiet_us": round(self._quiet_s * 1e6)}

    def _look(self, judge: LiveJudge, spans: str, selection: Parameters, *, is_backfill: bool) -> int:
        sql, parameters = self.runs_sql(judge, spans)
        # Of the time before a judge began, only the runs with late feedback would come here, and they are no sample.
        backfilled = 0 if is_backfill else earliest(self._database, f"judge backfill:{judge.name}")
        is_covered = f"arrived_us > {self._began[judge.name]}"
        is_covered += "" if backfilled is None else f" OR start_ns >= {backfilled * 1000}"
        sql = f"SELECT * FROM ({sql}) WHERE ({is_covered}) AND (is_drawn OR {HAS_ROW})"
        rows = self._database.upkeep.rows(sql, parameters | selection)
        changed, queued = [], 0
        for at in range(0, len(rows), runs.IDS_A_QUERY):
            some = {row["trace_id"].hex(): row for row in rows[at : at + runs.IDS_A_QUERY]}
            starts = {trace_id: from_ns(row["start_ns"]) for trace_id, row in some.items()}
            stored = stored_verdicts(self._database, judge.name, starts)
            for trace_id, row in some.items():
                old = stored.get(trace_id)
                if (new := _reconciled(judge, row, old, is_backfill=is_backfill)) != old:
                    changed.append(new)
                    queued += new.state == "waiting" and (old is None or old.state != "waiting")
        write_verdicts(self._database.upkeep, changed, self._writer.now_us(), reasoning=False)
        if queued:
            self.has_news[judge.name].set()
        return queued


def _reconciled(judge: LiveJudge, run: dict[str, Any], old: LiveVerdict | None, *, is_backfill: bool) -> LiveVerdict:
    """A verdict that waits again keeps what the model said, in case the question turns out to be the same."""
    facts: dict[str, Any] = {
        **{name: text(run[f"run_{name}"]) for name in ("service", "variant", "release", "session_id")},
        "shape": run["shape"],
        "probability": run["probability"],
        "sampled_for": run["sampled_for"].decode(),
    }
    definition: dict[str, Any] = {"kind": judge.kind, "binding": judge.binding}
    if old is None:
        start, trace_id = from_ns(run["start_ns"]), run["trace_id"].hex()
        return LiveVerdict(
            judge=judge.name, trace_id=trace_id, start_time=start, updated_at=start, **definition, **facts
        )
    if not run["is_drawn"]:
        return old.model_copy(update={"state": "withdrawn", "passed": None})
    is_owed = old.binding != judge.binding or (old.passed is None and not old.request)
    if old.shape != run["shape"] or old.state == "withdrawn" or (is_backfill and is_owed):
        facts |= definition | {"state": "waiting", "passed": None}
    return old.model_copy(update=facts)
