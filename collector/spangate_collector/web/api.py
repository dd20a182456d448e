"""The typed API's routes."""

from typing import Annotated

from fastapi import APIRouter, Query

from spangate.models import (
    AlertQuery,
    Alerts,
    CallMetrics,
    ChangeQuery,
    Changes,
    Facets,
    LatencyMetrics,
    Metrics,
    MetricsQuery,
    Period,
    RunMetrics,
    RunSample,
    Session,
    SignalMetrics,
    Span,
    SuiteRunDetail,
    SuiteRuns,
    ToolMetrics,
    TraceDetail,
    TracePage,
    TraceQuery,
    Unpriced,
    Usage,
    UsageQuery,
)
from spangate_collector.errors import found
from spangate_collector.queries import Queries


def api_routes(queries: Queries) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["API"])

    @router.get("/traces")
    def list_traces(query: Annotated[TraceQuery, Query()]) -> TracePage:
        """Runs, newest first. A run matches when it started in the period and some span matches each filter."""
        return queries.traces(query)

    @router.get("/traces/{trace_id}")
    def read_trace(trace_id: str, content: bool = True) -> TraceDetail:
        """A run with all its spans. `content=false` leaves out messages, arguments, results and attributes."""
        return found(queries.trace(trace_id, content=content), "there is no trace with that id")

    @router.get("/traces/{trace_id}/spans/{span_id}")
    def read_span(trace_id: str, span_id: str) -> Span:
        """One span, with its content."""
        return found(queries.span(trace_id, span_id), "there is no span with that id")

    @router.get("/session")
    def read_session(id: Annotated[str, Query(max_length=1024)], cursor: str | None = None) -> Session:
        """A conversation's runs in order, 50 at a time."""
        return found(queries.session(id, cursor), "there is no session with that id")

    @router.get("/usage")
    def read_usage(query: Annotated[UsageQuery, Query()]) -> Usage:
        """Tokens and cost of the calls that started in a period. No bounds means all time."""
        return queries.usage(query)

    @router.get("/metrics/runs")
    def read_run_metrics(query: Annotated[MetricsQuery, Query()]) -> Metrics[RunMetrics]:
        """Success or clean rate, cost a run, duration and steps."""
        return queries.metrics(RunMetrics, query)

    @router.get("/metrics/calls")
    def read_call_metrics(query: Annotated[MetricsQuery, Query()]) -> Metrics[CallMetrics]:
        """Cost and tokens by type, cache hits, truncations and refusals."""
        return queries.metrics(CallMetrics, query)

    @router.get("/metrics/latency")
    def read_latency_metrics(query: Annotated[MetricsQuery, Query()]) -> Metrics[LatencyMetrics]:
        """How long model calls took, in all and to their first chunk."""
        return queries.metrics(LatencyMetrics, query)

    @router.get("/metrics/tools")
    def read_tool_metrics(query: Annotated[MetricsQuery, Query()]) -> Metrics[ToolMetrics]:
        """Errors, retries and recovery of tools and retrievals."""
        return queries.metrics(ToolMetrics, query)

    @router.get("/metrics/signals")
    def read_signal_metrics(query: Annotated[MetricsQuery, Query()]) -> Metrics[SignalMetrics]:
        """Thumbs, escalations, repeated questions, abandonment and reported costs."""
        return queries.metrics(SignalMetrics, query)

    @router.get("/run-sample")
    def read_run_sample(query: Annotated[MetricsQuery, Query()]) -> RunSample:
        """Finished production runs, one by one, for each value of `by`, which is the variant by default."""
        return queries.run_sample(query)

    @router.get("/suite-runs")
    def list_suite_runs(period: Annotated[Period, Query()]) -> SuiteRuns:
        """Suite runs that were sent here, newest first."""
        return queries.suite_runs(period)

    @router.get("/suite-runs/{run_id}")
    def read_suite_run(run_id: str) -> SuiteRunDetail:
        """A suite's run, with each trial's scores, cost and stamps."""
        return found(queries.suite_run(run_id[:200]), "there is no suite run with that id")

    @router.get("/changes")
    def read_changes(query: Annotated[ChangeQuery, Query()]) -> Changes:
        """New releases, prompts, tool sets, served models and index versions."""
        return queries.changes(query)

    @router.get("/alerts")
    def read_alerts(query: Annotated[AlertQuery, Query()]) -> Alerts:
        """Firing alerts, and then resolved ones."""
        return queries.alerts(query)

    @router.get("/unpriced")
    def read_unpriced(period: Annotated[Period, Query()]) -> Unpriced:
        """The models whose calls have no price, and why. Failed calls are left out."""
        return queries.unpriced(period)

    @router.get("/facets")
    def read_facets() -> Facets:
        """The services, models, variants and tags of the newest 100,000 spans."""
        return queries.facets()

    return router
