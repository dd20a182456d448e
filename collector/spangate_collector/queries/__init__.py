"""Answering the typed API from the store. Every value reaches SQL as a parameter."""

from spangate.models import (
    Facets,
    Period,
    Session,
    Span,
    TraceDetail,
    TracePage,
    TraceQuery,
    Unpriced,
    Usage,
    UsageQuery,
)
from spangate_collector.queries import sessions, spans, status, trace_list, usage
from spangate_collector.store.database import Database


class Queries:
    """What is not found is None."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def traces(self, query: TraceQuery) -> TracePage:
        return trace_list.list_traces(self._database, query)

    def trace(self, trace_id: str, *, content: bool = True) -> TraceDetail | None:
        return spans.read_trace(self._database, trace_id, content=content)

    def span(self, trace_id: str, span_id: str) -> Span | None:
        return spans.read_span(self._database, trace_id, span_id)

    def session(self, session_id: str, cursor: str | None = None) -> Session | None:
        return sessions.read_session(self._database, session_id, cursor)

    def usage(self, query: UsageQuery) -> Usage:
        return usage.read_usage(self._database, query)

    def unpriced(self, period: Period) -> Unpriced:
        return status.read_unpriced(self._database, period)

    def facets(self) -> Facets:
        return trace_list.read_facets(self._database)
