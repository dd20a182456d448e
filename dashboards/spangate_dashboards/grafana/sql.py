"""Grafana's queries. Each only picks columns from a collector view.

Grafana escapes quotes in a variable but not backslashes, and names come from whoever sends spans. So a variable shows
the name and holds its hex, which is all that reaches the SQL.
"""

from typing import Any, Literal

from spangate.models import Point, RunMetrics
from spangate_dashboards.boards import Figure, Panel, split_label

DATA_SOURCE = {"type": "grafana-clickhouse-datasource", "uid": "spangate"}
PLUGIN_VERSION = "4.20.0"
FILTERS = ("service", "model", "variant")

PERIOD = "since = toInt64($__fromTime), until = toInt64($__toTime)"
_SERVICES = "services = '${service:csv}'"
IN_SERVICES = "('${service:csv}' = '*' OR has(splitByChar(',', '${service:csv}'), hex(service)))"
_HEADING_UNITS = {"dollars": " (USD)", "seconds": " (s)", "percent": " (0 to 1)"}
_NAME = "if(key = '', '(none)', key)"

CHANGES = f"""SELECT toDateTime64(time, 3) AS time,
  encodeXMLComponent(concat(service, ': ', stamp, ' ', before, ' to ', after)) AS text, stamp AS tags
FROM (SELECT * FROM stamp_changes({PERIOD}, {_SERVICES})) ORDER BY time DESC LIMIT 100"""
ALERTS = f"""SELECT id AS "Alert", fired_at AS "Since", service AS "Service", subject AS "Where", summary AS "What",
  usd_per_day AS "Recoverable a day (USD)"
FROM alert_list WHERE state = 'firing' AND {IN_SERVICES} ORDER BY fired_at DESC LIMIT 100"""
SCORES = """SELECT hex(name) AS id, name FROM (
  SELECT 'success' AS name UNION DISTINCT
  SELECT DISTINCT toString(score_name) AS name FROM events WHERE $__timeFilter(time) AND score_name != '' LIMIT 1000
) ORDER BY name != 'success', name"""


def target(sql: str, form: Literal["timeseries", "table"] = "table") -> dict[str, Any]:
    """grafanalib's own SQL target has a `format` that the plugin rejects."""
    return {
        "refId": "A",
        "datasource": DATA_SOURCE,
        "editorType": "sql",
        "pluginVersion": PLUGIN_VERSION,
        "queryType": form,
        "format": ("timeseries", "table").index(form),
        "rawSql": sql,
    }


def names_of(name: str) -> str:
    """A variable's options. The plugin takes the first column for the value, and the second for what is shown."""
    column = "if(served_model = '', request_model, served_model)" if name == "model" else name
    narrowed = "" if name == "service" else f" AND {IN_SERVICES}"
    return f"""SELECT hex(label) AS id, label FROM (
  SELECT DISTINCT toString({column}) AS label FROM spans
  WHERE $__timeFilter(start_time) AND source = 'production'{narrowed}
) WHERE label != '' ORDER BY label LIMIT 1000"""


def view(points: type[Point], by: str, step: str = "0", *, has_variables: bool = True) -> str:
    filters = ", ".join(f"{name}s = '{f'${{{name}:csv}}' if has_variables else '*'}'" for name in FILTERS)
    runs = f", score = '{'${score:csv}' * has_variables}', slow = -1" if points is RunMetrics else ""
    return f"{points.view}({PERIOD},\n  {filters}, by = '{by}', step = {step}{runs})"


def heading_of(figure: Figure, panel: Panel) -> str:
    return figure.label + (_HEADING_UNITS.get(figure.unit, "") if panel.form == "table" else "")


def of_panel(panel: Panel) -> str:
    by = "${by:csv}" if panel.by == "chosen" else panel.by or ""
    columns = ", ".join(f'{figure.column} AS "{heading_of(figure, panel)}"' for figure in panel.figures)
    if panel.form == "stats":
        return f"SELECT {columns}\nFROM {view(panel.points, by)}\nWHERE level = 3"
    if panel.form == "table":
        heading = "Name" if panel.by == "chosen" else split_label(by)
        rest = f"WHERE level = 1 ORDER BY {panel.points.size} DESC NULLS LAST, key LIMIT 100"
        return f'SELECT {_NAME} AS "{heading}", {columns}\nFROM {view(panel.points, by)}\n{rest}'
    series = f"{_NAME} AS series, " if by else ""
    return (
        f"SELECT time, {series}{columns}\nFROM {view(panel.points, by, '$__interval_s')}\nWHERE level = 0 ORDER BY time"
    )
