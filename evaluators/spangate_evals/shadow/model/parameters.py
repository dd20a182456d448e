"""The rest of a request, in words that every API has."""

from dataclasses import dataclass, field
from typing import Any

from spangate.models import Span
from spangate_evals.calling import Json
from spangate_evals.shadow.model.candidate import Uncarried
from spangate_evals.shadow.model.conversation import type_of

# These say how a request is billed, stored, cached or delivered, and leave the answer as it is.
_NOT_READ_BY_THE_MODEL = {
    "model", "messages", "input", "system", "instructions", "tools", "stream", "stream_options", "metadata",
    "user", "safety_identifier", "store", "service_tier", "speed", "background", "background_options", "include",
    "logprobs", "top_logprobs", "prediction", "betas", "diagnostics", "cache_control", "prompt_cache_key",
    "prompt_cache_options", "prompt_cache_retention", "storage_routing", "billing_policy", "fallbacks",
    "fallback_credit_token", "resumption", "server_timeout_minutes", "thread",
}  # fmt: skip
_TUNING = {
    "top_k", "seed", "frequency_penalty", "presence_penalty", "verbosity", "thinking", "truncation",
    "inference_geo", "moderation",
}  # fmt: skip
_OF_OTHER_SENDERS = ("max_tokens", "temperature", "top_p", "top_k", "stop_sequences", "seed")


@dataclass(kw_only=True)
class Parameters:
    max_tokens: int | None = None
    sampling: Json = field(default_factory=dict)
    """`temperature` and `top_p`, which are spelled alike everywhere."""
    effort: str | None = None
    stop: list[str] = field(default_factory=list)
    choice: str | None = None
    """`auto`, `none` or `required`."""
    chosen_tool: str | None = None
    one_call_a_turn: bool = False
    schema: Json | None = None
    """With a `schema` and perhaps a `name`, or empty for any JSON."""
    left_out: list[str] = field(default_factory=list)


def parameters_of(body: Json) -> Parameters:
    """From a request to any of the three APIs, whose names never clash."""
    rest = {name: value for name, value in body.items() if name not in _NOT_READ_BY_THE_MODEL and value is not None}
    for group in ("output_config", "reasoning", "text"):
        if isinstance(rest.get(group), dict):
            inner = rest.pop(group).items()
            rest |= {name: value for name, value in inner if value is not None and "summary" not in name}

    def take(*spellings: str) -> Any:
        return next(iter([rest.pop(name) for name in spellings if name in rest]), None)

    stop = take("stop", "stop_sequences") or []
    found = Parameters(
        max_tokens=take("max_completion_tokens", "max_output_tokens", "max_tokens"),
        sampling={name: rest.pop(name) for name in ("temperature", "top_p") if name in rest},
        effort=take("effort", "reasoning_effort"),
        stop=[stop] if isinstance(stop, str) else list(stop),
        one_call_a_turn=take("parallel_tool_calls") is False,
        schema=_schema(take("format", "response_format", "output_format")),
    )
    _choose(found, take("tool_choice"))
    rest = {name: value for name, value in rest.items() if (name, value) not in (("n", 1), ("modalities", ["text"]))}
    if others := sorted(rest.keys() - _TUNING):
        raise Uncarried(f"it sets {type_of(others[0])}, which is not carried across APIs")
    found.left_out = sorted(rest)
    return found


def body_of_other_sender(span: Span) -> Json:
    """As much of the request's settings as the standard attributes say."""
    get = span.attributes.get
    if get("gen_ai.output.type") not in (None, "text"):
        raise Uncarried("its sender did not record the format that it asked for")
    body = {name: get(f"gen_ai.request.{name}") for name in _OF_OTHER_SENDERS}
    return body | {"effort": get("gen_ai.request.reasoning.level"), "n": get("gen_ai.request.choice.count")}


def _schema(shape: Json | None) -> Json | None:
    if not shape or shape.get("type") == "text":
        return None
    if shape.get("type") == "json_object":
        return {}
    if shape.get("type") != "json_schema":
        raise Uncarried(f"it asks for output of type {type_of(shape.get('type'))}, which is not carried across APIs")
    shape = shape.get("json_schema", shape)
    return {name: shape[name] for name in ("name", "description", "schema", "strict") if shape.get(name) is not None}


def _choose(found: Parameters, choice: Any) -> None:
    given = choice if isinstance(choice, dict) else {"type": choice}
    kind = given.get("type")
    found.one_call_a_turn |= bool(given.get("disable_parallel_tool_use"))
    if kind in ("tool", "function"):
        found.chosen_tool = given.get("function", given)["name"]
    elif kind in (None, "auto", "none", "required", "any"):
        found.choice = "required" if kind == "any" else kind
    else:
        raise Uncarried(f"it has a tool choice of type {type_of(kind)}, which is not carried across APIs")
