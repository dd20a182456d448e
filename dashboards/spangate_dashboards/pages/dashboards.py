"""The built-in dashboards."""

import html
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from spangate.models import Facets, Metrics, MetricsQuery, Point, Split
from spangate_dashboards.boards import BOARDS, Board, Figure, Panel, split_label
from spangate_dashboards.pages.alerts import firing_alerts
from spangate_dashboards.pages.filters import PERIODS, given_in, query_of, with_period
from spangate_dashboards.pages.outcomes import outcomes_shown, quality_in, sampled_scores
from spangate_dashboards.pages.reader import Reader, read_each
from spangate_dashboards.pages.rendering import Missing, connect_page, render

_STEPS = (1, 5, 15, 60, 300, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400, 604_800, 2_592_000, 31_536_000)
_MOST_STEPS = 100
_SILENCE = timedelta(minutes=1)
_BY_NAME = {board.name: board for board in BOARDS}


class Shown(NamedTuple):
    panel: Panel
    figures: list[Figure]
    metrics: Metrics[Any]
    heading: str
    chart: dict[str, Any] | None


def add_routes(router: APIRouter, reader: Reader) -> None:
    @router.get("/dashboards")
    def first_dashboard() -> Response:
        return RedirectResponse(f"dashboards/{BOARDS[0].name}")

    @router.get("/dashboards/{name}")
    def dashboard(request: Request, name: str) -> HTMLResponse:
        if name not in _BY_NAME:
            raise Missing("There is no such dashboard", f"There are {', '.join(_BY_NAME)}.")
        board, facets = _BY_NAME[name], reader.facets()
        if not facets.services:
            return connect_page(request)
        given = with_period(given_in(request), facets.last_span)
        if board.has_outcomes:  # A verdict is on a run, and not on one of its models.
            given.pop("model", None)
        query = query_of(MetricsQuery, given)
        since, until, is_quiet = _drawn_period(query, facets)
        step = next((step for step in _STEPS if (until - since).total_seconds() <= step * _MOST_STEPS), _STEPS[-1])
        by = query.by if query.by in board.splits else board.splits[0]
        query = query.model_copy(update={"since": since, "until": until, "step_s": step, "by": by})
        return render(
            request,
            "dashboard.html",
            board=board,
            boards=BOARDS,
            given=given,
            facets=facets,
            periods=PERIODS,
            query=query,
            quiet_since=facets.last_span if is_quiet else None,
            shown=_panels(reader, board, query),
            splits={split: split_label(split) for split in board.splits},
            firing=firing_alerts(reader, query.service),
            is_judged=query.score in sampled_scores(request) and not board.has_outcomes,
            **(outcomes_shown(quality_in(request), given, by, since, until) if board.has_outcomes else {}),
        )


def _drawn_period(query: MetricsQuery, facets: Facets) -> tuple[datetime, datetime, bool]:
    """Without the time before the store's first span, or a silence after its last that would fill most of a chart."""
    until = query.until or datetime.now(UTC) + timedelta(seconds=1)
    since = query.since or until - timedelta(days=1)
    first, last = facets.first_span, facets.last_span
    if not (first and last and since < first < until):
        return since, until, False
    is_quiet = not query.until and until - last > max(last - first, _SILENCE)
    return first, last + timedelta(seconds=2) if is_quiet else until, is_quiet


def _panels(reader: Reader, board: Board, query: MetricsQuery) -> list[Shown]:
    def split_of(panel: Panel) -> Split | None:
        return query.by if panel.by == "chosen" else panel.by

    # One query serves all the panels with the same points and split. Any split gives the total.
    wanted: dict[tuple[type[Point], Split | None], bool] = {}
    for panel in sorted(board.panels, key=lambda panel: panel.form == "stats"):
        if panel.form != "stats" or not any(points is panel.points for points, _ in wanted):
            key = panel.points, split_of(panel)
            wanted[key] = wanted.get(key, False) or panel.form in ("lines", "bars")

    def read(key: tuple[type[Point], Split | None]) -> Metrics[Any]:
        return reader.metrics(key[0], query.model_copy(update={"by": key[1], "step_s": query.step_s * wanted[key]}))

    found = dict(zip(wanted, read_each(read, wanted), strict=True))
    shown = []
    for panel in board.panels:
        by = split_of(panel)
        metrics = found.get((panel.points, by)) or next(found[key] for key in found if key[0] is panel.points)
        figures = [figure for figure in panel.figures if not figure.is_optional or _is_present(figure, metrics.total)]
        if figures:
            chart = _chart(panel, figures, metrics, query) if panel.form in ("lines", "bars") else None
            shown.append(Shown(panel, figures, metrics, split_label(by or ""), chart))
    return shown


def _is_present(figure: Figure, total: Point) -> bool:
    value = getattr(total, figure.column)
    return value is not None if figure.unit == "percent" else bool(value)


def _chart(panel: Panel, figures: list[Figure], metrics: Metrics[Any], query: MetricsQuery) -> dict[str, Any]:
    """Every step is listed, so that one with no data is a gap, and no line is drawn across it."""
    since, until = (int(moment.timestamp()) for moment in (query.since, query.until) if moment)
    times = range(since - since % query.step_s, until, query.step_s)
    series: dict[str, dict[int, float | None]] = {}
    for point in metrics.series:
        for figure in figures:
            name = (point.key or "(none)") if panel.by else figure.label
            series.setdefault(name, {})[int(point.time.timestamp())] = getattr(point, figure.column)
    names = sorted(series) if panel.by else list(series)
    return {
        "form": panel.form,
        "unit": figures[0].unit,
        "times": list(times),
        "step": query.step_s,
        # The chart library reads a few HTML tags in a name.
        "series": [
            {"name": html.escape(name[:80], quote=False), "values": list(map(series[name].get, times))}
            for name in names
            if any(value is not None for value in series[name].values())
        ],
    }
