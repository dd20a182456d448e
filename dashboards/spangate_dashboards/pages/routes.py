"""Putting the pages on an application."""

from collections.abc import Callable, Coroutine, Sequence
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import FileResponse, HTMLResponse, Response
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError

from spangate.mistakes import first_mistake
from spangate.models import Period, Status
from spangate_dashboards.pages import alerts, changes, dashboards, evaluations, labelling, traces
from spangate_dashboards.pages.reader import Reader
from spangate_dashboards.pages.rendering import Missing, render
from spangate_evals.errors import EvalError


class _PageRoute(APIRoute):
    """Shows bad filters, and the reader's refusals, which carry an HTTP `status`, as a page and not as JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_page(request: Request) -> Response:
            try:
                return await handle(request)
            except Missing as missing:
                return _problem(request, 404, missing.title, missing.reason)
            except ValidationError as error:
                return _problem(request, 400, "These filters cannot be used", first_mistake(error))
            except Exception as error:
                status = 422 if isinstance(error, EvalError) else getattr(error, "status", None)
                if not isinstance(status, int):
                    raise
                return _problem(request, status, "This page cannot be shown", str(error))

        return handle_page


def _problem(request: Request, status: int, title: str, reason: str = "") -> HTMLResponse:
    return render(request, "problem.html", status, title=title, reason=reason)


async def _no_route(request: Request, error: Any) -> Response:
    if "text/html" in request.headers.get("accept", ""):
        return _problem(request, 404, "There is no such page")
    return await http_exception_handler(request, error)


def add_pages(
    app: FastAPI, reader: Reader, status: Callable[[], Status], more: Sequence[Callable[[APIRouter], None]] = ()
) -> None:
    """Each of `more` adds pages that need something beside the reader."""
    router = APIRouter(route_class=_PageRoute, include_in_schema=False, default_response_class=HTMLResponse)
    for section in (traces, dashboards, alerts, changes, evaluations, labelling):
        section.add_routes(router, reader)
    for add_routes in more:
        add_routes(router)

    @router.get("/status")
    def status_view(request: Request) -> HTMLResponse:
        now = status()
        unpriced = reader.unpriced(Period(since=datetime.now(UTC) - timedelta(days=7))).models if now.store else []
        return render(request, "status.html", status=now, unpriced=unpriced)

    @router.get("/docs")
    def api_reference(request: Request) -> HTMLResponse:
        return render(request, "reference.html", spec=app.openapi())

    @router.get("/static/plotly.js")
    def chart_library() -> Response:
        script = str(files("plotly") / "package_data" / "plotly.min.js")
        return FileResponse(script, headers={"Cache-Control": "max-age=604800"}, media_type="text/javascript")

    app.include_router(router)
    app.add_exception_handler(404, _no_route)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
