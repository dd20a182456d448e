"""Erasure, retention and backups reach verdicts and their reasoning, on a cluster too."""

import time

from spangate.models import Erasure
from spangate_collector.app import Collector
from spangate_collector.config import Config, Retention
from spangate_collector.store.location import Server
from spangate_collector.transfer import backup
from spangate_collector.upkeep.erasure import erase
from spangate_collector.upkeep.retention import apply_retention
from tests.conftest import REAL_CLICKHOUSE
from tests.online.conftest import Live, run
from tests.support.local import count
from tests.support.otlp import SECOND
from tests.support.processes import ROOT, eventually


def test_verdicts_go_with_their_runs(database_url, tmp_path):
    with Collector(Server(database_url, None if REAL_CLICKHOUSE else "one"), Config()) as collector:
        live, database = Live(collector, "shop", None, tmp_path), collector.database
        queue = live.open(live.grader(contains="good")).queues["shop"]
        erased, kept = run(attributes={"user.id": "ada"}), run()
        old, older = (run(start=time.time_ns() - days * 86_400 * SECOND) for days in (5, 20))
        live.send(erased, kept, old, older)
        time.sleep(0.05)
        live.judging.steps[0](collector.writer.settled_us())
        said = [one.model_copy(update={"state": "scored", "reasoning": "It quotes."}) for one in queue.waiting(9)]
        queue.settle(said)
        pages = {table: backup.read_page(database, table, "")[0] for table in ("verdicts", "reasonings")}
        before = live.verdicts()

        erase(database, collector.writer, collector.roster, Erasure(user_id="ada"))
        eventually(lambda: collector.writer.remembers_content)
        queue.settle(said)  # The judge was still at work on it.
        apply_retention(database, Retention(days=10, content_days=2))
        left = {key: one.reasoning for key, one in live.verdicts().items()}
        assert (left, count(collector, "reasonings FINAL")) == ({kept.trace_id: "It quotes.", old.trace_id: None}, 1)

        for table, page in pages.items():
            assert backup.write_page(database, collector.writer, table, page) == 4
        assert live.verdicts()[older.trace_id] == before[older.trace_id]


def test_grafana_may_read_verdicts_and_not_their_reasoning():
    grants = (ROOT / "deploy" / "clickhouse" / "users.xml").read_text()
    assert ("spangate.sampled_runs" in grants, "reasonings" in grants) == (True, False)
