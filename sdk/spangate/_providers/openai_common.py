"""What OpenAI's APIs, and the servers that imitate them, have in common: usage, content parts and tools."""

from typing import Any

from spangate._providers.api import Json, Reply, counts, failure_of, mapping, other_part, text, text_part


def reply_of(body: Json) -> Reply:
    """Everything but how the reply ended."""
    raw = mapping(body.get("usage"))
    sent = mapping(raw.get("prompt_tokens_details") or raw.get("input_tokens_details"))
    made = mapping(raw.get("completion_tokens_details") or raw.get("output_tokens_details"))
    usage = counts(
        input_tokens=raw.get("prompt_tokens", raw.get("input_tokens")),
        cache_read_tokens=sent.get("cached_tokens", raw.get("prompt_cache_hit_tokens", raw.get("cached_tokens"))),
        cache_write_tokens=sent.get("cache_write_tokens", raw.get("cache_creation_input_tokens")),
        cache_write_12h_tokens=mapping(sent.get("cache_write_tokens_details")).get("ttl_12h_tokens"),
        input_audio_tokens=sent.get("audio_tokens") or None,
        output_tokens=raw.get("completion_tokens", raw.get("output_tokens")),
        reasoning_tokens=made.get("reasoning_tokens"),
        output_audio_tokens=made.get("audio_tokens") or None,
    )
    if "input_tokens" in usage and "output_tokens" in usage:
        _include_reasoning(usage, counts(total=raw.get("total_tokens")).get("total"))
    return Reply(
        id=text(body.get("id")),
        model=text(body.get("model")),
        failure=failure_of(body.get("error")),
        usage=usage,
        raw_usage=raw or None,
        reported_cost=_reported_cost(raw),
        tier=text(body.get("service_tier")),
        created=counts(created=body.get("created_at") or body.get("created")).get("created"),
    )


def _include_reasoning(usage: dict[str, int], total: int | None) -> None:
    """Gemini and xAI bill reasoning as output, but leave it out of the output count. The total gives it away."""
    reasoning = usage.get("reasoning_tokens", 0)
    if total is None:
        outside = reasoning if reasoning > usage["output_tokens"] else 0
    else:
        outside = total - usage["input_tokens"] - usage["output_tokens"]
    if outside > 0:
        usage["output_tokens"] += outside
        usage["reasoning_tokens"] = max(reasoning, outside)


def _reported_cost(raw: Json) -> float | None:
    """What OpenRouter billed, in dollars. Other servers' `cost` fields have no known unit."""
    cost = raw.get("cost")
    if not isinstance(cost, int | float) or not ("is_byok" in raw or "cost_details" in raw):
        return None
    if not raw.get("is_byok"):
        return float(cost)
    # With the user's own key, `cost` is only the router's fee.
    upstream = mapping(raw.get("cost_details")).get("upstream_inference_cost")
    return float(cost + upstream) if isinstance(upstream, int | float) else None


def part(block: Json) -> Json:
    kind = block.get("type")
    if kind in ("text", "input_text", "output_text"):
        return text_part(block.get("text"))
    if kind == "refusal":
        return {"type": "refusal", "content": block.get("refusal")}
    image = block.get("image_url")
    if address := text(image) or text(mapping(image).get("url")):
        return {"type": "uri", "modality": "image", "uri": address}
    if audio := mapping(block.get("input_audio")):
        return {"type": "blob", "modality": "audio", "content": audio.get("data")}
    if data := mapping(block.get("file") or block).get("file_data"):
        return {"type": "blob", "modality": "document", "content": data}
    return other_part(block)


def tool(native: Any) -> Json:
    definition = other_part(native)
    # Chat Completions nests the definition under its type.
    if isinstance(definition.get(str(definition["type"])), dict):
        definition |= definition.pop(definition["type"])
    return definition


def plain_input(native: Any) -> Json:
    return {"role": "user", "parts": [text_part(native) if isinstance(native, str) else other_part(native)]}
