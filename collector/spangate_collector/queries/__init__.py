"""Answering the typed API from the store. Every value reaches SQL as a parameter."""

from spangate.models import (
    AlertQuery,
    Alerts,
    ChangeQuery,
    Changes,
    Facets,
    Metrics,
    MetricsQuery,
    Period,
    PointT,
    RunSample,
    Session,
    Span,
    SuiteRunDetail,
    SuiteRuns,
    TraceDetail,
    TracePage,
    TraceQuery,
    Unpriced,
    Usage,
    UsageQuery,
    VerdictQuery,
    Verdicts,
)
from spangate_collector.queries import (
    alerts,
    changes,
    metrics,
    sessions,
    spans,
    status,
    suites,
    trace_list,
    trace_ranking,
    usage,
)
from spangate_collector.queries.launches import LaunchQueries
from spangate_collector.queries.verdicts import read_verdicts
from spangate_collector.store.database import Database


class Queries:
    """What is not found is None."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.launches = LaunchQueries(database)

    def traces(self, query: TraceQuery) -> TracePage:
        listing = trace_list.list_traces if query.sort == "newest" else trace_ranking.rank_traces
        return listing(self._database, query)

    def trace(self, trace_id: str, *, content: bool = True) -> TraceDetail | None:
        return spans.read_trace(self._database, trace_id, content=content)

    def span(self, trace_id: str, span_id: str) -> Span | None:
        return spans.read_span(self._database, trace_id, span_id)

    def session(self, session_id: str, cursor: str | None = None) -> Session | None:
        return sessions.read_session(self._database, session_id, cursor)

    def usage(self, query: UsageQuery) -> Usage:
        return usage.read_usage(self._database, query)

    def metrics(self, kind: type[PointT], query: MetricsQuery) -> Metrics[PointT]:
        return metrics.read_metrics(self._database, kind, query)

    def changes(self, query: ChangeQuery) -> Changes:
        return changes.read_changes(self._database, query)

    def alerts(self, query: AlertQuery) -> Alerts:
        return alerts.read_alerts(self._database, query)

    def verdicts(self, query: VerdictQuery) -> Verdicts:
        return read_verdicts(self._database, query)

    def run_sample(self, query: MetricsQuery) -> RunSample:
        return metrics.read_run_sample(self._database, query)

    def suite_runs(self, period: Period) -> SuiteRuns:
        return suites.list_suite_runs(self._database, period)

    def suite_run(self, run_id: str) -> SuiteRunDetail | None:
        return suites.read_suite_run(self._database, run_id)

    def unpriced(self, period: Period) -> Unpriced:
        return status.read_unpriced(self._database, period)

    def facets(self) -> Facets:
        return trace_list.read_facets(self._database)
