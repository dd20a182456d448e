"""What can go wrong, and the words for it."""

import difflib
from collections.abc import Collection, Iterable


class EvalError(Exception):
    """A mistake in what the user gave. The message says where it is and what to do."""


class Outage(Exception):
    """An agent raises this when something that it depends on is away. The trial is then retried, and not failed."""


def some(names: Collection[str], most: int = 5) -> str:
    shown = ", ".join(list(names)[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def no_such(kind: str, name: str, known: Iterable[str]) -> str:
    names = list(known)
    if close := difflib.get_close_matches(name, names, 1):
        return f"there is no {kind} {name!r}; did you mean {close[0]!r}?"
    return f"there is no {kind} {name!r}" + (f"; there are {some(names, 25)}" if names else "")
