"""The collector as one FastAPI application over one store."""

from pathlib import Path
from typing import Self

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from spangate import __version__
from spangate_collector.errors import CollectorError
from spangate_collector.queries import Queries
from spangate_collector.store.database import Database
from spangate_collector.store.writer import Writer
from spangate_collector.web.api import api_routes
from spangate_collector.web.guard import Guard
from spangate_collector.web.otlp import otlp_routes


class Collector:
    """Opens the store in `folder`, migrating it if need be. Raises `CannotStart`."""

    def __init__(self, folder: Path) -> None:
        self.database = Database(folder)
        self.queries = Queries(self.database)
        self._writer = Writer(self.database)
        self.app = FastAPI(
            title="spangate",
            version=__version__,
            # FastAPI's documentation pages load their scripts from a CDN, so the built-in pages have one instead.
            docs_url=None,
            redoc_url=None,
            # Its own telemetry would follow the host's OTEL_* variables to somebody else's endpoint.
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        self.app.add_middleware(Guard)
        self.app.add_exception_handler(CollectorError, _explain)
        self.app.include_router(otlp_routes(self._writer))
        self.app.include_router(api_routes(self.queries))
        self.app.add_api_route("/healthz", self._health, summary="Health", tags=["Operations"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._writer.close()
        self.database.close()

    def _health(self) -> dict[str, str]:
        """200 when the store answers."""
        self.database.rows("SELECT 1")
        return {"status": "ok"}


def _explain(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, getattr(error, "status", 500))
