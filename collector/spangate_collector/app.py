"""The collector as one FastAPI application over one store."""

import json
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from typing import Any, Self

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response

from spangate import __version__
from spangate.models import Status
from spangate.prices import PriceTable
from spangate_collector.access import Access
from spangate_collector.config import Config
from spangate_collector.errors import CannotStart, CollectorError, Unavailable
from spangate_collector.feed import Feed
from spangate_collector.ingest.intake import Intake
from spangate_collector.queries import Queries
from spangate_collector.queries.status import read_store_status
from spangate_collector.store.database import Database
from spangate_collector.store.location import Location
from spangate_collector.store.writer import Writer
from spangate_collector.upkeep.roster import Alone, Roster
from spangate_collector.upkeep.worker import Worker
from spangate_collector.web.api import api_routes
from spangate_collector.web.finished import finished_routes
from spangate_collector.web.guard import Guard
from spangate_collector.web.launches import launch_routes
from spangate_collector.web.operations import operation_routes
from spangate_collector.web.otlp import otlp_routes


class Collector:
    """Opens the store, migrating it if need be, and starts the background work. Raises `CannotStart`."""

    def __init__(self, location: Location, config: Config) -> None:
        self._config = config
        self._started_at = datetime.now(UTC)
        self.access = Access(config)
        self.prices = PriceTable(config.prices)
        with ExitStack() as opened:
            self.database = opened.enter_context(closing(Database(location)))
            self.writer = Writer(self.database)
            opened.callback(self.writer.close)
            try:
                self.roster = Roster(self.database, self.writer) if self.database.is_shared else Alone(self.writer)
            except Unavailable as error:
                raise CannotStart(f"cannot use the store at {location}: {error}") from error
            opened.callback(self.roster.close)
            worker = opened.enter_context(closing(Worker(self.database, self.roster, config.retention)))
            self.intake = opened.enter_context(closing(Intake(self.writer, self.prices, config.decoders)))
            self._opened = opened.pop_all()
        self.queries = Queries(self.database)
        self.feed = Feed(self.database, self.roster, worker.billing)
        self.app = self._application()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._opened.close()

    def status(self) -> Status:
        try:
            store = read_store_status(self.database, self.roster.size)
        except Unavailable:
            store = None
        return Status(
            version=__version__,
            started_at=self._started_at,
            intake=self.intake.counts(),
            store=store,
            price_version=self.prices.version,
            retention_days=self._config.retention.days,
            content_retention_days=self._config.retention.content_days,
        )

    def _application(self) -> FastAPI:
        app = FastAPI(
            title="spangate",
            version=__version__,
            # FastAPI's documentation pages load their scripts from a CDN, so the built-in pages have one instead.
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            # Its own telemetry would follow the host's OTEL_* variables to somebody else's endpoint.
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        app.add_middleware(Guard, self.access, self.intake)
        app.add_exception_handler(CollectorError, _explain)
        app.add_exception_handler(RequestValidationError, _explain_mistakes)
        for routes in (otlp_routes(self.intake), api_routes(self.queries), operation_routes(self)):
            app.include_router(routes)
        app.include_router(launch_routes(self.queries.launches))
        app.include_router(finished_routes(self.database, self.roster))
        return app


def _explain(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, getattr(error, "status", 500))


def _explain_mistakes(request: Request, error: Any) -> Response:
    """Like FastAPI's own answer, without the input, which may not be text at all."""
    mistakes = [{key: mistake[key] for key in ("type", "loc", "msg")} for mistake in error.errors()]
    return Response(json.dumps({"detail": mistakes}), 422, media_type="application/json")
