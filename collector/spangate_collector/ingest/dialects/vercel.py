"""The Vercel AI SDK, versions 5 and 6. Version 7 speaks the standard."""

from typing import Any

from spangate import names
from spangate_collector.ingest.dialects._dialect import (
    CACHE_READS,
    CACHE_WRITES,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    REASONING_TOKENS,
    WRAPPER,
    Attributes,
    Dialect,
    include_cache_in_input,
    json_list,
    json_object,
    offer,
    offer_all,
    offer_step,
)

# Only the `.do*` spans are calls. The spans around them repeat their usage.
_OPERATIONS = {"doGenerate": "chat", "doStream": "chat", "doEmbed": "embeddings", "toolCall": "execute_tool"}
_METADATA = "ai.telemetry.metadata."


def _part(block: Any) -> Attributes:
    block = {"type": "text", "text": block} if isinstance(block, str) else json_object(block)
    kind, call_id = block.get("type", "tool-call"), block.get("toolCallId")
    if kind == "tool-call":
        arguments = block.get("input", block.get("args"))
        return {"type": "tool_call", "id": call_id, "name": block.get("toolName"), "arguments": arguments}
    if kind == "tool-result":
        output = block.get("output", block.get("result"))
        return {"type": "tool_call_response", "id": call_id, "response": json_object(output).get("value", output)}
    return {"type": kind, "content": block.get("text")} if kind in ("text", "reasoning") else block


def _message(message: Any) -> Attributes:
    content = json_object(message).get("content")
    return {
        "role": json_object(message).get("role"),
        "parts": list(map(_part, content if isinstance(content, list) else [content or ""])),
    }


def _translate(attributes: Attributes) -> None:
    get = attributes.get
    step = str(get("ai.operationId")).rpartition(".")[2]
    operation = _OPERATIONS.get(step, WRAPPER if step.startswith(("embed", "rerank", "do")) else "invoke_agent")
    offer(attributes, names.OPERATION, operation)
    answer = get("ai.response.text") or get("ai.response.object")
    if operation not in ("chat", "embeddings"):
        offer_step(attributes, get("ai.toolCall.args", get("ai.prompt")), get("ai.toolCall.result", answer))
        return
    provider = str(get("ai.model.provider", ""))
    parts = [*([_part(str(answer))] if answer else []), *map(_part, json_list(get("ai.response.toolCalls")))]
    metadata = json_object(get("ai.response.providerMetadata"))
    anthropic, wait = json_object(metadata.get("anthropic")), get("ai.response.msToFirstChunk")
    bedrock = json_object(json_object(metadata.get("bedrock")).get("usage"))
    lifetimes = json_object(json_object(anthropic.get("usage")).get("cache_creation"))
    offer_all(
        attributes,
        {
            names.PROVIDER: provider.partition(".")[0],
            names.INPUT: list(map(_message, json_list(get("ai.prompt.messages")))) or json_list(get("ai.values")),
            names.OUTPUT: [{"role": "assistant", "parts": parts}] if parts else None,
            names.TOOLS: list(map(json_object, json_list(get("ai.prompt.tools")))),
            names.FIRST_CHUNK: wait / 1000 if isinstance(wait, int | float) else None,
            names.TIER: json_object(metadata.get("openai")).get("serviceTier"),
            CACHE_WRITES: anthropic.get("cacheCreationInputTokens", bedrock.get("cacheWriteInputTokens")),
            names.USAGE["cache_write_1h_tokens"]: lifetimes.get("ephemeral_1h_input_tokens"),
        },
    )
    # Version 5 passes on Anthropic's own input count. Version 6, which adds the details, includes the cache.
    is_version_5 = not any(key.startswith("ai.usage.inputTokenDetails.") for key in attributes)
    is_relayed = provider.startswith(("gateway", "amazon-bedrock")) and "claude" in str(get("ai.model.id"))
    if (
        ("anthropic" in provider or anthropic or is_relayed)
        and is_version_5
        and not str(get("ai.request.headers.user-agent")).startswith("ai/6")
    ):
        include_cache_in_input(attributes, get(INPUT_TOKENS))


DIALECT = Dialect(
    keys=("ai.operationId",),
    renames={
        "ai.model.id": names.REQUEST_MODEL,
        "ai.response.model": names.RESPONSE_MODEL,
        "ai.response.id": names.RESPONSE_ID,
        "ai.response.finishReason": names.STOP_REASONS,
        "ai.toolCall.name": names.TOOL_NAME,
        **dict.fromkeys(("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"), INPUT_TOKENS),
        **dict.fromkeys(("ai.usage.outputTokens", "ai.usage.completionTokens"), OUTPUT_TOKENS),
        **dict.fromkeys(("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"), CACHE_READS),
        "ai.usage.inputTokenDetails.cacheWriteTokens": CACHE_WRITES,
        "ai.usage.reasoningTokens": REASONING_TOKENS,
        **{_METADATA + key: names.SESSION for key in ("sessionId", "session_id", "conversationId", "threadId")},
        **{_METADATA + key: names.USER for key in ("userId", "user_id")},
        _METADATA + "tags": names.TAGS,
    },
    translate=_translate,
    content=(
        *("ai.prompt", "ai.response.text", "ai.response.object", "ai.response.toolCalls", "ai.toolCall.args"),
        *("ai.toolCall.result", "ai.value", "ai.embedding"),
    ),
)
