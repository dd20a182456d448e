"""Each board as a Grafana dashboard.

Grafana's schema rejects a field override whose value is a unit or a list of links. So a panel has one unit, a table's
headings say theirs, and a table's links belong to its rows.
"""

import json
from dataclasses import replace
from itertools import groupby
from typing import Any

from grafanalib import core as grafana
from grafanalib._gen import DashboardEncoder

from spangate.models import RunMetrics
from spangate_dashboards.boards import Board, Panel
from spangate_dashboards.grafana import outcomes, sql
from spangate_evals.quality.publisher import PERIODS

_SCHEMA_VERSION = 42
_HEIGHTS = {"stats": 4, "lines": 8, "bars": 8, "table": 8}
_UNITS = {"dollars": "currencyUSD", "percent": "percentunit", "seconds": "s", "count": "short", "mean": "short"}
_ON_PERIOD_CHANGE = 2
# grafanalib writes the dashboards of 2017. Today's schema has no place for these.
_OBSOLETE = {
    "dashboard": ("__inputs", "hideControls", "rows", "sharedCrosshair", "style"),
    "panel": ("editable", "error", "color", "columns", "fontSize", "mappings"),
    "variable": ("useTags", "auto", "auto_min", "auto_count"),
}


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
    dashboard = grafana.Dashboard(
        title=board.title,
        uid=f"spangate-{board.name}",
        tags=["spangate"],
        panels=panels,
        templating=grafana.Templating(_variables(board)),
        annotations=grafana.Annotations([changes | {"target": sql.target(sql.CHANGES) | {"refId": "Anno"}}]),
        links=[_link("Dashboards", None), _link("Traces", f"{pages}/"), _link("What changed", f"{pages}/changes")],
        time=grafana.Time("now-24h", "now"),
        refresh="1m",
        graphTooltip=1,
        schemaVersion=_SCHEMA_VERSION,
    )
    return _modernised(json.loads(json.dumps(dashboard.auto_panel_ids(), cls=DashboardEncoder)))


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
        return grafana.Table(**common, extraJson=_row_links(links))
    unit = _UNITS[panel.figures[0].unit]
    if panel.form == "stats":
        options = {"reduceCalc": "lastNotNull", "graphMode": "none", "colorMode": "none", "textMode": "value_and_name"}
        return grafana.Stat(**common, **options, format=unit, thresholds=[], noValue="unknown")
    bars = {"drawStyle": "bars", "fillOpacity": 80, "stacking": {"mode": "normal", "group": "A"}}
    named = {"displayName": "${__field.labels.series}"} if panel.by else {}
    return grafana.TimeSeries(
        **common,
        **(bars if panel.form == "bars" else {"showPoints": "always", "pointSize": 3}),
        unit=unit,
        valueMin=0,
        tooltipMode="multi",
        interval="10s",
        extraJson={"fieldConfig": {"defaults": named}},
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
    links, targets = _row_links([("Open the alert", f"{pages}/alerts", "Alert")]), [sql.target(sql.ALERTS)]
    return grafana.Table(title="Firing", dataSource=sql.DATA_SOURCE, gridPos=place, targets=targets, extraJson=links)


def _row_links(links: list[tuple[str, str, str]]) -> dict[str, Any]:
    """Each is a title, an address, and the column whose value ends that address."""
    listed = [_link(title, f'{address}/${{__data.fields["{column}"]}}') for title, address, column in links]
    return {"fieldConfig": {"defaults": {"links": listed, "noValue": "unknown"}}}


def _variables(board: Board) -> list[Any]:
    queried = {"dataSource": sql.DATA_SOURCE, "refresh": _ON_PERIOD_CHANGE, "sort": 0}
    every = {"multi": True, "includeAll": True, "allValue": "*", "default": "$__all"}
    variables = [
        grafana.Template(name=name, label=name.capitalize(), query=sql.names_of(name), **queried, **every)
        for name in sql.FILTERS
    ]
    splits = ",".join(board.splits)
    variables.append(
        grafana.Template(name="by", label="Split by", type="custom", query=splits, default=board.splits[0])
    )
    if board.has_outcomes:
        variables[sql.FILTERS.index("model")].hide = 2
        variables += [
            grafana.Template(name="outcome", label="Score", query=outcomes.SCORES, **queried, **every),
            grafana.Template(
                name="period", label="Outcomes of the last", type="custom", query=",".join(PERIODS), default="24h"
            ),
        ]
    if any(panel.points is RunMetrics for panel in board.panels):
        score = {"query": sql.SCORES, "default": b"success".hex().upper(), "hide": 0 if board.name == "overview" else 2}
        variables.append(grafana.Template(name="score", label="Outcome score", **score, **queried))
    return variables


def _link(title: str, url: str | None) -> dict[str, Any]:
    own = {"type": "link", "url": url, "tags": []} if url else {"type": "dashboards", "tags": ["spangate"]}
    shown = {"title": title, "tooltip": "", "icon": "external link", "asDropdown": False, "targetBlank": bool(url)}
    return {**own, **shown, "includeVars": False, "keepTime": not url}


def _modernised(dashboard: dict[str, Any]) -> dict[str, Any]:
    variables = dashboard["templating"]["list"]
    for kind, parts in (("dashboard", [dashboard]), ("panel", dashboard["panels"]), ("variable", variables)):
        for part in parts:
            for key in _OBSOLETE[kind]:
                part.pop(key, None)
    del dashboard["timepicker"]["time_options"]
    for variable in variables:
        variable["current"].pop("tags", None)
        if variable["type"] != "custom":
            variable["current"]["text"] = "success" if variable["name"] == "score" else "All"
        variable["allowCustomValue"] = False
    cleaned: dict[str, Any] = _without_nulls(dashboard)
    return cleaned


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
