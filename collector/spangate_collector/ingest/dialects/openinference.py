"""OpenInference, as sent by Arize's instrumentations."""

from spangate import names
from spangate_collector.ingest.dialects._dialect import (
    CACHE_READS,
    CACHE_WRITES,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    REASONING_TOKENS,
    Attributes,
    Dialect,
    json_list,
    json_object,
    numbered,
    offer,
    offer_all,
    offer_step,
    tool_calls,
)
from spangate_collector.ingest.dialects._replies import offer_reply
from spangate_collector.ingest.kinds import kind_of

_OPERATIONS = {
    "LLM": "chat",
    "EMBEDDING": "embeddings",
    "TOOL": "execute_tool",
    "AGENT": "invoke_agent",
    "RETRIEVER": "retrieval",
}


def _part(block: Attributes) -> Attributes:
    if address := block.get("message_content.image.image.url"):
        return {"type": "image_url", "image_url": address}
    return {"type": "text", "text": block.get("message_content.text")}


def _message(message: Attributes) -> Attributes:
    return {
        "role": message.get("message.role"),
        "content": list(map(_part, numbered(message, "message.contents."))) or message.get("message.content"),
        "tool_call_id": message.get("message.tool_call_id"),
        "tool_calls": tool_calls(
            numbered(message, "message.tool_calls."), id_key="tool_call.id", function="tool_call.function."
        ),
    }


def _translate(attributes: Attributes) -> None:
    offer(attributes, names.OPERATION, _OPERATIONS.get(str(attributes.get("openinference.span.kind")).upper()))
    given, made = attributes.get("input.value"), attributes.get("output.value")
    if kind_of(attributes) != "model":
        offer_step(attributes, given, made)
        found = numbered(attributes, "retrieval.documents.")
        offer(attributes, names.DOCUMENTS, [{key.removeprefix("document."): one[key] for key in one} for one in found])
        return
    settings = json_object(attributes.get("llm.invocation_parameters"))
    texts = [embedding.get("embedding.text") for embedding in numbered(attributes, "embedding.embeddings.")]
    offer_all(
        attributes,
        {
            names.REQUEST_MODEL: settings.get("model"),
            names.INPUT: list(map(_message, numbered(attributes, "llm.input_messages."))) or texts or json_list(given),
            names.OUTPUT: list(map(_message, numbered(attributes, "llm.output_messages."))),
            names.TOOLS: [json_object(tool.get("tool.json_schema")) for tool in numbered(attributes, "llm.tools.")],
        },
    )
    offer_reply(attributes, made)
    if attributes[names.OPERATION] != "embeddings":
        offer(attributes, names.OUTPUT, json_list(made))


DIALECT = Dialect(
    keys=("openinference.", "input.value", "output.value"),
    renames={
        "llm.provider": names.PROVIDER,
        "llm.system": names.PROVIDER,
        "llm.request.model_name": names.REQUEST_MODEL,
        "llm.response.model_name": names.RESPONSE_MODEL,
        "llm.model_name": names.RESPONSE_MODEL,
        "embedding.model_name": names.RESPONSE_MODEL,
        "llm.finish_reason": names.STOP_REASONS,
        "llm.token_count.prompt": INPUT_TOKENS,
        "llm.token_count.completion": OUTPUT_TOKENS,
        "llm.token_count.prompt_details.cache_read": CACHE_READS,
        "llm.token_count.prompt_details.cache_write": CACHE_WRITES,
        "llm.token_count.completion_details.reasoning": REASONING_TOKENS,
        "tool.name": names.TOOL_NAME,
        "agent.name": names.AGENT_NAME,
        "tag.tags": names.TAGS,
    },
    translate=_translate,
    content=(
        *("input.value", "output.value", "llm.input_messages.", "llm.output_messages.", "llm.tools."),
        *("retrieval.documents.", "embedding.embeddings."),
    ),
)
