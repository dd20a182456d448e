"""The API of labels, licences and outcomes. It is here because it needs the statistics, which the collector may not
import. They are imported on first use, so that it starts without them."""

from typing import Annotated, Any, Literal
from urllib.parse import quote

import orjson
from fastapi import APIRouter, Body, FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse

from spangate.models import (
    CalibrationRequest,
    LabelProgress,
    LabelQuery,
    Labels,
    LabelsSaved,
    Licences,
    LicenceStatus,
    OutcomeQuery,
    Outcomes,
    QueueAnswer,
    QueueItem,
    QueueQuery,
    StoredCalibration,
)
from spangate_evals.errors import EvalError
from spangate_evals.quality import Quality


def add_quality(app: FastAPI, quality: Quality) -> None:
    """The pages find it in the application's state."""
    app.state.quality = quality
    app.add_exception_handler(EvalError, _explain)
    for routes in (_outcome_routes, _label_routes, _queue_routes):
        routes(router := APIRouter(prefix="/api", tags=["Quality"]), quality)
        app.include_router(router)


def _explain(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, getattr(error, "status", 400))


def _outcome_routes(router: APIRouter, quality: Quality) -> None:
    @router.get("/outcomes")
    def read_outcomes(query: Annotated[OutcomeQuery, Query()]) -> Outcomes:
        """A score's pass rate and the cost of an acceptable outcome, or why they cannot be given."""
        from spangate_evals.quality.outcomes import outcomes_of

        return outcomes_of(quality, query)

    @router.get("/licences")
    def read_licences() -> Licences:
        """The licence that is in force for each judge, and whether it holds."""
        from spangate_evals.quality.papers import licences_of

        return licences_of(quality)

    @router.post("/licences")
    def save_licence(licence: Annotated[dict[str, Any], Body()]) -> LicenceStatus:
        """Store a licence's file. Needs an admin token."""
        from spangate_evals.judges.licence import parse_licence
        from spangate_evals.quality.papers import keep

        try:
            text = orjson.dumps(licence)
        except orjson.JSONEncodeError as error:
            raise EvalError(f"this is not a licence: {error}") from None
        return keep(quality, parse_licence(text, "this"))

    @router.post("/calibrate")
    def calibrate(request: CalibrationRequest) -> StoredCalibration:
        """Measure a judge's stored verdicts against its labels, and store the licence. Needs an admin token."""
        from spangate_evals.quality.licensing import calibrate_stored

        return calibrate_stored(quality, request)


def _label_routes(router: APIRouter, quality: Quality) -> None:
    @router.get("/label-names")
    def read_label_names() -> dict[str, list[str]]:
        """The names that labels are stored under."""
        return {"names": quality.store.label_names()}

    @router.get("/labels")
    def read_labels(query: Annotated[LabelQuery, Query()]) -> Labels:
        """One judge's labels, a page at a time."""
        from spangate_evals.quality.exchange import page_of

        return page_of(quality, query)

    @router.get("/labels.{form}", response_class=Response)
    def export_labels(form: Literal["csv", "jsonl"], query: Annotated[LabelQuery, Query()]) -> Response:
        """All of them, as a label file. No cell of the CSV can be taken for a formula."""
        from spangate_evals.quality.exchange import file_of

        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''labels-{quote(query.name, safe='')}.{form}",
            "Cache-Control": "no-store",
        }
        kind = "text/csv" if form == "csv" else "application/x-ndjson"
        return Response(file_of(quality, query, as_csv=form == "csv"), headers=headers, media_type=kind)

    @router.post("/labels")
    def import_labels(given: Labels) -> LabelsSaved:
        """Each replaces its rater's label of that item. Needs an admin token."""
        from spangate_evals.quality.exchange import save_imported

        return save_imported(quality, given.labels)


def _queue_routes(router: APIRouter, quality: Quality) -> None:
    @router.post("/label/next")
    def next_run(query: QueueQuery) -> QueueItem:
        """The next run for this rater. The random queue records that it was drawn. Needs a label token."""
        from spangate_evals.quality.queues import next_item

        return next_item(quality, query)

    @router.post("/label/answer")
    def answer_run(given: QueueAnswer) -> LabelsSaved:
        """Label or skip a run that a queue served. Needs a label token."""
        from spangate_evals.quality.queues import answer

        return answer(quality, given)

    @router.post("/label/undo")
    def undo_answer(given: QueueAnswer) -> LabelsSaved:
        """Withdraw that answer. Needs a label token."""
        from spangate_evals.quality.queues import answer

        return answer(quality, given, withdraw=True)

    @router.get("/label/progress")
    def read_progress(query: Annotated[QueueQuery, Query()]) -> LabelProgress:
        """How many labels there are, and how many are still needed."""
        from spangate_evals.quality.progress import progress_of

        return progress_of(quality, query)
