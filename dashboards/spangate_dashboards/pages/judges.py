"""The judges of live traffic, and one judge. They show counts, and leave rates to the Quality dashboard."""

from collections.abc import Callable
from typing import Protocol

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from spangate.models import JudgeDetail, Judges, LicenceStatus, Period, VerdictQuery
from spangate_dashboards.pages.filters import PERIODS, given_in, query_of, with_period
from spangate_dashboards.pages.reader import Reader
from spangate_dashboards.pages.rendering import Missing, render
from spangate_evals.quality import Quality

_SHOWN = {
    "fail": ("Failed", {"passed": "false"}),
    "pass": ("Passed", {"passed": "true"}),
    **{state: (state.title(), {"state": state}) for state in ("unscored", "skipped", "waiting")},
}
_MEANINGS = {
    "filtered": "No span matched the filters.",
    "not drawn": "Left out by chance. The weights of the sampled runs stand for these.",
    "not looked at": "From before the judge began, or before its sample was raised. A backfill takes them.",
    "cap": "The day's cap had been reached. A backfill takes them.",
    "unpriced": "Calls came back with no price, so the cap could not be kept.",
    "outage": "The provider answered for other runs but not these, or kept timing out. A backfill takes them.",
    "no content": "The run's answer was not recorded, or has expired.",
    "content cut": "The run's answer was too long to be recorded whole.",
    "unreadable": "The run's spans could not be made into something to judge.",
    "truncated": "The judge's reply was cut off. Raise its max_tokens.",
    "invalid": "The judge's reply did not fit the schema.",
    "refused": "The model declined.",
    "rejected": "The provider would not take the request. A backfill tries again.",
    "incomplete": "The run lacks something that the judge sees.",
    "too long": "The run is too long to send, and is never cut to fit.",
    "undecided": "The grader could not tell.",
    "error": "The grader raised an exception.",
    "timeout": "The grader took longer than its timeout_s.",
}


class Judging(Protocol):
    def judges(self, period: Period) -> Judges: ...
    def judge(self, name: str, period: Period) -> JudgeDetail | None: ...


def judge_pages(judging: Judging, reader: Reader, quality: Quality) -> Callable[[APIRouter], None]:
    def add_routes(router: APIRouter) -> None:
        @router.get("/judges")
        def judge_list(request: Request) -> HTMLResponse:
            given = with_period(given_in(request))
            judges = judging.judges(query_of(Period, given)).judges
            return render(request, "judges.html", judges=judges, given=given, periods=PERIODS)

        @router.get("/judges/{name}")
        def judge_view(request: Request, name: str) -> HTMLResponse:
            given = with_period(given_in(request))
            if (judge := judging.judge(name, query_of(Period, given))) is None:
                raise Missing("There is no judge of that name", "Judges are named in the collector's config file.")
            only = _SHOWN.get(given.get("show", ""), ("", {}))[1]
            page = reader.verdicts(query_of(VerdictQuery, given | only | {"judge": name, "limit": "25"}))
            form = {"given": given, "periods": PERIODS, "shown": {key: words for key, (words, _) in _SHOWN.items()}}
            licence = _licence(quality, name) if judge.kind == "model" else None
            return render(request, "judge.html", judge=judge, page=page, licence=licence, meanings=_MEANINGS, **form)

    return add_routes


def _licence(quality: Quality, name: str) -> LicenceStatus:
    from spangate_evals.quality.papers import status_of  # It loads the statistics, which a start is spared.

    return status_of(quality, name)
