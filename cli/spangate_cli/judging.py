"""The commands that calibrate and run judges, and move labels and licences."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spangate_cli.options import EXISTING_FILE, FILE, TIME_HELP, URL, Number
from spangate_cli.refusals import connected
from spangate_cli.reporting import Report, command

if TYPE_CHECKING:
    from spangate_evals.labels.files import Label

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
        if added and self.make_parser(ctx).parse_args(list(spelled))[0]["labels"] not in spelled:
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


@command("calibrate", kind=_Listing)
@click.argument("labels", type=FILE, required=False)
@click.option("--human", multiple=True, metavar="COL...", help="The column of each rater's labels.")
@click.option(
    "--judge",
    multiple=True,
    required=True,
    metavar="COL_OR_FILE",
    help="The column of verdicts, or for pairs one for each order. Or a judge's definition, which is then asked. "
    "With no LABELS, a definition or the name of a collector's judge.",
)
@_PROVENANCE
@click.option("--where", multiple=True, callback=_where, metavar="COL=VALUE", help="Only these rows.")
@click.option("--item", metavar="COL", help="The items' ids, so that none is counted twice.")
@click.option(
    "--kind", type=click.Choice(["pass-fail", "ordinal", "pairwise"]), help="By default, told from the labels."
)
@click.option("--scale", callback=_scale, metavar="LOW-HIGH", help="Of scores. A verdict off it is unscored.")
@click.option(
    "--pass-at", type=Number(), metavar="SCORE", help="The least score that passes. By default, above the middle."
)
@click.option("--both-orders", is_flag=True, help="The one pairwise column already joins both orders.")
@click.option("--out", type=FILE, help="For the licence. A definition has its own default.")
@click.option("--recheck-model", is_flag=True, help="Buy one verdict again, to learn which model answers now.")
@click.option("--concurrency", type=click.IntRange(1, 256), default=8, help="Verdicts at a time.")
@click.option("--max-spend", type=Number(0, min_open=True), metavar="USD", help="On judging.")
@click.option("--prices", type=FILE, help="A table of your own prices.")
@URL
def calibrate(
    labels: Path | None, judge: tuple[str, ...], out: Path | None, prices: Path | None, **given: Any
) -> Report:
    """Measure a judge against people's labels.

    Exits 0 for licensed, 1 rejected, 4 undecided and 5 refused.
    With no LABELS, the labels are the collector's, and the licence is stored there.
    """
    from spangate_evals.judges.calibrating import calibrate_columns, calibrate_judge
    from spangate_evals.judges.loading import load_judge, names_a_definition
    from spangate_evals.labels.table import Layout
    from spangate_evals.pricing import Pricer
    from spangate_evals.reports.calibration import calibration_facts, calibration_report
    from spangate_evals.reports.document import as_json, as_text

    asking = {name: given.pop(name) for name in ("recheck_model", "concurrency")}
    asking["max_spend_usd"] = given.pop("max_spend")
    asking |= {"pricer": Pricer.from_table(prices) if prices else None, "on_progress": _show}
    url, layout = given.pop("url"), Layout(human=_listed(given.pop("human")), **given)
    is_defined = len(judge) == 1 and names_a_definition(judge[0])
    if labels is None:
        from spangate_evals.quality.remote_licences import calibrate_definition, calibrate_name

        if layout.human or layout.where or layout.item or layout.provenance != "unknown" or len(judge) > 1:
            raise click.UsageError("give LABELS; or, for the collector's labels, one --judge and no option of a file's")
        if is_defined and layout != Layout(human=[]):
            raise click.UsageError("the definition says what kind of judge it is, its scale and its pass mark")
        with connected(url) as client:
            if is_defined:
                done = calibrate_definition(client, load_judge(judge[0]), out, **asking)
            else:
                done = calibrate_name(client, judge[0], layout, out)
    elif not layout.human or url:
        raise click.UsageError("LABELS needs --human, and no --url; `spangate licence FILE` stores what it writes")
    elif is_defined:
        done = calibrate_judge(labels, layout, load_judge(judge[0]), out, **asking)
    else:
        done = calibrate_columns(labels, layout, _listed(judge), out)
    return Report(
        lambda: as_json(calibration_facts(done)), lambda: as_text(calibration_report(done)), done.calibration.exit_code
    )


@command("labels")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--out", type=FILE, help="A new .csv or .jsonl file.")
@click.option("--sample", type=click.IntRange(1), default=200, help="How many of a run's outputs to draw.")
@click.option("--suite", metavar="SUITE", help="The run's suite, for each case's `expect`.")
@_PROVENANCE
@click.option("--import", "is_import", is_flag=True, help="Instead of --out: put the labels into the collector.")
@click.option("--export", metavar="NAME", help="Instead of SOURCE: the collector's labels for this judge.")
@click.option("--name", help="With --import: the judge that they are for, for rows that do not say.")
@click.option("--rater", help="With --import: who gave them, for rows that do not say.")
@click.option("--drawn", default="unknown", help="For rows that do not say. Only `random` labels correct a rate.")
@click.option("--content", is_flag=True, help="With --export: add notes, and each item's input and output.")
@URL
def labels(sources: tuple[Path, ...], out: Path | None, is_import: bool, export: str | None, **given: Any) -> Report:
    """Draw outputs for people to label, and move labels.

    It draws from a run's outputs, joins and converts label files, or imports and exports a collector's labels.
    """
    from spangate_evals import load_suite
    from spangate_evals.errors import counted
    from spangate_evals.labels.files import write_labels
    from spangate_evals.labels.sheets import gathered
    from spangate_evals.reports.document import as_json, printable

    if bool(sources) == bool(export) or bool(out) == is_import or (export and is_import):
        raise click.UsageError("give SOURCE and --out, SOURCE and --import, or --export NAME and --out")
    if export:
        from spangate_evals.quality.remote_labels import export_labels

        with connected(given["url"]) as client:
            rows = export_labels(client, export, content=given["content"])
    else:
        suite = load_suite(given["suite"]) if given["suite"] else None
        rows = gathered(sources, given["sample"], suite, given["provenance"], given["drawn"])
    if out is None:
        return _imported(rows, given["name"], given["rater"], given["url"])
    write_labels(out, rows)
    waiting = sum(row.label is None for row in rows)
    return Report(
        lambda: as_json({"out": str(out), "rows": len(rows), "unlabelled": waiting}),
        lambda: printable(f"{counted(len(rows), 'row')} in {out}, of which {waiting:,} still need a label."),
    )


def _imported(rows: "list[Label]", name: str | None, rater: str | None, url: str | None) -> Report:
    from spangate_evals.quality.remote_labels import import_labels
    from spangate_evals.reports.document import as_json

    with connected(url) as client:
        saved = import_labels(client, rows, name, rater)
    given = [row for row in rows if row.label is not None]
    idle = sum((row.provenance, row.drawn) != ("independent", "random") for row in given)
    words = f"Labels added: {saved.added:,}; changed: {saved.changed:,}; already there: {saved.unchanged:,}."
    if idle:
        words += f" {idle:,} will correct no rate: that takes provenance `independent` and drawn `random`."
    return Report(lambda: as_json(saved.model_dump(), unlabelled=len(rows) - len(given), uncounted=idle), lambda: words)


@command("licence")
@click.argument("file", type=EXISTING_FILE, required=False)
@URL
def licence(file: Path | None, url: str | None) -> Report:
    """List a collector's licences. With FILE, put that one into its store."""
    from spangate_evals.quality.remote_licences import store_licence
    from spangate_evals.reports.document import as_json, printable

    with connected(url) as client:
        found = [store_licence(client, file)] if file else client.licences().licences
    lines = [f"{one.judge}: {one.objection or 'licensed'}" + " (simulated labels)" * one.simulated for one in found]
    words = "Stored. " * bool(file) + ("\n".join(map(printable, lines)) or "The collector has no judge and no licence.")
    return Report(lambda: as_json({"licences": found}), lambda: words)


@command("backfill")
@click.argument("judge")
@click.option("--since", metavar="TIME", required=True, help=TIME_HELP)
@URL
def backfill(judge: str, since: str, url: str | None) -> Report:
    """Have one of the collector's judges sample past runs.

    It also redoes those that it skipped. Its daily cap holds.
    """
    with connected(url) as client:
        done = client.backfill(judge, since=since)
    words = f"{done.queued:,} more runs wait for {judge}. Follow them at {client.url}/judges/{judge}"
    return Report(done.model_dump_json, lambda: words)


def _show(done: int, total: int) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r{done:,}/{total:,} verdicts", nl=done == total, err=True)


def _listed(given: tuple[str, ...]) -> list[str]:
    return [name.strip() for one in given for name in one.split(",") if name.strip()]
