"""The list of alerts, and one alert."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from spangate.models import Alert, AlertQuery
from spangate_dashboards.pages.filters import PERIODS, given_in, query_of
from spangate_dashboards.pages.reader import Reader
from spangate_dashboards.pages.rendering import Missing, render


def firing_alerts(reader: Reader, service: str | None) -> list[Alert]:
    return reader.alerts(AlertQuery(service=service, state="firing", diffs=False)).alerts


def add_routes(router: APIRouter, reader: Reader) -> None:
    @router.get("/alerts")
    def alert_list(request: Request) -> HTMLResponse:
        given = given_in(request)
        query = query_of(AlertQuery, given)
        form = {"given": given, "facets": reader.facets(), "periods": PERIODS, "limit": query.limit}
        return render(request, "alerts.html", alerts=reader.alerts(query).alerts, **form)

    @router.get("/alerts/{alert_id}")
    def alert_view(request: Request, alert_id: str) -> HTMLResponse:
        for alert in reader.alerts(AlertQuery(id=alert_id)).alerts:
            return render(request, "alert.html", alert=alert)
        raise Missing("There is no alert with that id", "Resolved alerts are deleted with the spans of their time.")
