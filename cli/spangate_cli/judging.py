"""The commands that calibrate judges and make label files."""

import math
import re
import sys
from pathlib import Path
from typing import Any

import click

from spangate_cli.reporting import FILE, Report, command

COMMANDS: list[click.Command] = []

_PROVENANCE = click.option(
    "--provenance",
    default="unknown",
    help="Where the labels came from, for rows that do not say. Only `independent` counts: "
    "people gave them without seeing a model's verdict.",
)
_NUMBER = r"-?\d+(?:\.\d+)?"


class _Listing(click.Command):
    """`--human a b` is `--human a --human b`, which click has no way to say."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled: list[str] = []
        option, added = None, []
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in ("--human", "--judge") and spelled[-1] != option:
                added.append(len(spelled))
                spelled.append(option)
            spelled.append(word)
        try:
            return super().parse_args(ctx, list(spelled))
        except click.MissingParameter as error:
            if not (added and isinstance(error.param, click.Argument)):
                raise
        del spelled[added[-1]]  # The last of a list was the file.
        return super().parse_args(ctx, spelled)


def _scale(context: click.Context, parameter: click.Parameter, given: str | None) -> tuple[float, float] | None:
    if given is None:
        return None
    ends = re.fullmatch(rf"({_NUMBER})\s*(?:-|\.\.|to|:)\s*({_NUMBER})", given.strip()[:40])
    if not ends or float(ends[1]) >= float(ends[2]):
        raise click.BadParameter("it should look like 1-5")
    return float(ends[1]), float(ends[2])


def _where(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = {
        column.strip(): value.strip() for column, is_pair, value in (one.partition("=") for one in given) if is_pair
    }
    if len(pairs) < len(given):
        raise click.BadParameter("it should look like COLUMN=VALUE, once for each column")
    return pairs


def _finite(context: click.Context, parameter: click.Parameter, given: float | None) -> float | None:
    if given is not None and not math.isfinite(given):
        raise click.BadParameter(f"{given} is not a finite number")
    return given


@command(COMMANDS, "calibrate")
@click.argument("labels", type=FILE)
@click.option("--human", multiple=True, required=True, metavar="COL...", help="The column of each rater's labels.")
@click.option(
    "--judge",
    multiple=True,
    required=True,
    metavar="COL_OR_FILE",
    help="The column of verdicts, or for pairs one for each order. Or a judge's definition, which is then asked.",
)
@_PROVENANCE
@click.option("--where", multiple=True, callback=_where, metavar="COL=VALUE", help="Only these rows.")
@click.option("--item", metavar="COL", help="The items' ids, so that none is counted twice.")
@click.option(
    "--kind", type=click.Choice(["pass-fail", "ordinal", "pairwise"]), help="By default, told from the labels."
)
@click.option("--scale", callback=_scale, metavar="LOW-HIGH", help="Of scores. A verdict off it is unscored.")
@click.option(
    "--pass-at", type=float, callback=_finite, help="The least score that passes. By default, above the middle."
)
@click.option("--both-orders", is_flag=True, help="The one pairwise column already joins both orders.")
@click.option("--out", type=FILE, help="For the licence. A definition has its own default.")
@click.option("--recheck-model", is_flag=True, help="Buy one verdict again, to learn which model answers now.")
@click.option("--concurrency", type=click.IntRange(1, 256), default=8, help="Verdicts at a time.")
@click.option(
    "--max-spend", type=click.FloatRange(0, min_open=True), callback=_finite, metavar="USD", help="On judging."
)
@click.option("--prices", type=FILE, help="A table of your own prices.")
def calibrate(labels: Path, judge: tuple[str, ...], out: Path | None, prices: Path | None, **given: Any) -> Report:
    """Measure a judge against people's labels: 0 licensed, 1 rejected, 4 undecided, 5 refused."""
    from spangate_evals.judges.calibrating import calibrate_columns, calibrate_judge
    from spangate_evals.judges.loading import load_judge, names_a_definition
    from spangate_evals.labels.table import Layout
    from spangate_evals.pricing import Pricer
    from spangate_evals.reports.calibration import calibration_facts, calibration_report
    from spangate_evals.reports.document import as_json, as_text

    asking = {name: given.pop(name) for name in ("recheck_model", "concurrency")}
    asking["max_spend_usd"] = given.pop("max_spend")
    layout = Layout(human=_listed(given.pop("human")), **given)
    if len(judge) == 1 and names_a_definition(judge[0]):
        pricer = Pricer.from_table(prices) if prices else None
        done = calibrate_judge(labels, layout, load_judge(judge[0]), out, pricer=pricer, on_progress=_show, **asking)
    else:
        done = calibrate_columns(labels, layout, _listed(judge), out)
    return Report(
        lambda: as_json(calibration_facts(done)), lambda: as_text(calibration_report(done)), done.calibration.exit_code
    )


_made = COMMANDS.pop()
COMMANDS.append(_Listing(_made.name, params=_made.params, callback=_made.callback, help=_made.help))


@command(COMMANDS, "labels")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", type=FILE, required=True, help="A new .csv or .jsonl file.")
@click.option("--sample", type=click.IntRange(1), default=200, help="How many of a run's outputs to draw.")
@click.option("--suite", metavar="SUITE", help="The run's suite, for each case's `expect`.")
@_PROVENANCE
def labels(sources: tuple[Path, ...], out: Path, sample: int, suite: str | None, provenance: str) -> Report:
    """Draw a run's outputs for people to label, or join and convert label files."""
    from spangate_evals import load_suite
    from spangate_evals.errors import counted
    from spangate_evals.labels.files import write_labels
    from spangate_evals.labels.sheets import gathered
    from spangate_evals.reports.document import as_json, printable

    rows = gathered(sources, sample, load_suite(suite) if suite else None, provenance)
    write_labels(out, rows)
    waiting = sum(row.label is None for row in rows)
    return Report(
        lambda: as_json({"out": str(out), "rows": len(rows), "unlabelled": waiting}),
        lambda: printable(f"{counted(len(rows), 'row')} in {out}, of which {waiting:,} still need a label."),
    )


def _show(done: int, total: int) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r{done:,}/{total:,} verdicts", nl=done == total, err=True)


def _listed(given: tuple[str, ...]) -> list[str]:
    return [name.strip() for one in given for name in one.split(",") if name.strip()]
