"""`spangate backup` and `spangate restore`: a zip of Parquet pages, from and to a running collector of any kind."""

import json
import zipfile
import zlib
from collections import Counter
from pathlib import Path
from typing import Literal, get_args

from spangate import Client
from spangate_collector.errors import BadInput, Unavailable
from spangate_collector.transfer.files import written

FORMAT = 1
CURSOR_HEADER = "Next-Cursor"
MAX_PAGE_BYTES = 256 << 20

# Content is stored before the spans that use it. So a backup reads it after them. A restore writes it after
# them too, since an erasure in the meantime would remove content that no span uses yet.
# Verdicts come first, so that a restored run is known to have been judged.
Table = Literal[
    "verdicts", "reasonings", "spans", "events", "drops", "alerts", "labels", "label_draws", "licences", "contents"
]

_MANIFEST = "manifest.json"


def back_up(client: Client, path: Path) -> None:
    manifest = {"format": FORMAT, "schema_version": _schema_version(client)}
    if path.suffix.lower() in (".gz", ".zst"):
        raise BadInput("a backup is already compressed; give it a name such as spangate.zip")
    with written(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest))
        for table in get_args(Table):
            cursor, number = None, 0
            while cursor != "":
                page = client.request("GET", f"/api/backup/{table}", params={"cursor": cursor or ""}, timeout=None)
                if page.content:
                    archive.writestr(f"{table}/{(number := number + 1):06}.parquet", page.content)
                cursor = page.headers[CURSOR_HEADER]


def restore(client: Client, path: Path) -> Counter[str]:
    """Adds to what the store holds, and gives the rows for each table. Restoring twice changes nothing."""
    rows: Counter[str] = Counter()
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] > FORMAT or manifest["schema_version"] > _schema_version(client):
                raise BadInput(f"{path} is from a later version of spangate; upgrade the collector first")
            if damaged := archive.testzip():
                raise BadInput(f"{path} is damaged at {damaged}; nothing was restored")
            for table in get_args(Table):
                for name in sorted(
                    name for name in archive.namelist() if name.startswith(f"{table}/") and name.endswith(".parquet")
                ):
                    reply = client.request("POST", f"/api/restore/{table}", content=archive.read(name), timeout=None)
                    rows[table] += reply.json()["rows"]
    except (OSError, zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{path} is not a whole spangate backup: {error}") from None
    return rows


def _schema_version(client: Client) -> int:
    if (store := client.status().store) is None:
        raise Unavailable("the collector's store does not answer")
    return store.schema_version
