"""The tour's last stop: two candidates on the recorded traffic, and proof that production was not touched."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import click

import spangate
from spangate_example import LEDGER, live_providers

_COUNTS = ("completed", "diverged", "blocked", "skipped", "failed", "missing")


def show_shadows(
    client: spangate.Client,
    service: str,
    period: tuple[datetime, datetime],
    ledger: Path,
    variables: Mapping[str, str],
    *,
    live: bool,
) -> None:
    cheaper = "claude-haiku-4-5" if live and "openai" not in live_providers() else "gpt-5-nano"
    # Each of an agent's runs at a time is a process, which takes longer to start than these take to run.
    agent = ["--agent", "spangate_example.candidate:reply", "--env", LEDGER, "--concurrency", "2"]
    candidates = {
        f"A cheaper model, {cheaper}": ["--model", cheaper],
        "An agent that refunds five days later, on one provider": agent,
    }
    command = [sys.executable, "-m", "spangate_cli", "shadow", "--url", client.url, "--service", service, "--json"]
    command += ["--since", period[0].isoformat(), "--until", period[1].isoformat(), "--settle", "0"]
    command += ["--grader", "spangate_example.simulated:is_helpful"] * (not live)
    command += ["--limit", "6", "--max-spend", "0.10"] if live else ["--limit", "24"]
    environment = {**os.environ, **variables, LEDGER: str(ledger), "SPANGATE_SHADOW_DIR": str(ledger.parent)}
    click.echo("Shadowing two candidates on release 1.0's traffic")
    before = _production(client, service, ledger)
    workers = {
        title: subprocess.Popen([*command, *options], stdout=subprocess.PIPE, env=environment)
        for title, options in candidates.items()
    }
    for title, printed in {title: worker.communicate()[0] for title, worker in workers.items()}.items():
        if not printed:
            raise click.ClickException(f"this shadow could not run: {title}")
        report = json.loads(printed)
        counts = ", ".join(f"{report[name]} {name}" for name in _COUNTS if report[name])
        click.echo(f"  {title}: {counts}; the verdict is {report['verdict']}.")
    click.echo(f"  Before the shadows: {before}\n  After the shadows:  {_production(client, service, ledger)}")


def _production(client: spangate.Client, service: str, ledger: Path) -> str:
    paid = [json.loads(line)["amount_usd"] for line in ledger.read_text().splitlines()] if ledger.exists() else []
    totals = client.usage(service=service).totals
    return (
        f"the ledger has {len(paid)} payments of ${sum(paid):,.2f} in all; "
        f"production has {totals.spans} spans and {totals.model_calls} model calls, costing ${totals.cost_usd or 0:.6f}"
    )
