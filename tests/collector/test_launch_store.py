"""Pairs in the store: saved once, read back whole, and gone with the run that they are about."""

from datetime import UTC, datetime, timedelta

import pytest

import spangate
from spangate.launches import Detail, LaunchStore, PairQuery, Step, marks_of, pair_events, preference_event
from spangate.models import Period
from spangate_collector.config import Retention
from spangate_collector.upkeep.retention import apply_retention
from tests.support.launches import START, launch_of, pair_of, side
from tests.support.local import all_content, client_of, count, post
from tests.support.otlp import PROTOBUF, call
from tests.support.processes import TOKENS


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
    run = call(labels, ask=f"{name} asked", start=int(start.timestamp()) * 10**9)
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
    apply_retention(local.database, Retention(days=7))
    assert local.queries.launches.all(Period()).launches == []
