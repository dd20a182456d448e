"""The classes in a result that JSON flattens, written down so that a shadow can give them back.

A class is `module:Name`, and one of JSON's own is nothing. `[...]`, `(...)` and `{...}` hold the types of a list's, a
tuple's and a dict's values, by position, so that no key is copied here. With no comma, one type stands for them all.
The class of a dict's keys comes before it, unless that is `str`.
"""

from typing import Any

STREAM = "collections.abc:Iterator"
"""The result type of an agent whose result is the list of what it yielded."""

_SCALARS = frozenset((str, int, float, bool, type(None)))
_BRACKETS: dict[type, tuple[str, str]] = {list: ("[", "]"), tuple: ("(", ")"), dict: ("{", "}")}
# This runs on the application's thread, so it looks at only so much.
_MAX_VALUES, _MAX_DEPTH = 1000, 8


def types_in(value: Any) -> str:
    try:
        return "" if type(value) in _SCALARS else _Walk().of(value, 0)
    except RuntimeError:  # Another thread changed a dict meanwhile.
        return ""


def of_items(types: list[str]) -> str:
    return f"[{_joined(types)}]" if any(types) else ""


class _Walk:
    _left = _MAX_VALUES

    def of(self, value: Any, depth: int) -> str:
        kind = type(value)
        if kind not in _BRACKETS:
            return _name(kind)
        if depth > _MAX_DEPTH:
            return ""
        types: list[str] = []
        for one in value.values() if kind is dict else value:
            if self._left <= 0 and types:
                break
            self._left -= 1
            types.append("" if type(one) in _SCALARS else self.of(one, depth + 1))
        key = type(next(iter(value), "")) if kind is dict else str
        if kind is not tuple and key is str and not any(types):
            return ""
        opening, closing = _BRACKETS[kind]
        return f"{'' if key is str else _name(key)}{opening}{_joined(types)}{closing}"


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__.partition('[')[0]}"  # pydantic names a generic `Page[Order]`.


def _joined(types: list[str]) -> str:
    return types[0] if len(set(types)) == 1 else ",".join(types)
