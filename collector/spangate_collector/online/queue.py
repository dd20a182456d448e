"""One judge's queue, as the thread that works through it sees the store."""

import threading
from collections.abc import Sequence
from datetime import datetime

from spangate.models import LiveVerdict, Period, Spending, TraceDetail
from spangate.prices import PriceTable
from spangate_collector.online import spending
from spangate_collector.online.drawing import around, changing, stored_verdicts
from spangate_collector.queries.spans import read_traces
from spangate_collector.queries.values import TRACES, to_ns
from spangate_collector.queries.verdicts import add_reasoning, select_verdicts, write_verdicts
from spangate_collector.store.database import Database
from spangate_collector.store.writer import Writer

_SAID = ("kind", "binding", "model", "state", "reason", "passed", "scores", "request", "reasoning")
# Long enough for another collector's write to have landed.
_SLACK_US = 120_000_000


class Queue:
    def __init__(
        self, judge: str, database: Database, writer: Writer, prices: PriceTable, has_news: threading.Event
    ) -> None:
        self._judge, self._database, self._writer, self._prices = judge, database, writer, prices
        self._floor_us = 0
        """Nothing that was written before this is waiting."""
        self.has_news = has_news
        self.problem: str | None = None

    def waiting(self, most: int) -> list[LiveVerdict]:
        """The newest day's first. Within it the order is random, so a cap cuts a backlog without favour."""
        where = f"""
            judge = {{judge:String}} AND state = 'waiting' AND updated_at >= fromUnixTimestamp64Micro({{floor:Int64}})
            ORDER BY toDate(start_time) DESC, sipHash64(trace_id) LIMIT {most}
        """
        now = self._writer.now_us()
        found = select_verdicts(self._database.upkeep, where, {"judge": self._judge, "floor": self._floor_us})
        if len(found) < most:
            self._floor_us = min([now, *(to_ns(one.updated_at, 0) // 1000 for one in found)]) - _SLACK_US
        return found

    def traces(self, trace_ids: list[str]) -> list[TraceDetail]:
        return read_traces(self._database, trace_ids)

    def bought(self, requests: dict[str, LiveVerdict]) -> dict[str, LiveVerdict]:
        """What was said to these questions before: about the same run, or paid for about one of around the same time.

        A copy is never copied again, or a common question would keep its first answer after the model had changed.
        """
        near, parameters = around({one.trace_id: one.start_time for one in requests.values()})
        where = f"""
            {near} AND request IN {{requests:Array(String)}} AND (ifNull(cost_usd, 1) > 0 OR trace_id IN {TRACES})
            ORDER BY updated_at DESC LIMIT 1 BY request
        """
        found = select_verdicts(self._database.upkeep, where, parameters | {"requests": list(requests)})
        add_reasoning(self._database.upkeep, found)
        return {str(one.request): one for one in found}

    def spent_since(self, since: datetime) -> Spending:
        return spending.read_spending(self._database.upkeep, Period(since=since)).get(self._judge, Spending())

    def bill(self, calls: Sequence[spending.Call]) -> None:
        if calls:
            self._writer.write(spending.rows_for(self._judge, calls, self._prices)).result()

    def settle(self, verdicts: Sequence[LiveVerdict]) -> None:
        """Each one's `cost_usd` is added to what the run had cost. A run that was erased meanwhile gets no row."""
        with changing(self._database, self._writer):
            stored = stored_verdicts(self._database, self._judge, {one.trace_id: one.start_time for one in verdicts})
            settled = [_merged(stored[one.trace_id], one) for one in verdicts if one.trace_id in stored]
            write_verdicts(self._database.upkeep, settled, self._writer.now_us(), reasoning=True)
        if any(one.state == "waiting" for one in settled):
            self.has_news.set()


def _merged(now: LiveVerdict, said: LiveVerdict) -> LiveVerdict:
    """While it was being judged, the run may have grown, or its probability changed."""
    fields = {name: getattr(said, name) for name in _SAID}
    if now.state == "withdrawn" or now.shape != said.shape:
        fields |= {"state": now.state, "passed": None}
    cost = None if now.cost_usd is None or said.cost_usd is None else now.cost_usd + said.cost_usd
    return now.model_copy(update=fields | {"cost_usd": cost})
