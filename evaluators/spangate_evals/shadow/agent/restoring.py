"""Recorded JSON as a value of its declared type: the way back from the SDK's snapshot.

Validation alone would not do. It would turn 5 into 5.0, drop keys and run validators twice, and so change what the
candidate's model is told.
"""

import base64
import dataclasses
import datetime
import functools
import inspect
import sys
import types
import typing
from collections import abc, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_args, get_origin

from spangate.recording import plain

_SCALARS = (str, int, float, bool)
_WRAPPERS = ("Annotated", "Required", "NotRequired", "ReadOnly", "Final")


class Misfit(Exception):
    """The data is no value of that type."""


def hints_of(target: Any) -> dict[str, Any]:
    """A function's or a class's annotations. One that cannot be resolved is left out, and the others stand."""
    while isinstance(target := inspect.unwrap(target), functools.partial):
        target = target.func
    if not (inspect.isroutine(target) or isinstance(target, type)):
        target = type(target).__call__
    hints: dict[str, Any] = {}
    for owner in reversed(target.__mro__) if isinstance(target, type) else [target]:
        scope = getattr(owner, "__globals__", None) or getattr(sys.modules.get(owner.__module__), "__dict__", {})
        for name, written in _annotations(owner).items():
            with suppress(Exception):
                hints |= typing.get_type_hints(types.SimpleNamespace(__annotations__={name: written}), scope)
    return hints


def _annotations(owner: Any) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        return get_annotations(owner, format=Format.FORWARDREF)
    return inspect.get_annotations(owner)


def restore(data: Any, hint: Any, *, exact: bool = False) -> Any:
    """Raises `Misfit`. Unless `exact`, None and JSON's own types pass as they are: annotations are often loose."""
    hint = _bare(hint)
    kind, inner = get_origin(hint) or hint, get_args(hint)
    if kind in (typing.Union, types.UnionType):
        for member in inner:
            with suppress(Misfit):
                return restore(data, member, exact=True)
        if exact or not (data is None or any(_is_json(get_origin(one) or one) for one in inner)):
            raise Misfit
        return data
    if kind is typing.Literal:
        return next((one for one in inner if plain(one) == data), data) if not exact or data in plain(inner) else _no()
    if not isinstance(kind, type) or kind in (Any, object) or (data is None and not exact):
        return data
    if kind is type(None):
        return data if data is None or not exact else _no()
    try:
        return _as(kind, inner, data, exact)
    except Exception:
        if exact or not _is_json(kind):
            raise Misfit from None
        return data


def _no() -> typing.NoReturn:
    raise Misfit


def _is_json(kind: Any) -> bool:
    return kind in (*_SCALARS, dict, list) or _is_typed_dict(kind) or getattr(kind, "__module__", "") == abc.__name__


def _is_typed_dict(kind: Any) -> bool:
    return hasattr(kind, "__required_keys__")


def _bare(hint: Any) -> Any:
    if getattr(get_origin(hint), "__name__", None) in _WRAPPERS:
        return _bare(get_args(hint)[0])
    if type(hint).__name__ == "TypeAliasType":
        return _bare(hint.__value__)
    return _bare(hint.__supertype__) if isinstance(hint, typing.NewType) else hint


def _as(kind: Any, inner: tuple[Any, ...], data: Any, exact: bool) -> Any:
    part = functools.partial(restore, exact=exact)
    if kind in _SCALARS:
        if kind is int and isinstance(data, str) and int(data).bit_length() > 63:
            return int(data)
        return data if type(data) is kind or (kind is float and type(data) is int) else _no()
    if hasattr(kind, "model_validate"):
        return _model(kind, data)
    if dataclasses.is_dataclass(kind):
        return _dataclass(kind, _fields(kind, data, part))
    if hasattr(kind, "_fields"):
        return kind(**_fields(kind, data, part))
    if _is_typed_dict(kind):
        return _fields(kind, data, part) if kind.__required_keys__ <= data.keys() or not exact else _no()
    if getattr(kind, "_is_protocol", False):
        return data if isinstance(data, _SCALARS) else _no()
    if issubclass(kind, abc.Mapping):
        keys, values = inner if len(inner) == 2 else (Any, Any)
        made = {restore_key(key, keys): part(value, values) for key, value in data.items()}
        if kind.__name__ == "defaultdict":
            return kind(None, made)
        return made if inspect.isabstract(kind) else kind(made)
    if issubclass(kind, list | tuple | set | frozenset | deque) or kind.__module__ == abc.__name__:
        is_row = kind is tuple and inner and inner[-1] is not ...
        hints = inner if is_row else [inner[0] if inner else Any] * len(data)
        items = [part(*pair) for pair in zip(data, hints, strict=True)] if isinstance(data, list) else _no()
        return kind(items) if not inspect.isabstract(kind) else set(items) if issubclass(kind, abc.Set) else items
    return _leaf(kind, data)


def _leaf(kind: Any, data: Any) -> Any:
    if kind in (bytes, bytearray):
        return kind(data.encode() if isinstance(data, str) else base64.b64decode(data["base64"]))
    if kind in (datetime.datetime, datetime.date, datetime.time):
        return kind.fromisoformat(data)
    if kind is types.SimpleNamespace:
        return kind(**data)
    if kind.__module__ == "numpy":
        return sys.modules["numpy"].array(data) if kind.__name__ == "ndarray" else kind(data)
    if issubclass(kind, _SCALARS):
        return kind(data)
    return _adapter(kind).validate_python(data)


@functools.cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


_class_hints = functools.cache(hints_of)


def restore_key(key: str, hint: Any) -> Any:
    """JSON's keys are all text."""
    for form in (str, int, float, {"true": True, "false": False, "null": None}.__getitem__):
        with suppress(Misfit, ValueError, KeyError):
            return restore(form(key), hint, exact=True)
    return key


def _fields(kind: Any, data: Any, part: Callable[[Any, Any], Any]) -> dict[str, Any]:
    hints = _class_hints(kind)
    return {name: part(value, hints.get(name, Any)) for name, value in data.items()}


def _dataclass(kind: Any, values: dict[str, Any]) -> Any:
    fields = dataclasses.fields(kind)
    if not values.keys() <= {field.name for field in fields}:
        raise Misfit
    try:
        made = kind(**{field.name: values[field.name] for field in fields if field.init and field.name in values})
    except Exception:
        made = object.__new__(kind) if len(values) == len(fields) else _no()
    for name, value in values.items():  # `__post_init__` may have changed them a second time.
        object.__setattr__(made, name, value)
    return made


def _model(kind: Any, data: Any) -> Any:
    made = None
    with suppress(Exception):
        if plain(made := kind.model_validate(data)) == data:
            return made
    # Its validators changed the data again, or it is strict, or it is written under other names than it is read by.
    fields = {field.serialization_alias or name: (name, field) for name, field in kind.model_fields.items()}
    if made is None and any(field.is_required() and key not in data for key, (_, field) in fields.items()):
        raise Misfit
    values = {
        name: restore(data[key], field.annotation, exact=made is None)
        for key, (name, field) in fields.items()
        if key in data
    }
    return kind.model_construct(**values) if made is None else made.model_copy(update=values)
