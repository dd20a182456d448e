"""Langfuse's SDKs."""

from spangate import names
from spangate.formats import standard_reply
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
    offer,
    offer_all,
    offer_step,
)
from spangate_collector.ingest.kinds import kind_of

_OPERATIONS = {
    "generation": "chat",
    "embedding": "embeddings",
    "tool": "execute_tool",
    "agent": "invoke_agent",
    "retriever": "retrieval",
}
_OWN = "langfuse.observation."


def _usage(details: Attributes) -> Attributes:
    """With `input` or `output`, each key is a separate share of the whole. Otherwise it is a provider's own object."""
    if not details.keys() & {"input", "output"}:
        return standard_reply({"usage": details})
    usage: dict[str, int] = {}
    for name, count in details.items():
        if type(count) is not int or "total" in name:
            continue
        keys = [OUTPUT_TOKENS if "output" in name or "reasoning" in name else INPUT_TOKENS]
        if "cache" in name:
            keys.append(CACHE_WRITES if "creation" in name or "write" in name else CACHE_READS)
            keys += [names.USAGE["cache_write_1h_tokens"]] * ("1h" in name)
        elif "reasoning" in name:
            keys.append(REASONING_TOKENS)
        elif "input" not in name and "output" not in name:
            continue
        usage |= {key: usage.get(key, 0) + count for key in keys}
    return usage


def _translate(attributes: Attributes) -> None:
    offer(attributes, names.OPERATION, _OPERATIONS.get(str(attributes.get(_OWN + "type"))))
    given, made = attributes.get(_OWN + "input"), attributes.get(_OWN + "output")
    if attributes.get(_OWN + "level") == "ERROR":
        offer(attributes, names.ERROR_TYPE, "error")
    if kind_of(attributes) != "model":
        offer_step(attributes, given, made)
        return
    request = json_object(given)
    offer_all(
        attributes,
        {
            names.INPUT: json_list(request.get("messages", given)),
            names.TOOLS: request.get("tools"),
            names.OUTPUT: json_list(made),
            **_usage(json_object(attributes.get(_OWN + "usage_details"))),
        },
    )


DIALECT = Dialect(
    keys=("langfuse.",),
    renames={
        _OWN + "model.name": names.RESPONSE_MODEL,
        "langfuse.session.id": names.SESSION,
        "langfuse.user.id": names.USER,
        "langfuse.trace.tags": names.TAGS,
    },
    translate=_translate,
    content=(_OWN + "input", _OWN + "output", "langfuse.trace.input", "langfuse.trace.output"),
)
