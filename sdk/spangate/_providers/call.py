"""One model call. The calling thread only keeps the bytes that the client sent and received."""

import sys
import time
from collections.abc import Iterator
from copy import copy
from typing import Any

from spangate import names
from spangate._content.blocks import Blocks
from spangate._content.policy import ContentState, Policy
from spangate._content.secrets import REDACTED
from spangate._log import report_fault
from spangate._providers import events
from spangate._providers.api import Json, Reply, mapping, text
from spangate._providers.reply_attributes import describe_output, describe_reply
from spangate._providers.request_attributes import describe_request
from spangate._providers.routes import Route, provider_of
from spangate._tracing.scope import current
from spangate._tracing.span import ABANDONED, CLIENT, Attributes, Failure, Origin, Record, Rendered, describe_failure
from spangate.jsontext import loads

_LIBRARIES = (
    *("anthropic.", "openai.", "spangate.", "contextlib.", "wrapt.", "opentelemetry.", "openinference."),
    *("langchain_core.", "langchain_anthropic.", "langchain_openai."),
)
_CONTENT = (names.REQUEST, names.TOOLS, names.SYSTEM, names.INPUT, names.OUTPUT)
_CUT_SHORT = Failure("incomplete_stream", "The stream ended before the model had finished.")


class Call(Record):
    request: bytes | None = None
    betas: str | None = None
    attempts = 0
    usage_added = False
    """We asked for the stream's usage; the caller did not."""
    event_data: list[str] | None = None
    """The data of each event, if the reply was a stream."""
    first_chunk_ns = 0
    read_to_end = True
    failure: Failure | None = None
    state = ContentState.whole
    end_ns = 0

    def __init__(self, package: str, route: Route, client: Any, options: Any, stream: bool) -> None:
        self.scope = current()
        self.origin = Origin(self.scope)
        self.route = route
        self.path: str = options.url
        self.stream = stream
        self.provider = provider_of(package, client)
        self.base_url = client.base_url
        self.api_key: Any = getattr(client, "api_key", None) or getattr(client, "auth_token", None)
        # Cloud clients move the model from the body into the URL.
        self.model: Any = mapping(options.extra_json).get("model") or mapping(options.json_data).get("model")
        self.function = _calling_function()
        self.replies: list[bytes] = []
        """The body of each successful response. Only middleware makes more than one."""

    def measure(self) -> None:
        self.size = len(self.request or b"") + sum(map(len, self.replies)) + sum(map(len, self.event_data or ()))

    def so_far(self) -> Record | None:
        if not self.attempts or self.route.reads != "reply":
            return None
        call = copy(self)
        call.end_ns, call.read_to_end = time.time_ns(), False
        return call

    def shed(self) -> None:
        self.request, self.state = None, ContentState.cut
        self.measure()

    def render(self, policy: Policy, blocks: Blocks) -> Iterator[Rendered]:
        body, reply = self._read()
        if self.route.reads == "background" and not (reply.background and reply.finish):
            return  # A poll, or a stored response that was billed when it was made.
        attributes = self.describe(policy)
        failure = self.failure or reply.failure
        if reply.finish is None and self._ended_early():
            # A running count of output is not the count that will be billed.
            reply.usage.pop("output_tokens", None)
            failure = failure or (_CUT_SHORT if self.read_to_end else ABANDONED)
        describe_reply(reply, attributes)
        if reply.background:
            attributes[names.RESULT_ID], attributes[names.RESULT_CREATED] = reply.id, reply.created
        self._describe_content(body, attributes, policy, blocks)
        error = describe_failure(failure, attributes, policy)
        if self.failure and reply.finish in ("truncated", "refused"):
            attributes[names.FINISH] = reply.finish  # parse() raised, and this is why.
        if isinstance(self.api_key, str) and len(self.api_key) >= 16:
            error = self._hide_key(attributes, error)
        yield self.rendered(self.origin, attributes, error)

    def describe(self, policy: Policy) -> Attributes:
        api = self.route.api
        return {
            names.OPERATION: api.operation,
            names.PROVIDER: self.provider,
            names.SERVER: self.base_url.host,
            names.API: api.name,
            names.FUNCTION: self.function,
            names.REQUEST_MODEL: policy.label(self.model) if text(self.model) else None,
            names.STREAM: self.stream or None,
            names.RETRIES: max(self.attempts - max(len(self.replies), 1), 0) or None,
            names.FIRST_CHUNK: (self.first_chunk_ns - self.origin.start_ns) / 1e9 if self.first_chunk_ns else None,
        }

    def rendered(self, origin: Origin, attributes: Attributes, error: str | None) -> Rendered:
        model = attributes.get(names.REQUEST_MODEL) or attributes.get(names.RESPONSE_MODEL)
        name = f"{attributes[names.OPERATION]} {model}" if model else attributes[names.OPERATION]
        return Rendered(origin, self.end_ns, name, attributes, error, CLIENT)

    def _read(self) -> tuple[Json, Reply]:
        api = self.route.api
        try:
            if self.event_data is not None and api.fold is not None:
                body = api.fold(events.parse(self.event_data))
            else:
                bodies = [mapping(events.parse_one(reply)) for reply in self.replies] or [{}]
                body = bodies[0] if len(bodies) == 1 else api.join(bodies)
            return body, api.read(body) if body else Reply()
        except Exception:
            report_fault("reading a reply")
            return {}, Reply()

    def _ended_early(self) -> bool:
        if self.event_data is None:
            return not self.read_to_end
        return events.DONE not in self.event_data[-2:]

    def _describe_content(self, body: Json, attributes: Attributes, policy: Policy, blocks: Blocks) -> None:
        state = self.state if policy.capture else ContentState.off
        try:
            state = max(state, describe_output(self.route.api.output(body), attributes, policy))
            if self.request:
                request = self._as_the_caller_gave_it(mapping(loads(self.request)))
                state = max(state, describe_request(self.route.api, request, attributes, policy, blocks))
        except Exception:
            report_fault("recording a call's content")
            state = max(state, ContentState.cut)
        attributes[names.CONTENT_STATE] = state.name

    def _as_the_caller_gave_it(self, request: Json) -> Json:
        if request.pop("anthropic_version", None) and self.stream:
            request["stream"] = True
        if self.model:
            request.setdefault("model", self.model)
        if betas := request.pop("anthropic_beta", None) or (self.betas and self.betas.split(",")):
            request["betas"] = betas
        if self.usage_added:
            options = mapping(request.get("stream_options"))
            options.pop("include_usage", None)
            if not options:
                request.pop("stream_options", None)
        return request

    def _hide_key(self, attributes: Attributes, error: str | None) -> str | None:
        """The client's own key, whatever its format: servers quote it in errors."""
        key = self.api_key.encode()
        for name in _CONTENT:
            if key in attributes.get(name, b""):
                attributes[name] = attributes[name].replace(key, REDACTED.encode())
                if attributes[names.CONTENT_STATE] == "whole":
                    attributes[names.CONTENT_STATE] = "redacted"
        return error and error.replace(self.api_key, REDACTED)


def _calling_function() -> str | None:
    frame: Any = sys._getframe(2)
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if not (module + ".").startswith(_LIBRARIES):
            # A call that was handed straight to the event loop or a pool has no caller on this stack.
            scheduled = module.startswith(("asyncio.", "concurrent.", "threading"))
            return None if scheduled else f"{module}.{frame.f_code.co_qualname}"
        frame = frame.f_back
    return None
