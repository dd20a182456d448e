"""Bringing a database up to this version's schema.

A migration is `migrations/NNNN_name.sql` and never changes once released. Each of its statements is safe to run
twice, so the next start finishes one that was interrupted. Views hold no data, and are made afresh at each start.
"""

import re
from importlib.resources import files

from clickhouse_connect.driver.client import Client

from spangate_collector.errors import CannotStart

_LEDGER = """
CREATE TABLE IF NOT EXISTS schema_migrations (version UInt32, applied_at DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY version SETTINGS fsync_after_insert = 1, fsync_part_directory = 1
"""


def migrate(client: Client) -> None:
    folder = files("spangate_collector.store")
    scripts = {
        int(path.name[:4]): path for path in folder.joinpath("migrations").iterdir() if path.name.endswith(".sql")
    }
    client.command(_LEDGER)
    applied = {row[0] for row in client.query("SELECT version FROM schema_migrations").result_rows}
    if newer := applied - scripts.keys():
        raise CannotStart(
            f"this store has schema version {max(newer)}, and this spangate knows only up to {max(scripts)}. "
            "Upgrade spangate; nothing was changed."
        )
    for version in sorted(scripts.keys() - applied):
        _run(client, scripts[version].read_text())
        client.command("INSERT INTO schema_migrations (version) SELECT {version:UInt32}", {"version": version})
    _run(client, folder.joinpath("views.sql").read_text())


def _run(client: Client, script: str) -> None:
    for statement in re.sub(r"(?m)^\s*--.*$", "", script).split(";\n"):
        if statement.strip():
            client.command(statement.strip())
