"""What one run of an agent did, as plain data. Graders read this, whether it came from a trial or from the store."""

import inspect
import json
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import orjson

from spangate_evals.pricing import Call

Status = Literal["ok", "crash", "timeout", "truncated", "outage"]
"""An outage is missing data. The three before it are the agent's failures."""


@dataclass(frozen=True, kw_only=True)
class ToolUse:
    """A call of a tool or a retriever: one that ran, one that a model asked for, or both."""

    name: str
    arguments: Any = None
    result: Any = None
    error: str | None = None
    ran: bool = True
    asked: Any = None
    """The arguments as a model gave them, if one asked for this call."""


@dataclass(frozen=True, kw_only=True)
class Passage:
    id: str
    score: float | None = None
    text: str | None = None
    in_prompt: bool | None = None
    """Whether a later model call was sent it. None if that cannot be told."""


@dataclass(frozen=True, kw_only=True)
class Search:
    query: str | None
    passages: list[Passage]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    input: Any = None
    output: Any = None
    state: Any = None
    """The trial's state when it ended."""
    status: Status = "ok"
    error: str | None = None
    provider_error: str | None = None
    """The type of a provider's error that the run did not recover from."""
    latency_s: float | None = None
    queued: bool = False
    """A provider's client had to retry, so the latency holds its waiting."""
    cost_usd: float | None = None
    calls: list[Call] = field(default_factory=list)
    """The model calls that may be billed."""
    tools: list[ToolUse] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)
    errors: int = 0
    """Model calls, tools and retrievals that failed."""
    stamps: dict[str, list[str]] = field(default_factory=dict)
    blind_spot: str | None = None
    """Why `tools` may lack a call that was made."""
    trace_id: str | None = None
    offered: list[str] = field(default_factory=list)
    """The tools that its models were told of."""
    costs: dict[str, float | None] = field(default_factory=dict)
    """Those that it reported as feedback, by name. None is not a number."""

    @property
    def text(self) -> str:
        return text_of(self.output)


def text_of(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else orjson.dumps(value).decode()


def streamed(pieces: list[Any]) -> Any:
    """What a streaming agent yielded."""
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


async def awaited(output: Any, pieces: list[Any]) -> Any:
    """An async agent's output. If it streams, `pieces` has what came before any failure."""
    if inspect.isawaitable(output):
        output = await output
    if not isinstance(output, AsyncIterator):
        return output
    async for piece in output:
        pieces.append(piece)
    return streamed(pieces)


def merged(ran: Sequence[ToolUse], asked: Iterable[tuple[str, Any]]) -> list[ToolUse]:
    """Each call once. A request pairs with the next call of its name, since models reuse call ids."""
    uses, waiting = list(ran), dict[str, list[int]]()
    for index in reversed(range(len(uses))):
        waiting.setdefault(uses[index].name, []).append(index)
    for name, arguments in asked:
        given = {} if arguments is None else arguments
        if waiting.get(name):
            index = waiting[name].pop()
            uses[index] = replace(uses[index], asked=given)
        else:
            uses.append(ToolUse(name=name, arguments=given, ran=False, asked=given))
    return uses


def with_prompt_use(passages: Iterable[dict[str, Any]], prompts: Sequence[str]) -> list[Passage]:
    """`prompts` holds the text that each later model call was sent."""
    return [Passage(**one, in_prompt=_is_in(one["id"], one["text"], prompts)) for one in passages]


def squeezed(text: str) -> str:
    return "".join(text.split())


def _is_in(name: str, text: str | None, prompts: Sequence[str]) -> bool | None:
    if not prompts:
        return None
    if not text:
        return any(name in prompt for prompt in prompts) or None
    # Agents paste passages as they are, or inside JSON or a repr.
    spellings = (text, orjson.dumps(text).decode()[1:-1], json.dumps(text)[1:-1], repr(text)[1:-1])
    return any(spelling in prompt for spelling in set(map(squeezed, spellings)) for prompt in prompts)
