"""A call's whole request, with the history that the provider held for it put back."""

from collections.abc import Iterator, Sequence

from spangate.messages import parsed, parts_of
from spangate.models import Span
from spangate.replay import request_of
from spangate_evals.calling import Json
from spangate_evals.outcome import text_of
from spangate_evals.shadow.model.candidate import MESSAGES, Uncarried

HELD = "its history is held by the provider"

_STATES = {"off": "was not captured", "cut": "was cut", "redacted": "was redacted", "expired": "has expired"}
_OF_THE_THREAD = ("system", "tools")
"""Only the request that begins a thread sends these."""


def check_whole(span: Span) -> None:
    if state := _STATES.get(span.content_state or ""):
        raise Uncarried(f"its content {state}")
    if not (span.request if span.api else span.input):
        raise Uncarried("its content was not captured")


def whole_request(span: Span, earlier: Sequence[Span]) -> tuple[Span, Json]:
    """The call as it would be had it sent everything itself. `earlier` are the run's calls before it."""
    body, field = request_of(span), "messages" if span.api == MESSAGES else "input"
    if any(part.get("type") == "item_reference" for message in span.input or () for part in parts_of(message)):
        raise Uncarried(HELD)
    if not (previous := _previous(body)):
        return span, body
    items, messages, first, begun = _items(body[field]), list(span.input or ()), span, body
    for first in reversed(earlier):
        if first.response_id == previous and first.api == span.api:
            check_whole(first)
            begun = request_of(first)
            items[:0] = [*map(_unmarked, _items(begun[field])), *_reply(first)]
            messages[:0] = [*(first.input or ()), *(first.output or ())]
            if not (previous := _previous(begun)):
                break
    if previous:
        raise Uncarried(HELD)
    kept = _OF_THE_THREAD if span.api == MESSAGES else ()
    own = {name: value for name, value in body.items() if name not in ("thread", "previous_response_id")}
    whole = {**{name: begun[name] for name in kept if name in begun}, **own, field: items}
    return span.model_copy(update={"input": messages, **{name: getattr(first, name) for name in kept}}), whole


def _previous(body: Json) -> object:
    return body.get("previous_response_id") or (body.get("thread") or {}).get("previous_message_id")


def _items(given: str | list[Json]) -> list[Json]:
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _unmarked(item: Json) -> Json:
    """Each cache marker was for the turn that sent it, and a request may have only a few."""
    if not isinstance(item.get("content"), list):
        return item
    blocks = [{name: value for name, value in block.items() if name != "cache_control"} for block in item["content"]]
    return {**item, "content": blocks}


def _reply(span: Span) -> Iterator[Json]:
    """Its reasoning is left out, since the span does not keep the signature."""
    parts = [part for message in span.output or () for part in parts_of(message) if part.get("type") != "reasoning"]
    if not parts or any(part.get("type") not in ("text", "tool_call") for part in parts):
        raise Uncarried(HELD)
    spell = _block if span.api == MESSAGES else _item
    spelled = [spell(part) for part in parts if part["type"] == "tool_call" or part["content"]]
    yield from [{"role": "assistant", "content": spelled}] if span.api == MESSAGES else spelled


def _block(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "text", "text": part["content"]}
    return {"type": "tool_use", "id": part["id"], "name": part["name"], "input": parsed(part["arguments"])}


def _item(part: Json) -> Json:
    if part["type"] == "text":
        return {"role": "assistant", "content": part["content"]}
    return {
        "type": "function_call",
        "call_id": part["id"],
        "name": part["name"],
        "arguments": text_of(part["arguments"]),
    }
