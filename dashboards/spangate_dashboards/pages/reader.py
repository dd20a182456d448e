"""The typed API, as the pages need it."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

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
    VerdictQuery,
    Verdicts,
)

_AT_ONCE = 3
"""One fewer than the store's readers, so that a slow page leaves one for everyone else."""

_Asked = TypeVar("_Asked")
_Found = TypeVar("_Found")


class Reader(Protocol):
    """What is not found is None."""

    def traces(self, query: TraceQuery) -> TracePage: ...
    def trace(self, trace_id: str, *, content: bool = True) -> TraceDetail | None: ...
    def span(self, trace_id: str, span_id: str) -> Span | None: ...
    def session(self, session_id: str, cursor: str | None = None) -> Session | None: ...
    def metrics(self, kind: type[PointT], query: MetricsQuery) -> Metrics[PointT]: ...
    def changes(self, query: ChangeQuery) -> Changes: ...
    def alerts(self, query: AlertQuery) -> Alerts: ...
    def suite_runs(self, period: Period) -> SuiteRuns: ...
    def suite_run(self, run_id: str) -> SuiteRunDetail | None: ...
    def run_sample(self, query: MetricsQuery) -> RunSample: ...
    def unpriced(self, period: Period) -> Unpriced: ...
    def verdicts(self, query: VerdictQuery) -> Verdicts: ...
    def facets(self) -> Facets: ...


def read_each(read: Callable[[_Asked], _Found], questions: Iterable[_Asked]) -> list[_Found]:
    """Concurrently, since the engine spends much of a query planning it, on one core."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(read, questions))
