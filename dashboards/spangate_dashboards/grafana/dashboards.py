"""Each board as a Grafana dashboard.

Grafana's schema rejects a field override whose value is a unit or a list of links. So a panel has one unit, a table's
headings say theirs, and a table's links belong to its rows.
"""

from dataclasses import replace
from itertools import groupby
from typing import Any

from grafanalib import core as grafana

from spangate.models import RunMetrics
from spangate_dashboards.boards import Board, Panel
from spangate_dashboards.grafana import outcomes, parts, sql
from spangate_evals.quality.publisher import PERIODS

_HEIGHTS = {"stats": 4, "lines": 8, "bars": 8, "table": 8}
_UNITS = {"dollars": "currencyUSD", "percent": "percentunit", "seconds": "s", "count": "short", "mean": "short"}


def dashboard_of(board: Board, pages: str) -> dict[str, Any]:
    """`pages` is the address of the built-in pages, for links."""
    panels, x, y = [], 0, 0
    if board.has_outcomes:
        panels, y = _outcomes(), _HEIGHTS["table"] * (len(outcomes.TABLES) + 1)
    for panel in panels_of(board):
        panels.append(_panel(panel, grafana.GridPos(_HEIGHTS[panel.form], panel.width, x, y), pages))
        x, y = (0, y + _HEIGHTS[panel.form]) if x + panel.width >= 24 else (x + panel.width, y)
    if board.name in ("overview", "quality", "cache"):
        panels.append(_alerts(grafana.GridPos(6, 24, 0, y), pages))
    changes = {"name": "Stamp changes", "datasource": sql.DATA_SOURCE, "enable": True, "iconColor": "purple"}
    return parts.dashboard(
        board.name,
        _variables(board),
        title=board.title,
        panels=panels,
        annotations=grafana.Annotations([changes | {"target": sql.target(sql.CHANGES) | {"refId": "Anno"}}]),
        links=[parts.link("Traces", f"{pages}/"), parts.link("What changed", f"{pages}/changes")],
        time=grafana.Time("now-24h", "now"),
        graphTooltip=1,
    )


def panels_of(board: Board) -> list[Panel]:
    """With each row of stats cut where its unit changes."""
    panels = []
    for panel in board.panels:
        if panel.form != "stats":
            panels.append(panel)
            continue
        shown = 0
        for _, group in groupby(panel.figures, lambda figure: figure.unit):
            figures = tuple(group)
            left, right = (panel.width * count // len(panel.figures) for count in (shown, shown + len(figures)))
            panels.append(replace(panel, title=panel.title * (not shown), figures=figures, width=right - left))
            shown += len(figures)
    return panels


def _panel(panel: Panel, place: grafana.GridPos, pages: str) -> Any:
    is_chart = panel.form in ("lines", "bars")
    common = {
        "title": panel.title,
        "description": panel.note or None,
        "dataSource": sql.DATA_SOURCE,
        "gridPos": place,
        "targets": [sql.target(sql.of_panel(panel), "timeseries" if is_chart else "table")],
    }
    if panel.form == "table":
        links = [
            (f"{one.label}: open the trace", f"{pages}/traces", one.label)
            for one in panel.figures
            if one.unit == "trace"
        ]
        return grafana.Table(**common, extraJson=parts.row_links(links))
    unit = _UNITS[panel.figures[0].unit]
    if panel.form == "stats":
        options = {"reduceCalc": "lastNotNull", "graphMode": "none", "colorMode": "none", "textMode": "value_and_name"}
        return grafana.Stat(**common, **options, format=unit, thresholds=[], noValue="unknown")
    return grafana.TimeSeries(
        **common,
        **(parts.BARS if panel.form == "bars" else {"showPoints": "always", "pointSize": 3}),
        unit=unit,
        valueMin=0,
        tooltipMode="multi",
        interval="10s",
        extraJson={"fieldConfig": {"defaults": parts.NAMED_BY_SERIES if panel.by else {}}},
    )


def _outcomes() -> list[Any]:
    height, common = _HEIGHTS["table"], {"dataSource": sql.DATA_SOURCE, "description": outcomes.NOTE}
    first, *others = (
        grafana.Table(
            **common,
            title=title,
            gridPos=grafana.GridPos(height, 24, 0, height * (at + bool(at))),
            targets=[sql.target(outcomes.table(columns))],
            extraJson={"fieldConfig": {"defaults": {"noValue": "not given"}}},
        )
        for at, (title, columns) in enumerate(outcomes.TABLES.items())
    )
    chart = grafana.TimeSeries(
        **common,
        title="Pass rate, with the ends of its interval",
        gridPos=grafana.GridPos(height, 24, 0, height),
        targets=[sql.target(outcomes.SERIES, "timeseries")],
        showPoints="always",
        unit=_UNITS["percent"],
        valueMin=0,
        tooltipMode="multi",
    )
    return [first, chart, *others]


def _alerts(place: grafana.GridPos, pages: str) -> Any:
    links, targets = parts.row_links([("Open the alert", f"{pages}/alerts", "Alert")]), [sql.target(sql.ALERTS)]
    return grafana.Table(title="Firing", dataSource=sql.DATA_SOURCE, gridPos=place, targets=targets, extraJson=links)


def _variables(board: Board) -> list[Any]:
    variables = [parts.any_of(name, name.capitalize(), sql.names_of(name)) for name in sql.FILTERS]
    splits = ",".join(board.splits)
    variables.append(
        grafana.Template(name="by", label="Split by", type="custom", query=splits, default=board.splits[0])
    )
    if board.has_outcomes:
        variables[sql.FILTERS.index("model")].hide = 2
        variables += [
            parts.any_of("outcome", "Score", outcomes.SCORES),
            grafana.Template(
                name="period", label="Outcomes of the last", type="custom", query=",".join(PERIODS), default="24h"
            ),
        ]
    if any(panel.points is RunMetrics for panel in board.panels):
        score = {"default": b"success".hex().upper(), "hide": 0 if board.name == "overview" else 2}
        variables.append(parts.queried("score", "Outcome score", sql.SCORES, **score))
    return variables
