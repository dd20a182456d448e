"""Logfire's instrumentations, and pydantic-ai."""

from spangate import names
from spangate.formats import standard_reply
from spangate_collector.ingest.dialects._dialect import (
    CACHE_READS,
    CACHE_WRITES,
    INPUT_TOKENS,
    REASONING_TOKENS,
    WRAPPER,
    Attributes,
    Dialect,
    json_object,
    offer,
    offer_all,
    offer_step,
)

_RESULTS = (names.RESPONSE_ID, names.RESPONSE_MODEL, names.OUTPUT, names.ERROR_TYPE, INPUT_TOKENS, "response_data")


def _translate(attributes: Attributes) -> None:
    if "request_data" not in attributes:
        if "agent_name" in attributes:
            offer(attributes, names.OPERATION, "invoke_agent")
        elif names.TOOL_NAME in attributes:
            offer(attributes, names.OPERATION, "execute_tool")
        offer_step(
            attributes,
            attributes.get("tool_arguments"),
            attributes.get("tool_response", attributes.get("final_result")),
        )
    elif _only_opens_a_stream(attributes):
        attributes[names.OPERATION] = WRAPPER
    else:
        request, response = json_object(attributes["request_data"]), json_object(attributes.get("response_data"))
        answer = response.get("message") or response.get("combined_chunk_content")
        offer_all(
            attributes,
            {
                names.OPERATION: "embeddings" if "input" in request and not answer else "chat",
                names.REQUEST_MODEL: request.get("model"),
                names.SYSTEM: request.get("system"),
                names.INPUT: request.get("messages"),
                names.OUTPUT: [answer] if answer else None,
                **standard_reply({"usage": response.get("usage") or json_object(attributes.get("gen_ai.usage.raw"))}),
            },
        )


def _only_opens_a_stream(attributes: Attributes) -> bool:
    """A stream's result comes in a second record, which is the model call. A failure has a level."""
    return attributes.get("logfire.span_type") != "log" and not attributes.keys() & {*_RESULTS, "logfire.level_num"}


DIALECT = Dialect(
    keys=("logfire.", "pydantic_ai.", "request_data"),
    scopes=("pydantic-ai",),
    renames={
        "gen_ai.usage.details.cache_read_tokens": CACHE_READS,
        "gen_ai.usage.details.cache_read_input_tokens": CACHE_READS,
        "gen_ai.usage.details.cache_write_tokens": CACHE_WRITES,
        "gen_ai.usage.details.cache_creation_input_tokens": CACHE_WRITES,
        "gen_ai.usage.details.reasoning_tokens": REASONING_TOKENS,
    },
    translate=_translate,
    content=(
        "request_data",
        "response_data",
        "tool_arguments",
        "tool_response",
        "final_result",
        "pydantic_ai.all_messages",
    ),
)
