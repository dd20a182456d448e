"""A trial's spans as the fields of its outcome."""

from collections.abc import Sequence
from typing import Any

from spangate import names
from spangate.jsontext import loads
from spangate.recording import RecordedSpan, passages_of, strings_in
from spangate_evals.outcome import Search, ToolUse, merged, squeezed, with_prompt_use
from spangate_evals.pricing import CUT_OFF, PRICED_BY, Call, was_turned_away

_STAMPS = {
    "prompt": names.PROMPT_STAMP,
    "tools": names.TOOLS_STAMP,
    "model": names.RESPONSE_MODEL,
    "index": names.INDEX_STAMP,
}
_STEPS = {
    "execute_tool": (names.TOOL_NAME, names.TOOL_ARGUMENTS, names.TOOL_RESULT),
    "retrieval": (names.DATA_SOURCE, names.RETRIEVAL_ARGUMENTS, names.RETRIEVAL_RESULT),
}


def model_calls(spans: Sequence[RecordedSpan]) -> list[RecordedSpan]:
    """A framework's span for a call repeats ours, and would bill it twice."""
    return [span for span in spans if span.is_own and names.API in span.attributes]


def billed(spans: Sequence[RecordedSpan]) -> list[Call]:
    calls = []
    for span in model_calls(spans):
        get = span.attributes.get
        call = {name: value for name, value in span.attributes.items() if name in PRICED_BY}
        if names.USAGE["output_tokens"] not in call and get(names.FINISH) in ("error", "abandoned"):
            if was_turned_away(get(names.ERROR_TYPE), get(names.FIRST_CHUNK)):
                continue
            call[names.UNPRICED_REASON] = CUT_OFF
        calls.append(call)
    return calls


def fields_of(spans: Sequence[RecordedSpan]) -> dict[str, Any]:
    calls = model_calls(spans)
    steps = [span for span in spans if span.attributes.get(names.OPERATION) in _STEPS]
    if any(span.is_own for span in steps):
        # A framework may have a span of its own around each of our tools.
        own = {_tool_use(span).name for span in steps if span.is_own}
        steps = [span for span in steps if span.is_own or _tool_use(span).name not in own]
    asked = [
        (str(part.get("name")), _parsed(part.get("arguments")))
        for span in calls
        for message in _parsed(span.attributes.get(names.OUTPUT)) or ()
        for part in message["parts"]
        if part.get("type") in ("tool_call", "server_tool_call")
    ]
    stamps = {stamp: {span.attributes.get(name) for span in spans} - {None} for stamp, name in _STAMPS.items()}
    return {
        "calls": billed(spans),
        "tools": merged(list(map(_tool_use, steps)), asked),
        "offered": _offered(calls),
        "searches": _searches([span for span in steps if span.attributes[names.OPERATION] == "retrieval"], calls),
        "errors": sum(span.error is not None for span in (*calls, *steps)),
        "stamps": {stamp: sorted(map(str, values)) for stamp, values in stamps.items() if values},
        "queued": any(span.attributes.get(names.RETRIES) for span in calls),
    }


def _offered(calls: Sequence[RecordedSpan]) -> list[str]:
    lists = map(_parsed, {span.attributes.get(names.TOOLS) for span in calls})
    tools = [tool for one in lists if isinstance(one, list) for tool in one if isinstance(tool, dict)]
    return sorted({str(tool["name"]) for tool in tools if "name" in tool})


def _tool_use(span: RecordedSpan) -> ToolUse:
    name, arguments, result = map(span.attributes.get, _STEPS[span.attributes[names.OPERATION]])
    return ToolUse(name=str(name), arguments=_parsed(arguments), result=_parsed(result), error=span.error)


def _searches(retrievals: list[RecordedSpan], calls: list[RecordedSpan]) -> list[Search]:
    prompts = [(call.start_ns, _prompt(call)) for call in calls] if retrievals else []
    return [
        Search(
            query=span.attributes.get(names.QUERY),
            passages=with_prompt_use(
                passages_of(
                    _parsed(span.attributes.get(names.RETRIEVAL_RESULT) or span.attributes.get(names.DOCUMENTS))
                ),
                [prompt for start_ns, prompt in prompts if start_ns >= span.start_ns and prompt],
            ),
        )
        for span in retrievals
    ]


def _prompt(call: RecordedSpan) -> str:
    if call.attributes.get(names.OPERATION) == "embeddings":
        return ""
    return squeezed("".join(strings_in([_parsed(call.attributes.get(name)) for name in (names.SYSTEM, names.INPUT)])))


def _parsed(value: Any) -> Any:
    try:
        return loads(value) if isinstance(value, str) else value
    except ValueError:
        return value
