"""A user's mistake is a message and exit code 2, never a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from spangate_cli.terminal import inert

if TYPE_CHECKING:
    from spangate import Client


class Refusal(click.ClickException):
    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(inert(message))


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        from spangate_cli.installation import install_line

        raise Refusal(
            f'this command needs the "{extra}" extra ({error.name} is missing). {install_line(extra)}'
        ) from None


@contextmanager
def mistakes() -> Iterator[None]:
    """For a block that checks what the user typed, or asks a collector."""
    from pydantic import ValidationError

    from spangate import ClientError
    from spangate.mistakes import first_mistake

    try:
        yield
    except ValidationError as error:
        raise Refusal(first_mistake(error)) from None
    except (ClientError, ValueError) as error:
        raise Refusal(str(error)) from None


@contextmanager
def connected(url: str | None) -> Iterator["Client"]:
    from spangate import Client

    with mistakes(), Client(url) as client:
        yield client
