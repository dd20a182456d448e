"""A tool's result in its declared type. Where that says too little, as `dict` does, production's classes fill it in."""

import functools
import re
import sys
import types
import typing
from collections import abc, deque
from contextlib import suppress
from typing import Any, NamedTuple, get_args, get_origin

from spangate_evals.shadow.agent.messages import Unusable
from spangate_evals.shadow.agent.restoring import restore, restore_key

_CONTAINERS: dict[str, type] = {"[": list, "(": tuple, "{": dict}


class _Type(NamedTuple):
    name: str = ""
    """A class, or for a dict that of its keys."""
    container: type | None = None
    inner: tuple["_Type", ...] = ()

    def at(self, position: int) -> "_Type":
        return self.inner[0] if len(self.inner) == 1 else next(iter(self.inner[position : position + 1]), _Type())


def restore_result(data: Any, hint: Any, written: str | None, module: str) -> Any:
    """`written` is as the SDK's `result_types` has it, and `module` is the tool's. Raises `Misfit` or `Unusable`."""
    return _restore(data, hint, _parse(deque(re.findall(r"[][(){},]|[^][(){},]+", written or ""))), module)


def _parse(tokens: deque[str]) -> _Type:
    name = tokens.popleft() if tokens and ":" in tokens[0] else ""
    if not (tokens and tokens[0] in _CONTAINERS):
        return _Type(name)
    container, inner = _CONTAINERS[tokens.popleft()], [_parse(tokens)]
    while tokens and tokens.popleft() == ",":
        inner.append(_parse(tokens))
    return _Type(name, container, tuple(inner))


def _restore(data: Any, hint: Any, recorded: _Type, module: str) -> Any:
    declared = _without_none(hint)
    if recorded.container is None:
        return restore(data, _class(recorded.name, module) if declared is Any and recorded.name else hint)
    kind, inner = get_origin(declared) or declared, get_args(declared)
    is_container = kind in (recorded.container, abc.Mapping, abc.Sequence, abc.Iterable)
    if not (kind is Any or is_container) or type(data) is not (dict if recorded.container is dict else list):
        return restore(data, hint)
    if isinstance(data, dict):
        keys, values = inner if len(inner) == 2 else (Any, Any)
        keys = _class(recorded.name, module) if keys is Any and recorded.name else keys
        return {
            restore_key(key, keys): _restore(value, values, recorded.at(at), module)
            for at, (key, value) in enumerate(data.items())
        }
    is_row = kind is tuple and inner and inner[-1] is not ...
    hints = inner if is_row else [inner[0] if inner else Any] * len(data)
    if len(hints) != len(data):
        return restore(data, hint)
    return recorded.container(_restore(one, hints[at], recorded.at(at), module) for at, one in enumerate(data))


def _without_none(hint: Any) -> Any:
    if get_origin(hint) in (typing.Union, types.UnionType):
        members = [one for one in get_args(hint) if one is not type(None)]
        hint = members[0] if len(members) == 1 else hint
    return Any if hint is object else hint


def _class(written: str, module: str) -> type:
    """Only one that is loaded already: a recording never chooses what is imported."""
    home, _, path = written.partition(":")
    for holder in (sys.modules.get(home), sys.modules.get(module)):
        with suppress(AttributeError):
            found = functools.reduce(getattr, path.split("."), holder)
            if isinstance(found, type):
                return found
    if home == "builtins":  # A dict's view, whose class has no name to find it by.
        return list
    raise Unusable("a tool's result is of a class that the candidate does not have", path)
