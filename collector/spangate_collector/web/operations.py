"""The routes for running the collector: health, status, metrics, erasure, repricing, export and backup."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from spangate.models import Erased, Erasure, ExportQuery, Repriced, Repricing, Status
from spangate_collector.errors import TooLarge
from spangate_collector.transfer import backup
from spangate_collector.transfer.backup_file import CURSOR_HEADER, MAX_PAGE_BYTES, Table
from spangate_collector.transfer.export import export_lines
from spangate_collector.upkeep.erasure import erase
from spangate_collector.upkeep.repricing import reprice
from spangate_collector.web.prometheus import metrics_of

if TYPE_CHECKING:
    from spangate_collector.app import Collector


def operation_routes(collector: "Collector") -> APIRouter:
    router = APIRouter(tags=["Operations"])
    database = collector.database

    @router.get("/healthz")
    def health() -> dict[str, str]:
        """200 when the store answers. It needs no token."""
        database.rows("SELECT 1")
        return {"status": "ok"}

    @router.get("/api/status")
    def read_status() -> Status:
        """What was accepted, rejected and dropped, and the store's size."""
        return collector.status()

    @router.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """The status, in Prometheus's text format."""
        return Response(metrics_of(collector.status()), media_type="text/plain; version=0.0.4")

    @router.get("/api/export", response_class=Response)
    def export(query: Annotated[ExportQuery, Query()]) -> Response:
        """Spans and their events as they were sent: OTLP JSON, one request a line."""
        lines: Iterator[bytes] = export_lines(database, query)
        # The first line is made now, while a failure can still be an error status.
        return StreamingResponse(itertools.chain([next(lines, b"")], lines), media_type="application/x-ndjson")

    @router.post("/api/erase")
    def erase_data(erasure: Erasure) -> Erased:
        """Delete one user's, session's or trace's spans and content. Needs an admin token."""
        return erase(database, collector.writer, collector.roster, erasure)

    @router.post("/api/reprice")
    def reprice_calls(repricing: Repricing) -> Repriced:
        """Price stored calls again by the present table and rules. Needs an admin token."""
        return reprice(database, collector.prices, repricing)

    @router.get("/api/backup/{table}", response_class=Response)
    def read_backup_page(table: Table, cursor: str = "") -> Response:
        """One page of a table, as Parquet, for `spangate backup`. Needs an admin token."""
        page, following = backup.read_page(database, table, cursor)
        return Response(page, headers={CURSOR_HEADER: following}, media_type="application/vnd.apache.parquet")

    @router.post("/api/restore/{table}")
    async def restore_page(table: Table, request: Request) -> dict[str, int]:
        """Store one such page, for `spangate restore`. Needs an admin token."""
        if not 0 < int(request.headers.get("content-length", 0)) <= MAX_PAGE_BYTES:
            raise TooLarge(f"a page needs a Content-Length of at most {MAX_PAGE_BYTES >> 20} MiB")
        return {
            "rows": await run_in_threadpool(backup.write_page, database, collector.writer, table, await request.body())
        }

    return router
