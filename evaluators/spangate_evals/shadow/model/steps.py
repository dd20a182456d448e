"""What a model said at one step, on either side."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from spangate import names
from spangate.launches import Side
from spangate.messages import parsed, parts_of
from spangate.models import Message, Span
from spangate.recording import RecordedSpan
from spangate_evals.graders.base import difference
from spangate_evals.launches.review import matched_cost
from spangate_evals.outcome import Outcome, merged, text_of


class Said(NamedTuple):
    text: str
    calls: list[tuple[str, Any]]
    """Each tool that it asked for, with the arguments."""
    finish: str

    @classmethod
    def stored(cls, span: Span) -> Self:
        return cls._of(span.output or [], span.finish)

    @classmethod
    def recorded(cls, span: RecordedSpan) -> Self:
        return cls._of(parsed(span.attributes.get(names.OUTPUT)) or [], span.attributes.get(names.FINISH, "unknown"))

    @classmethod
    def _of(cls, messages: Sequence[Message], finish: str) -> Self:
        parts = [part for message in messages for part in parts_of(message)]
        text = "".join(text_of(part.get("content")) for part in parts if part.get("type") in ("text", "refusal"))
        asked = [part for part in parts if part.get("type") == "tool_call"]
        return cls(text, [(str(part.get("name")), parsed(part.get("arguments")) or {}) for part in asked], finish)

    @property
    def tools(self) -> list[str]:
        return sorted(name for name, _ in self.calls)

    @property
    def in_words(self) -> str:
        return "\n".join(
            filter(None, [self.text, *(f"[calls {name}({text_of(given)})]" for name, given in self.calls)])
        )

    def has_the_calls_of(self, other: "Said") -> bool:
        """In any order, since the calls of one step run side by side. Key order does not count, nor 1 against 1.0."""
        left = [list(call) for call in other.calls]
        for call in map(list, self.calls):
            if (
                same := next((one for one in left if not (difference(call, one) or difference(one, call))), None)
            ) is None:
                return False
            left = [one for one in left if one is not same]
        return not left


def outcome_of_steps(given: Any, steps: Sequence[Said], side: Side) -> Outcome:
    """Alike for both sides: the last step's words, and the tools that were asked for, with no results."""
    is_truncated = bool(steps) and steps[-1].finish == "truncated"
    return Outcome(
        input=given,
        output=steps[-1].text if steps else None,
        status="crash" if side.errored else "truncated" if is_truncated else "ok",
        latency_s=side.model_s,
        cost_usd=matched_cost(side),
        tools=merged([], [call for step in steps for call in step.calls]),
        trace_id=side.trace_id,
    )
