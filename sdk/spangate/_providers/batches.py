"""Batch results: each line that the application reads is one model call."""

import io
from collections.abc import Iterator
from copy import copy

from spangate import names
from spangate._content.blocks import Blocks
from spangate._content.policy import Policy
from spangate._providers import events
from spangate._providers.anthropic_messages import MESSAGES
from spangate._providers.api import Api, Json, failure_of, mapping
from spangate._providers.call import Call
from spangate._providers.openai_chat import CHAT, COMPLETIONS
from spangate._providers.openai_responses import EMBEDDINGS, RESPONSES
from spangate._providers.reply_attributes import describe_output, describe_reply
from spangate._tracing.span import Failure, Origin, Record, Rendered, describe_failure

_OPENAI_OBJECTS = {"response": RESPONSES, "list": EMBEDDINGS, "text_completion": COMPLETIONS}


def holds_results(head: bytes) -> bool:
    """Whether a download may be batch results. OpenAI serves them through the same route as every other file."""
    head = head[:1024].lstrip()
    return head.startswith(b"{") and (b'"custom_id"' in head or b'"response"' in head or b'"result"' in head)


class BatchLines(Record):
    def __init__(self, call: Call, lines: bytes, end_ns: int) -> None:
        self.origin = call.origin
        self._call = copy(call)
        self._call.end_ns = end_ns
        self._lines = lines
        self.size = len(lines)

    def render(self, policy: Policy, blocks: Blocks) -> Iterator[Rendered]:
        call = self._call
        batch_id = call.path.partition("?")[0].split("/")[-2]
        for line in io.BytesIO(self._lines):
            entry = mapping(events.parse_one(line))
            if "custom_id" not in entry or not entry.keys() & {"result", "response", "error"}:
                continue
            api, body, failure = _outcome(entry)
            reply = api.read(body)
            reply.tier = "batch"
            attributes = call.describe(policy) | {
                names.OPERATION: api.operation,
                names.API: api.name,
                names.STREAM: None,
                names.RESULT_ID: policy.label(f"{batch_id}/{entry['custom_id']}/{reply.id or ''}"),
                names.RESULT_CREATED: reply.created,
            }
            describe_reply(reply, attributes)
            attributes[names.CONTENT_STATE] = describe_output(api.output(body), attributes, policy).name
            origin = Origin(call.scope)
            origin.start_ns, origin.link = call.origin.start_ns, call.origin.link
            yield call.rendered(origin, attributes, describe_failure(failure or reply.failure, attributes, policy))


def _outcome(entry: Json) -> tuple[Api, Json, Failure | None]:
    if "result" not in entry:
        body = mapping(mapping(entry.get("response")).get("body"))
        return _OPENAI_OBJECTS.get(str(body.get("object")), CHAT), body, failure_of(entry.get("error"))
    result = mapping(entry["result"])
    if result.get("type") == "succeeded":
        return MESSAGES, mapping(result.get("message")), None
    error = mapping(result.get("error"))
    return MESSAGES, {"stop_reason": result.get("type")}, failure_of(error.get("error") or error)
