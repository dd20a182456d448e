"""The commands that move, erase and price a running collector's data."""

from pathlib import Path
from typing import Any

import click

from spangate_cli.options import EXISTING_FILE, FILE, PERIOD, URL
from spangate_cli.refusals import connected
from spangate_cli.reporting import Report, command
from spangate_cli.terminal import line


@command("import")
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@URL
def import_files(files: tuple[Path, ...], url: str | None) -> Report:
    """Send OTLP files to the collector.

    They may be JSON, JSON Lines or protobuf; plain, .gz or .zst. Exits 1 if a record was rejected.
    """
    from spangate_collector.transfer.otlp_files import Moved, import_file

    moved = Moved()
    with connected(url) as client:
        for path in files:
            import_file(client, path, moved)
    rejections = "".join(f"\nRejected {count:,}: {line(reason)}" for reason, count in moved.rejected.items())
    words = f"Imported {moved.spans:,} spans and {moved.log_records:,} log records.{rejections}"
    return Report.of(vars(moved), words, 1 if moved.rejected else 0)


@command("export")
@click.argument("file", type=FILE)
@PERIOD
@click.option("--trace", "trace_id", help="Only this trace.")
@URL
def export(file: Path, url: str | None, **query: Any) -> Report:
    """Write spans and their events to a file.

    FILE is OTLP JSON Lines. A name ending in .gz or .zst is compressed.
    """
    from spangate.models import ExportQuery
    from spangate_collector.transfer.otlp_files import export_file

    with connected(url) as client:
        moved = export_file(client, ExportQuery(**query), file)
    return Report.of(vars(moved), f"Exported {moved.spans:,} spans and {moved.log_records:,} log records to {file}.")


@command("backup")
@click.argument("file", type=FILE)
@URL
def backup(file: Path, url: str | None) -> Report:
    """Copy the whole store to a file, while the collector runs."""
    from spangate_collector.transfer.backup_file import back_up

    with connected(url) as client:
        back_up(client, file)
    size = file.stat().st_size
    return Report.of({"file": str(file), "bytes": size}, f"Wrote {file} ({size:,} bytes).")


@command("restore")
@click.argument("file", type=FILE)
@URL
def restore(file: Path, url: str | None) -> Report:
    """Add a backup to the store."""
    from spangate_collector.transfer import backup_file

    with connected(url) as client:
        rows = backup_file.restore(client, file)
    return Report.of({"rows": rows}, f"Restored {rows['spans']:,} spans.")


@command("erase")
@click.option("--user", "user_id", metavar="ID", help="Every run of this user.")
@click.option("--session", "session_id", metavar="ID", help="Every run of this session.")
@click.option("--trace", "trace_id", metavar="ID", help="This run.")
@URL
def erase(url: str | None, **erasure: str | None) -> Report:
    """Delete a user's, a session's or a trace's data, for good."""
    if sum(map(bool, erasure.values())) != 1:
        raise click.UsageError("give exactly one of --user, --session and --trace")
    with connected(url) as client:
        erased = client.erase(**erasure)
    return Report.of(erased.model_dump(), f"Erased {erased.spans:,} spans in {erased.traces:,} traces.")


@command("unpriced")
@PERIOD
@URL
def unpriced(url: str | None, **period: Any) -> Report:
    """List the models whose calls have no price, and why."""
    with connected(url) as client:
        found = client.unpriced(**period)
    lines = [
        f"{row.calls:>9,}  "
        + line(f"{row.model or 'unnamed'} at {row.server or row.provider or 'no named server'}: {row.reason}")
        for row in found.models
    ]
    return Report(found.model_dump_json, lambda: "\n".join(lines) or "Every call that succeeded has a price.")


@command("reprice")
@PERIOD
@click.option("--dry-run", is_flag=True, help="Show the change without making it.")
@URL
def reprice(url: str | None, dry_run: bool, **period: Any) -> Report:
    """Price stored calls again.

    Each is priced at its own date, by the collector's present table and rules.
    """
    with connected(url) as client:
        done = client.reprice(dry_run=dry_run, **period)
    return Report.of(
        done.model_dump(),
        f"{done.changed:,} of {done.calls:,} calls {'would change' if dry_run else 'changed'}.\n"
        f"Before: ${done.cost_usd_before:,.4f}, and {done.unpriced_before:,} unpriced.\n"
        f"After:  ${done.cost_usd_after:,.4f}, and {done.unpriced_after:,} unpriced.",
    )
