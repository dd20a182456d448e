"""Which runs are drawn, and with what probability."""

import random
import time
from datetime import UTC, datetime, timedelta

import pytest
from xxhash import xxh3_64_intdigest

from spangate.models import Backfill, VerdictQuery
from tests.online.conftest import run, score
from tests.support.otlp import SECOND, call, span


def runs(count, seed, **options):
    ids = random.Random(seed)
    return [run(trace_id=ids.randbytes(16), **options) for _ in range(count)]


def drawn(spans, probability):
    return {one.trace_id for one in spans if xxh3_64_intdigest(one.trace_id) / 2**64 < probability}


def chances(live):
    return {key: (one.probability, one.sampled_for) for key, one in live.verdicts().items()}


def test_late_feedback_raises_a_runs_chance_and_the_weights_still_give_the_traffic(live):
    live.open(live.judge(sample="10%", suspicious={"thumbs_down": 0.8}))
    sent = runs(2000, 1)
    live.send(*sent)
    live.step()
    assert chances(live) == dict.fromkeys(drawn(sent, 0.1), (0.1, "random"))

    disliked, liked = sent[:400], sent[400:]
    live.feedback(*(score(one, "thumbs", "down") for one in disliked), *(score(one, "thumbs", 1) for one in liked[:99]))
    live.step()
    expected = dict.fromkeys(drawn(liked, 0.1), (0.1, "random"))
    assert chances(live) == expected | dict.fromkeys(drawn(disliked, 0.8), (0.8, "thumbs_down"))
    weights = {why: sum(1 / p for p, one in chances(live).values() if one == why) for why in ("random", "thumbs_down")}
    assert weights == {"random": pytest.approx(1600, rel=0.2), "thumbs_down": pytest.approx(400, rel=0.06)}
    report = live.report()
    assert (report.seen, report.left_out) == (2000, {"not drawn": 2000 - len(chances(live))})


def test_each_suspicion_and_each_filter(live):
    raised = dict.fromkeys(("not_clean", "failed", "escalated", "dear", "slow"), 1)
    where = {"service": live.name, "variant": ["a", "it's"], "tag": "paid"}
    live.open(live.judge(sample=1e-6, suspicious=raised, dear_usd=0.001, slow_s=30, where=where))
    labels = {"spangate.variant": "it's", "spangate.tags": ["x", "paid"]}
    sent = {why: run(attributes=labels, seconds=60 if why == "slow" else 1) for why in (*raised, "ordinary")}
    others = [
        run(attributes=labels | change, seconds=60)
        for change in ({"spangate.variant": "b"}, {"spangate.tags": ["x"]}, {"spangate.source": "offline"})
    ]
    live.feedback(score(sent["failed"], "success", 0), score(sent["ordinary"], "escalated", 0))
    live.send(*sent.values(), *others, call(parent=sent["dear"]), span(parent=sent["not_clean"], status={"code": 2}))
    live.feedback(score(sent["escalated"], "escalated", 1))
    live.step()
    assert chances(live) == {sent[why].trace_id: (1, why) for why in raised}
    assert live.report().left_out == {"filtered": 2, "not drawn": 1}


def test_a_run_waits_for_its_top_span_and_a_restart_misses_nothing(live):
    judge, top, later = live.judge(), run(), run()
    live.open(judge)
    live.send(call(parent=top))
    live.step()
    assert not live.verdicts()
    live.send(top, later)
    live.open(judge)
    live.step()
    assert live.verdicts().keys() == {top.trace_id, later.trace_id}


def test_runs_from_before_a_judge_began_are_taken_all_together_or_not_at_all(live):
    now = time.time_ns()
    old, older = runs(60, 2, start=now - 3600 * SECOND), runs(20, 3, start=now - 9000 * SECOND)
    live.send(*old, *older)
    live.open(live.judge(sample=0.5, suspicious={"thumbs_down": 1}))
    live.feedback(*(score(one, "thumbs", 0) for one in old[:10]))
    live.step()
    assert not live.verdicts()
    assert live.report().left_out["not looked at"] == len(drawn(old[:10], 1) | drawn(old + older, 0.5))

    backfill = Backfill(since=datetime.now(UTC) - timedelta(hours=2))
    expected = drawn(old[:10], 1) | drawn(old, 0.5)
    assert [live.judging.backfill(live.name, backfill).queued for _ in range(2)] == [len(expected), 0]
    live.feedback(*(score(one, "thumbs", 0) for one in old + older))
    live.step()
    assert chances(live) == dict.fromkeys(drawn(old, 1), (1, "thumbs_down"))

    live.open(live.judge(sample=0.25))
    live.judging.backfill(live.name, backfill)
    assert chances(live) == dict.fromkeys(drawn(old, 0.25), (0.25, "random"))


def test_verdicts_come_a_page_at_a_time(live):
    live.open(live.judge())
    live.send(*runs(7, 4, start=time.time_ns()))
    live.step()
    seen, cursor = [], None
    while cursor or not seen:
        page = live.collector.queries.verdicts(VerdictQuery(judge=live.name, limit=3, cursor=cursor))
        seen, cursor = seen + [one.trace_id for one in page.verdicts], page.next_cursor
    assert len(seen) == len(set(seen)) == 7
