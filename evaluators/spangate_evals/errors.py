"""What can go wrong, and the words for it."""

from collections.abc import Iterator
from contextlib import contextmanager

from spangate.mistakes import FileError
from spangate.mistakes import no_such as no_such
from spangate.mistakes import some as some


class EvalError(Exception):
    """A mistake in what the user gave. The message says where it is and what to do."""


class Outage(Exception):
    """An agent raises this when something that it depends on is away. The trial is then retried, and not failed."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def check_format(where: object, found: float, ours: int) -> None:
    if found > ours:
        raise EvalError(f"{where} is format {found:g}, from a later spangate; this one reads format {ours}")


@contextmanager
def reading_files() -> Iterator[None]:
    try:
        yield
    except FileError as error:
        raise EvalError(str(error)) from None
