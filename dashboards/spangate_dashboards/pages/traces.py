"""The trace list, a trace and a session."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, get_args

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from pydantic import ValidationError

from spangate.finish import Finish
from spangate.mistakes import first_mistake
from spangate.models import CallMetrics, MetricsQuery, Point, RunMetrics, Span, TraceQuery, VerdictQuery
from spangate_dashboards.pages.alerts import firing_alerts
from spangate_dashboards.pages.filters import PERIODS, given_in, query_of, with_period
from spangate_dashboards.pages.reader import Reader, read_each
from spangate_dashboards.pages.rendering import Missing, connect_page, render
from spangate_dashboards.waterfall import Row, last_call_under, waterfall

_SUMMED_BY = {"service", "model", "variant", "period", "sort"}
"""The list's filters that the metrics have too, and its order."""
_ON_THEIR_WAY = "If it has only just run, its spans may still be on their way."


def add_routes(router: APIRouter, reader: Reader) -> None:
    @router.get("/")
    def trace_list(request: Request) -> HTMLResponse:
        facets = reader.facets()
        if not facets.services:
            return connect_page(request)
        given = given_in(request)
        form: dict[str, Any] = {"given": given, "facets": facets, "periods": PERIODS, "finishes": get_args(Finish)}
        try:
            query = query_of(TraceQuery, given)
        except ValidationError as error:
            return render(request, "traces.html", 400, page=None, mistake=first_mistake(error), **form)
        shown = {"firing": firing_alerts(reader, query.service), "has_summary": given.keys() <= _SUMMED_BY}
        return render(request, "traces.html", page=reader.traces(query), **shown, **form)

    @router.get("/summary")
    def summary(request: Request) -> HTMLResponse:
        """The figures above the list. They are fetched apart, so that the list never waits for them."""
        given = with_period(given_in(request), reader.facets().last_span)
        query = query_of(MetricsQuery, given)
        kinds: list[type[Point]] = [RunMetrics, CallMetrics]
        runs, calls = read_each(lambda kind: reader.metrics(kind, query).total, kinds)
        return render(request, "summary.html", runs=runs, calls=calls, given=given, periods=PERIODS)

    @router.get("/traces/{trace_id}")
    def trace_view(request: Request, trace_id: str, span: str = "", part: str = "", finish: str = "") -> HTMLResponse:
        """With `part=span`, only the panel for one span. `finish` selects the innermost span that ended so."""
        if part == "span" and (alone := reader.span(trace_id, span)) and alone.kind != "agent":
            return render(request, "span.html", span=alone, conversation=None)
        trace = reader.trace(trace_id, content=False)
        if trace is None:
            raise Missing("There is no trace with that id", _ON_THEIR_WAY)
        rows = waterfall(trace)
        selected = _selected(rows, span.lower(), finish)
        last_call = last_call_under(selected, trace) if selected.kind == "agent" else None
        judged = VerdictQuery(trace_id=trace.trace_id, since=trace.start_time - timedelta(days=1))
        reads: dict[str, Callable[[], Any]] = {
            "span": lambda: reader.span(trace_id, selected.span_id),
            "conversation": lambda: last_call and reader.span(trace_id, last_call.span_id),
            "verdicts": lambda: reader.verdicts(judged).verdicts,
        }
        shown = dict(zip(reads, read_each(lambda read: read(), reads.values()), strict=True))
        return render(request, "span.html" if part == "span" else "trace.html", trace=trace, rows=rows, **shown)

    @router.get("/session")
    def session_view(request: Request, id: str = "", cursor: str = "") -> HTMLResponse:
        session = reader.session(id[:1024], cursor or None)
        if session is None:
            raise Missing("There is no session with that id", _ON_THEIR_WAY)
        return render(request, "session.html", session=session, continued=bool(cursor))


def _selected(rows: list[Row], span_id: str, finish: str) -> Span:
    named = [row for row in rows if row.span.span_id == span_id]
    ended_so = sorted(
        (row for row in rows if row.span.finish == finish and not row.span.repeat), key=lambda row: -row.depth
    )
    # Frameworks put plain spans, which have little to show, above their agents.
    telling = [row for row in rows if row.span.kind != "other"]
    return (named or ended_so or telling or rows)[0].span
