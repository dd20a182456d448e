"""Google's Agent Development Kit, which adds Gemini's own request and reply to standard spans."""

from typing import Any

from spangate import names
from spangate_collector.ingest.dialects._dialect import Attributes, Dialect, json_list, json_object, offer_all

_OWN = "gcp.vertex.agent."


def _part(block: Any) -> Attributes:
    block = json_object(block)
    if call := json_object(block.get("function_call")):
        return {"type": "tool_call", "id": call.get("id"), "name": call.get("name"), "arguments": call.get("args")}
    if result := json_object(block.get("function_response")):
        return {"type": "tool_call_response", "id": result.get("id"), "response": result.get("response")}
    if "text" in block:
        return {"type": "reasoning" if block.get("thought") else "text", "content": block["text"]}
    return {"type": "other", **block}


def _message(content: Any) -> Attributes:
    content = json_object(content)
    role = "assistant" if content.get("role") == "model" else "user"
    return {"role": role, "parts": list(map(_part, json_list(content.get("parts"))))}


def _translate(attributes: Attributes) -> None:
    request, reply = (json_object(attributes.get(_OWN + key)) for key in ("llm_request", "llm_response"))
    offer_all(
        attributes,
        {
            names.SYSTEM: json_list(json_object(request.get("config")).get("system_instruction")),
            names.INPUT: list(map(_message, json_list(request.get("contents")))),
            names.OUTPUT: list(map(_message, json_list(reply.get("content")))),
        },
    )


DIALECT = Dialect(
    keys=(_OWN,),
    renames={
        _OWN + "tool_call_args": names.TOOL_ARGUMENTS,
        _OWN + "tool_response": names.TOOL_RESULT,
        _OWN + "session_id": names.SESSION,
    },
    translate=_translate,
    content=tuple(_OWN + key for key in ("tool_call_args", "tool_response", "llm_request", "llm_response")),
)
