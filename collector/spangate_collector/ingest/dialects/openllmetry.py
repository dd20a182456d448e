"""OpenLLMetry, by Traceloop. Its older versions flatten messages, as early GenAI conventions did."""

from urllib.parse import urlsplit

from spangate import names
from spangate.messages import parsed
from spangate_collector.ingest.dialects._dialect import (
    REASONING_TOKENS,
    Attributes,
    Dialect,
    numbered,
    offer,
    offer_all,
    offer_step,
    tool_calls,
)
from spangate_collector.ingest.kinds import kind_of

_OPERATIONS = {
    "chat": "chat",
    "completion": "text_completion",
    "embedding": "embeddings",
    "agent": "invoke_agent",
    "workflow": "invoke_workflow",
    "tool": "execute_tool",
}
_ASSOCIATED = "traceloop.association.properties."


def _message(message: Attributes) -> Attributes:
    # A list of blocks arrives as JSON text. Other JSON is what the message said.
    blocks = parsed(message.get("content"))
    is_blocks = isinstance(blocks, list) and blocks and all(isinstance(one, dict) and "type" in one for one in blocks)
    return {
        **({"role": message["role"]} if "role" in message else {}),
        "content": blocks if is_blocks else message.get("content"),
        "refusal": message.get("refusal"),
        "tool_call_id": message.get("tool_call_id"),
        "tool_calls": tool_calls(numbered(message, "tool_calls."), id_key="id", function=""),
    }


def _translate(attributes: Attributes) -> None:
    kind = attributes.get("llm.request.type") or attributes.get("traceloop.span.kind")
    offer(attributes, names.OPERATION, _OPERATIONS.get(str(kind)))
    if kind_of(attributes) != "model":
        offer_step(attributes, attributes.get("traceloop.entity.input"), attributes.get("traceloop.entity.output"))
    completions = numbered(attributes, "gen_ai.completion.")
    functions = numbered(attributes, "llm.request.functions.")
    offer_all(
        attributes,
        {
            names.SERVER: _host(attributes.get("gen_ai.openai.api_base")),
            names.INPUT: list(map(_message, numbered(attributes, "gen_ai.prompt."))),
            names.OUTPUT: list(map(_message, completions)),
            names.STOP_REASONS: [one["finish_reason"] for one in completions if "finish_reason" in one],
            names.TOOLS: [{"type": "function", **{key: parsed(one[key]) for key in one}} for one in functions],
        },
    )


def _host(url: object) -> str | None:
    try:
        return urlsplit(url).hostname if isinstance(url, str) else None
    except ValueError:
        return None


DIALECT = Dialect(
    keys=("traceloop.", "llm.request.type", "gen_ai.prompt.0", "gen_ai.completion.0", "gen_ai.openai.api_base"),
    renames={
        "llm.usage.reasoning_tokens": REASONING_TOKENS,
        # The caller chooses these keys, and these are the usual choices.
        **{_ASSOCIATED + key: names.SESSION for key in ("session_id", "conversation_id", "chat_id", "thread_id")},
        **{_ASSOCIATED + key: names.USER for key in ("user_id", "customer_id")},
    },
    translate=_translate,
    content=(
        "gen_ai.completion.",
        *(f"gen_ai.prompt.{digit}" for digit in range(10)),
        "llm.request.functions.",
        "traceloop.entity.input",
        "traceloop.entity.output",
    ),
)
