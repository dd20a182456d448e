"""Following production runs in the order in which they finish."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from spangate.models import FinishedQuery
from spangate_collector.queries import finished
from tests.support import otlp
from tests.support.local import post, post_request
from tests.support.processes import eventually

HOUR_NS = 3600 * otlp.SECOND


def ids(page):
    return [run.trace_id for run in page.runs]


def test_each_run_is_given_once_it_is_finished_however_late_it_arrives(api, service):
    first, trial = otlp.call(), otlp.call({"spangate.source": "offline"})
    unfinished = otlp.span()
    otlp.send(api.url, service, first, trial, otlp.call(parent=unfinished))
    otlp.send(api.url, f"{service}-other", otlp.call())
    early = api.finished_runs(service=service, quiet_s=600)
    assert (early.runs, early.is_settling) == ([], True)
    page = eventually(lambda: (page := api.finished_runs(service=service, quiet_s=0)).runs and page)
    assert ids(page) == [first.trace_id.hex()]

    late = otlp.call(start=time.time_ns() - 5 * HOUR_NS)
    otlp.send(api.url, service, late, unfinished)
    later = eventually(lambda: api.finished_runs(service=service, quiet_s=0, cursor=page.cursor).runs)
    assert [run.trace_id for run in later] == [late.trace_id.hex(), unfinished.trace_id.hex()]

    edge = datetime.now(UTC) - timedelta(hours=1)
    assert ids(api.finished_runs(service=service, quiet_s=0, until=edge)) == [late.trace_id.hex()]
    assert len(api.finished_runs(service=service, quiet_s=0, since=edge).runs) == 2


@pytest.mark.any_store
def test_small_pages_miss_no_run_and_repeat_none(local, monkeypatch):
    monkeypatch.setattr(finished, "PAGE_SPANS", 2)
    tops, caller = [otlp.span() for _ in range(4)], otlp.span()
    topless, called = otlp.call(parent=otlp.span()), otlp.call(parent=caller)
    for top in tops:
        post(local, otlp.call(parent=top), top)
    post(local, topless, called)
    post_request(local, otlp.request("another service", caller))
    now, given, cursor, pages = time.time_ns() // 1000, [], 0, 0
    for settled_us, expected in ((now + 10**7, [*tops, called]), (now + 2 * HOUR_NS // 1000, [*tops, called, topless])):
        has_more = True
        while has_more:
            page = finished.read_finished(local.database, settled_us, FinishedQuery(service="shop", cursor=cursor))
            given, cursor, has_more, pages = given + ids(page), page.cursor, page.has_more, pages + 1
        assert given == [span.trace_id.hex() for span in expected]
    assert pages > 4
