"""A collector in this process, on which a run is finished after a moment."""

import json
import time
from contextlib import contextmanager

import pytest

from spangate.models import Period, SignalSettings, VerdictQuery
from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.online.judging import Judging
from spangate_collector.store.location import Folder
from spangate_collector.upkeep import worker as upkeep
from spangate_evals.online import Online, backoff, reading_config, runner, worker
from spangate_evals.online.settings import online_judge
from tests.support.judging import judging
from tests.support.local import post_request
from tests.support.model_server import ModelServer
from tests.support.otlp import event, logs, request, span
from tests.support.processes import eventually

QUIET_SECONDS = 0.05


def run(answer="A good answer.", attributes=None, *, ask="Where is my order?", **options):
    content = {"spangate.agent.arguments": json.dumps({"question": ask}), "spangate.agent.result": json.dumps(answer)}
    if answer is None:
        del content["spangate.agent.result"]
    return span("support", {"gen_ai.operation.name": "invoke_agent", **content, **(attributes or {})}, **options)


def score(about, name, value):
    given = {"gen_ai.evaluation.score." + ("label" if isinstance(value, str) else "value"): value}
    attributes = {"gen_ai.evaluation.name": name, **given}
    return event("gen_ai.evaluation.result", about, attributes, time_unix_nano=time.time_ns())


class Live:
    """One test's service and judge have the same name."""

    def __init__(self, collector, name, model, home):
        self.collector, self.name, self.model, self.home = collector, name, model, home

    def judge(self, definition=None, **terms):
        own = {"rubric": "completeness", "model": "claude-haiku-4-5", "base_url": self.model.url}
        return self.grader(judge=own | (definition or {}), **terms)

    def grader(self, **entry):
        with reading_config(self.home):
            return online_judge({"name": self.name, "sample": 1, "where": {"service": self.name}, **entry})

    def open(self, *judges, signals=None):
        settings = None if signals is None else SignalSettings(**signals)
        self.judging = Judging(self.collector, [one.described() for one in judges], settings, QUIET_SECONDS)
        return self.judging

    @contextmanager
    def running(self, *judges):
        with Online(self.open(*judges), judges, self.collector.prices):
            yield

    def step(self, wait=QUIET_SECONDS):
        """Draws what has been sent, and judges nothing."""
        time.sleep(wait)
        for step in self.judging.steps:
            while step(self.collector.roster.settled_us()):
                pass

    def send(self, *spans):
        assert post_request(self.collector, request(self.name, *spans)).status_code == 200

    def feedback(self, *scores):
        assert post_request(self.collector, logs(self.name, *scores)).status_code == 200

    def verdicts(self, judge=None):
        found = self.collector.queries.verdicts(VerdictQuery(judge=judge or self.name, limit=1000)).verdicts
        return {bytes.fromhex(one.trace_id): one for one in found}

    def settled(self, count, judge=None):
        def is_done():
            time.sleep(0.08)
            found = self.verdicts(judge)
            return len(found) == count and all(one.state != "waiting" for one in found.values()) and found

        return eventually(is_done)

    def report(self):
        return self.judging.judge(self.name, Period(service=self.name))


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(upkeep, "BILLING_SECONDS", 0.05)
        with Collector(Folder(tmp_path_factory.mktemp("online")), Config()) as collector:
            patch.undo()
            yield collector


@pytest.fixture
def live(in_process, service, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(runner, "REST", 0)
    monkeypatch.setattr(backoff, "FIRST_PAUSE_SECONDS", 0.005)
    monkeypatch.setattr(backoff, "LONGEST_PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(worker, "_TURN_SECONDS", 0.02)
    with ModelServer(judging) as model:
        yield Live(in_process, service, model, tmp_path)
