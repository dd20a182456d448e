"""The route that a shadow follows."""

from typing import Annotated

from fastapi import APIRouter, Query

from spangate.models import FinishedQuery, FinishedRuns
from spangate_collector.queries.finished import read_finished
from spangate_collector.store.database import Database
from spangate_collector.upkeep.roster import Alone


def finished_routes(database: Database, roster: Alone) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["API"])

    @router.get("/finished-runs")
    def list_finished_runs(query: Annotated[FinishedQuery, Query()]) -> FinishedRuns:
        """Production runs in the order in which they finished, from a cursor on ingest time."""
        return read_finished(database, roster.settled_us(), query)

    return router
