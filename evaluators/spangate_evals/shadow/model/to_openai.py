"""A conversation as a request to OpenAI's Chat Completions or Responses API."""

from collections.abc import Iterator, Sequence
from typing import Any

from spangate_evals.calling import Json, given
from spangate_evals.outcome import text_of
from spangate_evals.shadow.model.candidate import Uncarried
from spangate_evals.shadow.model.conversation import Call, Conversation, Media, Part, Result, Turn
from spangate_evals.shadow.model.parameters import Parameters

_MOST_STOPS = 4
_FILE_NAME = "document.pdf"


def chat_request(talk: Conversation, asked: Parameters) -> Json:
    if len(asked.stop) > _MOST_STOPS:
        raise Uncarried(f"it has more than the {_MOST_STOPS} stop sequences that OpenAI's API takes")
    turns = [Turn("system", list(talk.system)), *talk.turns]
    shape = _format(asked.schema)
    if shape and shape["type"] == "json_schema":
        shape = {"type": shape.pop("type"), "json_schema": shape}
    body = {
        "messages": [message for turn in turns for message in _chat_messages(turn)],
        "max_completion_tokens": asked.max_tokens,
        "reasoning_effort": asked.effort,
        "stop": asked.stop or None,
        "response_format": shape,
    }
    tools = [{"type": "function", "function": _function(tool)} for tool in talk.tools]
    return given(body) | _tool_fields(tools, asked, {"function": {"name": asked.chosen_tool}}) | asked.sampling


def responses_request(talk: Conversation, asked: Parameters) -> Json:
    if asked.stop:
        raise Uncarried("it has stop sequences, which the Responses API lacks")
    body = {
        "instructions": "\n\n".join(talk.system) or None,
        "input": [item for turn in talk.turns for item in _items(turn)],
        "max_output_tokens": asked.max_tokens,
        "reasoning": asked.effort and {"effort": asked.effort},
        "text": None if asked.schema is None else {"format": _format(asked.schema)},
    }
    # Here a tool that does not say is strict.
    tools = [{"type": "function", "strict": False, **_function(tool)} for tool in talk.tools]
    return given(body) | _tool_fields(tools, asked, {"name": asked.chosen_tool}) | asked.sampling


def _tool_fields(tools: list[Json], asked: Parameters, named: Json) -> Json:
    choice = {"type": "function", **named} if asked.chosen_tool else asked.choice
    fields = {"tools": tools, "tool_choice": choice, "parallel_tool_calls": False if asked.one_call_a_turn else None}
    return given(fields) if tools else {}


def _function(tool: Json) -> Json:
    return {name: value for name, value in tool.items() if name != "strict" or _can_be_strict(tool["parameters"])}


def _format(schema: Json | None) -> Json | None:
    if not schema:
        return None if schema is None else {"type": "json_object"}
    return {"type": "json_schema", "name": "reply", "strict": _can_be_strict(schema.get("schema")), **schema}


def _can_be_strict(schema: Any) -> bool:
    """OpenAI enforces only a schema whose objects are closed and have no optional field."""
    if isinstance(schema, list):
        return all(map(_can_be_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object":
        is_closed = schema.get("additionalProperties") is False
        if not is_closed or set(schema.get("required", ())) != set(schema.get("properties", ())):
            return False
    return all(map(_can_be_strict, schema.values()))


def _chat_messages(turn: Turn) -> Iterator[Json]:
    for result in (part for part in turn.parts if isinstance(part, Result)):
        if not isinstance(content := _content(_flagged(result), _chat_part), str):
            raise Uncarried("a tool's result has an image or a document, which Chat Completions lacks")
        yield {"role": "tool", "tool_call_id": result.id, "content": content}
    calls = [
        {"id": part.id, "type": "function", "function": {"name": part.name, "arguments": text_of(part.arguments)}}
        for part in turn.parts
        if isinstance(part, Call)
    ]
    if (content := _content(turn.parts, _chat_part)) or calls:
        yield {"role": turn.role, "content": content or None, **given({"tool_calls": calls or None})}


def _items(turn: Turn) -> Iterator[Json]:
    for part in turn.parts:
        if isinstance(part, Result):
            yield {"type": "function_call_output", "call_id": part.id, "output": _content(_flagged(part), _input_part)}
    if content := _content(turn.parts, _input_part):
        yield {"role": turn.role, "content": content}
    for part in turn.parts:
        if isinstance(part, Call):
            yield {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": text_of(part.arguments)}


def _flagged(result: Result) -> list[Part]:
    """OpenAI's APIs have no field that says a tool failed."""
    return ["Error:", *result.parts] if result.is_error else list(result.parts)


def _content(parts: Sequence[Part], spell: Any) -> str | list[Json]:
    """Plain text where that will do, since every compatible server takes it."""
    said = [part for part in parts if isinstance(part, str | Media)]
    texts = [part for part in said if isinstance(part, str)]
    return "\n\n".join(texts) if len(texts) == len(said) else list(map(spell, said))


def _chat_part(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.is_image:
        return {"type": "image_url", "image_url": {"url": part.url}}
    if not part.inline:
        raise Uncarried("it has a document by its address, which Chat Completions lacks")
    return {"type": "file", "file": {"filename": _FILE_NAME, "file_data": part.url}}


def _input_part(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.is_image:
        return {"type": "input_image", "image_url": part.url, "detail": "auto"}
    source = {"filename": _FILE_NAME, "file_data": part.url} if part.inline else {"file_url": part.url}
    return {"type": "input_file", **source}
