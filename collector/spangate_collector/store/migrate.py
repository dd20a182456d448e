"""Bringing a database up to this version's schema.

A migration is `migrations/NNNN_name.sql` and never changes once released. Each of its statements is safe to run
twice, so the next start finishes one that was interrupted. Views hold no data, and are made afresh at each start.
In a view, `$name` stands for the text of `views/fragments/name.sql`: the engine takes far longer to plan nested views.
"""

import functools
import re
from importlib.resources import files
from typing import TYPE_CHECKING

from spangate_collector.errors import CannotStart

if TYPE_CHECKING:
    from spangate_collector.store.database import Connections

_FOLDER = files("spangate_collector.store")
_COMMENT = re.compile(r"(?m)^\s*--.*$")
_LEDGER = """
CREATE TABLE IF NOT EXISTS schema_migrations (version UInt32, applied_at DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY version SETTINGS fsync_after_insert = 1, fsync_part_directory = 1
"""


def migrate(connections: "Connections") -> int:
    """Gives the schema's version."""
    scripts = {
        int(path.name[:4]): path for path in _FOLDER.joinpath("migrations").iterdir() if path.name.endswith(".sql")
    }
    connections.execute(_LEDGER)
    applied = {row["version"] for row in connections.rows("SELECT version FROM schema_migrations")}
    if newer := applied - scripts.keys():
        raise CannotStart(
            f"this store has schema version {max(newer)}, and this spangate knows only up to {max(scripts)}. "
            "Upgrade spangate; nothing was changed."
        )
    for version in sorted(scripts.keys() - applied):
        _run(connections, scripts[version].read_text())
        connections.execute("INSERT INTO schema_migrations (version) SELECT {version:UInt32}", {"version": version})
    for views in sorted(_FOLDER.joinpath("views").iterdir(), key=lambda path: path.name):
        if views.is_file():
            _run(connections, views.read_text())
    return max(scripts)


def with_fragments(sql: str) -> str:
    return re.sub(r"\$([a-z_]+)\b", lambda name: _fragment(name[1]), _COMMENT.sub("", sql))


@functools.cache
def _fragment(name: str) -> str:
    return with_fragments(_FOLDER.joinpath("views", "fragments", f"{name}.sql").read_text())


def _run(connections: "Connections", script: str) -> None:
    for statement in with_fragments(script).split(";\n"):
        if statement.strip():
            connections.execute(statement)
