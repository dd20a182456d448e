"""Which of a run's model calls go to the candidate, and as what."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import orjson

from spangate.models import Span, TraceDetail
from spangate_evals.calling import Json, given
from spangate_evals.shadow.attempt import FAILED_IN_PRODUCTION, is_embedding
from spangate_evals.shadow.hosted import acting_parts
from spangate_evals.shadow.model.candidate import CHAT, MESSAGES, RESPONSES, ModelCandidate, Uncarried
from spangate_evals.shadow.model.conversation import Media, Result, conversation_of, type_of
from spangate_evals.shadow.model.history import check_whole, whole_request
from spangate_evals.shadow.model.parameters import body_of_other_sender, parameters_of
from spangate_evals.shadow.model.same_api import same_api_request, without_thoughts
from spangate_evals.shadow.model.to_anthropic import messages_request
from spangate_evals.shadow.model.to_openai import chat_request, responses_request
from spangate_evals.stored_runs import billed_calls

NO_THOUGHTS = "left out production's reasoning, which only its own model can read"

_HIDDEN = re.compile(rb"__REDACTED__|\[(?:REDACTED|[Ss]crubbed|[Tt]runcated|spangate cut)|\.\.\. ?\(?truncated")
_UNSEEN_TOKENS = 1000
"""More than a provider adds to a request of its own accord."""
_LONG_SECONDS = 60


@dataclass(frozen=True)
class Request:
    recorded: Span
    api: str
    body: Json
    notes: Sequence[str] = ()
    """What had to change."""


def plan(run: TraceDetail, candidate: ModelCandidate) -> tuple[list[Request], Counter[str]]:
    """The requests to send, and how many are skipped for each cause."""
    calls = [span for span in billed_calls(run) if not is_embedding(span)]
    chosen = [
        span
        for span in calls
        if candidate.only_model in (None, span.request_model, span.model) and candidate.only_agent in (None, span.agent)
    ]
    if candidate.system and _has_several_prompts(chosen):
        return [], Counter({"its run has several prompts; choose with --only-agent or --only-model": len(chosen)})
    requests, skipped = [], Counter[str]()
    for span in chosen:
        try:
            requests.append(_request(span, calls, candidate))
        except Uncarried as cause:
            skipped[str(cause)] += 1
        except (LookupError, TypeError, AttributeError, ValueError):  # Anyone may send spans, in any shape.
            skipped["its recorded request cannot be read"] += 1
    return requests, skipped


def _has_several_prompts(calls: Sequence[Span]) -> bool:
    """One call site whose prompt differs from call to call, as with a clock, has one prompt."""
    prompts = {span.stamps.prompt or orjson.dumps(span.system) for span in calls}
    return len(prompts) > 1 and len({(span.agent, span.function) for span in calls}) > 1


def _request(span: Span, calls: Sequence[Span], candidate: ModelCandidate) -> Request:
    earlier = calls[: next(at for at, call in enumerate(calls) if call is span)]
    if span.api not in (None, MESSAGES, CHAT, RESPONSES):
        raise Uncarried("it is not a call to Messages, Chat Completions or Responses")
    check_whole(span)
    if span.finish in ("error", "abandoned"):
        raise Uncarried(FAILED_IN_PRODUCTION)
    span, recorded = whole_request(span, earlier) if span.api else (span, body_of_other_sender(span))
    recorded = {name: value for name, value in recorded.items() if candidate.options.get(name, value) is not None}
    _check_harmless(recorded if span.api else {"tools": span.tools})
    api, notes = candidate.api_for(span.api), []
    if is_same_api := api == span.api:
        body = same_api_request(recorded, api, candidate)
        if candidate.model not in (span.request_model, span.model) and (bare := without_thoughts(body)) != body:
            body, notes = bare, [NO_THOUGHTS]
    else:
        body, notes = _translated(span, recorded, calls, api, candidate)
    body = given(body | candidate.options) | {"model": candidate.model}
    if api == RESPONSES:
        body["store"] = False
    # A long answer is streamed on any API, or the connection might be dropped while it is idle.
    if recorded.get("stream") and (is_same_api or span.duration_s > _LONG_SECONDS):
        body["stream"] = True
    _check_harmless(body)
    return Request(span, api, body, notes)


def _check_harmless(body: Json) -> None:
    if acting := acting_parts(body):
        raise Uncarried(f"the provider could act on the world, or on production's state, through {type_of(acting[0])}")


def _translated(
    span: Span, recorded: Json, calls: Sequence[Span], api: str, candidate: ModelCandidate
) -> tuple[Json, list[str]]:
    talk, asked = conversation_of(span.system or (), span.input or (), span.tools or ()), parameters_of(recorded)
    notes = [f"left out {name}, to cross to another API" for name in (*asked.left_out, *_extras(recorded))]
    notes += [NO_THOUGHTS] * talk.had_thoughts
    if span.api is None:
        has_media = any(
            isinstance(part, Media)
            or (isinstance(part, Result) and not all(isinstance(one, str) for one in part.parts))
            for turn in talk.turns
            for part in turn.parts
        )
        _check_other_sender(span, calls, has_media=has_media)
        notes.append("another sender recorded it, so settings that the standard attributes lack are the defaults")
    if candidate.system:
        talk = replace(talk, system=[candidate.system])
    asked.effort, asked.max_tokens = candidate.effort or asked.effort, candidate.token_limit or asked.max_tokens
    if api == MESSAGES:
        cached = any(call.cache_read_tokens or call.cache_write_tokens for call in calls)
        return messages_request(talk, asked, cached=cached), notes
    return (chat_request if api == CHAT else responses_request)(talk, asked), notes


def _extras(recorded: Json) -> list[str]:
    """What the model was told that the standard form lacks."""
    messages = recorded.get("messages") or ()
    blocks = [block for one in messages if isinstance(one.get("content"), list) for block in one["content"]]
    found = {
        "speakers' names": any(one.get("name") for one in messages if one.get("role") in ("user", "assistant")),
        "tools' input_examples": any(tool.get("input_examples") for tool in recorded.get("tools") or ()),
        **{f"a document's {name}": any(block.get(name) for block in blocks) for name in ("title", "context")},
        "citations": any(block.get("citations") for block in blocks),
    }
    return [name for name, is_there in found.items() if is_there]


def _check_other_sender(span: Span, calls: Sequence[Span], *, has_media: bool) -> None:
    """Such a span does not say whether its content is whole, so it must show no sign of a gap."""
    content = orjson.dumps([span.system, span.input, span.tools])
    if not span.output:
        raise Uncarried("its sender did not record the answer")
    if _HIDDEN.search(content):
        raise Uncarried("its sender hid or cut some of its content")
    used = any(call.tool_calls or call.finish == "tool_call" for call in calls) or b'"type":"tool_call"' in content
    if (used and not span.tools) or any("parameters" not in tool for tool in span.tools or ()):
        raise Uncarried("its sender did not record the tools' definitions")
    if not has_media and (span.input_tokens or 0) > len(content) / 2 + _UNSEEN_TOKENS:
        raise Uncarried("it was billed for more input than its sender recorded")
