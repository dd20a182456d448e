"""The labelling page. Nothing that it loads holds a verdict or another rater's label."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from spangate.models import QueueQuery
from spangate_dashboards.pages.filters import PERIODS, given_in, query_of
from spangate_dashboards.pages.outcomes import quality_in
from spangate_dashboards.pages.reader import Reader
from spangate_dashboards.pages.rendering import render

_PERIODS = {name: PERIODS[name] for name in ("1h", "24h", "7d", "30d")}
_QUEUES = {"random": "Random", "suspicion": "Most suspicious"}


def add_routes(router: APIRouter, reader: Reader) -> None:
    @router.get("/label")
    def judges_to_label(request: Request) -> HTMLResponse:
        from spangate_evals.quality.papers import status_of

        quality = quality_in(request)
        statuses = [status_of(quality, name) for name in quality.model_judges]
        return render(request, "label_list.html", statuses=statuses, names=quality.store.label_names())

    @router.get("/label/{name}")
    def labelling(request: Request, name: str) -> HTMLResponse:
        from spangate_evals.quality.values import scale_of

        judge, given = quality_in(request).judge(name), given_in(request)
        given |= {"period": given["period"] if given.get("period") in _PERIODS else "7d"}
        query = query_of(QueueQuery, given | {"name": name, "rater": "anyone"})
        shown: dict[str, Any] = {
            "query": query.model_dump(mode="json", exclude={"rater"}, exclude_none=True),
            "may_label": request.state.may_label,
            "may_license": request.state.may_license,
        }
        form = {"given": given, "facets": reader.facets(), "periods": _PERIODS, "queues": _QUEUES}
        return render(request, "label.html", name=name, judge=judge, scale=scale_of(judge), **shown, **form)

    @router.post("/label/next")
    def next_run(request: Request, query: QueueQuery) -> HTMLResponse:
        from spangate_evals.quality.queues import next_item

        quality = quality_in(request)
        served = next_item(quality, query)
        return render(request, "label_item.html", served=served, sees=quality.judge(query.name).material)
