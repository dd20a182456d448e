"""Suite runs, their comparison case by case, production's frontier, and a trace as a case.

The statistics and the chart library are imported on first use, so that the collector starts without them.
"""

import base64
import threading
from typing import TYPE_CHECKING, Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, Response
from pydantic import BaseModel, Field

from spangate import score_names
from spangate.models import MetricsQuery, Period, RunMetrics, StoredTrial, SuiteRunDetail
from spangate_dashboards.pages.filters import PERIODS, given_in, query_of, with_period
from spangate_dashboards.pages.outcomes import quality_in, sampled_scores
from spangate_dashboards.pages.reader import Reader
from spangate_dashboards.pages.rendering import Missing, connect_page, render
from spangate_evals.errors import EvalError

if TYPE_CHECKING:
    from spangate_evals.frontier import Frontier

_MOST_CASES = 500
_MOST_COLUMNS = 12
_SPLITS = {"variant": "By variant", "model": "By model", "release": "By release"}

_drawing = threading.Lock()
"""Matplotlib's settings are global."""

Column = tuple[str, list[StoredTrial]]


class _Limits(BaseModel):
    max_cost: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    max_p95: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    min_quality: float | None = Field(default=None, ge=0, le=1)
    by: Literal["variant", "model", "release"] = "variant"


def add_routes(router: APIRouter, reader: Reader) -> None:
    def run_of(run_id: str) -> SuiteRunDetail:
        if (run := reader.suite_run(run_id[:200])) is None:
            raise Missing("There is no suite run with that id")
        return run

    @router.get("/suites")
    def run_list(request: Request) -> HTMLResponse:
        given = given_in(request)
        runs = reader.suite_runs(query_of(Period, given)).runs
        return render(request, "suites.html", runs=runs, given=given, periods=PERIODS, url=str(request.base_url))

    @router.get("/suites/compare")
    def comparison(request: Request, baseline: str = "", candidate: str = "") -> HTMLResponse:
        from spangate_evals.reports.gate import gate_report
        from spangate_evals.results.stored import compare_stored

        (old_id, _, old), (new_id, _, new) = (side.partition("/") for side in (baseline, candidate))
        if not (old and new):
            raise EvalError("choose a baseline and a candidate in the list of runs")
        before = run_of(old_id)
        after = before if new_id == old_id else run_of(new_id)
        found = compare_stored(before, old, after, new)
        columns = [_column(f"Baseline: {old}", before, old), _column(f"Candidate: {new}", after, new)]
        shown = {"blocks": gate_report(found, "..")[1:], "verdict": found.verdict, **_by_case(columns)}
        return render(request, "comparison.html", before=before, after=after, **shown)

    @router.get("/suites/{run_id}")
    def run_view(request: Request, run_id: str) -> HTMLResponse:
        from spangate_evals.frontier import Constraints, find_frontier
        from spangate_evals.results.stored import results_of, unfinished

        run, given = run_of(run_id), given_in(request)
        names = [one.variant for one in run.variants]
        short = [reason for name in names if (reason := unfinished(run, name))]
        shown: dict[str, Any] = {"blocks": [], "chart": None}
        if not short:
            limits = Constraints(**_Limits.model_validate(given).model_dump(exclude={"by"}))
            shown = _frontier(find_frontier(results_of(run), constraints=limits))
        shown |= _by_case([_column(name, run, name) for name in names[:_MOST_COLUMNS]])
        return render(request, "suite.html", run=run, given=given, short=short, **shown)

    @router.get("/frontier")
    def frontier(request: Request) -> HTMLResponse:
        from spangate_evals.frontier import Constraints
        from spangate_evals.quality.frontier import live_frontier, outcome_query
        from spangate_evals.quality.outcomes import outcomes_of

        facets, sampled = reader.facets(), sampled_scores(request)
        if not facets.services:
            return connect_page(request)
        given = with_period(given_in(request), facets.last_span)
        # Variants of different services do different work, and are not choices between each other.
        if "service" not in given:
            busiest = reader.metrics(RunMetrics, query_of(MetricsQuery, given | {"by": "service"})).groups
            given["service"] = (busiest[0].key if busiest else None) or facets.services[0]
        limits = _Limits.model_validate(given).model_dump()
        query = query_of(MetricsQuery, given | {"by": limits.pop("by")})
        try:
            judged = outcomes_of(quality_in(request), outcome_query(query)) if query.score in sampled else None
            found = live_frontier(reader.run_sample(query).runs, query.score, judged, constraints=Constraints(**limits))
            shown = _frontier(found) | {"reason": None}
        except EvalError as error:
            shown = {"reason": str(error)}
        shown["scores"] = list(dict.fromkeys([score_names.SUCCESS, *sampled]))
        return render(request, "frontier.html", given=given, facets=facets, periods=PERIODS, splits=_SPLITS, **shown)

    @router.get("/traces/{trace_id}/case")
    def case(request: Request, trace_id: str, expect: str = "", download: str = "") -> Response:
        from spangate_evals.cases.files import cases_yaml
        from spangate_evals.cases.from_traces import case_of

        if (trace := reader.trace(trace_id)) is None:
            raise Missing("There is no trace with that id")
        text = cases_yaml([case_of(trace, expect=expect or None)])
        if download:
            saved_as = {"Content-Disposition": f'attachment; filename="trace-{trace.trace_id[:12]}.yaml"'}
            return Response(text, headers=saved_as | {"Cache-Control": "no-store"}, media_type="application/yaml")
        return render(request, "case.html", trace=trace, text=text, expect=expect)


def _frontier(frontier: "Frontier") -> dict[str, Any]:
    from spangate_evals.reports.chart import frontier_svg
    from spangate_evals.reports.document import Image
    from spangate_evals.reports.frontier import frontier_report

    with _drawing:
        svg = frontier_svg(frontier) if len(frontier.variants) > 1 else None
    blocks = frontier_report(frontier)[1:]
    # On a page, the table goes first: the chart is taller than the window.
    at = next(at for at, block in enumerate(blocks) if isinstance(block, Image))
    blocks.insert(at + 2, blocks.pop(at))
    return {"blocks": blocks, "chart": svg and base64.b64encode(svg.encode()).decode()}


def _column(heading: str, run: SuiteRunDetail, variant: str) -> Column:
    return heading, [one for one in run.trials if one.variant == variant]


def _by_case(columns: list[Column]) -> dict[str, Any]:
    """A row for each case, with each column's trials. Violations come first, then disagreements, then failures."""
    cases: dict[str, list[list[StoredTrial]]] = {}
    for at, (_, trials) in enumerate(columns):
        for one in trials:
            cases.setdefault(one.case, [[] for _ in columns])[at].append(one)

    def interest(case: str) -> tuple[bool, float, float]:
        scores = [
            [one.scores[key] for one in cell if (key := score_names.SUCCESS) in one.scores] for cell in cases[case]
        ]
        rates = [sum(cell) / len(cell) for cell in scores if cell] or [0.0]
        is_unsafe = any(one.scores.get(score_names.VIOLATIONS) for cell in cases[case] for one in cell)
        return not is_unsafe, min(rates) - max(rates), sum(rates)

    rows = [(case, cases[case]) for case in sorted(cases, key=interest)[:_MOST_CASES]]
    return {"headings": [heading for heading, _ in columns], "rows": rows, "more": len(cases) - len(rows)}
