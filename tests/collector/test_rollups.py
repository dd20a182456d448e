"""Every figure is the same from rollups as from the spans themselves, whatever has happened to them since."""

import random
import threading
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from spangate import models
from spangate.prices import PriceRule, PriceTable
from spangate_collector.config import Retention
from spangate_collector.ingest.otlp import TRACES, Decoded
from spangate_collector.ingest.rows import rows_of
from spangate_collector.queries import Queries
from spangate_collector.store.database import Database
from spangate_collector.store.writer import Writer
from spangate_collector.upkeep import rollups
from spangate_collector.upkeep.billing import mark_repeats
from spangate_collector.upkeep.erasure import erase
from spangate_collector.upkeep.repricing import reprice
from spangate_collector.upkeep.retention import apply_retention
from spangate_collector.upkeep.roster import Alone
from tests.support.otlp import SECOND, call, request, span

HOUR = 3600
START = (int(time.time()) // 86_400 - 3) * 86_400 - 3 * HOUR
EXAMPLES = {"truncated_trace_id", "refused_trace_id", "unclean_trace_id", "failed_trace_id"}


def run(draw):
    """Some last for hours, some lack their top span, and some go on long after it has ended."""
    began = int((START + draw.uniform(0, 6 * HOUR)) * SECOND)
    labels = {"user.id": f"user-{draw.randrange(4)}", "spangate.variant": draw.choice("ab")}
    reach = draw.choice([5, 5, 5, 600, 2 * HOUR])
    top = span("run", labels, start=began, seconds=draw.uniform(1, draw.choice([5, reach])))
    spans = [top] * (draw.random() < 0.9)
    for _ in range(draw.randint(1, 6)):
        timing = {"parent": top, "start": began + int(draw.uniform(0, reach) * SECOND), "seconds": draw.random()}
        timing["status"] = {"code": 2 * (draw.random() < 0.2)}
        details = {
            "gen_ai.response.model": draw.choice(["gpt-5-mini", "gpt-5-mini", "gpt-5", "own"]),
            "gen_ai.response.id": str(draw.random()),
            "gen_ai.response.finish_reasons": [draw.choice(["stop", "stop", "length", "content_filter"])],
            "gen_ai.usage.output_tokens": draw.randrange(10**6),
            "gen_ai.response.time_to_first_chunk": draw.choice([None, draw.random()]),
            "spangate.stamp.prompt": str(timing["start"] > (START + 2.5 * HOUR) * SECOND),
            "spangate.source": draw.choice(["production"] * 9 + ["offline"]),
        }
        tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": draw.choice("xy")}
        spans.append(call(labels | details, **timing) if draw.random() < 0.5 else span("t", labels | tool, **timing))
    return spans


class Store:
    def __init__(self, database, writer):
        self.database, self.writer, self.queries = database, writer, Queries(database)
        self.roller = rollups.Roller(database, threading.Event())
        draw = random.Random(0)
        self.spans = [one for _ in range(150) for one in run(draw)]

    def send(self, spans, service="shop", **options):
        decoded = Decoded(request(service, *spans, **options), 0)
        self.writer.write(rows_of(TRACES, decoded, PriceTable()).rows).result()

    def roll(self):
        for _ in range(2):
            self.roller.roll()

    def rolled_hours(self):
        sql = "SELECT hour FROM rollup_hours GROUP BY hour HAVING max(built).5 AND max(built).2 = sum(changes)"
        return len(self.database.rows(sql))

    def unroll(self):
        self.database.upkeep.execute("INSERT INTO rollup_hours (hour, changes) SELECT hour, 1 FROM rollup_hours")
        assert self.rolled_hours() == 0

    def metrics(self, kind, first, last, **query):
        since, until = (datetime.fromtimestamp(START + hours * HOUR, UTC) for hours in (first, last))
        found = self.queries.metrics(kind, models.MetricsQuery(since=since, until=until, **query))
        assert found.total.model_dump()["runs" if kind is models.RunMetrics else "calls"]
        return [
            {
                name: bool(value) if name in EXAMPLES else round(value, 9) if type(value) is float else value
                for name, value in point
            }
            for point in (found.total, *found.groups, *found.series)
        ]

    def main_figures(self):
        return self.queries.usage(models.UsageQuery(group_by="hour")), self.metrics(models.RunMetrics, -1, 9)

    def all_figures(self):
        found = [self.queries.usage(models.UsageQuery(group_by=by)) for by in (None, "model", "user_id", "finish")]
        found.append(self.queries.changes(models.ChangeQuery(since=datetime.fromtimestamp(START, UTC))))
        assert found[-1].changes
        for kind in (models.RunMetrics, models.CallMetrics, models.LatencyMetrics, models.ToolMetrics):
            found.append(self.metrics(kind, -1, 9, by="user", step_s=HOUR))
            found.append(self.metrics(kind, 0.51, 4.27, by="variant", step_s=900, service="shop"))
            found.append(self.metrics(kind, 1, 5, by="model", model="gpt-5", step_s=90))
        return found


@pytest.fixture
def store(location, monkeypatch):
    for name, value in {"LEAST_SPANS": 40, "_LINGER_US": 0, "_REPLICA_SECONDS": 0, "_SPANS_A_BUILD": 250}.items():
        monkeypatch.setattr(rollups, name, value)
    with closing(Database(location)) as database, closing(Writer(database)) as writer:
        writer.clock_offset_us = -2 * HOUR * 10**6  # So that every run has finished.
        yield Store(database, writer)


@pytest.mark.any_store
def test_rollups_change_no_figure(store):
    store.send(store.spans[::3], "other")
    store.send(store.spans[1::3] + store.spans[2::3])
    expected = store.all_figures()
    store.roll()
    assert store.rolled_hours() >= 6
    # One hour in the middle is read from its spans, and the rest from rollups.
    store.send([one for one in store.spans[1::3] if one.start_time_unix_nano // SECOND // HOUR == START // HOUR + 2])
    assert store.rolled_hours() >= 5
    assert store.all_figures() == expected


def test_a_change_to_a_rolled_hour_shows_at_once_and_is_rolled_again(store):
    late = [one for one in store.spans if one.start_time_unix_nano // SECOND // HOUR == START // HOUR + 1][::2]
    store.send([one for one in store.spans if one not in late])
    twin = type(late[0])()
    twin.CopyFrom(next(one for one in store.spans if one.name != "t" and one.parent_span_id and not one.status.code))
    twin.span_id = b"the twin"
    own = PriceTable([PriceRule(model="own", input=1, output=2, cache_read=1)])
    changes = [
        lambda: store.send(late),
        lambda: store.send([twin], scope="another"),
        lambda: mark_repeats(store.database, 0, store.writer.now_us()),
        lambda: reprice(store.database, own, models.Repricing()),
        lambda: erase(store.database, store.writer, Alone(store.writer), models.Erasure(user_id="user-1")),
        lambda: apply_retention(store.database, Retention(days=3)),
    ]
    before = store.main_figures()
    for change in changes:
        store.roll()
        assert store.rolled_hours() >= 4
        change()
        after = store.main_figures()
        store.unroll()
        assert store.main_figures() == after != before
        before = after
    store.roll()
    store.roll()
    assert store.main_figures() == before
    for table in ("span_rollups", "run_rollups"):
        (row,) = store.database.rows(
            f"SELECT countIf(user_id = 'user-1') AS erased, uniqExact(hour, build) AS builds FROM {table}"
        )
        assert row == {"erased": 0, "builds": store.rolled_hours()}


def test_a_start_finds_a_change_that_went_uncounted(store):
    store.send(store.spans)
    store.roll()
    store.database.upkeep.execute("ALTER TABLE spans DELETE WHERE kind = 'tool'")
    rollups.Roller(store.database, threading.Event()).roll()
    assert store.queries.usage(models.UsageQuery(group_by="service")).totals.spans == len(
        store.database.rows("SELECT 1 FROM spans WHERE source = 'production'")
    )
