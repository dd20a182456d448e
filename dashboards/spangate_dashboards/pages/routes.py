"""Each page's address, and the data that it shows."""

from collections.abc import Callable, Coroutine, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol, get_args

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import HTMLResponse, Response
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError

from spangate.finish import Finish
from spangate.models import Facets, Period, Session, Span, Status, TraceDetail, TracePage, TraceQuery, Unpriced
from spangate_dashboards.pages.rendering import render
from spangate_dashboards.pages.waterfall import last_call_under, waterfall

_PERIODS = {
    "15m": ("Last 15 minutes", timedelta(minutes=15)),
    "1h": ("Last hour", timedelta(hours=1)),
    "24h": ("Last 24 hours", timedelta(days=1)),
    "7d": ("Last 7 days", timedelta(days=7)),
    "30d": ("Last 30 days", timedelta(days=30)),
}


class Reader(Protocol):
    """The typed API, as the pages need it. What is not found is None."""

    def traces(self, query: TraceQuery) -> TracePage: ...
    def trace(self, trace_id: str, *, content: bool = True) -> TraceDetail | None: ...
    def span(self, trace_id: str, span_id: str) -> Span | None: ...
    def session(self, session_id: str, cursor: str | None = None) -> Session | None: ...
    def unpriced(self, period: Period) -> Unpriced: ...
    def facets(self) -> Facets: ...


class _PageRoute(APIRoute):
    """Shows the reader's refusals, which carry an HTTP `status`, as a page and not as JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_page(request: Request) -> Response:
            try:
                return await handle(request)
            except Exception as error:
                if not isinstance(status := getattr(error, "status", None), int):
                    raise
                return render(request, "problem.html", status, title="This page cannot be shown", reason=str(error))

        return handle_page


def add_pages(app: FastAPI, reader: Reader, status: Callable[[], Status]) -> None:
    router = APIRouter(route_class=_PageRoute, include_in_schema=False, default_response_class=HTMLResponse)

    @router.get("/")
    def trace_list(request: Request) -> HTMLResponse:
        facets = reader.facets()
        if not facets.services:
            return render(request, "connect.html", url=str(request.base_url).rstrip("/"))
        given = {name: value.strip() for name, value in request.query_params.items() if value.strip()}
        form: dict[str, Any] = {"given": given, "facets": facets, "periods": _PERIODS, "finishes": get_args(Finish)}
        try:
            query = _query(given)
        except ValidationError as error:
            mistakes = [f"{mistake['loc'][0]}: {mistake['msg']}" for mistake in error.errors()]
            return render(request, "traces.html", 400, page=None, mistakes=mistakes, **form)
        return render(request, "traces.html", page=reader.traces(query), **form)

    @router.get("/traces/{trace_id}")
    def trace_view(request: Request, trace_id: str, span: str = "", part: str = "") -> HTMLResponse:
        """With `part=span`, only the panel for one span."""
        selected = reader.span(trace_id, span) if span else None
        if selected and part == "span" and selected.kind != "agent":
            return render(request, "span.html", span=selected, conversation=None)
        trace = reader.trace(trace_id, content=False)
        if trace is None:
            return _missing(request, "trace")
        rows = waterfall(trace)
        # Frameworks put plain spans, which have little to show, above their agents.
        first = next((row.span for row in rows if row.span.kind != "other"), rows[0].span)
        selected = selected or reader.span(trace_id, first.span_id)
        last_call = last_call_under(selected, trace) if selected and selected.kind == "agent" else None
        conversation = reader.span(trace_id, last_call.span_id) if last_call else None
        template = "span.html" if part == "span" else "trace.html"
        return render(request, template, trace=trace, rows=rows, span=selected, conversation=conversation)

    @router.get("/session")
    def session_view(request: Request, id: str = "", cursor: str = "") -> HTMLResponse:
        session = reader.session(id[:1024], cursor or None)
        if session is None:
            return _missing(request, "session")
        return render(request, "session.html", session=session, continued=bool(cursor))

    @router.get("/status")
    def status_view(request: Request) -> HTMLResponse:
        now = status()
        unpriced = reader.unpriced(Period(since=datetime.now(UTC) - timedelta(days=7))).models if now.store else []
        return render(request, "status.html", status=now, unpriced=unpriced)

    @router.get("/docs")
    def api_reference(request: Request) -> HTMLResponse:
        return render(request, "reference.html", spec=app.openapi())

    app.include_router(router)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))


def _missing(request: Request, what: str) -> HTMLResponse:
    reason = "If it has only just run, its spans may still be on their way."
    return render(request, "problem.html", 404, title=f"There is no {what} with that id", reason=reason)


def _query(given: Mapping[str, str]) -> TraceQuery:
    filters: dict[str, Any] = {name: value for name, value in given.items() if name in TraceQuery.model_fields}
    if period := _PERIODS.get(given.get("period", "")):
        filters.setdefault("since", datetime.now(UTC) - period[1])
    return TraceQuery(**filters)
