"""The configured judges over one store: what the API, the pages and the judges' threads ask of it."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from spangate.models import (
    Backfill,
    Backfilled,
    JudgeDetail,
    Judges,
    JudgeSummary,
    LiveJudge,
    Period,
    SignalSettings,
    Spending,
)
from spangate_collector.errors import BadInput
from spangate_collector.online import runs
from spangate_collector.online.drawing import Drawing
from spangate_collector.online.queue import Queue
from spangate_collector.online.sampling import HAS_ROW
from spangate_collector.online.signals import Signals
from spangate_collector.online.spending import read_spending
from spangate_collector.queries.values import in_period, texts, to_ns

if TYPE_CHECKING:
    from spangate_collector.app import Collector

_DEFAULT_PERIOD = timedelta(days=1)


class Judging:
    def __init__(
        self,
        collector: "Collector",
        judges: Sequence[LiveJudge],
        signals: SignalSettings | None = None,
        quiet_s: float = runs.QUIET_SECONDS,
    ) -> None:
        database, writer = collector.database, collector.writer
        self._database, self._roster, self._billing = database, collector.roster, collector.feed.settled_us
        self._intake, self._quiet_s = collector.intake, quiet_s
        self._judges = {one.name: one for one in judges}
        self._drawing = Drawing(database, writer, judges, quiet_s)
        self.queues = {
            name: Queue(name, database, writer, collector.prices, news) for name, news in self._drawing.has_news.items()
        }
        self.steps: list[Callable[[int], bool]] = [self._drawing.step] if judges else []
        """Each takes a page of what had finished by the time that it is given, and says whether there is more."""
        if signals:
            self.steps.append(Signals(database, writer, signals, quiet_s).step)

    @property
    def is_leader(self) -> bool:
        return self._roster.is_leader

    @property
    def is_receiving(self) -> bool:
        """Whether anything has arrived so lately that its run may only now be finishing."""
        return self._roster.may_have_rows_after(self._roster.settled_us() - round((self._quiet_s + 2) * 1e6))

    def accepted(self) -> int:
        """The spans and log records that this collector has taken."""
        return sum(self._intake.counts().accepted.values())

    def settled_us(self) -> int:
        """Every span up to then is stored, and its repeats are marked, so that a run's cost is right."""
        settled, billed = self._roster.settled_us(), self._billing() or 0
        return billed if self._roster.may_have_rows_after(billed) else settled

    def judges(self, period: Period) -> Judges:
        period = _bounded(period)
        where, parameters = in_period(period)
        sql = f"""
            SELECT judge, binding, sampled_for, state, if(state IN ('unscored', 'skipped'), reason, '') AS why,
                count() AS runs
            FROM sampled_runs WHERE {where} GROUP BY ALL ORDER BY runs DESC
        """
        midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        spent, today = (read_spending(self._database, one) for one in (period, Period(since=midnight)))
        found = {
            name: JudgeSummary(
                **dict(judge),
                sampled={},
                scored=0,
                waiting=0,
                unscored={},
                skipped={},
                outdated=0,
                spent=spent.get(name, Spending()),
                spent_today=today.get(name, Spending()),
                problem=self.queues[name].problem,
            )
            for name, judge in self._judges.items()
        }
        for row in self._database.rows(sql, parameters):
            if summary := found.get(row["judge"].decode()):
                _count(summary, row)
        return Judges(judges=list(found.values()))

    def judge(self, name: str, period: Period) -> JudgeDetail | None:
        if name not in self._judges:
            return None
        period = _bounded(period)
        sql, parameters = self._drawing.runs_sql(self._judges[name], runs.IN_PERIOD)
        sql = f"""
            SELECT multiIf({HAS_ROW}, '', NOT matches, 'filtered', is_drawn, 'not looked at', 'not drawn') AS why,
                count() AS runs
            FROM ({sql}) {"WHERE run_service = {own:String}" if period.service else ""} GROUP BY why
        """
        parameters |= {
            "first": to_ns(period.since, 0),
            "last": to_ns(period.until or datetime.now(UTC) + _DEFAULT_PERIOD, 0) - 1,
            "until_us": self._drawing.positions()[name],
            "own": period.service or "",
        }
        counts = {row["why"].decode(): row["runs"] for row in self._database.rows(sql, parameters)}
        (summary,) = (one for one in self.judges(period).judges if one.name == name)
        left_out = {why: count for why, count in counts.items() if why}
        return JudgeDetail(
            **dict(summary), seen=sum(summary.sampled.values()) + sum(left_out.values()), left_out=left_out
        )

    def backfill(self, name: str, backfill: Backfill) -> Backfilled | None:
        if name not in self._judges:
            return None
        if backfill.since > datetime.now(UTC):
            raise BadInput("`since` is in the future; a time with no zone is UTC")
        queued, began = 0, time.monotonic()
        for count in self._drawing.backfill(self._judges[name], backfill.since):
            queued += count
            time.sleep(time.monotonic() - began)  # It leaves at least half of the time to ingest.
            began = time.monotonic()
        return Backfilled(queued=queued)


def _bounded(period: Period) -> Period:
    return period.model_copy(update={"since": period.since or (period.until or datetime.now(UTC)) - _DEFAULT_PERIOD})


def _count(summary: JudgeSummary, row: dict[str, Any]) -> None:
    binding, sampled_for, state, why = texts(row[name] for name in ("binding", "sampled_for", "state", "why"))
    summary.sampled[sampled_for] = summary.sampled.get(sampled_for, 0) + row["runs"]
    summary.outdated += row["runs"] * (binding != summary.binding and state != "waiting")
    if isinstance(counted := getattr(summary, state), dict):
        counted[why] = counted.get(why, 0) + row["runs"]
    else:
        setattr(summary, state, counted + row["runs"])
