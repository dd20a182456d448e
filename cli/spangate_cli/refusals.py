"""A user's mistake is a message and exit code 2, never a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

import click


class Refusal(click.ClickException):
    exit_code = 2


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise Refusal(
            f'this command needs the "{extra}" extra ({error.name} is missing). '
            f'In the spangate source folder, run: pip install ".[{extra}]"'
        ) from None
