"""The words for a mistake in what a user wrote."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, get_args

if TYPE_CHECKING:
    from pydantic import ValidationError

Place = tuple[str | int, ...]
"""The keys that lead to a value in a file."""

_MOST_SHOWN = 20


class FileError(ValueError):
    """The message names the file, the line and the cause."""


def some(names: Collection[str], most: int = 5) -> str:
    shown = ", ".join(list(names)[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def no_such(kind: str, name: str, known: Iterable[str]) -> str:
    names = list(known)
    if close := difflib.get_close_matches(name, names, 1):
        return f"there is no {kind} {name!r}; did you mean {close[0]!r}?"
    return f"there is no {kind} {name!r}" + (f"; there are {some(names, 25)}" if names else "")


def check_merged(where: object, text: str) -> None:
    """For JSON, or a file that failed to parse: any other may only be quoting a conflict. Raises `FileError`."""
    if marker := re.search(r"^<{7} ", text, re.MULTILINE):
        line = text.count("\n", 0, marker.start()) + 1
        raise FileError(f"{where}, line {line}: there is a merge conflict; keep one side") from None


def mistakes_in(error: "ValidationError", model: type | None = None) -> list[tuple[Place, str]]:
    """Each one's place and words. `model` is what was validated, whose fields are offered for a misspelt key."""
    return [(one["loc"], _words(one, model)) for one in error.errors()]


def first_mistake(error: "ValidationError", model: type | None = None) -> str:
    """For input that has no lines to point at, so the words name the field."""
    first = error.errors()[0]
    field = _field(first["loc"]) if first["type"] == "value_error" else ""
    return f"{field}: " * bool(field) + _words(first, model)


def listing(found: Sequence[tuple[str, str]]) -> str:
    """A line for each location and its words."""
    lines = [f"{where}: {words}" for where, words in dict.fromkeys(found)]
    more = [f"and {len(lines) - _MOST_SHOWN:,} more"] if len(lines) > _MOST_SHOWN else []
    return "\n".join([*lines[:_MOST_SHOWN], *more])


def _words(error: Any, model: type | None) -> str:
    """None of them quotes a value, which may be a secret."""
    kind, place, field = error["type"], error["loc"], _field(error["loc"])
    if kind in ("extra_forbidden", "invalid_key"):
        known = _settings_at(place[:-1], model)
        if (key := str(place[-1])) in known:
            return f"`{key}` does not go with the settings beside it"
        return no_such("setting", key, known)
    if kind in ("missing", "missing_argument"):
        return f"`{field}` is missing"
    if kind in ("union_tag_not_found", "union_tag_invalid"):
        given = {name: str(value).replace("'", "") for name, value in error["ctx"].items()}
        if "tag" not in given:
            return f"`{given['discriminator']}` is missing"
        return no_such(given["discriminator"], given["tag"], given["expected_tags"].split(", "))
    if kind in ("model_type", "model_attributes_type") and (known := _settings_at(place, model)):
        return f"{field}: " * bool(field) + f"this should be a mapping, of settings such as {', '.join(known[:3])}"
    if kind == "value_error":
        return str(error["msg"]).removeprefix("Value error, ")
    return f"{field}: " * bool(field) + str(error["msg"])


def _field(place: Place) -> str:
    return next((step for step in reversed(place) if isinstance(step, str) and step.isidentifier()), "")


def _settings_at(place: Place, model: type | None) -> list[str]:
    """A step that is no field is an index, a name of the user's or a union's tag, and leads to the same models."""
    models = list(_models_in(model))
    for step in place:
        if fields := [one.model_fields[step] for one in models if step in one.model_fields]:
            models = [inner for field in fields for inner in _models_in(field.annotation)]
    return list(dict.fromkeys(name for one in models for name in one.model_fields))


def _models_in(annotation: Any) -> Iterator[Any]:
    if isinstance(annotation, type) and hasattr(annotation, "model_fields"):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)
