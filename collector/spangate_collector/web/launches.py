"""The typed API's routes for shadow launches and live experiments."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from spangate.launches import (
    ExperimentDetail,
    ExperimentQuery,
    Experiments,
    Finished,
    LaunchDetail,
    Launches,
    PairQuery,
)
from spangate.models import Period
from spangate_collector.errors import found
from spangate_collector.queries.launches import LaunchQueries


def launch_routes(launches: LaunchQueries) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["API"])

    @router.get("/launches")
    def list_launches(period: Annotated[Period, Query()]) -> Launches:
        """Shadow launches, with how their runs ended. The period is of the recorded runs."""
        return launches.all(period)

    @router.get("/launches/{launch_id}")
    def read_launch(launch_id: str, query: Annotated[PairQuery, Query()]) -> LaunchDetail:
        """A launch's newest 50,000 pairs, or with `trace_id` one pair and its content."""
        return found(launches.one(launch_id, query), "there is no launch with that id and such a pair")

    @router.get("/launches/{launch_id}/finished")
    def list_finished(
        launch_id: Annotated[str, Path(pattern="^[0-9a-f]{16}$")], period: Annotated[Period, Query()]
    ) -> Finished:
        """The recorded runs that a launch has done with."""
        return launches.finished(launch_id, period)

    @router.get("/experiments")
    def list_experiments(period: Annotated[Period, Query()]) -> Experiments:
        """The experiments that `spangate.assign` has stamped on production's runs."""
        return launches.experiments(period)

    @router.get("/experiment")
    def read_experiment(query: Annotated[ExperimentQuery, Query()]) -> ExperimentDetail:
        """An experiment's runs, each with its variant, unit, figures, scores and verdicts."""
        return found(
            launches.experiment(query),
            "no production run in the period has an assignment in an experiment of that name",
        )

    return router
