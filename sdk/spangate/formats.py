"""A provider's own message, tool or reply in the standard form, when it is not known which API it came from."""

from typing import Any

from spangate import names
from spangate._providers import anthropic_messages, openai_chat, openai_common, openai_responses
from spangate._providers.api import Json, mapping, sequence, text_part
from spangate._providers.reply_attributes import describe_reply
from spangate._tracing.span import as_sent

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "image", "document")


def standard_message(message: Any, role: str) -> Json:
    """`role` is for a message that names none."""
    if isinstance(message, dict) and "parts" in message:
        return message
    if not isinstance(message, dict) or not message.keys() & {"role", "content", "type", "tool_calls"}:
        return {"role": role, "parts": [text_part(message)]}
    if "role" not in message and "type" in message:
        return openai_responses.RESPONSES.to_message(message)
    blocks = [str(mapping(block).get("type")) for block in sequence(message.get("content"))]
    api = anthropic_messages.MESSAGES if any(kind.endswith(_ANTHROPIC_BLOCKS) for kind in blocks) else openai_chat.CHAT
    return api.to_message({"role": role, **message})


def standard_tool(tool: Any) -> Json:
    if isinstance(tool, dict) and "input_schema" in tool:
        return anthropic_messages.tool(tool)
    return tool if isinstance(tool, dict) and "name" in tool else openai_common.tool(tool)


def standard_reply(body: Json) -> dict[str, Any]:
    """The figures in a provider's whole reply, as span attributes."""
    usage = mapping(body.get("usage"))
    cached = usage.keys() & {"cache_read_input_tokens", "cache_creation_input_tokens"}
    if body.get("type") == "message" or (cached and "prompt_tokens" not in usage):
        api = anthropic_messages.MESSAGES
    else:
        api = openai_responses.RESPONSES if "output" in body else openai_chat.CHAT
    attributes: dict[str, Any] = {}
    describe_reply(api.read(body), attributes)
    if attributes[names.FINISH] == "unknown":
        del attributes[names.FINISH]
    return as_sent(attributes)
