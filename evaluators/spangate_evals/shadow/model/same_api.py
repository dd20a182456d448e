"""A request to the API that it was recorded on: as it was, but for the candidate's changes and production's state."""

from itertools import takewhile
from typing import Any

import orjson

from spangate_evals.calling import Json
from spangate_evals.shadow.model.candidate import CHAT, MESSAGES, ModelCandidate, Uncarried
from spangate_evals.shadow.model.conversation import SYSTEM_ROLES, type_of

# They would keep the answer at the provider, bill someone else, let another model answer, or refer to another call.
_PRODUCTIONS_OWN = (
    *("store", "background", "background_options", "thread", "resumption", "storage_routing", "billing_policy"),
    *("fallbacks", "fallback_credit_token", "models", "route", "diagnostics", "stream", "stream_options"),
)
_MAY_QUOTE_ADDRESSES = {
    "messages", "input", "system", "instructions", "tools", "functions", "prediction", "metadata", "user", "stop",
    "stop_sequences", "text", "response_format", "output_config", "output_format", "context_management",
}  # fmt: skip
_THINKING = ("thinking", "redacted_thinking")


def same_api_request(recorded: Json, api: str, candidate: ModelCandidate) -> Json:
    body = {name: value for name, value in recorded.items() if name not in _PRODUCTIONS_OWN}
    for name in body.keys() - _MAY_QUOTE_ADDRESSES:
        if b"://" in orjson.dumps(body[name]):  # A gateway may take such a field for where to send the request.
            raise Uncarried(f"its field {type_of(name)} names a host")
    if api == CHAT and recorded.get("store"):
        body.pop("metadata", None)  # It is refused where nothing is stored.
    if isinstance(caching := body.get("prompt_cache_options"), dict):
        body["prompt_cache_options"] = {key: one for key, one in caching.items() if key != "comparison_response_id"}
    if candidate.system:
        body |= _prompt(body, api, candidate.system)
    if candidate.effort and api == CHAT:
        body["reasoning_effort"] = candidate.effort
    elif candidate.effort:
        group = "output_config" if api == MESSAGES else "reasoning"
        body[group] = {**(body.get(group) or {}), "effort": candidate.effort}
    if candidate.token_limit:
        usual = {MESSAGES: "max_tokens", CHAT: "max_completion_tokens"}.get(api, "max_output_tokens")
        body["max_tokens" if "max_tokens" in body else usual] = candidate.token_limit
    return body


def without_thoughts(body: Json) -> Json:
    """Reasoning is signed for the model that wrote it, and a candidate must not lean on production's."""
    field = "messages" if "messages" in body else "input"
    if not isinstance(items := body.get(field), list):
        return body
    # An item's id ties it to the reasoning that came before it.
    is_tied = any(item.get("type") == "reasoning" for item in items)
    dropped = ("reasoning", "reasoning_content", "reasoning_details", *["id"] * is_tied)
    kept = []
    for item in items:
        item = {name: value for name, value in item.items() if name not in dropped}
        if isinstance(blocks := item.get("content"), list):
            item["content"] = [block for block in blocks if block.get("type") not in _THINKING]
        if item.get("type") != "reasoning" and not (blocks and not item["content"]):
            kept.append(item)
    return {**body, field: kept}


def _prompt(body: Json, api: str, text: str) -> Json:
    """The prompt is all the system text that comes before the conversation."""
    field = "messages" if api in (MESSAGES, CHAT) else "input"
    items = body.get(field) or []
    if isinstance(items, str):
        return {"instructions": text}
    leading = list(takewhile(lambda item: item.get("role") in SYSTEM_ROLES, items))
    rest = items[len(leading) :]
    if api == MESSAGES:
        return {"system": _marked_like(body.get("system"), text), field: rest}
    if api != CHAT and not leading:
        return {"instructions": text}
    first = leading[-1] if leading else {"role": "system"}
    content = _marked_like(first.get("content"), text)
    return {field: [{"role": first["role"], "content": content}, *rest], "instructions": None}


def _marked_like(old: Any, text: str) -> Any:
    """The new prompt is cached as the old one was."""
    for block in reversed(old) if isinstance(old, list) else ():
        if markers := {name: block[name] for name in ("cache_control", "prompt_cache_breakpoint") if block.get(name)}:
            return [{"type": block["type"], "text": text, **markers}]
    return text
