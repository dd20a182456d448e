"""A reply as span attributes."""

import orjson

from spangate import names
from spangate._content.policy import ContentState, Policy
from spangate._providers.api import Json, Reply
from spangate._tracing.span import Attributes


def describe_reply(reply: Reply, attributes: Attributes) -> None:
    attributes[names.RESPONSE_ID] = reply.id
    attributes[names.RESPONSE_MODEL] = reply.model
    attributes[names.STOP_REASONS] = reply.stop_reasons or None
    attributes[names.FINISH] = reply.finish or "unknown"
    attributes[names.REFUSAL_CATEGORY] = reply.refusal_category
    attributes[names.CACHE_MISS_REASON] = reply.cache_miss_reason
    attributes[names.TIER] = reply.tier
    attributes[names.SPEED] = reply.speed
    attributes[names.GEOGRAPHY] = reply.geography
    attributes[names.REPORTED_COST] = reply.reported_cost
    if reply.raw_usage:
        attributes[names.RAW_USAGE] = orjson.dumps(reply.raw_usage)
    # No real call uses nothing. All zeros is a server that did not count.
    if any(reply.usage.values()):
        for name, count in reply.usage.items():
            attributes[names.USAGE[name]] = count
        if reply.iterations:
            attributes[names.ITERATIONS] = orjson.dumps(reply.iterations)


def describe_output(messages: list[Json], attributes: Attributes, policy: Policy) -> ContentState:
    calls = [str(part["name"]) for message in messages for part in message["parts"] if part["type"] == "tool_call"]
    if calls:
        attributes[names.TOOL_CALLS] = [policy.label(name) for name in calls]
    if not policy.capture:
        return ContentState.off
    if not messages:
        return ContentState.whole
    attributes[names.OUTPUT], state = policy.json(orjson.dumps(messages))
    return state
