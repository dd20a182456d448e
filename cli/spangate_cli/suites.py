"""The commands that run suites and judge results."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spangate_cli.options import FILE, FOLDER, URL, Number, options
from spangate_cli.refusals import connected
from spangate_cli.reporting import INTERRUPTED_CODE, Report, command

if TYPE_CHECKING:
    from spangate_evals import Comparison, Policy, Selection, Suite

_UNFINISHED_CODE = 4


def _axes(context: click.Context, parameter: click.Parameter, given: str | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    choice = click.Choice(["quality", "cost", "latency", "p95"], case_sensitive=False)
    names = (choice.convert(name.strip(), parameter, context) for name in given.split(","))
    return tuple("latency" if name == "p95" else name for name in names)


_AXES = click.option("--axes", callback=_axes, metavar="LIST", help="Any of quality,cost,latency.")
_PRICES = click.option("--prices", type=FILE, help="A table of your own prices, instead of the suite's.")
_RUNNING = options(
    click.argument("source", metavar="SUITE"),
    click.option("--out", type=FOLDER, help="The run's folder; the same one resumes it. The default is a new one."),
    click.option("--variant", "variants", multiple=True, help="Only this variant. These five may be repeated."),
    click.option("--case", "cases", multiple=True, help="Only this case."),
    click.option("--tag", "tags", multiple=True, help="Only cases with this tag."),
    click.option("--skip-tag", "skip_tags", multiple=True, help="No case with this tag."),
    click.option("--level", "levels", multiple=True, help="Only unit, component or integration cases."),
    click.option("--trials", type=int, help="For each case. This and the next four override the suite's."),
    click.option("--concurrency", type=int, help="Trials at a time."),
    click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="For each trial."),
    click.option("--max-spend", "max_spend_usd", type=float, metavar="USD", help="For the whole run."),
    click.option("--requests-per-minute", type=float, help="Model calls."),
)
_JUDGING = options(
    click.option("--anchor", metavar="PATH", help="The last release's results, so that small drops cannot add up."),
    _AXES,
    click.option("--drop", type=Number(0, 1, True, True), help="The drop that must be visible, for a pass: 0.2."),
    click.option("--cost-margin", type=Number(0), help="The rise in cost that does not matter: 0.05."),
    click.option("--latency-margin", type=Number(0), help="The rise in latency that does not matter: 0.1."),
    click.option("--max-missing", type=Number(0, 1, max_open=True), help="The share of trials without a result: 0.1."),
    click.option(
        "--max-cost-per-acceptable",
        type=Number(0, min_open=True),
        metavar="USD",
        help="The most that an acceptable outcome may cost, with the costs reported as feedback.",
    ),
    click.option("--markdown", type=FILE, help="Also write the report here, for a pull request."),
    click.option("--junit", type=FILE, help="Also write it here as JUnit XML."),
)


@command("run")
@_RUNNING
@click.option("--regrade", is_flag=True, help="Grade the outputs stored in --out again, and call no agent.")
def run(regrade: bool, **given: Any) -> Report:
    """Run a suite, and write results.jsonl and manifest.json. Exits 4 if it stops early."""
    from spangate_evals.interrupts import INTERRUPTED
    from spangate_evals.reports.document import as_json, as_text
    from spangate_evals.reports.progress import showing_progress
    from spangate_evals.reports.run import run_facts, run_report
    from spangate_evals.runner.run import run_suite

    if regrade and not given["out"]:
        raise click.UsageError("--regrade needs the --out of the run to grade again")
    suite, selection, out = _prepared(given)
    with showing_progress() as show:
        results = run_suite(suite, out, selection=selection, regrade=regrade, on_progress=show)
    code = {None: 0, INTERRUPTED: 0 if regrade else INTERRUPTED_CODE}.get(results.unfinished, _UNFINISHED_CODE)
    return Report(lambda: as_json(run_facts(results)), lambda: as_text(run_report(results, _collector())), code)


@command("compare")
@click.argument("baseline")
@click.argument("candidate")
@click.option("--baseline-variant", multiple=True, help="Only this variant of BASELINE.")
@click.option("--candidate-variant", multiple=True, help="Only this variant of CANDIDATE.")
@click.option("--interleaved", is_flag=True, help="Another harness ran the sides side by side, so latency counts.")
@click.option("--labels", type=FILE, help="People's labels of CANDIDATE's outputs, to correct the cost limit by.")
@_JUDGING
@_PRICES
def compare(baseline: str, candidate: str, anchor: str | None, interleaved: bool, **given: Any) -> Report:
    """Give the gate's verdict on stored results.

    Exits 0 for pass, 1 regression, 3 trade-off, 4 inconclusive and 5 refused.
    """
    from spangate_evals import Policy, compare, read_results
    from spangate_evals.pricing import Pricer

    before = read_results(baseline).only(variants=given["baseline_variant"] or None)
    after = read_results(candidate).only(variants=given["candidate_variant"] or None)
    labels = None
    if given["labels"]:
        from spangate_evals import read_labels

        labels = read_labels(given["labels"])
    comparison = compare(
        before,
        after,
        _policy(after.manifest.policy if after.manifest else Policy(), given),
        anchor=read_results(anchor) if anchor else None,
        interleaved=interleaved or None,
        pricer=Pricer.from_table(given["prices"]) if given["prices"] else None,
        labels=labels,
    )
    return _verdict(comparison, given)


@command("gate")
@click.option("--baseline", metavar="PATH_OR_VARIANT", help="Stored results, or a variant to run beside the others.")
@_RUNNING
@_JUDGING
@click.option("--confirm-trials", type=click.IntRange(0, 1000), help="Fresh trials a side for a suspect case: 10.")
def gate(baseline: str | None, anchor: str | None, **given: Any) -> Report:
    """Run a suite, and say whether the change may ship.

    It compares with a baseline, and confirms what looks wrong. Exits as compare does.
    """
    from spangate_evals import run_gate
    from spangate_evals.reports.progress import showing_progress

    suite, selection, out = _prepared(given)
    suite = suite.model_copy(update={"gate": _policy(suite.gate, given)})
    try:
        with showing_progress() as show:
            comparison = run_gate(suite, out, baseline, anchor=anchor, selection=selection, on_progress=show)
    except KeyboardInterrupt:
        click.echo(f"To resume, add --out {out}", err=True)
        raise
    return _verdict(comparison, given)


@command("frontier")
@click.argument("sources", metavar="[RESULTS]...", nargs=-1)
@click.option("--service", help="Instead of RESULTS: this service's production runs, from the collector.")
@click.option("--since", metavar="TIME", help="With --service. The default is the last day.")
@click.option("--until", metavar="TIME", help="With --service. Not included.")
@click.option("--by", type=click.Choice(["variant", "model", "release"]), help="With --service: what to compare.")
@click.option("--score", help="With --service: the outcome score, if not success.")
@URL
@_AXES
@click.option("--out", type=FOLDER, help="For report.md and frontier.svg. The default is .spangate/frontier.")
@click.option("--max-cost", type=Number(0), metavar="USD", help="Choose the best that costs at most this a trial.")
@click.option("--max-p95", type=Number(0), metavar="SECONDS", help="Choose the best that is at least this quick.")
@click.option("--min-quality", type=Number(0, 1), help="Choose the cheapest that passes at least this share.")
@_PRICES
def frontier(sources: tuple[str, ...], axes: Any, out: Path | None, prices: Path | None, **given: Any) -> Report:
    """Set variants side by side on quality, cost and p95.

    It says which dominates which, and the best choice under a limit.
    """
    from spangate_evals import Constraints, find_frontier, read_results
    from spangate_evals.pricing import Pricer
    from spangate_evals.quality.frontier import collector_frontier
    from spangate_evals.reports.document import as_json, as_text
    from spangate_evals.reports.files import write_frontier
    from spangate_evals.reports.frontier import frontier_report
    from spangate_evals.results.joining import joined
    from spangate_evals.retrieval import diagnose

    limits = Constraints(**{name: given.pop(name) for name in ("max_cost", "max_p95", "min_quality")})
    url, query = given.pop("url"), {name: value for name, value in given.items() if value}
    if sources and not query:
        results = joined(list(map(read_results, sources)), Pricer.from_table(prices) if prices else None)
        found, diagnoses = find_frontier(results, axes, limits), diagnose(results)
    elif "service" in query and not (sources or prices):
        with connected(url) as client:
            found, diagnoses = collector_frontier(client, query, axes, limits), []
    else:
        raise click.UsageError("give RESULTS and perhaps --prices, or else --service and its options")
    folder = out or Path(".spangate", "frontier")
    write_frontier(folder, found, diagnoses)
    return Report(
        lambda: as_json(found, retrieval=diagnoses, out=str(folder)),
        lambda: as_text([*frontier_report(found, diagnoses), f"report.md and frontier.svg are in {folder}."]),
    )


@command("diagnose")
@click.argument("source", metavar="RESULTS")
def diagnose(source: str) -> Report:
    """Say where a retrieving agent loses its cases.

    It reads the cases that have gold passages, and says what each fix is worth.
    """
    from spangate_evals import read_results, retrieval
    from spangate_evals.reports.document import as_json, as_text
    from spangate_evals.reports.frontier import diagnosis_report

    if not (found := retrieval.diagnose(read_results(source))):
        raise click.UsageError(f"no scored case in {source} has gold_passages")
    return Report(lambda: as_json({"retrieval": found}), lambda: as_text(diagnosis_report(found)))


def _prepared(given: dict[str, Any]) -> tuple["Suite", "Selection", Path]:
    from spangate_evals import Selection, load_suite
    from spangate_evals.runner.folder import new_folder

    settings = ("trials", "concurrency", "timeout_s", "max_spend_usd", "requests_per_minute")
    suite = load_suite(given["source"]).changed(**{name: given[name] for name in settings})
    selection = Selection(**{name: given[name] for name in ("variants", "cases", "tags", "skip_tags", "levels")})
    return suite, selection, given["out"] or new_folder()


def _policy(policy: "Policy", given: dict[str, Any]) -> "Policy":
    return policy.model_copy(update={name: given[name] for name, _ in policy if given.get(name) is not None})


def _verdict(comparison: "Comparison", given: dict[str, Any]) -> Report:
    from spangate_evals.reports.document import as_json, as_markdown, as_text
    from spangate_evals.reports.files import write_report
    from spangate_evals.reports.gate import gate_report
    from spangate_evals.reports.junit import as_junit

    report = gate_report(comparison, _collector())
    if given["markdown"]:
        write_report(given["markdown"], as_markdown(report))
    if given["junit"]:
        write_report(given["junit"], as_junit(comparison))
    return Report(lambda: as_json(comparison), lambda: as_text(report), comparison.exit_code)


def _collector() -> str | None:
    from spangate.recording import collector_url

    return collector_url()
