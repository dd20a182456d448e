"""A/B assignment: who gets what, and which runs carry the stamp."""

import asyncio
import json
import math
import queue
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import chi2_contingency, chisquare

import spangate
from spangate._tracing.scope import ACTIVE, NOWHERE, current
from spangate.recording import Recording
from tests.support.providers import CLAUDE, claude, message

HALVES = {"a": 1, "b": 1}
UNITS = range(4000)


@pytest.fixture(autouse=True)
def clean_scope():
    token = ACTIVE.set(NOWHERE)
    yield
    ACTIVE.reset(token)


@pytest.fixture
def variants(sink):
    """Gives each span's variant, by the last word of its name."""
    spangate.init(sink.url)

    def read():
        assert spangate.flush(10)
        return {span.proto.name.split()[-1]: span.attributes.get("spangate.variant") for span in sink.spans}

    return read


def assigned(experiment="x", weights=HALVES, **options):
    return [spangate.assign(experiment, unit=unit, weights=weights, **options) for unit in UNITS]


def only(variant, experiment="x"):
    return spangate.assign(experiment, unit="ann", weights={variant: 1})


def run(name):
    with spangate.agent(name):
        pass


def test_the_answer_never_changes():
    """Users' experiments are running on these values."""
    assert "".join(assigned()[:40]) == "bababbbbabbbbbbbabaaabaaabbbaaababbbbbab"
    assert assigned(weights={"b": 50, "a": 50.0}) == assigned()
    for same in ((7, "7", np.int64(7)), (uuid.UUID(int=5), str(uuid.UUID(int=5)))):
        assert len({tuple(spangate.assign(f"e{n}", unit=one, weights=HALVES) for n in range(20)) for one in same}) == 1


def test_it_follows_the_weights_and_draws_afresh_for_each_experiment_and_salt():
    counts = Counter(assigned(weights={"a": 7, "b": 2, "c": 1, "off": 0}))
    assert chisquare([counts[name] for name in "abc"], [2800, 800, 400]).pvalue > 0.01
    for other in (assigned("y"), assigned(salt="again")):
        table = Counter(zip(assigned(), other, strict=True))
        assert chi2_contingency([[table[one, two] for two in "ab"] for one in "ab"]).pvalue > 0.01


def test_a_ramp_moves_units_only_into_the_variant_that_grew():
    before, after = (assigned(weights={"a": 45, "new": new, "c": 45}) for new in (10, 30))
    assert {now for was, now in zip(before, after, strict=True) if was != now} == {"new"}


@pytest.mark.parametrize(
    ("given", "said"),
    [
        *(({"unit": unit}, "unit") for unit in (None, "", " ", True, 1.5, object(), b"x")),
        *(({"weights": {"a": weight, "b": 1}}, "weight of 'a'") for weight in (-1, math.nan, math.inf, "1", None)),
        ({"weights": {"a": 0}}, "above 0"),
        ({"weights": {}}, "1 to 10"),
        ({"weights": ["a", "b"]}, "mapping"),
        ({"weights": {1: 1}}, "variant"),
        ({"experiment": "a\nb"}, "printable"),
        ({"salt": 1}, "salt"),
    ],
)
def test_a_mistake_is_named(given, said):
    with pytest.raises((TypeError, ValueError), match=said):
        spangate.assign(**{"experiment": "x", "unit": "ann", "weights": HALVES} | given)
    assert current() is NOWHERE


def test_inside_a_run_it_stamps_the_whole_run_and_no_other(variants, sink):
    with spangate.context(tags="shared"):
        with spangate.agent("top"):
            with spangate.tool("choosing"):
                variant = spangate.assign("x", unit="ann@example.com", weights={"a": 3, "b": 1})
            run("later")
        run("next")
    assert variants() == {"top": variant, "choosing": variant, "later": variant, "next": None}
    name, said, _, weights, _ = json.loads(sink.spans[0].attributes["spangate.experiment.x"])
    assert (name, said, weights) == ("x", variant, {"a": 0.75, "b": 0.25})
    assert b"ann@" not in sink.wire


def test_before_a_run_it_stamps_that_run_and_what_prepares_it(variants):
    def choose():
        only("a")
        return only("big", "y")

    choose()
    with spangate.retrieval("search"):
        pass
    run("first")
    run("second")
    with spangate.context(variant=only("b")):
        run("third")
        run("fourth")
    run("fifth")
    assert variants() == {
        "search": "a+big",
        "first": "a+big",
        "second": None,
        "third": "b",
        "fourth": "b",
        "fifth": None,
    }


def test_in_a_users_block_it_lasts_to_the_end_of_the_block(variants):
    with spangate.context(user_id="ann"):
        only("a")
        run("first")
        run("second")
    assert current() is NOWHERE
    run("after")
    assert variants() == {"first": "a", "second": "a", "after": None}


def serve_in_a_loop(requests):
    waiting = queue.SimpleQueue()

    def loop():
        for request in iter(waiting.get, None):
            request()

    for request in (*requests, None):
        waiting.put(request)
    (thread := threading.Thread(target=loop)).start()
    thread.join()


def serve_in_a_pool(requests):
    with ThreadPoolExecutor(1) as pool:
        for request in requests:
            pool.submit(request).result()


def serve_in_turn(requests):
    async def handle(request):
        await asyncio.sleep(0)
        request()

    async def loop():
        for request in requests:
            await handle(request)

    asyncio.run(loop())


@pytest.mark.parametrize("serve", [serve_in_a_loop, serve_in_a_pool, serve_in_turn])
def test_it_never_reaches_the_next_request(variants, serve):
    client = claude(message())
    serve(
        [
            lambda: (only("a"), run("assigned")),
            lambda: run("next"),
            lambda: only("returned-early"),
            lambda: run("after-early"),
            lambda: (only("b"), client.messages.create(**CLAUDE), client.messages.create(**CLAUDE)),
            lambda: run("after-calls"),
        ]
    )
    found = variants()
    assert [found.pop(name) for name in ("assigned", "next", "after-early", "after-calls")] == ["a", None, None, None]
    assert list(found.values()) == ["b"]


def for_each(requests):
    for name, variant, is_answered in requests:
        if variant:
            only(variant)
        if not is_answered:
            continue
        run(name)


def while_any(requests):
    waiting = iter(requests)
    while request := next(waiting, None):
        try:
            if request[1]:
                only(request[1])
            if not request[2]:
                raise LookupError
            run(request[0])
        except LookupError:
            pass


def async_for_each(requests):
    async def arriving():
        for request in requests:
            yield request

    async def consume():
        async for name, variant, is_answered in arriving():
            if variant:
                only(variant)
            await asyncio.sleep(0)
            if is_answered:
                run(name)

    asyncio.run(consume())


@pytest.mark.parametrize("serve", [for_each, while_any, async_for_each])
def test_a_request_that_ends_early_in_the_body_of_a_loop_leaves_nothing(variants, serve):
    serve([("", "a", False), ("next", None, True), ("", "a", False), ("own", "b", True), ("last", None, True)])
    assert variants() == {"next": None, "own": "b", "last": None}


def test_loops_that_are_not_over_requests_keep_the_stamp(variants):
    for name in ("first", "second"):
        for experiment in "xyz":
            if experiment != "z":
                only(name, experiment)
        for attempt in range(2):
            if attempt:
                name = name.upper()
                run(name)
    assert variants() == {"FIRST": "first+first", "SECOND": "second+second"}


def test_units_that_are_assigned_together_stamp_only_the_tasks_that_each_starts(variants):
    def choose(unit):
        return spangate.assign("x", unit=unit, weights={unit: 1})

    async def answer(name):
        run(name)

    async def gathered():
        await asyncio.gather(*[answer(choose(unit)) for unit in "cd"])

    async def started():
        await asyncio.gather(*[asyncio.create_task(answer(unit)) for unit in "-ef-g" if choose(unit) != "-"])

    for unit in [choose(unit) for unit in "ab"]:
        run(unit)
    asyncio.run(gathered())
    asyncio.run(started())
    assert variants() == dict.fromkeys("abcd") | {unit: unit for unit in "efg"}


def test_tasks_keep_their_own_and_may_start_after_the_block(variants):
    async def answer(name):
        await asyncio.sleep(0)
        run(name)

    async def request(name):
        with spangate.context(user_id=name):
            only(name)
            task = asyncio.create_task(answer(f"late-{name}"))
        only(name)
        await asyncio.gather(task, answer(name))

    async def main():
        await asyncio.gather(request("a"), request("b"))

    asyncio.run(main())
    assert variants() == {"a": "a", "b": "b", "late-a": "a", "late-b": "b"}


def test_it_is_handed_off_and_leaves_a_trials_variant_alone(variants, sink):
    with spangate.agent("front"):
        only("a")
        parent = spangate.handoff()
    with spangate.context(parent=parent):
        run("back")
    trial = Recording("trial", {"spangate.source": "offline"}, variant="own")
    with trial.entered():
        assert only("b") == "b"
    trial.end("done")
    assert variants() == {"front": "a", "back": "a", "trial": "own"}
    assert ["spangate.experiment.x" in span.attributes for span in sink.spans] == [True, True, False]
