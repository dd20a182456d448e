"""How much of the time judging may take, on a clock that the test moves."""

import threading
from types import SimpleNamespace

import pytest

from spangate_evals.online import pace


@pytest.mark.parametrize(("spans_a_second", "cores", "rest"), [(100, 0.1, 0), (2000, 0.2, 4), (20_000, 0.9, 50)])
def test_the_busier_ingest_is_the_longer_judging_rests(monkeypatch, spans_a_second, cores, rest):
    clock = SimpleNamespace(now=0.0)

    def wait(seconds):
        clock.now += seconds

    times = SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: clock.now * cores)
    monkeypatch.setattr(pace, "time", times)
    paced = pace.Pace(SimpleNamespace(accepted=lambda: clock.now * spans_a_second), SimpleNamespace(wait=wait))
    for _ in range(2):
        with paced.working():
            wait(1)
    assert clock.now == 2 + rest


def test_a_judge_waits_for_no_other_work_while_ingest_is_quiet():
    paced, has_worked = pace.Pace(SimpleNamespace(accepted=lambda: 0), threading.Event()), threading.Event()

    def work():
        with paced.working():
            has_worked.set()

    with paced.working():
        threading.Thread(target=work, daemon=True).start()
        assert has_worked.wait(30)
