"""The Launches dashboard. It shows counts and means, and links to each report for intervals and the verdict."""

from typing import Any

from grafanalib import core as grafana

from spangate_dashboards.grafana import parts, sql

_PAIRS = f"""FROM (
  SELECT service_name AS service, started_at, status, JSONExtractString(described, 'candidate') AS candidate,
    launch_id, JSONExtractString(record, 'reason') AS reason
  FROM launch_pairs({sql.PERIOD}, launch = '*')
) WHERE {sql.IN_SERVICES}"""
_SHADOWS = f"""SELECT launch_id AS "Launch", candidate AS "Candidate", service AS "Service", runs AS "Runs",
  completed AS "Completed", diverged AS "Diverged", blocked AS "Blocked", failed AS "Failed", skipped AS "Skipped",
  missing AS "Missing", forbidden_calls AS "Forbidden calls",
  production_cost_usd AS "Production, a run (USD)", candidate_cost_usd AS "Candidate, a run (USD)",
  production_model_s AS "Production's model time (s)", candidate_model_s AS "Candidate's model time (s)",
  spend_usd AS "Spent (USD)", unpriced_runs AS "Unpriced runs"
FROM launch_metrics({sql.PERIOD}) WHERE {sql.IN_SERVICES} ORDER BY updated_at DESC LIMIT 200"""
_ENDINGS = f"""SELECT toStartOfInterval(toDateTime(started_at), INTERVAL $__interval_s second) AS time,
  status AS series, count() AS "Runs"
{_PAIRS} GROUP BY time, series ORDER BY time"""
_CAUSES = f"""SELECT launch_id AS "Launch", any(candidate) AS "Candidate", status AS "Ending", reason AS "At, or why",
  count() AS "Runs"
{_PAIRS} AND status != 'completed' GROUP BY launch_id, status, reason ORDER BY "Runs" DESC LIMIT 100"""
_EXPERIMENTS = f"""SELECT experiment AS "Experiment", variant AS "Variant", service AS "Service", units AS "Units",
  runs AS "Runs", last_run AS "Last run"
FROM experiment_variants({sql.PERIOD}) WHERE {sql.IN_SERVICES} ORDER BY experiment, variant LIMIT 500"""

_NOTE = (
    "By when the recorded runs started. Means are over the completed runs, at production's cache hit rate. "
    "A row links to its report, which says whether a difference is beyond noise."
)


def launches_dashboard(pages: str) -> dict[str, Any]:
    """`pages` is the address of the built-in pages, for links."""

    def table(title: str, query: str, place: grafana.GridPos, links: dict[str, Any], note: str | None = None) -> Any:
        common = {"dataSource": sql.DATA_SOURCE, "targets": [sql.target(query)]}
        return grafana.Table(**common, title=title, description=note, gridPos=place, extraJson=links)

    to_launch = parts.row_links([("Open the report", f"{pages}/launches", "Launch")])
    report = parts.link("Open the report", f'{pages}/experiment?name=${{__data.fields["Experiment"]:percentencode}}')
    endings = grafana.TimeSeries(
        title="How shadowed runs ended",
        dataSource=sql.DATA_SOURCE,
        gridPos=grafana.GridPos(8, 12, 0, 8),
        targets=[sql.target(_ENDINGS, "timeseries")],
        **parts.BARS,
        unit="short",
        tooltipMode="multi",
        interval="10s",
        extraJson={"fieldConfig": {"defaults": parts.NAMED_BY_SERIES}},
    )
    panels = [
        table("Shadows", _SHADOWS, grafana.GridPos(8, 24, 0, 0), to_launch, _NOTE),
        endings,
        table("What did not complete", _CAUSES, grafana.GridPos(8, 12, 12, 8), to_launch),
        table(
            "Experiments",
            _EXPERIMENTS,
            grafana.GridPos(8, 24, 0, 16),
            {"fieldConfig": {"defaults": {"links": [report]}}},
        ),
    ]
    return parts.dashboard(
        "launches",
        [parts.any_of("service", "Service", sql.names_of("service"))],
        [parts.link("Verdicts", f"{pages}/launches")],
        title="Launches",
        panels=panels,
        time=grafana.Time("now-7d", "now"),
    )
