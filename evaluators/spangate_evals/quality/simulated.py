"""The demo's rater, who is a function. Its labels are marked as simulated, and count nowhere but in the demo."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from spangate.models import CalibrationRequest, QueueQuery, StoredLabel
from spangate_evals.errors import EvalError
from spangate_evals.judges.findings import SIMULATED
from spangate_evals.judges.prompt import Item
from spangate_evals.labels.files import RANDOM
from spangate_evals.quality.licensing import calibrate_stored
from spangate_evals.quality.queues import bounded, draw_next
from spangate_evals.quality.setup import Quality
from spangate_evals.stored_runs import outcome_of

RATER = "simulated rater"


def simulate_labels(quality: Quality, name: str, is_good: Callable[[Item], bool], most: int = 100) -> None:
    """Labels the head of the random queue, as a person would, and then calibrates."""
    with quality.drawing:
        items = draw_next(quality, bounded(QueueQuery(name=name, rater=RATER)), most)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    marks = {"name": name, "rater": RATER, "provenance": SIMULATED, "drawn": RANDOM, "labelled_at": now}
    traces = quality.store.traces(items)
    given = [marks | {"item": one.trace_id, "label": is_good(Item.of(outcome_of(one)))} for one in traces]
    quality.store.save(list(map(StoredLabel.model_validate, given)))
    with suppress(EvalError):  # The pages say what is lacking.
        calibrate_stored(quality, CalibrationRequest(name=name))
