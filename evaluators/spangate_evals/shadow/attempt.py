"""What the worker asks of either kind of candidate, and production's side of the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from spangate import names
from spangate.launches import Pair, Side
from spangate.models import Span, TraceDetail
from spangate_evals.outcome import Outcome
from spangate_evals.pricing import Bill, Pricer, call_of, total_of, was_turned_away

FAILED_IN_PRODUCTION = "production's own call failed or was abandoned"


@dataclass(frozen=True)
class Attempt:
    pair: Pair
    """Not yet graded or judged."""
    spent: Bill = Bill(0.0)  # noqa: RUF009
    outcomes: tuple[Outcome, Outcome] | None = None
    """Production's and the candidate's, for graders."""
    fault: str | None = None
    """A mistake that every other run would meet too, such as a wrong key."""


class Candidate(Protocol):
    kind: Literal["model", "agent"]
    name: str
    settings: dict[str, str]
    """For people to tell it from others by."""
    identity: Any
    """JSON data that changes whenever its behaviour might."""

    def part_of(self, run: TraceDetail, service: str) -> TraceDetail:
        """What it would replace, of a trace that may cross several services. The other methods are given this."""

    def attempt(self, run: TraceDetail, marks: Mapping[str, str]) -> Attempt:
        """From any thread."""

    def answers(self, pair: Pair, run: TraceDetail, shadow: TraceDetail) -> tuple[Any, Any]:
        """What a judge compares, from production's stored run and the candidate's."""


def is_partial(pair: Pair) -> bool:
    """Some of the run's requests were not sent, so its last step may not be its answer."""
    return bool(pair.skipped_steps.keys() - {FAILED_IN_PRODUCTION})


def is_embedding(span: Span) -> bool:
    return span.api == "openai.embeddings" or (span.api is None and span.name.lower().startswith("embed"))


def production_side(run: TraceDetail, calls: Sequence[Span], pricer: Pricer) -> Side:
    """`calls` are those that the candidate is compared with."""
    costs = [_cost(call, pricer) for call in calls]
    stamps = [(name, value) for span in run.spans for name, value in span.stamps if value]
    # The waits between a client's retries are no part of a model's time.
    is_timed = not any(call.attributes.get(names.RETRIES) for call in calls)
    return Side(
        trace_id=run.trace_id,
        stamps={name: sorted({value for other, value in stamps if other == name}) for name, _ in stamps},
        cost_usd=total_of(costs),
        model_s=sum(call.duration_s for call in calls) if is_timed else None,
        truncated=any(call.finish == "truncated" for call in calls),
        refused=any(call.finish == "refused" for call in calls),
    )


def _cost(call: Span, pricer: Pricer) -> float | None:
    """From the same table as the candidate's, where that has the model."""
    if call.finish == "error" and call.input_tokens is None and was_turned_away(call.error_type, call.first_chunk_s):
        return 0.0
    cost = pricer.bill([call_of(call)]).cost_usd
    return call.cost_usd if cost is None else cost
