"""How a span ended, in one vocabulary for every provider."""

from collections.abc import Iterable
from typing import Literal

Finish = Literal["complete", "tool_call", "truncated", "refused", "error", "abandoned", "unknown"]

WORST_FIRST: tuple[Finish, ...] = ("error", "refused", "truncated", "abandoned", "unknown", "tool_call", "complete")

_STOP_REASONS: dict[Finish, str] = {
    "complete": "end_turn stop_sequence stop completed compaction eos",
    # A paused turn is in the middle of the provider's own tools, and the caller is expected to continue it.
    "tool_call": "tool_use tool_calls tool_call function_call pause_turn",
    "truncated": "max_tokens length max_output_tokens max_messages model_context_window_exceeded model_length "
    "server_timeout reasoning_deadline_exceeded incomplete",
    "refused": "refusal content_filter content_filtered safety guardrail_intervened",
    "error": "error failed errored schema_enforcement_failed",
    "abandoned": "cancelled canceled expired steered",
}
_FINISH_OF = {reason: finish for finish, reasons in _STOP_REASONS.items() for reason in reasons.split()}


def finish_of(stop_reason: str) -> Finish:
    return _FINISH_OF.get(stop_reason.lower().replace("-", "_"), "unknown")


def worst(finishes: Iterable[Finish]) -> Finish:
    return min(finishes, key=WORST_FIRST.index, default="unknown")
