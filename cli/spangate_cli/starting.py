"""The commands that get a newcomer going."""

from pathlib import Path

import click

from spangate_cli.options import FOLDER, URL
from spangate_cli.reporting import Report, command


@command("init")
@click.argument("folder", type=FOLDER, default=".")
def init(folder: Path) -> Report:
    """Write a working suite, a collector's config and a GitHub workflow.

    FOLDER is your repository's root, and by default the working folder. No file is ever replaced.
    """
    from spangate_cli.scaffold import next_steps, write_starter

    starter = write_starter(folder.expanduser())
    facts = {"written": starter.written, "kept": starter.kept, "notes": starter.notes}
    return Report.of(facts, next_steps(starter, folder))


@command("doctor")
@click.option("--service", help="The name to look for. The default is SPANGATE_SERVICE.")
@URL
def doctor(service: str | None, url: str | None) -> Report:
    """Say why no traces arrive, and what to do.

    Run it where the agent runs: with its Python, its user and its variables. It stores nothing.
    Exits 1 if it finds a problem.
    """
    from spangate.doctor import examine
    from spangate_cli.screens.checks import check_list

    checks = examine(url, service)
    is_well = all(check.state != "problem" for check in checks)
    facts = {"ok": is_well, "checks": [check._asdict() for check in checks]}
    return Report.of(facts, check_list(checks), 0 if is_well else 1)
