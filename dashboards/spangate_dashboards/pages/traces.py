"""The trace list, a trace and a session."""

from datetime import timedelta
from typing import Any, get_args

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from pydantic import ValidationError

from spangate.finish import Finish
from spangate.mistakes import first_mistake
from spangate.models import CallMetrics, MetricsQuery, Point, RunMetrics, TraceQuery, VerdictQuery
from spangate_dashboards.pages.alerts import firing_alerts
from spangate_dashboards.pages.filters import PERIODS, given_in, query_of, with_period
from spangate_dashboards.pages.reader import Reader, read_each
from spangate_dashboards.pages.rendering import Missing, connect_page, render
from spangate_dashboards.waterfall import last_call_under, waterfall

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
        selected = reader.span(trace_id, span) if span else None
        if selected and part == "span" and selected.kind != "agent":
            return render(request, "span.html", span=selected, conversation=None)
        trace = reader.trace(trace_id, content=False)
        if trace is None:
            raise Missing("There is no trace with that id", _ON_THEIR_WAY)
        rows = waterfall(trace)
        # Frameworks put plain spans, which have little to show, above their agents.
        first = next((row.span for row in rows if row.span.kind != "other"), rows[0].span)
        ended_so = [row for row in rows if row.span.finish == finish and not row.span.repeat]
        first = max(ended_so, key=lambda row: row.depth).span if ended_so else first
        selected = selected or reader.span(trace_id, first.span_id)
        last_call = last_call_under(selected, trace) if selected and selected.kind == "agent" else None
        conversation = reader.span(trace_id, last_call.span_id) if last_call else None
        template = "span.html" if part == "span" else "trace.html"
        judged = VerdictQuery(trace_id=trace.trace_id, since=trace.start_time - timedelta(days=1))
        shown = {"span": selected, "conversation": conversation, "verdicts": reader.verdicts(judged).verdicts}
        return render(request, template, trace=trace, rows=rows, **shown)

    @router.get("/session")
    def session_view(request: Request, id: str = "", cursor: str = "") -> HTMLResponse:
        session = reader.session(id[:1024], cursor or None)
        if session is None:
            raise Missing("There is no session with that id", _ON_THEIR_WAY)
        return render(request, "session.html", session=session, continued=bool(cursor))
