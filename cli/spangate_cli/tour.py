"""The demo: its settings, and what it shows once its collector is up."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from spangate import Client
from spangate.models import SignalSettings
from spangate_cli.settings import Settings
from spangate_evals.online.settings import online_judge, reading_config
from spangate_evals.quality import OutcomeSettings, Quality
from spangate_example.simulated import is_helpful, simulated_model

JUDGE = "helpful"

_SERVICE = "refund-support-simulated"
_HELPS = {
    "question": "Does the reply deal with the customer's message?",
    "levels": {"fail": "It brushes the customer off, or stops short.", "pass": "It answers, or asks what it needs to."},
}
_MOST_LABELS = 100
_JUDGING_SECONDS = 120


@contextmanager
def demo_settings(folder: Path) -> Iterator[Settings]:
    """Not the environment's settings, which are the real collector's. The judge is the simulated model."""
    for name in ("NO_PROXY", "no_proxy"):
        os.environ[name] = ",".join(filter(None, ("127.0.0.1", os.environ.get(name) or os.environ.get(name.upper()))))
    with simulated_model() as url:
        judge = {"name": JUDGE, "model": "gpt-5-mini", "base_url": f"{url}/v1", "criteria": {"helps": _HELPS}}
        with reading_config(folder):
            helpful = online_judge({"judge": judge, "sample": 1, "concurrency": 8, "where": {"service": _SERVICE}})
        yield Settings.model_construct(
            judges=[helpful],
            signals=SignalSettings(session_gap_s=20),
            outcomes={JUDGE: OutcomeSettings(value_usd=1.5, limit_usd=0.05)},
        )


def tour(url: str, quality: Quality, *, live: bool) -> None:
    click.echo(f"The pages, at {url.removeprefix('http://')}, fill as the example runs.")
    example = subprocess.run([sys.executable, "-m", "spangate_example", "--url", url, "--tour", *(["--live"] * live)])
    stops = [f"The broken cache is at {url}/alerts", f"The shadows are at {url}/launches"]
    if example.returncode:
        stops.clear()
        click.echo("The example stopped early; the pages show what it did.", err=True)
    elif not live:
        _label(url, quality)
        stops += [
            f"The judge is at {url}/judges/{JUDGE}, and its corrected rate at {url}/dashboards/quality?score={JUDGE}",
            f"Label runs yourself at {url}/label/{JUDGE}",
        ]
    click.echo("\n".join([f"\nOpen {url}  (Ctrl-C stops the demo)", *stops]))


def _label(url: str, quality: Quality) -> None:
    from spangate_evals.quality.simulated import simulate_labels

    click.echo("A simulated judge grades each run, and a simulated rater labels some of them")
    deadline = time.monotonic() + _JUDGING_SECONDS
    with Client(url) as client:
        while client.verdicts(judge=JUDGE, state="waiting", limit=1).verdicts and time.monotonic() < deadline:
            time.sleep(0.2)
    simulate_labels(quality, JUDGE, lambda item: is_helpful(item.output), _MOST_LABELS)
