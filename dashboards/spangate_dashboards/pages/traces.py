"""The trace list, a trace and a session."""

from datetime import timedelta
from typing import Any, get_args

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from pydantic import ValidationError

from spangate.finish import Finish
from spangate.models import TraceQuery, VerdictQuery
from spangate_dashboards.pages.filters import PERIODS, given_in, query_of
from spangate_dashboards.pages.reader import Reader
from spangate_dashboards.pages.rendering import Missing, connect_page, mistakes_in, render
from spangate_dashboards.waterfall import last_call_under, waterfall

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
            return render(request, "traces.html", 400, page=None, mistakes=mistakes_in(error), **form)
        return render(request, "traces.html", page=reader.traces(query), **form)

    @router.get("/traces/{trace_id}")
    def trace_view(request: Request, trace_id: str, span: str = "", part: str = "") -> HTMLResponse:
        """With `part=span`, only the panel for one span."""
        selected = reader.span(trace_id, span) if span else None
        if selected and part == "span" and selected.kind != "agent":
            return render(request, "span.html", span=selected, conversation=None)
        trace = reader.trace(trace_id, content=False)
        if trace is None:
            raise Missing("There is no trace with that id", _ON_THEIR_WAY)
        rows = waterfall(trace)
        # Frameworks put plain spans, which have little to show, above their agents.
        first = next((row.span for row in rows if row.span.kind != "other"), rows[0].span)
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
