"""The anthropic client's own spans."""

from spangate import names
from spangate_collector.ingest.dialects._dialect import INPUT_TOKENS, OUTPUT_TOKENS, Attributes, Dialect


def _translate(attributes: Attributes) -> None:
    for key, direction in ((INPUT_TOKENS, "input"), (OUTPUT_TOKENS, "output")):
        counted, compacted = attributes.get(key), attributes.get(f"anthropic.usage.compaction.{direction}_tokens")
        if type(counted) is int and type(compacted) is int and compacted:
            attributes[key] = counted + compacted
            # A cache write costs over twelve times what a read does, and the span gives only their sum.
            attributes[names.UNPRICED_REASON] = "the sender does not say how much of the compaction was cached"


DIALECT = Dialect(
    keys=("anthropic.usage.",),
    renames={
        "anthropic.message.stop_reason": names.STOP_REASONS,
        "anthropic.response.service_tier": names.TIER,
        "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": names.USAGE["cache_write_1h_tokens"],
    },
    translate=_translate,
)
