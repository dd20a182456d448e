"""The options and types that several commands have."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number

    def _describe_range(self) -> str:
        return "" if self.min is None and self.max is None else super()._describe_range()


def options(*each: Decorator) -> Decorator:
    return lambda function: functools.reduce(lambda wrapped, option: option(wrapped), reversed(each), function)


FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
TIME_HELP = "Such as 6h, 7d, 2027-01-31 or 2027-01-31T12:00Z; UTC by default."

URL = click.option("--url", help="The collector. The default is SPANGATE_URL; a token comes from SPANGATE_TOKEN.")
PERIOD = options(
    click.option("--service", help="Only this service."),
    click.option("--since", metavar="TIME", help=TIME_HELP),
    click.option("--until", metavar="TIME", help="Not included."),
)
PROVIDER = click.option(
    "--provider", type=click.Choice(["anthropic", "openai"]), help="By default, told from the model's name."
)
