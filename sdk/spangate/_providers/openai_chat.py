"""OpenAI's Chat Completions API, and the legacy Completions API whose replies have the same shape."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from spangate._providers import openai_common
from spangate._providers.api import Api, Json, Reply, mapping, parts_of, sequence, text, without_markers
from spangate.finish import Finish, finish_of, worst

_TEXT_FIELDS = frozenset(("content", "refusal", "reasoning", "reasoning_content"))
_BODY_FIELDS = ("id", "model", "created", "service_tier", "usage", "error")


def _message(native: Any) -> Json:
    message = mapping(native)
    role = message.get("role")
    if role in ("tool", "function"):
        response = without_markers(message.get("content"))
        return {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": response}],
        }
    parts = parts_of(message.get("content"), openai_common.part)
    if reasoning := text(message.get("reasoning_content") or message.get("reasoning")):
        parts.insert(0, {"type": "reasoning", "content": reasoning})
    if refusal := message.get("refusal"):
        parts.append({"type": "refusal", "content": refusal})
    if transcript := mapping(message.get("audio")).get("transcript"):
        parts.append({"type": "text", "content": transcript})
    for call in map(mapping, _calls(message)):
        function = mapping(call.get("function") or call.get("custom"))
        arguments = function.get("arguments", function.get("input"))
        parts.append({"type": "tool_call", "id": call.get("id"), "name": function.get("name"), "arguments": arguments})
    return {"role": role, "parts": parts}


def _calls(message: Json) -> list[Any]:
    legacy = message.get("function_call")
    return sequence(message.get("tool_calls")) or ([{"function": legacy}] if legacy else [])


def _read(body: Json) -> Reply:
    reply = openai_common.reply_of(body)
    choices = list(map(mapping, sequence(body.get("choices"))))
    if choices and all(text(choice.get("finish_reason")) for choice in choices):
        reply.stop_reasons = [choice["finish_reason"] for choice in choices]
        reply.finish = worst(map(_finish, choices))
    return reply


def _finish(choice: Json) -> Finish:
    # A refusal, and a call to a tool that the request forced, both end with a plain "stop".
    finish, message = finish_of(choice["finish_reason"]), mapping(choice.get("message"))
    if message.get("refusal"):
        return "refused"
    return "tool_call" if finish == "complete" and _calls(message) else finish


def _output(body: Json) -> list[Json]:
    return [
        _message({"content": choice.get("text"), **mapping(choice.get("message")), "role": "assistant"})
        for choice in map(mapping, sequence(body.get("choices")))
    ]


class _Choice:
    """One choice of a stream, as its pieces arrive."""

    def __init__(self) -> None:
        self.finish_reason: Any = None
        self.texts: defaultdict[str, list[str]] = defaultdict(list)
        self.calls: list[Json] = []

    def add_call(self, piece: Json) -> None:
        index, call_id = piece.get("index"), piece.get("id")
        call = next((call for call in reversed(self.calls) if call["index"] == index), None)
        # Some servers number every call 0, and only the id tells them apart.
        if call is None or (call_id and call["id"] and call_id != call["id"]):
            call = {"index": index, "id": call_id, "function": {"name": "", "arguments": []}}
            self.calls.append(call)
        function = mapping(piece.get("function") or piece.get("custom"))
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"].append(text(function.get("arguments") or function.get("input")) or "")

    def whole(self) -> Json:
        for call in self.calls:
            call["function"]["arguments"] = "".join(call["function"]["arguments"])
        message: Json = {name: "".join(pieces) for name, pieces in self.texts.items()}
        return {"finish_reason": self.finish_reason, "message": {**message, "tool_calls": self.calls}}


def _fold(events: list[Json]) -> Json:
    choices: defaultdict[Any, _Choice] = defaultdict(_Choice)
    for event in events:
        for piece in event.get("choices") or ():
            choice = choices[piece.get("index") or 0]
            for name, value in (piece.get("delta") or {"content": piece.get("text")}).items():
                if not value:
                    continue
                if name in _TEXT_FIELDS and type(value) is str:
                    choice.texts[name].append(value)
                elif name == "content":  # Mistral sends a list of parts.
                    choice.texts[name] += (text(mapping(part).get("text")) or "" for part in sequence(value))
                elif name in ("tool_calls", "function_call"):
                    for call in _calls({name: value}):
                        choice.add_call(mapping(call))
            if reason := piece.get("finish_reason"):
                choice.finish_reason = reason
    # The last value wins: Azure's first chunk has an empty model, and a router may change its mind.
    body = {name: next((event[name] for event in reversed(events) if event.get(name)), None) for name in _BODY_FIELDS}
    if events and not body["usage"]:
        body["usage"] = mapping(events[-1].get("x_groq")).get("usage")
    body["choices"] = [choice.whole() for _, choice in sorted(choices.items())]
    return body


CHAT = Api(
    name="openai.chat",
    input_field="messages",
    to_message=_message,
    to_tool=openai_common.tool,
    read=_read,
    output=_output,
    fold=_fold,
    usage_is_optional=True,
)
COMPLETIONS = replace(
    CHAT,
    name="openai.completions",
    operation="text_completion",
    input_field="prompt",
    to_message=openai_common.plain_input,
)
