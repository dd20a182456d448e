"""Shadow launches and live experiments: the dashboard, their reports, pairs side by side, and blind preference.

The statistics are imported on first use, so that the collector starts without them.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import BaseModel, Field

from spangate.launches import (
    ExperimentDetail,
    ExperimentQuery,
    Experiments,
    Launch,
    LaunchDetail,
    Launches,
    Margins,
    Pair,
    PairQuery,
    Winner,
)
from spangate.models import LiveJudge, Period, TraceDetail
from spangate_dashboards.pages.filters import PERIODS, given_in, query_of
from spangate_dashboards.pages.reader import Reader
from spangate_dashboards.pages.rendering import Missing, render
from spangate_evals.errors import EvalError
from spangate_evals.launches import review
from spangate_evals.quality import Quality

_PAGE = 50
_MOST_TRIES = 50


class LaunchReader(Protocol):
    def all(self, period: Period) -> Launches: ...
    def one(self, launch_id: str, query: PairQuery) -> LaunchDetail | None: ...
    def experiments(self, period: Period) -> Experiments: ...
    def experiment(self, query: ExperimentQuery) -> ExperimentDetail | None: ...


class _Paging(BaseModel):
    page: int = Field(default=1, ge=1)


class _Choice(BaseModel):
    better: Literal["left", "right", "neither"]
    shown: str
    """The fingerprint of the pair that the person saw."""


def launch_pages(
    launches: LaunchReader,
    reader: Reader,
    prefer: Callable[[Launch, Pair, Winner], None],
    judges: Sequence[LiveJudge],
    quality: Quality,
) -> Callable[[APIRouter], None]:
    def add_routes(router: APIRouter) -> None:
        _add_reports(router, launches, judges, quality)
        _add_pairs(router, launches, reader, prefer)

    return add_routes


def _add_reports(router: APIRouter, launches: LaunchReader, judges: Sequence[LiveJudge], quality: Quality) -> None:
    @router.get("/launches")
    def dashboard(request: Request) -> HTMLResponse:
        period = query_of(Period, given := given_in(request))
        found = {"launches": launches.all(period).launches, "experiments": launches.experiments(period).experiments}
        return render(request, "launches.html", given=given, periods=PERIODS, **found)

    @router.get("/launches/{launch_id}")
    def launch_report(request: Request, launch_id: str) -> HTMLResponse:
        from spangate_evals.launches.shadow import compare_launch
        from spangate_evals.reports.launch import launch_blocks

        given = given_in(request)
        detail = _found(launches, launch_id, query_of(PairQuery, given))
        report = compare_launch(detail, _margins(detail.launch.margins, given))
        if given.get("part") == "verdict":
            return render(request, "verdict.html", verdict=report.verdict)
        page = _Paging.model_validate(given).page
        pairs = review.by_disagreement(detail.pairs)[(page - 1) * _PAGE : page * _PAGE]
        return render(
            request,
            "launch.html",
            found=report,
            blocks=launch_blocks(report)[1:],
            given=given,
            pairs=[(pair, [words for _, words in review.differences(pair)]) for pair in pairs],
            page=page,
            has_more=page * _PAGE < len(detail.pairs),
        )

    @router.get("/experiment")
    def experiment_report(request: Request) -> HTMLResponse:
        from spangate_evals.launches.experiment import compare_experiment
        from spangate_evals.launches.warrants import warrants_of
        from spangate_evals.quality.papers import licences_of
        from spangate_evals.reports.launch import experiment_blocks

        given = given_in(request)
        query = query_of(ExperimentQuery, given | {"name": request.query_params.get("name", "")})
        if (detail := launches.experiment(query)) is None:
            raise Missing("No production run in this period is in an experiment of that name")
        warrants = warrants_of(judges, licences_of(quality)) if any(run.verdicts for run in detail.runs) else {}
        report = compare_experiment(detail, _margins(Margins(), given), control=given.get("control"), warrants=warrants)
        if given.get("part") == "verdict":
            return render(request, "verdict.html", verdict=report.verdict)
        blocks = experiment_blocks(report)[1:]
        return render(request, "experiment.html", found=report, blocks=blocks, given=given, periods=PERIODS)


def _add_pairs(
    router: APIRouter, launches: LaunchReader, reader: Reader, prefer: Callable[[Launch, Pair, Winner], None]
) -> None:
    def pair_of(launch_id: str, trace_id: str) -> tuple[Launch, Pair]:
        detail = _found(launches, launch_id, PairQuery(trace_id=trace_id))
        return detail.launch, detail.pairs[0]

    def runs_of(pair: Pair) -> tuple[TraceDetail | None, TraceDetail | None]:
        return reader.trace(pair.trace_id), reader.trace(pair.candidate.trace_id) if pair.candidate.trace_id else None

    @router.get("/launches/{launch_id}/pairs/{trace_id}")
    def side_by_side(request: Request, launch_id: str, trace_id: str) -> HTMLResponse:
        launch, pair = pair_of(launch_id, trace_id)
        differences = [words for _, words in review.differences(pair)]
        shown = _lined_up(pair, *runs_of(pair))
        return render(request, "pair.html", launch=launch, pair=pair, differences=differences, **shown)

    @router.get("/launches/{launch_id}/pairs/{trace_id}/case")
    def case(launch_id: str, trace_id: str) -> Response:
        from spangate_evals.cases.files import cases_yaml
        from spangate_evals.cases.from_pairs import case_of_pair

        _, pair = pair_of(launch_id, trace_id)
        production, candidate = runs_of(pair)
        if production is None:
            raise Missing("The recorded run is no longer stored")
        made = case_of_pair(pair, production, candidate)
        headers = {"Content-Disposition": f'attachment; filename="{made["id"]}.yaml"', "Cache-Control": "no-store"}
        return Response(cases_yaml([made]), headers=headers, media_type="application/yaml")

    @router.get("/launches/{launch_id}/blind")
    def blind(request: Request, launch_id: str) -> HTMLResponse:
        from spangate_dashboards.pages.pairs import blinded
        from spangate_evals.launches.shadow import current_pairs

        detail = _found(launches, launch_id, PairQuery())
        current = current_pairs(detail.pairs)[1]
        waiting, done = review.blind_queue(detail.launch, current), sum(bool(pair.preferred) for pair in current)
        shown: dict[str, Any] = {"pair": None}
        for pair in waiting[:_MOST_TRIES]:
            runs = runs_of(pair)
            if all(run and all(span.content_state != "expired" for span in run.spans) for run in runs):
                shown = _lined_up(pair, *runs) | {"pair": pair, "shown": review.fingerprint(pair)}
                shown["rows"] = blinded(shown["rows"], is_swapped=review.candidate_is_left(pair))
                break
        counts = {"done": done, "waiting": len(waiting), "may_label": request.state.may_label}
        return render(request, "blind.html", launch=detail.launch, **counts, **shown)

    @router.post("/label/launches/{launch_id}/pairs/{trace_id}")
    def give_preference(request: Request, launch_id: str, trace_id: str) -> Response:
        choice = _Choice.model_validate(given_in(request))
        launch, pair = pair_of(launch_id, trace_id)
        if pair.status != "completed" or choice.shown != review.fingerprint(pair):
            raise EvalError("this run has been shadowed again since it was shown, so the preference was not saved")
        is_candidate = (choice.better == "left") == review.candidate_is_left(pair)
        prefer(launch, pair, "tie" if choice.better == "neither" else "candidate" if is_candidate else "production")
        return RedirectResponse(f"../../../../launches/{launch.id}/blind", 303)


def _found(launches: LaunchReader, launch_id: str, query: PairQuery) -> LaunchDetail:
    if (detail := launches.one(launch_id, query)) is None or not detail.pairs:
        raise Missing("That launch has no such pair" if query.trace_id else "There is no launch with that id")
    return detail


def _margins(own: Margins, given: dict[str, str]) -> Margins:
    return Margins.model_validate({name: given.get(name, margin) for name, margin in own})


def _lined_up(pair: Pair, production: TraceDetail | None, candidate: TraceDetail | None) -> dict[str, Any]:
    from spangate_dashboards.pages.pairs import question_of, rows_of

    rows = rows_of(pair, production, candidate) if production else []
    return {"rows": rows, "question": question_of(production) if production else None}
