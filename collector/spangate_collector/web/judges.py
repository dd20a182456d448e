"""The routes for judges on live traffic."""

from typing import Annotated

from fastapi import APIRouter, Query

from spangate.models import Backfill, Backfilled, JudgeDetail, Judges, Period, VerdictQuery, Verdicts
from spangate_collector.errors import found
from spangate_collector.online.judging import Judging
from spangate_collector.queries import Queries


def judge_routes(judging: Judging, queries: Queries) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["API"])
    unknown = f"the config has no such judge; it has {', '.join(judging.queues) or 'none'}"

    @router.get("/judges")
    def list_judges(period: Annotated[Period, Query()]) -> Judges:
        """The judges and code graders in the config, with what each sampled and spent. By default, in the last day."""
        return judging.judges(period)

    @router.get("/judges/{name}")
    def read_judge(name: str, period: Annotated[Period, Query()]) -> JudgeDetail:
        """One of them, with the runs that it saw and did not sample."""
        return found(judging.judge(name, period), unknown)

    @router.post("/judges/{name}/backfill")
    def backfill_judge(name: str, backfill: Backfill) -> Backfilled:
        """Sample past runs, and queue those that were skipped or had an earlier definition. Needs an admin token."""
        return found(judging.backfill(name, backfill), unknown)

    @router.get("/verdicts")
    def list_verdicts(query: Annotated[VerdictQuery, Query()]) -> Verdicts:
        """The runs that were drawn for judges, and what was said of each. These are not rates."""
        return queries.verdicts(query)

    return router
