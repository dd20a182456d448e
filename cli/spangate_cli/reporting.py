"""What every command that reports has: `--json`, exit codes, and a standard output that holds only the report."""

import functools
import gc
import json
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import click

from spangate_cli.refusals import Refusal, needing
from spangate_cli.terminal import show
from spangate_cli.user_code import leave_strays, output_diverted

INTERRUPTED_CODE = 130


class Report(NamedTuple):
    """Only the form that is asked for is made."""

    json: Callable[[], str]
    text: Callable[[], str]
    exit_code: int = 0

    @classmethod
    def of(cls, facts: dict[str, Any], words: str, exit_code: int = 0) -> Self:
        return cls(lambda: json.dumps(facts), lambda: words, exit_code)


def command(
    name: str, *, extra: str = "evals", kind: type[click.Command] = click.Command
) -> Callable[[Callable[..., Report]], click.Command]:
    """`extra` is what to install if a module is missing."""

    def make(function: Callable[..., Report]) -> click.Command:
        @click.command(name, cls=kind)
        @functools.wraps(function)
        def run(as_json: bool, **options: Any) -> None:
            from spangate_collector.errors import CollectorError
            from spangate_evals.errors import EvalError

            # Imports and results make many objects that live to the end, and looking for cycles in them is wasted.
            gc.set_threshold(50_000)
            try:
                with needing(extra), output_diverted():
                    report = function(**options)
                    words = report.json() if as_json else report.text()
            except (EvalError, CollectorError) as error:
                raise Refusal(str(error)) from None
            except OSError as error:
                raise Refusal(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
            except KeyboardInterrupt:
                click.echo("Interrupted.", err=True)
                raise SystemExit(INTERRUPTED_CODE) from None
            show(words)
            leave_strays(report.exit_code)
            if report.exit_code:
                raise SystemExit(report.exit_code)

        return click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")(run)

    return make
