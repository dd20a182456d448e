"""What a cache alert says. None of it is prompt text, so all of it may go to a webhook."""

from spangate.models import Cause
from spangate_evals.alerts.cache.request import Request

_SUMMARIES: dict[Cause, str] = {
    "system_changed": "The system prompt keeps changing at {block}, so nothing after that is read from the cache",
    "tools_changed": "The tools keep changing at {block}, so nothing after that is read from the cache",
    "messages_changed": "Messages that were cached keep changing at {block}, so they are paid for again",
    "model_changed": "Calls keep moving to another model, and each model has a cache of its own",
    "parameters_changed": "The request's {block} keeps changing, and it is part of the cache key",
    "no_marker": "The same prefix is sent again and again with no cache marker, so it is never cached",
    "below_minimum": "The prefix is shorter than the {minimum:,} tokens that {model} needs, so it is never cached",
    "expired": "Calls come further apart than the cache's {lifetime} lifetime",
    "unknown": "The same prefix keeps missing the cache, and nothing in the requests says why",
}
_FIXES: dict[Cause, str] = {
    "system_changed": "Keep the system prompt the same from call to call. Move what varies, such as a clock or an id, "
    "into the newest user message.",
    "tools_changed": "Send the same tools in the same order, with their keys in the same order, on every call. "
    "To limit which may be used, set tool_choice instead.",
    "messages_changed": "Only append to the history, and trim it rarely and in large steps. Put what varies after the "
    "last cache marker.",
    "model_changed": "Keep a conversation on one model, and give the other model's work a conversation of its own.",
    "parameters_changed": "Keep {block} the same for all the calls that share a prefix.",
    "no_marker": 'Add "cache_control": {{"type": "ephemeral"}} to {block}, and to the request itself '
    "to cache the history too.",
    "below_minimum": "Put more unchanging text, such as examples, before {block} ends, "
    "or use a model with a lower minimum.",
    "unknown": "Check that the calls go to one account and region, and that no gateway rewrites them. "
    "The provider's cache diagnostics can give its own reason, which then shows here.",
}
_LIFETIME_FIXES = {
    "1h": 'Set "ttl": "1h" in each cache_control.',
    "12h": 'Set "ttl": "12h" in prompt_cache_options.',
    "24h": 'Set prompt_cache_retention to "24h".',
}
_PROVIDER_CAUSES: dict[str, Cause] = {
    **{f"{what}_changed": "parameters_changed" for what in ("prompt_cache_key", "text_format", "reasoning_effort")},
    "verbosity_changed": "parameters_changed",
    "service_tier_changed": "parameters_changed",
    "model_changed": "model_changed",
    "system_changed": "system_changed",
    "tools_changed": "tools_changed",
    "messages_changed": "messages_changed",
    "input_changed": "messages_changed",
}


def provider_cause(reason: str) -> Cause:
    return _PROVIDER_CAUSES.get(reason, "unknown")


def describe(cause: Cause, block: str | None, request: Request, better_lifetime: str | None) -> tuple[str, str]:
    """The summary, and the fix."""
    words = {
        "block": block or ("settings" if cause == "parameters_changed" else "a block that the spans do not show"),
        "minimum": request.caching.minimum_tokens,
        "model": request.model,
        "lifetime": request.lifetime.replace("in_memory", "5m"),
    }
    if cause != "expired":
        fix = _FIXES[cause].format(**words)
    elif better_lifetime:
        fix = _LIFETIME_FIXES[better_lifetime]
    else:
        off = (
            "Remove the cache markers"
            if request.caching.needs_marker
            else 'Set "mode": "explicit" in prompt_cache_options'
        )
        fix = f"{off}: writing to the cache costs more here than reading from it saves."
    return _SUMMARIES[cause].format(**words) + ".", fix
