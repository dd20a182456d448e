"""Earlier and looser forms of the standard conventions. These come last, to tidy up after the other dialects."""

import re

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
    json_list,
    offer,
    offer_step,
)
from spangate_collector.ingest.kinds import kind_of

_COUNT = re.compile(r"([0-9]{1,15})(?:\.0)?")
_TOTALS = ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens", "ai.usage.totalTokens")
CONTENT = frozenset(("gen_ai.prompt", "gen_ai.completion", "gen_ai.output", "gen_ai.tool.args"))


def is_tidy(attributes: Attributes) -> bool:
    """Whether a span with only standard keys also has standard values, so that `DIALECT` would change nothing."""
    get = attributes.get
    return (
        (
            kind_of(attributes) != "other"
            or not (names.REQUEST_MODEL in attributes or names.RESPONSE_MODEL in attributes)
        )
        and type(get(INPUT_TOKENS, 0)) is type(get(OUTPUT_TOKENS, 0)) is int
        and not get(REASONING_TOKENS)
        and type(get(names.USER, "")) is type(get(names.SESSION, "")) is str
        and type(get(names.STOP_REASONS)) is not str
        and CONTENT.isdisjoint(attributes)
    )


def _translate(attributes: Attributes) -> None:
    operation = attributes.get(names.OPERATION)
    has_model = names.REQUEST_MODEL in attributes or names.RESPONSE_MODEL in attributes
    if operation in ("embedding", "embed"):
        attributes[names.OPERATION] = "embeddings"
    elif kind_of(attributes) == "other" and has_model and INPUT_TOKENS in attributes and operation != WRAPPER:
        # No operation, or one of the sender's own such as `call_llm`. Usage is what makes it a model call.
        attributes[names.OPERATION] = "chat"
    if kind_of(attributes) == "model":
        offer(attributes, names.INPUT, attributes.get("gen_ai.prompt"))
        offer(attributes, names.OUTPUT, attributes.get("gen_ai.completion", attributes.get("gen_ai.output")))
    else:
        offer_step(attributes, attributes.get("gen_ai.tool.args"), attributes.get("gen_ai.output"))
    if isinstance(attributes.get(names.STOP_REASONS), str):
        attributes[names.STOP_REASONS] = json_list(attributes[names.STOP_REASONS])
    for key in (names.SESSION, names.USER):
        if type(attributes.get(key)) is int:
            attributes[key] = str(attributes[key])
    for key in attributes.keys() & names.USAGE.values():
        if isinstance(attributes[key], str | float) and (count := _COUNT.fullmatch(str(attributes[key]))):
            attributes[key] = int(count[1])
    _include_reasoning(attributes)


def _include_reasoning(attributes: Attributes) -> None:
    """Gemini and xAI count reasoning apart from output, and some senders pass that on."""
    sent, made, reasoning = counts = [
        attributes.get(key, "") for key in (INPUT_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS)
    ]
    total = next((attributes[key] for key in _TOTALS if key in attributes), None)
    if (
        all(type(count) is int for count in counts)
        and total != sent + made
        and (reasoning > made or total == sum(counts))
    ):
        attributes[OUTPUT_TOKENS] = made + reasoning


DIALECT = Dialect(
    renames={
        "gen_ai.system": names.PROVIDER,
        "gen_ai.usage.prompt_tokens": INPUT_TOKENS,
        "gen_ai.usage.completion_tokens": OUTPUT_TOKENS,
        "gen_ai.usage.cache_read_input_tokens": CACHE_READS,
        "gen_ai.usage.cache_creation.input_tokens": CACHE_WRITES,
        "gen_ai.usage.cache_creation_input_tokens": CACHE_WRITES,
        "gen_ai.usage.cache_write_input_tokens": CACHE_WRITES,
        "gen_ai.usage.reasoning_tokens": REASONING_TOKENS,
        "gen_ai.response.finish_reason": names.STOP_REASONS,
        "openai.response.service_tier": names.TIER,
        "gen_ai.openai.response.service_tier": names.TIER,
        "session.id": names.SESSION,
        "gen_ai.session.id": names.SESSION,
        "gen_ai.user.id": names.USER,
        "gen_ai.request.user": names.USER,
        "enduser.id": names.USER,
    },
    translate=_translate,
)
