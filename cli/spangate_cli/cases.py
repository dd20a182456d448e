"""The commands that make cases."""

from pathlib import Path
from typing import Any

import click

from spangate_cli.options import FILE, PERIOD, PROVIDER, URL
from spangate_cli.refusals import connected, mistakes
from spangate_cli.reporting import Report, command

_OUT = click.option("--out", type=FILE, help="A YAML file of cases to add to. Without it, they are printed.")


@command("case")
@click.argument("trace_id")
@click.option("--id", "case_id", help="The case's id.")
@click.option("--expect", help="What the answer should have been.")
@click.option("--tag", "tags", multiple=True, help="A tag for the case.")
@_OUT
@URL
def case(trace_id: str, out: Path | None, url: str | None, **fields: Any) -> Report:
    """Turn a stored trace into a case."""
    from spangate_evals.cases.from_traces import case_of

    with connected(url) as client:
        return _made([case_of(client.trace(trace_id), **fields)], out)


@command("mine")
@PERIOD
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, help="The most cases to propose.")
@click.option("--scan", type=click.IntRange(1, 100_000), default=1000, help="How many bad runs of each kind to read.")
@_OUT
@URL
def mine(out: Path | None, url: str | None, **options: Any) -> Report:
    """Propose cases from production runs that went badly.

    Those are the runs that failed, were truncated or got a thumbs-down.
    """
    from spangate_evals.cases import mining
    from spangate_evals.cases.files import cases_in

    with connected(url) as client:
        mined = mining.mine(client, known=[one.get("input") for one in cases_in(out)], **options)
    return _made(mined.cases, out, examined=mined.examined, repeats=mined.repeats, without_input=mined.without_input)


@command("vary")
@click.argument("source", metavar="SUITE")
@click.option("--case", "cases", multiple=True, required=True, help="A case to vary. It may be repeated.")
@click.option("--model", required=True, help="The model that writes them.")
@PROVIDER
@click.option("--base-url", help="A compatible server.")
@click.option("--api-key-env", metavar="NAME", help="The variable that holds the key.")
@click.option("--count", type=click.IntRange(1, 50), default=5, help="For each case.")
@_OUT
def vary(source: str, cases: tuple[str, ...], count: int, out: Path | None, **settings: Any) -> Report:
    """Have a model write variations of cases. They are marked synthetic."""
    from spangate_evals import Selection, load_suite
    from spangate_evals.calling import ModelSettings
    from spangate_evals.cases.files import cases_in
    from spangate_evals.cases.variations import vary_all

    suite, known = load_suite(source), [one.get("input") for one in cases_in(out)]
    with mistakes():
        writer = ModelSettings(**settings, max_tokens=16_000)
    made = vary_all(suite, Selection(cases=cases), writer, count, known=known)
    for problem in made.problems:
        click.echo(problem, err=True)
    return _made(made.cases, out, discarded=made.discarded, cost_usd=made.cost_usd)._replace(
        exit_code=bool(made.problems)
    )


def _made(cases: list[dict[str, Any]], out: Path | None, **counts: float | None) -> Report:
    from spangate_evals.cases.files import add_cases, cases_yaml
    from spangate_evals.errors import counted
    from spangate_evals.reports.document import as_json

    if out and cases:
        add_cases(out, cases)
    facts = "".join(f", {name.replace('_', ' ')} {'unknown' if n is None else f'{n:g}'}" for name, n in counts.items())
    summary = f"{counted(len(cases), 'case')}{f' added to {out}' if out else ''}{facts}"
    return Report(
        lambda: as_json({"cases": cases, **counts}), lambda: summary if out else f"{cases_yaml(cases)}# {summary}"
    )
