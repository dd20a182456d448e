"""Launches and experiments in the store: saved once, read back whole, and gone with the run that they are about."""

import json
import subprocess
import sys
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

import spangate
from spangate.launches import (
    Detail,
    ExperimentQuery,
    LaunchStore,
    PairQuery,
    RunVerdict,
    Step,
    marks_of,
    pair_events,
    preference_event,
)
from spangate.models import LiveVerdict, Period
from spangate_collector.app import Collector
from spangate_collector.config import Config, Retention
from spangate_collector.queries import experiments
from spangate_collector.queries.verdicts import write_verdicts
from spangate_collector.store.location import Folder
from spangate_collector.upkeep.retention import apply_retention
from spangate_dashboards.grafana.launches import launches_dashboard
from tests.support import grafana
from tests.support.launches import START, launch_of, pair_of, side
from tests.support.local import all_content, client_of, count, post, post_request
from tests.support.otlp import PROTOBUF, call, event, logs, span
from tests.support.processes import ROOT, TOKENS


def test_pairs_are_saved_once_and_the_later_stands(api, service):
    store, launch = LaunchStore(api), launch_of(service, candidate="o'brien \\ {x}")
    assert (store.launch(launch.id), store.finished(launch.id), store.launch("no id")) == (None, {}, None)
    detail = Detail(arguments={"order": 7, "key": "sk-ant-api03-" + "a1B2" * 20})
    steps = [Step(span_id="01", same_tools=True, same_arguments=False)]
    pairs = [pair_of(0, steps=steps), pair_of(1, "missing"), pair_of(2, "diverged", reason="refund", detail=detail)]
    for _ in range(2):
        store.save(launch, pairs)
    assert store.launch(launch.id).pairs == [pair.model_copy(update={"detail": None}) for pair in pairs]
    assert store.finished(launch.id) == {pairs[0].trace_id: "completed", pairs[2].trace_id: "diverged"}

    store.save(launch, [pair_of(1)])
    store.save(launch, pairs)
    second = {"since": START + timedelta(seconds=1), "until": START + timedelta(seconds=2)}
    assert store.finished(launch.id, **second) == {pairs[1].trace_id: "completed"}
    (tally,) = store.launches(service=service).launches
    assert (tally.launch, tally.counts, tally.spend_usd) == (
        launch,
        {"completed": 2, "diverged": 1},
        pytest.approx(0.03),
    )
    (read,) = store.launch(launch.id, trace_id=pairs[2].trace_id).pairs
    assert read.detail.arguments["order"] == 7
    assert "a1B2" not in read.detail.arguments["key"]
    assert api.usage(service=service).totals.spans == 0


def test_a_worker_needs_no_admin_token(guarded, service):
    reader, writer = (spangate.Client(guarded.url, TOKENS[role]) for role in ("read", "ingest"))
    launch = launch_of(service)
    LaunchStore(reader, writer).save(launch, [pair_of(0)])
    assert len(LaunchStore(reader).finished(launch.id)) == 1
    with pytest.raises(spangate.ClientError, match="token for ingest"):
        LaunchStore(reader).save(launch, [pair_of(1)])


def shadowed(local, launch, name, start):
    labels = {"user.id": name, "gen_ai.conversation.id": name}
    run = call(labels | assigned("x", "a", 1), ask=f"{name} asked", start=int(start.timestamp()) * 10**9)
    shadow, grading = (
        call(marks_of(launch, run.trace_id.hex(), source), ask=f"{name} {source}") for source in ("shadow", "grading")
    )
    post(local, run, shadow, grading)
    pair = pair_of(
        0,
        trace_id=run.trace_id.hex(),
        started_at=start,
        candidate=side(trace_id=shadow.trace_id.hex()),
        detail=Detail(reasoning=f"{name} judged"),
    )
    for request in (pair_events(launch, [pair]), preference_event(launch, pair, "tie")):
        assert client_of(local).post("/v1/logs", content=request, headers=PROTOBUF).status_code == 200
    return pair


def test_erasure_and_retention_reach_pairs_and_shadows(local):
    launch, old = launch_of(), datetime.now(UTC) - timedelta(days=10)
    pairs = {name: shadowed(local, launch, name, START) for name in ("ann", "bob")}
    kept = shadowed(local, launch, "cy", old)
    for erasure in ({"user_id": "ann"}, {"trace_id": pairs["bob"].trace_id}):
        assert client_of(local).post("/api/erase", json=erasure).json()["traces"] == 3
    assert (count(local, "spans"), count(local, "events")) == (3, 2)
    assert [name for name in (b"ann", b"bob", b"cy") if name in all_content(local)] == [b"cy"]

    apply_retention(local.database, Retention(content_days=7))
    (read,) = local.queries.launches.one(launch.id, PairQuery(trace_id=kept.trace_id)).pairs
    assert read == kept.model_copy(update={"detail": None, "preferred": "tie"})
    assert len(local.queries.launches.experiment(ExperimentQuery(name="x")).runs) == 1
    apply_retention(local.database, Retention(days=7))
    assert local.queries.launches.all(Period()).launches == []


def assigned(name, variant, unit):
    entry = json.dumps([name, variant, f"u{unit:016x}", {"a": 0.5, "b": 0.5}, ""], separators=(",", ":"))
    return {"spangate.variant": variant, f"spangate.experiment.{name}": entry}


def score(about, name, value, later=0):
    key = "gen_ai.evaluation.score." + ("label" if isinstance(value, str) else "value")
    moment = about.start_time_unix_nano + later
    return event("gen_ai.evaluation.result", about, {"gen_ai.evaluation.name": name, key: value}, time_unix_nano=moment)


@pytest.mark.any_store
def test_an_experiments_runs_come_with_their_figures_scores_and_verdicts(local, monkeypatch):
    top = span("agent", assigned("x", "a", 1), status={"code": 2})
    before = call({"gen_ai.response.finish_reasons": ["length"]}, parent=top, seconds=2)
    orphan = call(assigned("x", "b", 2) | {"gen_ai.response.model": "unpriced"}, parent=span())
    strays = [
        call(assigned("x", "a", 3) | {"spangate.source": "shadow"}),
        call(assigned("xy", "a", 4)),
        call({"spangate.variant": "a", "spangate.experiment.x": '["x",{"not": "ours"'}),
    ]
    post(local, top, before, orphan, *strays)
    scores = (
        score(top, "success", 1.0),
        score(top, "success", 0.0, 1),
        score(top, "thumbs", "Down"),
        score(top, "n", "x"),
    )
    post_request(local, logs("shop", *scores))
    started = datetime.fromtimestamp(top.start_time_unix_nano / 1e9, UTC)
    verdict = {"judge": "j", "binding": "b", "model": "m", "probability": 0.5, "passed": True}
    rest = {"kind": "model", "service": "shop", "sampled_for": "random", "state": "scored", "start_time": started}
    write_verdicts(
        local.database.upkeep,
        [LiveVerdict(trace_id=top.trace_id.hex(), **verdict, **rest, updated_at=started)],
        1,
        reasoning=False,
    )

    first, second = local.queries.launches.experiment(ExperimentQuery(name="x")).runs
    assert (first.cost_usd, first.model_s, first.truncated, first.errored, first.is_finished) == (
        0.00115,
        2,
        *[True] * 3,
    )
    assert (first.scores, first.stamps) == ({"success": 0, "thumbs": 0}, {"model": ["gpt-5-mini"]})
    assert first.verdicts == [RunVerdict(is_code=False, **verdict)]
    assert (second.cost_usd, second.is_finished, second.assignments[0].variant) == (None, False, "b")
    listed = local.queries.launches.experiments(Period()).experiments
    assert {one.name: (one.variants, one.runs) for one in listed} == {"x": (["a", "b"], 2), "xy": (["a"], 1)}
    assert local.queries.launches.experiment(ExperimentQuery(name="x", service="other")) is None

    monkeypatch.setattr(experiments, "MAX_RUNS", 100)
    post(local, *(span("agent", assigned("big", "a", n // 4)) for n in range(400)))
    big = local.queries.launches.experiment(ExperimentQuery(name="big"))
    assert (big.sampled, set(Counter(run.assignments[0].unit for run in big.runs).values())) == (0.25, {4})


def test_grafanas_user_can_run_the_dashboard_and_reads_no_content(tmp_path):
    launch = launch_of()
    with Collector(Folder(tmp_path), Config()) as local:
        shadowed(local, launch, "ann", START)
        pairs = [pair_of(1, "diverged", reason="refund"), pair_of(2, candidate=side(matched_cost_usd=0.002))]
        client_of(local).post("/v1/logs", content=pair_events(launch, pairs), headers=PROTOBUF)
        (tally,) = local.queries.launches.all(Period()).launches
    dashboard, now = launches_dashboard("http://pages"), int(time.time())
    variables = grafana.defaults_of(dashboard) | {"service": [b"shop".hex().upper()]}
    panels = [one["targets"][0]["rawSql"] for one in dashboard["panels"]]
    queries = [
        grafana.expand(sql, now - 86400, now + 5, 3600, variables) for sql in (*panels, "SELECT attributes FROM events")
    ]
    command = [sys.executable, "-m", "tests.support.reader", tmp_path]
    given = "\n".join(map(json.dumps, queries))
    answers = subprocess.run(command, cwd=ROOT, input=given, capture_output=True, text=True).stdout.splitlines()
    (shadow,), endings, (cause,), (arm,), events = (json.loads(one).get("data") or pytest.fail(one) for one in answers)
    assert (shadow["Completed"], shadow["Diverged"], cause["At, or why"], arm["Units"]) == (2, 1, "refund", 1)
    assert shadow["Candidate, a run (USD)"] == tally.candidate_cost_usd == pytest.approx(0.006)
    assert sum(row["Runs"] for row in endings) == 3
    assert "ann judged" not in str(events)
