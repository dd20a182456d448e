"""How much of the time judging may take, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from spangate_evals.online import store


@pytest.mark.parametrize(("spans_a_second", "cores", "rest"), [(100, 0.1, 0), (2000, 0.2, 4), (20_000, 0.9, 50)])
def test_the_busier_ingest_is_the_longer_judging_rests(monkeypatch, spans_a_second, cores, rest):
    clock = SimpleNamespace(now=0.0)

    def wait(seconds):
        clock.now += seconds

    times = SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: clock.now * cores)
    monkeypatch.setattr(store, "time", times)
    pace = store.Pace(SimpleNamespace(accepted=lambda: clock.now * spans_a_second), SimpleNamespace(wait=wait))
    for _ in range(2):
        with pace.working():
            wait(1)
    assert clock.now == 2 + rest
