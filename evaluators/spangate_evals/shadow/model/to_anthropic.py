"""A conversation as a request to Anthropic's Messages API."""

from spangate_evals.calling import Json, given
from spangate_evals.shadow.model.candidate import Uncarried
from spangate_evals.shadow.model.conversation import Call, Conversation, Media, Part, Result
from spangate_evals.shadow.model.parameters import Parameters

DEFAULT_MAX_TOKENS = 16_384
"""The API needs a limit where production had none."""

_MARKER = {"type": "ephemeral"}


def messages_request(talk: Conversation, asked: Parameters, *, cached: bool) -> Json:
    """`cached` adds the markers without which nothing would be."""
    if asked.schema is not None and "schema" not in asked.schema:
        raise Uncarried("it asks for JSON with no schema, which Anthropic's API lacks")
    system = list(map(_block, talk.system))
    messages: list[Json] = [{"role": turn.role, "content": list(map(_block, turn.parts))} for turn in talk.turns]
    if cached:
        for block in (*system[-1:], messages[-1]["content"][-1]):
            block["cache_control"] = _MARKER
    tools = [
        {"name": tool["name"], **given({"description": tool.get("description"), "strict": tool.get("strict")})}
        | {"input_schema": tool["parameters"]}
        for tool in talk.tools
    ]
    output = {
        "effort": "low" if asked.effort in ("none", "minimal") else asked.effort,
        "format": {"type": "json_schema", "schema": asked.schema["schema"]} if asked.schema else None,
    }
    body = {
        "max_tokens": asked.max_tokens or DEFAULT_MAX_TOKENS,
        "system": system or None,
        "messages": messages,
        "tools": tools or None,
        "tool_choice": _choice(asked) if tools else None,
        "stop_sequences": asked.stop or None,
        "output_config": given(output) or None,
    }
    return given(body) | asked.sampling


def _choice(asked: Parameters) -> Json | None:
    if asked.choice == "none":
        return {"type": "none"}
    if not (asked.choice or asked.chosen_tool or asked.one_call_a_turn):
        return None
    kind = "tool" if asked.chosen_tool else "any" if asked.choice == "required" else "auto"
    return given({"type": kind, "name": asked.chosen_tool, "disable_parallel_tool_use": asked.one_call_a_turn or None})


def _block(part: Part) -> Json:
    if isinstance(part, Call):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
    if isinstance(part, Result):
        is_text = len(part.parts) == 1 and isinstance(part.parts[0], str)
        content = part.parts[0] if is_text else list(map(_block, part.parts))
        fields = {"tool_use_id": part.id, "content": content or None, "is_error": part.is_error or None}
        return {"type": "tool_result", **given(fields)}
    if isinstance(part, Media):
        source = {"type": "url", "url": part.url}
        if inline := part.inline:
            source = {"type": "base64", "media_type": inline[0], "data": inline[1]}
        return {"type": "image" if part.is_image else "document", "source": source}
    return {"type": "text", "text": part}
