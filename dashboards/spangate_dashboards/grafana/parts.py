"""What every Grafana dashboard is made of."""

import json
from typing import Any

from grafanalib import core as grafana
from grafanalib._gen import DashboardEncoder

from spangate_dashboards.grafana import sql

BARS = {"drawStyle": "bars", "fillOpacity": 80, "stacking": {"mode": "normal", "group": "A"}}
NAMED_BY_SERIES = {"displayName": "${__field.labels.series}"}

_SCHEMA_VERSION = 42
_ON_PERIOD_CHANGE = 2
# grafanalib writes the dashboards of 2017. Today's schema has no place for these.
_OBSOLETE = {
    "dashboard": ("__inputs", "hideControls", "rows", "sharedCrosshair", "style"),
    "panel": ("editable", "error", "color", "columns", "fontSize", "mappings"),
    "variable": ("useTags", "auto", "auto_min", "auto_count"),
}


def dashboard(name: str, variables: list[Any], links: list[dict[str, Any]], **settings: Any) -> dict[str, Any]:
    made = grafana.Dashboard(
        uid=f"spangate-{name}",
        tags=["spangate"],
        templating=grafana.Templating(variables),
        links=[link("Dashboards", None), *links],
        refresh="1m",
        schemaVersion=_SCHEMA_VERSION,
        **settings,
    )
    return _modernised(json.loads(json.dumps(made.auto_panel_ids(), cls=DashboardEncoder)))


def queried(name: str, label: str, query: str, **settings: Any) -> Any:
    """A variable whose options come from the store."""
    return grafana.Template(
        name=name, label=label, query=query, dataSource=sql.DATA_SOURCE, refresh=_ON_PERIOD_CHANGE, sort=0, **settings
    )


def any_of(name: str, label: str, query: str) -> Any:
    """The same, with any number of them chosen, and at first all."""
    return queried(name, label, query, multi=True, includeAll=True, allValue="*", default="$__all")


def link(title: str, url: str | None) -> dict[str, Any]:
    own = {"type": "link", "url": url, "tags": []} if url else {"type": "dashboards", "tags": ["spangate"]}
    shown = {"title": title, "tooltip": "", "icon": "external link", "asDropdown": False, "targetBlank": bool(url)}
    return {**own, **shown, "includeVars": False, "keepTime": not url}


def row_links(links: list[tuple[str, str, str]]) -> dict[str, Any]:
    """Each is a title, an address, and the column whose value ends that address."""
    listed = [link(title, f'{address}/${{__data.fields["{column}"]}}') for title, address, column in links]
    return {"fieldConfig": {"defaults": {"links": listed, "noValue": "unknown"}}}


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
