"""The commands that work on a running collector's data."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spangate_cli.refusals import Refusal
from spangate_cli.reporting import URL, client_of, mistakes

if TYPE_CHECKING:
    from spangate import Client

Report = tuple[dict[str, Any], str]
"""What `--json` prints, and what is printed otherwise."""

COMMANDS: list[click.Command] = []

_FILE = click.Path(dir_okay=False, path_type=Path)


def _command(name: str) -> Callable[[Callable[..., Report]], None]:
    """Adds the options that every one of these has, and gives the function a client."""

    def register(function: Callable[..., Report]) -> None:
        @click.command(name)
        @URL
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
        @functools.wraps(function)
        def command(url: str | None, as_json: bool, **options: Any) -> None:
            from spangate_collector.errors import CollectorError

            try:
                with mistakes(), client_of(url) as client:
                    report, words = function(client, **options)
            except CollectorError as error:
                raise Refusal(str(error)) from None
            # Names come from whoever sent the spans, and must not steer the terminal.
            click.echo(
                json.dumps(report) if as_json else "".join(c if c.isprintable() or c == "\n" else "?" for c in words)
            )
            if report.get("rejected"):
                raise SystemExit(1)

        COMMANDS.append(command)

    return register


def _period(function: Callable[..., Report]) -> Callable[..., Report]:
    function = click.option("--until", metavar="TIME", help="Not included.")(function)
    function = click.option("--since", metavar="TIME", help="Such as 2027-01-31 or 2027-01-31T12:00Z; UTC by default.")(
        function
    )
    return click.option("--service", help="Only this service.")(function)


@_command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def import_files(client: "Client", files: tuple[Path, ...]) -> Report:
    """Send OTLP files: JSON, JSON Lines or protobuf, plain, .gz or .zst. Exits 1 if a record was rejected."""
    from spangate_collector.transfer.otlp_files import Moved, import_file

    moved = Moved()
    for path in files:
        import_file(client, path, moved)
    rejections = "".join(f"\nRejected {count:,}: {reason}" for reason, count in moved.rejected.items())
    return vars(moved), f"Imported {moved.spans:,} spans and {moved.log_records:,} log records.{rejections}"


@_command("export")
@click.argument("file", type=_FILE)
@_period
@click.option("--trace", "trace_id", help="Only this trace.")
def export(client: "Client", file: Path, **query: Any) -> Report:
    """Write spans and their events to FILE as OTLP JSON Lines. A name ending in .gz or .zst is compressed."""
    from spangate.models import ExportQuery
    from spangate_collector.transfer.otlp_files import export_file

    moved = export_file(client, ExportQuery(**query), file)
    return vars(moved), f"Exported {moved.spans:,} spans and {moved.log_records:,} log records to {file}."


@_command("backup")
@click.argument("file", type=_FILE)
def backup(client: "Client", file: Path) -> Report:
    """Copy the whole store to FILE while the collector runs."""
    from spangate_collector.transfer.backup_file import back_up

    back_up(client, file)
    return {"file": str(file), "bytes": file.stat().st_size}, f"Wrote {file} ({file.stat().st_size:,} bytes)."


@_command("restore")
@click.argument("file", type=_FILE)
def restore(client: "Client", file: Path) -> Report:
    """Add a backup to the store."""
    from spangate_collector.transfer import backup_file

    rows = backup_file.restore(client, file)
    return {"rows": rows}, f"Restored {rows['spans']:,} spans."


@_command("erase")
@click.option("--user", "user_id")
@click.option("--session", "session_id")
@click.option("--trace", "trace_id")
def erase(client: "Client", **erasure: Any) -> Report:
    """Delete one user's, session's or trace's spans and content, for good."""
    erased = client.erase(**erasure)
    return erased.model_dump(), f"Erased {erased.spans:,} spans in {erased.traces:,} traces."


@_command("unpriced")
@_period
def unpriced(client: "Client", **period: Any) -> Report:
    """List the models whose calls have no price, and why."""
    found = client.unpriced(**period)
    lines = [
        f"{row.calls:>9,}  {row.model or 'unnamed'} at {row.server or row.provider or 'no named server'}: {row.reason}"
        for row in found.models
    ]
    return found.model_dump(mode="json"), "\n".join(lines) or "Every call that succeeded has a price."


@_command("reprice")
@_period
@click.option("--dry-run", is_flag=True, help="Show the change without making it.")
def reprice(client: "Client", **options: Any) -> Report:
    """Price stored calls again, each at its own date, by the collector's present table and rules."""
    done = client.reprice(**options)
    return done.model_dump(), (
        f"{done.changed:,} of {done.calls:,} calls {'would change' if options['dry_run'] else 'changed'}.\n"
        f"Before: ${done.cost_usd_before:,.4f}, and {done.unpriced_before:,} unpriced.\n"
        f"After:  ${done.cost_usd_after:,.4f}, and {done.unpriced_after:,} unpriced."
    )
