"""Queues, licences, outcomes and alerts on a store whose verdicts are written straight into it."""

import csv
import io
import itertools
import json
import random
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from spangate.models import (
    AlertQuery,
    CalibrationRequest,
    Erasure,
    LabelQuery,
    LiveVerdict,
    MetricsQuery,
    OutcomeQuery,
    QueueAnswer,
    QueueQuery,
    SignalMetrics,
    StoredLabel,
)
from spangate.score_names import THUMBS_DOWN
from spangate_collector.app import Collector
from spangate_collector.config import Config, Retention
from spangate_collector.queries.quality import QualityStore
from spangate_collector.queries.verdicts import write_verdicts
from spangate_collector.store.location import Folder
from spangate_collector.transfer import backup
from spangate_collector.upkeep.erasure import erase
from spangate_collector.upkeep.retention import apply_retention
from spangate_dashboards.grafana import outcomes as panels
from spangate_evals import EvalError, Judge, Rated, calibrate, licence_of
from spangate_evals.alerts import AlertSettings, Watcher
from spangate_evals.alerts.quality import drops
from spangate_evals.alerts.settings import QualityRule
from spangate_evals.hashing import fingerprint
from spangate_evals.judges.prompt import binding_of
from spangate_evals.quality import OutcomeSettings, Publisher, Quality
from spangate_evals.quality.exchange import file_of, page_of, save_imported
from spangate_evals.quality.frontier import live_frontier
from spangate_evals.quality.licensing import calibrate_stored
from spangate_evals.quality.outcomes import outcomes_of
from spangate_evals.quality.papers import keep, status_of
from spangate_evals.quality.progress import progress_of
from spangate_evals.quality.queues import answer, bounded, draw_next, next_item
from spangate_evals.quality.simulated import simulate_labels
from tests.support import grafana, local, otlp
from tests.support.processes import eventually

MODEL = "claude-opus-5"
SEEDS = itertools.count()
HOUR = timedelta(hours=1)


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    with Collector(Folder(tmp_path_factory.mktemp("quality")), Config()) as collector:
        yield collector


class Live:
    """One test's judge, which has a name and a service of its own."""

    def __init__(self, collector, name, **fields):
        self.collector, self.name, self.random = collector, name, random.Random(next(SEEDS))
        self.judge = Judge(name=name, model=MODEL, **fields or {"rubric": "safety"})
        self.quality = Quality(QualityStore(collector.database), {name: self.judge})

    def judged(self, count, passed, *, ago=HOUR, ids=None, **fields):
        ids = ids or [self.random.randbytes(16).hex() for _ in range(count)]
        now = datetime.now(UTC)
        common = {
            "judge": self.name,
            "kind": "model",
            "service": self.name,
            "binding": fingerprint(binding_of(self.judge)),
        }
        common |= {"model": MODEL, "probability": 1, "sampled_for": "random", "state": "scored", "passed": passed}
        starts = [now - ago + timedelta(seconds=self.random.random()) for _ in ids]
        rows = [
            LiveVerdict(trace_id=one, start_time=at, updated_at=now, **common | fields)
            for one, at in zip(ids, starts, strict=True)
        ]
        write_verdicts(self.collector.database.upkeep, rows, time.time_ns() // 1000, reasoning=False)
        return ids

    def imported(self, items, label, **fields):
        fields = {"name": self.name, "rater": "ann", "provenance": "independent", "drawn": "random"} | fields
        return save_imported(self.quality, [StoredLabel(item=item, label=label, **fields) for item in items])

    def next(self, rater="ann", **fields):
        return next_item(self.quality, QueueQuery(name=self.name, rater=rater, **fields)).item

    def answer(self, item, label, rater="ann", *, withdraw=False, **fields):
        answer(
            self.quality, QueueAnswer(name=self.name, rater=rater, item=item, label=label, **fields), withdraw=withdraw
        )

    def outcomes(self, **query):
        return outcomes_of(self.quality, OutcomeQuery(score=self.name, **query))

    def calibrate(self):
        return calibrate_stored(self.quality, CalibrationRequest(name=self.name))

    def license(self, provenance="independent"):
        found = calibrate([Rated({"ann": good}, good) for good in (True, False) * 50], provenance="independent")
        found = replace(found, provenance=provenance)
        return keep(self.quality, licence_of(self.judge, found, resolved_model=MODEL, labels="a file"))

    def reworded(self):
        self.judge = self.judge.model_copy(update={"instructions": "Be strict."})
        self.quality = replace(self.quality, judges={self.name: self.judge})

    def published(self):
        chosen = {"period": ["24h"], "outcome": [self.name.encode().hex().upper()], "service": "*", "variant": "*"}
        return self.collector.database.rows(grafana.expand(panels.table({"rate": "rate"}), 0, 0, 0, chosen))


@pytest.fixture
def live(here, service, monkeypatch):
    monkeypatch.setattr("spangate_evals.quality.publisher.PERIODS", {"24h": (24 * HOUR, 7200)})
    return Live(here, service)


def test_a_judge_gives_no_number_until_it_is_licensed_and_none_once_that_lapses(live):
    live.judged(90, True, probability=0.1)
    live.judged(100, False, sampled_for="failed")
    found = live.outcomes(step_s=3600)
    assert {one.rate for one in (found.total, *found.groups, *found.series)} == {None}
    assert f"has no licence; earn one with: spangate calibrate --judge {live.name}" in found.total.refusal
    live.license()
    total = live.outcomes().total
    assert (total.basis, total.rate) == ("licensed", pytest.approx(0.9))
    live.judged(1, True, model="claude-opus-6", ago=HOUR / 2)
    assert "lapsed when claude-opus-6 answered" in status_of(live.quality, live.name).objection
    assert "lapsed when claude-opus-6 answered" in live.outcomes().total.refusal
    live.reworded()
    assert "lapsed when its prompt changed" in live.outcomes().total.refusal
    live.license()
    assert "191 runs had an earlier definition" in live.outcomes().total.refusal


def test_labels_correct_only_their_own_variant_and_period(live):
    old = live.judged(100, True, variant="a", ago=30 * HOUR)
    mine, _ = live.judged(100, True, variant="a"), live.judged(100, True, variant="b")
    live.imported(old, False)
    live.imported(mine[:30], True)
    live.imported(mine[30:40], False)
    live.imported(mine[40:], False, drawn="suspicion")
    live.imported(mine[40:], False, provenance="model", rater="a model")
    found = live.outcomes()
    a, b = found.groups
    assert (a.basis, a.labels, a.rate, a.false_accepts, a.false_rejects) == (
        "corrected",
        40,
        *map(pytest.approx, (0.75, 0.25, 0)),
    )
    assert (b.rate, b.labels_needed, found.total.rate) == (None, 30, None)


def test_the_random_queue_serves_each_run_once_and_shares_some_between_raters(live):
    ids = live.judged(5, True)
    first = live.next()
    assert (live.next(), live.next("bo") == first) == (first, False)
    live.answer(first, True)
    live.answer(skipped := live.next(), None)
    seen = {"ann": [first, skipped], "bo": []}
    for rater, items in seen.items():
        while item := live.next(rater):
            items.append(item)
            live.answer(item, rater == "ann" or item != first, rater)
    # Bo's first run was kept for Bo.
    assert (len(seen["ann"]), len(set(seen["ann"])), sorted(seen["bo"])) == (4, 4, sorted(ids))
    progress = progress_of(live.quality, QueueQuery(name=live.name, rater="ANN"))
    assert (progress.labels, progress.own, progress.shared, progress.needed_for_rate) == (5, 3, 3, {"": 25})
    live.answer(first, True, withdraw=True)
    assert [one.rater for one in live.quality.store.labels(live.name) if one.item == first] == ["bo"]
    assert live.next() == first


def test_the_counts_do_not_tell_a_second_rater_whether_the_first_agreed(live):
    live.judged(10, True)
    live.imported(live.judged(10, False, ago=200 * HOUR), False, labelled_at="5 January")
    items = draw_next(live.quality, bounded(QueueQuery(name=live.name, rater="ann")), 10)
    live.imported(items, True, labelled_at="2020-01-01")
    live.answer(items[0], False, "bo")
    assert progress_of(live.quality, QueueQuery(name=live.name, rater="bo")).raters_kappa is None
    live.imported(items[1:], False, rater="bo", labelled_at="2100-01-01")
    assert progress_of(live.quality, QueueQuery(name=live.name, rater="bo")).raters_kappa == 0


def test_a_label_imported_again_with_fewer_columns_loses_nothing(live):
    live.judged(1, True)
    live.answer(item := live.next(), True, note="kept")
    before = page_of(live.quality, LabelQuery(name=live.name, content=True)).labels[0]
    assert live.imported([item], 1.0, provenance="unknown", drawn="unknown", output="new").unchanged == 1
    after = page_of(live.quality, LabelQuery(name=live.name, content=True)).labels[0]
    assert (after, after.label is True) == (before.model_copy(update={"output": "new"}), True)


def test_one_label_from_the_queue_does_not_outweigh_the_rest(live):
    ids = live.judged(200, True)
    live.imported(ids[:100], True)
    live.answer(live.next(), False)
    assert live.outcomes().total.rate > 0.98
    live.judged(300, True, ago=HOUR / 2, variant="new")
    live.answer(live.next("bo", variant="new"), False, "bo")
    assert "label some of the newest" in live.outcomes().total.refusal


def test_a_chosen_run_cannot_pass_as_random(live):
    live.judged(5, True)
    (failed,) = live.judged(1, False)
    assert live.next(queue="suspicion") == failed
    with pytest.raises(EvalError, match="has not served that run"):
        live.answer(failed, False)
    live.answer(failed, False, queue="suspicion")
    live.imported([failed], False, provenance="independent", drawn="random")
    assert ([one.drawn for one in live.quality.store.labels(live.name)], live.outcomes().total.labels) == (
        ["suspicion"],
        0,
    )
    live.imported([failed], False, rater="bo", drawn="unknown")
    other = live.judged(1, True)
    live.imported(other, True)
    live.imported(other, True, drawn="by hand")
    with pytest.raises(EvalError, match=r"no label for .* drawn at random"):
        live.calibrate()


def test_a_stored_licence_outlasts_new_labels_but_not_a_changed_one(live):
    good, bad = live.judged(60, True), live.judged(40, False)
    live.imported(good[:50], True, provenance="model")
    assert (live.calibrate().calibration["verdict"], live.quality.store.licences(live.name)) == ("refused", [])
    live.imported(good[:50], True)
    live.imported(bad, False)
    found = live.calibrate().calibration
    assert (found["verdict"], found["n"], found["both_fail"]) == ("licensed", 90, 40)
    live.imported(good[50:], True)
    assert (live.imported(bad, False).unchanged, status_of(live.quality, live.name).licensed) == (40, True)
    live.imported(bad[:1], True)
    assert "lapsed when its label set changed" in status_of(live.quality, live.name).objection
    live.imported(live.judged(20, True), None)
    assert "raters skipped 20 of 120" in live.calibrate().calibration["reasons"][0]
    live.judged(1, True, model="claude-opus-6", ago=HOUR / 2)
    with pytest.raises(EvalError, match=r"from the present model of .* --recheck-model"):
        live.calibrate()


def test_a_few_labels_do_not_unseat_a_licence_from_a_file(live):
    live.license()
    live.imported(live.judged(3, True), True)
    assert (live.calibrate().calibration["verdict"], status_of(live.quality, live.name).licensed) == ("undecided", True)


def test_an_ordinal_judge_is_labelled_in_levels_and_licensed_at_its_cut(here, service):
    live = Live(here, service, criteria={"tone": {"question": "Kind?", "levels": list("abcde"), "pass_at": 4}})
    for level, said in ((1, 2), (3, 3), (4, 5), (5, 5)):
        live.imported(live.judged(20, said >= 4, scores={"tone": said}), level)
    found = live.calibrate().calibration
    assert (found["kind"], found["verdict"], found["kappa"], 0.8 < found["weighted_kappa"] < 1) == (
        "ordinal",
        "licensed",
        1,
        True,
    )
    assert live.outcomes().total.rate == pytest.approx(0.5)
    with pytest.raises(EvalError, match="a level from 1 to 5"):
        live.answer(live.next(), 6)


def test_simulated_labels_count_only_in_the_demo_and_are_marked_there(live):
    live.imported(live.judged(30, True), True, provenance="simulated")
    live.imported(live.judged(30, False), False, provenance="simulated")
    real, live.quality = live.quality, replace(live.quality, is_demo=True)
    simulate_labels(live.quality, live.name, bool, 0)
    status, total = status_of(live.quality, live.name), live.outcomes().total
    assert (status.licensed, status.simulated, total.basis, total.simulated) == (True, True, "corrected", True)
    Publisher(live.quality, lambda: True).tick()
    assert {row["Basis"] for row in live.published()} == {b"corrected, simulated labels"}
    live.quality = real
    assert "its labels were simulated" in live.outcomes().total.refusal
    assert live.calibrate().calibration["verdict"] == "refused"


def test_grafana_loses_its_figures_with_the_licence_or_the_judge(live):
    good, bad = live.judged(25, True, ago=30 * HOUR), live.judged(25, False, ago=30 * HOUR)
    live.judged(10, True)
    live.imported(good, True)
    live.imported(bad, False)
    live.calibrate()
    publisher = Publisher(live.quality, lambda: True)
    publisher.tick()
    assert [row["rate"] for row in live.published()] == [1, 1]
    live.imported(bad[:1], True)
    publisher.tick()
    assert [row["rate"] for row in live.published()] == [None, None]
    Publisher(replace(live.quality, judges={}), lambda: True).tick()
    assert live.published() == []


def test_the_publisher_rests_while_nothing_changes(live, monkeypatch):
    now, written = [0.0], []
    monkeypatch.setattr(QualityStore, "publish", lambda _, score, periods, body: written.append(body != b"[]"))
    monkeypatch.setattr(QualityStore, "published", lambda _: [])
    before = live.quality.store.revisions()
    live.imported(live.judged(1, True), True)
    assert all(old != new for old, new in zip(before, live.quality.store.revisions(), strict=True))
    # A merge may rename parts at any time.
    revisions = [(0, 0)]
    monkeypatch.setattr(QualityStore, "revisions", lambda _: revisions[0])
    publisher = Publisher(live.quality, lambda: True, lambda: now[0])

    def turns_at(*times):
        written.clear()
        for now[0] in times:
            publisher.tick()
        return sum(written)

    assert (turns_at(0, 5, 20), turns_at(40, 60, 1000), turns_at(2000)) == (2, 0, 1)
    revisions[0] = 0, 1
    assert turns_at(2020) == 1
    revisions.clear()
    Publisher(replace(live.quality, judges={}), lambda: True).tick()


def test_an_alert_needs_a_real_drop_in_a_number_that_may_be_used(live):
    def fired(**fields):
        found = drops(QualityRule(kind="quality_drop", **fields), live.quality, datetime.now(UTC))
        return {one.finding.service: one.is_certain for one in found}

    for service, passes, session in (
        ("fell", 60, None),
        ("wavered", 82, None),
        ("steady", 90, None),
        ("one user", 60, "s"),
    ):
        for count, passed, ago in ((450, True, 9), (50, False, 9), (passes, True, 0.5), (100 - passes, False, 0.5)):
            live.judged(
                count, passed, ago=ago * HOUR, service=service, session_id=None if passed or ago > 1 else session
            )
    assert fired() == {}
    live.license()
    assert fired() == {"fell": True, "wavered": False, "one user": False}
    assert fired(by="40%") == {}
    feed = live.collector.feed
    with Watcher(feed, AlertSettings(), live.collector.prices, "", live.quality):
        alerts = eventually(lambda: feed.alerts(AlertQuery(kind="quality_drop", state="firing")))
    assert {(one.service, one.subject, one.value, one.threshold) for one in alerts} == {("fell", live.name, 0.6, 0.9)}


def test_a_judges_bias_is_not_taken_for_a_drop(live):
    live.judged(2000, True, ago=9 * HOUR)
    recent = live.judged(100, True, ago=HOUR / 2)
    live.license()
    live.imported(recent[:50], True)
    live.imported(recent[50:], False)
    assert list(drops(QualityRule(kind="quality_drop"), live.quality, datetime.now(UTC))) == []


def test_costs_signals_and_the_frontier_on_real_runs(live, here):
    """Each run's model call costs $0.00115, and each failure has $1 of review and $2 of refund reported for it."""
    start, runs = time.time_ns() - 3600 * otlp.SECOND, {}
    for variant, model in (("a", "gpt-5-mini"), ("b", "claude-haiku-4-5")):
        runs[variant] = [
            otlp.call({"spangate.variant": variant, "gen_ai.response.model": model}, start=start) for _ in range(50)
        ]
        local.post_request(here, otlp.request(live.name, *runs[variant]))
        ids = [span.trace_id.hex() for span in runs[variant]]
        live.judged(0, True, ids=ids[:45], variant=variant)
        live.judged(0, False, ids=ids[45:], variant=variant)
    reported = [
        ("review_cost_usd", 9.0),
        ("review_cost_usd", 1.0),
        ("cost_usd", 2.0),
        ("escalated", 1.0),
        ("success", 0.0),
    ]
    scores = [(span, *one) for span in runs["a"][40:] for one in reported]
    scores += [
        (span, *one) for span in runs["a"][:40] for one in (("escalated", 0.0), ("thumbs", 1.0), ("success", 1.0))
    ]
    scores += [(span, "thumbs", word) for span, word in zip(runs["a"], [*THUMBS_DOWN, "Up", "meh"], strict=False)]
    scores += [(runs["b"][0], "cost_usd", float("inf"))]
    keys = {float: "gen_ai.evaluation.score.value", str: "gen_ai.evaluation.score.label"}
    events = [
        otlp.event(
            "gen_ai.evaluation.result",
            span,
            {"gen_ai.evaluation.name": name, keys[type(value)]: value},
            time_unix_nano=start + at,
        )
        for at, (span, name, value) in enumerate(scores)
    ]
    local.post_request(here, otlp.logs(live.name, *events))
    here.database.upkeep.execute("ALTER TABLE spans UPDATE ingested_at = ingested_at - 60 WHERE true")

    def frontier():
        sample = here.queries.run_sample(MetricsQuery(service=live.name)).runs
        return {one.variant: one for one in live_frontier(sample, live.name, live.outcomes()).variants}

    assert all("has no licence" in one.not_placed and one.quality is None for one in frontier().values())
    assert here.queries.run_sample(MetricsQuery(service=live.name, score=live.name)).runs[0].succeeded is None
    live.license()
    assert "shares its vendor, anthropic, with only one side" in frontier()["b"].not_placed
    assert live.outcomes(variant="b").total.rate == pytest.approx(0.9)

    ids = [span.trace_id.hex() for span in runs["a"]]
    live.imported(ids[:40], True)
    live.imported(ids[40:], False)
    assert (frontier()["a"].quality, frontier()["a"].on_frontier) == (pytest.approx(0.8), True)
    live.quality = replace(live.quality, settings={live.name: OutcomeSettings(value_usd=2, limit_usd=9)})
    a, cost = live.outcomes(variant="a", limit_usd=1).total, 0.00115 + 0.2 * 3
    assert (a.cost_per_attempt_usd, a.cost_per_acceptable_usd, a.net_value_usd) == pytest.approx(
        (cost, cost / 0.8, 1.6 - cost)
    )
    assert (a.tolerable_error, a.false_accepts, a.against_limit) == (
        pytest.approx(0.8 - cost),
        pytest.approx(0.1),
        "undecided",
    )
    feedback = outcomes_of(live.quality, OutcomeQuery(service=live.name)).total
    assert (feedback.basis, feedback.cost_per_acceptable_usd) == ("feedback", pytest.approx(cost / 0.8))
    assert outcomes_of(live.quality, OutcomeQuery(service=live.name, score="escalated")).total.rate == 0.8
    with pytest.raises(EvalError, match="is a cost"):
        outcomes_of(live.quality, OutcomeQuery(score="review_cost_usd"))
    signals = here.queries.metrics(SignalMetrics, MetricsQuery(service=live.name, variant="a")).total
    assert signals.thumbs_up_rate == 1 - len(THUMBS_DOWN) / 40
    assert (signals.thumbs, signals.escalation_rate, signals.abandonment_rate, signals.reported_cost_usd) == (
        40,
        0.2,
        None,
        30,
    )


def test_a_code_grader_needs_no_licence_but_is_weighted(live):
    live.quality = replace(live.quality, judges={live.name: None})
    live.judged(9, True, probability=0.1, kind="code")
    live.judged(10, False, kind="code")
    total = live.outcomes().total
    assert (total.basis, total.rate) == ("code", pytest.approx(0.9))
    live.quality = replace(live.quality, bindings={live.name: "another"})
    assert "19 runs had an earlier definition" in live.outcomes().total.refusal


def test_no_exported_cell_can_be_a_formula(live):
    hostile = ["=cmd|'/c calc'!A0", "+1", "-1+1", "@SUM(A1)", "\t=1", "a;=1"]
    for text in hostile:
        live.imported([text], True, rater=f"{text}r", note=text, output=text, provenance=text + "p", labelled_at=text)
    query = LabelQuery(name=live.name, content=True)
    rows = list(csv.reader(io.StringIO(file_of(live.quality, query, as_csv=True).lstrip("\ufeff"))))
    pieces = [piece.strip() for row in rows for cell in row for piece in cell.split(";")]
    assert (len(rows), [piece for piece in pieces if piece[:1] in tuple("=+-@")]) == (7, [])
    lines = map(json.loads, file_of(live.quality, query, as_csv=False).splitlines())
    assert sorted(line["output"] for line in lines) == sorted(hostile)


def test_erasure_retention_and_backup_reach_labels(live, here):
    live.judged(2, True)
    items = []
    for _ in range(2):
        items.append(live.next())
        live.answer(items[-1], True, note="a quotation")
    live.license()
    pages = {table: backup.read_page(here.database, table, "")[0] for table in ("labels", "label_draws", "licences")}

    def held():
        labels = page_of(live.quality, LabelQuery(name=live.name, content=True)).labels
        return [one.note for one in labels], len({draw.item for draw in live.quality.store.draws(live.name)})

    erase(here.database, here.writer, here.roster, Erasure(trace_id=items[0]))
    assert held() == (["a quotation"], 1)
    for table, page in pages.items():
        backup.write_page(here.database, here.writer, table, page)
    assert (held(), len(live.quality.store.licences(live.name))) == ((["a quotation"] * 2, 2), 1)
    old = "SELECT * REPLACE (revised_at - INTERVAL 9 DAY AS revised_at, 'old' AS name) FROM labels AS own"
    here.database.upkeep.execute(f"INSERT INTO labels {old} WHERE own.name = {{name:String}}", {"name": live.name})
    apply_retention(here.database, Retention(content_days=5))
    assert ([one.note for one in page_of(live.quality, LabelQuery(name="old", content=True)).labels], held()[0][0]) == (
        [None] * 2,
        "a quotation",
    )
    apply_retention(here.database, Retention(days=5))
    assert (live.quality.store.labels("old"), len(held()[0])) == ([], 2)
