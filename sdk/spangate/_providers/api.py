"""What we need to know about one model API, and what a reply from any of them comes to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from spangate._content.blocks import MARKER_FIELDS, Converter
from spangate._tracing.span import Failure
from spangate.finish import Finish

Json = dict[str, Any]
Usage = dict[str, int]
"""Counts by the keys of `names.USAGE`. One that the provider did not report is absent."""


@dataclass(slots=True)
class Reply:
    id: str | None = None
    model: str | None = None
    stop_reasons: list[str] = field(default_factory=list)
    finish: Finish | None = None
    """None when the reply does not say how it ended."""
    failure: Failure | None = None
    refusal_category: str | None = None
    usage: Usage = field(default_factory=dict)
    iterations: list[Json] | None = None
    raw_usage: Any = None
    reported_cost: float | None = None
    tier: str | None = None
    speed: str | None = None
    geography: str | None = None
    cache_miss_reason: str | None = None
    created: int | None = None
    background: bool = False


@dataclass(frozen=True, kw_only=True)
class Api:
    name: str
    operation: str = "chat"
    input_field: str
    system_field: str | None = None
    to_message: Converter
    to_system_part: Converter | None = None
    to_tool: Converter | None = None
    read: Callable[[Json], Reply]
    output: Callable[[Json], list[Json]]
    """The reply's messages, in the standard format."""
    fold: Callable[[list[Json]], Json] | None = None
    """The body that a stream's events add up to."""
    join: Callable[[list[Json]], Json] = lambda bodies: bodies[-1]
    """One body for a call that middleware turned into several requests."""
    usage_is_optional: bool = False
    """Streams carry usage only when asked to."""


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def counts(**values: Any) -> Usage:
    """The values that are counts. Compatible servers send null, -1 and 12.0."""
    return {name: int(value) for name, value in values.items() if type(value) in (int, float) and 0 <= value < 2**53}


def failure_of(error: Any) -> Failure | None:
    """The failure in a body's `error` field."""
    if not error:
        return None
    details = mapping(error)
    kind = details.get("type") or details.get("code") or "error"
    return Failure(str(kind), str(details.get("message") or error))


def text_part(content: Any) -> Json:
    return {"type": "text", "content": content}


def other_part(block: Any) -> Json:
    """A block with no standard form, kept as it is."""
    if not isinstance(block, dict):
        return {"type": "other", "content": block}
    return {"type": "other", **{key: value for key, value in block.items() if key not in MARKER_FIELDS}}


def parts_of(content: Any, to_part: Callable[[Json], Json]) -> list[Json]:
    if isinstance(content, list):
        return [to_part(block) if isinstance(block, dict) else other_part(block) for block in content]
    if content is None:
        return []
    return [text_part(content) if isinstance(content, str) else other_part(content)]


def without_markers(content: Any) -> Any:
    """A tool result's content. A marker inside it must not change its hash."""
    if isinstance(content, list) and any(field in mapping(block) for block in content for field in MARKER_FIELDS):
        return [other_part(block) for block in content]
    return content
