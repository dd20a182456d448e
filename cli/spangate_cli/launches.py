"""The commands that report on a shadow launch or a live experiment."""

from typing import Any

import click

from spangate_cli.options import PERIOD, URL, options
from spangate_cli.refusals import connected
from spangate_cli.reporting import Report, command

_OPTIONS = options(
    PERIOD,
    click.option("--quality-margin", "quality", type=float, help="For rates: 0.05 is 5 points."),
    click.option("--cost-margin", "cost", type=float, help="A share of the cost: 0.05 is 5%."),
    click.option("--time-margin", "time", type=float, help="A share of the model time."),
    URL,
)


@command("launch")
@click.argument("launch_id", metavar="[ID]", required=False)
@_OPTIONS
def launch(launch_id: str | None, url: str | None, **given: Any) -> Report:
    """Report on a shadow launch as it stands. With no ID, list the launches."""
    from spangate.launches import LaunchStore, Margins
    from spangate_evals.errors import EvalError, no_such
    from spangate_evals.launches.shadow import compare_launch
    from spangate_evals.reports.document import as_json, as_text
    from spangate_evals.reports.launch import launch_blocks, launch_list

    with connected(url) as client:
        store, margins = LaunchStore(client), _margins(given)
        if not launch_id:
            found = store.launches(**given)
            return Report(found.model_dump_json, lambda: as_text(launch_list(found)))
        if (detail := store.launch(launch_id, **given)) is None:
            raise EvalError(no_such("launch", launch_id, [one.launch.id for one in store.launches(**given).launches]))
        report = compare_launch(detail, Margins(**dict(detail.launch.margins) | margins))
    return Report(lambda: as_json(report), lambda: as_text(launch_blocks(report, client.url)), report.exit_code)


@command("experiment")
@click.argument("name", required=False)
@click.option("--control", metavar="VARIANT", help="By default, the first of the weights.")
@_OPTIONS
def experiment(name: str | None, control: str | None, url: str | None, **given: Any) -> Report:
    """Report on an A/B test that spangate.assign runs. With no NAME, list the experiments."""
    from spangate.launches import LaunchStore, Margins
    from spangate_evals.errors import EvalError, no_such
    from spangate_evals.launches.experiment import compare_experiment
    from spangate_evals.launches.warrants import warrants_of
    from spangate_evals.reports.document import as_json, as_text
    from spangate_evals.reports.launch import experiment_blocks, experiment_list

    with connected(url) as client:
        store, margins = LaunchStore(client), Margins(**_margins(given))
        if not name:
            found = store.experiments(**given)
            return Report(found.model_dump_json, lambda: as_text(experiment_list(found)))
        if (detail := store.experiment(name, **given)) is None:
            raise EvalError(no_such("experiment", name, [one.name for one in store.experiments(**given).experiments]))
        is_judged = any(run.verdicts for run in detail.runs)
        warrants = warrants_of(client.judges().judges, client.licences()) if is_judged else {}
    report = compare_experiment(detail, margins, control=control, warrants=warrants)
    return Report(lambda: as_json(report), lambda: as_text(experiment_blocks(report, client.url)), report.exit_code)


def _margins(given: dict[str, Any]) -> dict[str, float]:
    """Takes them out of `given`, which leaves the period."""
    return {name: margin for name in ("quality", "cost", "time") if (margin := given.pop(name)) is not None}
