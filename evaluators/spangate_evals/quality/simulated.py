"""The demo's rater, who is a function. Its labels are marked as simulated, and count nowhere but in the demo."""

from collections.abc import Callable
from contextlib import suppress

from spangate.models import CalibrationRequest, QueueAnswer, QueueQuery
from spangate_evals.errors import EvalError
from spangate_evals.judges.findings import SIMULATED
from spangate_evals.judges.prompt import Item
from spangate_evals.quality.licensing import calibrate_stored
from spangate_evals.quality.queues import answer, next_item
from spangate_evals.quality.setup import Quality

RATER = "simulated rater"


def simulate_labels(quality: Quality, name: str, is_good: Callable[[Item], bool], most: int = 100) -> None:
    """Labels the head of the random queue, as a person would, and then calibrates."""
    for _ in range(most):
        served = next_item(quality, QueueQuery(name=name, rater=RATER))
        if served.item is None:
            break
        label = is_good(Item(**served.material))
        answer(quality, QueueAnswer(name=name, rater=RATER, item=served.item, label=label, provenance=SIMULATED))
    with suppress(EvalError):  # The pages say what is lacking.
        calibrate_stored(quality, CalibrationRequest(name=name))
