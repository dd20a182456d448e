"""OpenLIT uses the standard names, but for Anthropic its input count leaves the cache out."""

from spangate_collector.ingest.dialects._dialect import (
    CACHE_WRITES,
    INPUT_TOKENS,
    Attributes,
    Dialect,
    include_cache_in_input,
    offer,
)


def _translate(attributes: Attributes) -> None:
    offer(attributes, CACHE_WRITES, attributes.get("gen_ai.usage.cache_creation.input_tokens"))
    include_cache_in_input(attributes, attributes.get(INPUT_TOKENS))


DIALECT = Dialect(scopes=("openlit.instrumentation.anthropic",), translate=_translate)
