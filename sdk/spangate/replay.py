"""Keeping a request in the standard message format without losing the provider's own.

Each standard message, system part and tool definition has a `native` copy of what the client sent, in which
long values are references to the standard fields. So nothing is stored twice, and one function restores any API.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spangate.models import Span

REFERENCE = "$spangate"

_SHORT = 24
_Path = list[str | int]


def with_native(standard: dict[str, Any], native: Any) -> dict[str, Any]:
    """`standard`, able to give `native` back. Shared values are found by identity, so converters must not copy."""
    if _is_plain(native):
        return standard
    paths: dict[int, _Path] = {id(value): [key] for key, value in standard.items() if key != "parts"}
    for index, part in enumerate(standard.get("parts", ())):
        paths.update((id(value), ["parts", index, key]) for key, value in part.items())
    return {**standard, "native": _with_references(native, paths)}


def request_of(span: "Span") -> dict[str, Any]:
    """The JSON body that a model call sent, for the API named by `span.api`.

    Raises:
        ValueError: the span does not hold its whole request. Redacted text is returned as it was stored.
    """
    if span.request is None or span.content_state not in ("whole", "redacted"):
        raise ValueError(f"span {span.span_id} does not hold its whole request (content: {span.content_state})")
    lists = {"system": span.system, "tools": span.tools, "input": span.input}
    natives = {field: [_native(element) for element in elements or ()] for field, elements in lists.items()}
    request: dict[str, Any] = _resolve(span.request, natives)
    return request


def _is_plain(native: Any) -> bool:
    return (
        isinstance(native, dict)
        and list(native) == ["role", "content"]
        and isinstance(native["role"], str)
        and isinstance(native["content"], str)
        and native["role"] in ("user", "assistant", "system", "developer")
    )


def _native(element: dict[str, Any]) -> Any:
    if "native" in element:
        return _resolve(element["native"], element)
    return {"role": element["role"], "content": element["parts"][0]["content"]}


def _with_references(value: Any, paths: dict[int, _Path]) -> Any:
    if isinstance(value, dict | list) or (isinstance(value, str) and len(value) > _SHORT):
        if id(value) in paths:
            return {REFERENCE: paths[id(value)]}
        if isinstance(value, dict):
            return {key: _with_references(item, paths) for key, item in value.items()}
        if isinstance(value, list):
            return [_with_references(item, paths) for item in value]
    return value


def _resolve(value: Any, target: Any) -> Any:
    if isinstance(value, list):
        return [_resolve(item, target) for item in value]
    if not isinstance(value, dict):
        return value
    if REFERENCE not in value:
        return {key: _resolve(item, target) for key, item in value.items()}
    for step in value[REFERENCE]:
        target = target[step]
    return target
