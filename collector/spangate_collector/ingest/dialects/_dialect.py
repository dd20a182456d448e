"""What a dialect is, and the steps that several of them share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from spangate import names
from spangate.messages import parsed
from spangate_collector.ingest.content import key_of
from spangate_collector.ingest.kinds import kind_of

Attributes = dict[str, Any]

INPUT_TOKENS, OUTPUT_TOKENS = names.USAGE["input_tokens"], names.USAGE["output_tokens"]
CACHE_READS, CACHE_WRITES = names.USAGE["cache_read_tokens"], names.USAGE["cache_write_tokens"]
REASONING_TOKENS = names.USAGE["reasoning_tokens"]

WRAPPER = "wrapper"
"""The operation of a span that names a model or repeats usage, and is not itself a call."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    keys: tuple[str, ...] = ()
    """A span speaks this dialect if one of its keys starts like this or is in `renames`, or by its scope."""
    scopes: tuple[str, ...] = ()
    renames: Mapping[str, str] = field(default_factory=dict)
    """The dialect's keys that mean the same as a standard one. The first that is present wins."""
    translate: Callable[[Attributes], None] = lambda attributes: None
    """Adds whatever takes more than a rename. Values may be of any type."""
    content: tuple[str, ...] = ()
    """How the keys start that hold users' text, and that `translate` has made standard."""

    def is_spoken_by(self, keys: tuple[str, ...], scope: str) -> bool:
        return scope.startswith(self.scopes) or any(key in self.renames or key.startswith(self.keys) for key in keys)

    def apply(self, attributes: Attributes) -> None:
        for theirs, standard in self.renames.items():
            if theirs in attributes:
                offer(attributes, standard, attributes[theirs])
        self.translate(attributes)


def offer(attributes: Attributes, key: str, value: Any) -> None:
    """Set a standard attribute, unless it is already set or there is no value."""
    if key not in attributes and value is not None and value not in ("", []):
        attributes[key] = value


def offer_all(attributes: Attributes, values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        offer(attributes, key, value)


def offer_step(attributes: Attributes, arguments: Any, result: Any) -> None:
    """The input and output of a span that is not a model call."""
    kind = kind_of(attributes)
    offer(attributes, key_of("arguments", kind), arguments)
    offer(attributes, key_of("result", kind), result)
    if kind == "retrieval" and isinstance(parsed(arguments), str):
        offer(attributes, names.QUERY, arguments)


def json_object(value: Any) -> dict[str, Any]:
    value = parsed(value)
    return value if isinstance(value, dict) else {}


def json_list(value: Any) -> list[Any]:
    value = parsed(value)
    return value if isinstance(value, list) else [] if value is None else [value]


def numbered(attributes: Attributes, prefix: str) -> list[Attributes]:
    """Unflatten `prefix0.a`, `prefix1.a` into a list of dicts."""
    items: dict[int, Attributes] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            index, _, rest = key[len(prefix) :].partition(".")
            if index.isdecimal() and len(index) < 10:
                items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]


def tool_calls(calls: list[Attributes], *, id_key: str, function: str) -> list[Attributes]:
    """Flattened tool calls, as Chat Completions has them."""
    return [
        {"id": call.get(id_key), "function": {name: call.get(function + name) for name in ("name", "arguments")}}
        for call in calls
    ]


def include_cache_in_input(attributes: Attributes, fresh: Any) -> None:
    """For senders that pass on Anthropic's input count, which leaves the cache out."""
    if type(fresh) is int:
        cached = (attributes.get(key) for key in (CACHE_READS, CACHE_WRITES))
        attributes[INPUT_TOKENS] = fresh + sum(count for count in cached if type(count) is int)
