"""What the evaluators' commands share: `--json`, exit codes, and a standard output that holds only the report."""

import functools
import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from spangate_cli.refusals import Refusal, needing

if TYPE_CHECKING:
    from spangate import Client

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
URL = click.option("--url", help="The collector. The default is SPANGATE_URL; a token comes from SPANGATE_TOKEN.")
INTERRUPTED = 130

_EXIT_SECONDS = 5


class Report(NamedTuple):
    json: Callable[[], str]
    text: Callable[[], str]
    exit_code: int = 0


Function = Callable[..., Report]


def command(commands: list[click.Command], name: str) -> Callable[[Function], None]:
    def register(function: Function) -> None:
        @click.command(name)
        @functools.wraps(function)
        def run(as_json: bool, **options: Any) -> None:
            from spangate_evals.errors import EvalError

            # Imports and results make many objects that live to the end, and looking for cycles in them is wasted.
            gc.set_threshold(50_000)
            try:
                with needing("evals"), _output_diverted():
                    report = function(**options)
                    words = report.json() if as_json else report.text()
            except EvalError as error:
                lines = str(error).split("\n")
                raise Refusal(
                    "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)
                ) from None
            except KeyboardInterrupt:
                click.echo("Interrupted.", err=True)
                raise SystemExit(INTERRUPTED) from None
            click.echo(words.encode())
            if any(thread.name in ("spangate-trial", "spangate-loop") for thread in threading.enumerate()):
                os.dup2(2, 1)  # They may yet print.
                threading.Thread(target=_leave_strays, args=(report.exit_code,), daemon=True).start()
            if report.exit_code:
                raise SystemExit(report.exit_code)

        commands.append(click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")(run))

    return register


def client_of(url: str | None) -> "Client":
    from spangate import Client

    return Client(url)


@contextmanager
def mistakes() -> Iterator[None]:
    from pydantic import ValidationError

    from spangate import ClientError

    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal(" ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])) from None
    except (ClientError, ValueError) as error:
        raise Refusal(str(error)) from None


def _leave_strays(exit_code: int) -> None:
    """Python waits for every thread pool as it exits, and a trial that timed out may have left one stuck."""
    while not getattr(threading, "_SHUTTING_DOWN", False):
        time.sleep(0.5)
    time.sleep(_EXIT_SECONDS)
    os._exit(exit_code)


def options(*each: Callable[[Function], Function]) -> Callable[[Function], Function]:
    return lambda function: functools.reduce(lambda wrapped, option: option(wrapped), reversed(each), function)


@contextmanager
def _output_diverted() -> Iterator[None]:
    """What the user's agent and its child processes print goes to standard error."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(real, 1)
        os.close(real)
