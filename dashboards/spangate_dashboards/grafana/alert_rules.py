"""Grafana's alert rules, as plain data: grafanalib's are not in the format that provisioning reads."""

from typing import Any

from spangate.models import CallMetrics, Point, ToolMetrics
from spangate_dashboards.grafana import sql

_WINDOW_SECONDS = 900
_FEWEST_CALLS = 50
_RATE_LIMIT = 0.05
_RATES: tuple[tuple[str, type[Point], str], ...] = (
    ("Truncation rate", CallMetrics, "truncation_rate"),
    ("Refusal rate", CallMetrics, "refusal_rate"),
    ("Tool error rate", ToolMetrics, "error_rate"),
)


def alert_rules(pages: str) -> dict[str, Any]:
    rules = [
        _rule(
            title,
            f"SELECT key AS service, assumeNotNull({column}) AS value\n"
            f"FROM {sql.view(points, 'service', has_variables=False)}\n"
            f"WHERE level = 1 AND calls >= {_FEWEST_CALLS}",
            _RATE_LIMIT,
            "5m",
            f"Above {_RATE_LIMIT:.0%} over {_WINDOW_SECONDS // 60} minutes and {_FEWEST_CALLS} calls or more.",
            f"{pages}/dashboards/{'tools' if points is ToolMetrics else 'overview'}",
        )
        for title, points, column in _RATES
    ]
    # The collector finds these, and Grafana routes them to its contact points.
    for title, test in (
        ("Cache break", "= 'cache_break'"),
        ("Quality drop", "= 'quality_drop'"),
        ("Collector rule", "NOT IN ('cache_break', 'quality_drop')"),
    ):
        firing = (
            "SELECT toString(service) AS service, toString(kind) AS kind, subject, toFloat64(count()) AS value\n"
            f"FROM alert_list WHERE state = 'firing' AND kind {test} GROUP BY ALL"
        )
        rules.append(_rule(title, firing, 0, "0s", "An alert is firing in spangate.", f"{pages}/alerts"))
    return {"apiVersion": 1, "groups": [{"name": "spangate", "folder": "spangate", "interval": "1m", "rules": rules}]}


def _rule(title: str, query: str, limit: float, pending: str, summary: str, link: str) -> dict[str, Any]:
    threshold = {
        "type": "threshold",
        "expression": "A",
        "conditions": [{"evaluator": {"type": "gt", "params": [limit]}}],
    }
    period = {"from": _WINDOW_SECONDS, "to": 0}
    return {
        "uid": f"spangate-{title.lower().replace(' ', '-')}",
        "title": title,
        "condition": "B",
        "for": pending,
        "noDataState": "OK",
        "execErrState": "Error",
        "annotations": {"summary": summary, "runbook_url": link},
        "data": [
            {
                "refId": "A",
                "datasourceUid": sql.DATA_SOURCE["uid"],
                "relativeTimeRange": period,
                "model": sql.target(query),
            },
            {"refId": "B", "datasourceUid": "__expr__", "model": {"refId": "B", **threshold}},
        ],
    }
