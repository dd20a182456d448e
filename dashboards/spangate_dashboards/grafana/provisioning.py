"""The files that Grafana reads when it starts."""

import json
from pathlib import Path
from typing import NamedTuple

import yaml

from spangate_dashboards.boards import BOARDS
from spangate_dashboards.grafana import sql
from spangate_dashboards.grafana.alert_rules import alert_rules
from spangate_dashboards.grafana.dashboards import dashboard_of
from spangate_dashboards.grafana.launches import launches_dashboard

PASSWORD_VARIABLE = "CLICKHOUSE_READER_PASSWORD"


class DataSource(NamedTuple):
    """Where Grafana finds ClickHouse. The password stays in Grafana's environment."""

    host: str
    port: int
    database: str
    user: str
    secure: bool


def write_files(folder: Path, source: DataSource, pages: str, mounted_at: str) -> list[Path]:
    """`mounted_at` is where Grafana will find `folder`."""
    pages = pages.rstrip("/")
    connection = {"host": source.host, "port": source.port, "protocol": "native", "secure": source.secure}
    connection |= {"username": source.user, "defaultDatabase": source.database}
    data_source = {
        "name": "spangate",
        **sql.DATA_SOURCE,
        "access": "proxy",
        "editable": False,
        "jsonData": {key: _literal(value) if isinstance(value, str) else value for key, value in connection.items()},
        "secureJsonData": {"password": f"${PASSWORD_VARIABLE}"},
    }
    path = _literal(f"{mounted_at.rstrip('/')}/dashboards")
    provider = {"name": "spangate", "folder": "spangate", "type": "file", "options": {"path": path}}
    provisioning = {
        "datasources": {"apiVersion": 1, "datasources": [data_source]},
        "dashboards": {"apiVersion": 1, "providers": [provider]},
        "alerting": alert_rules(pages),
    }
    dashboards = {board.name: dashboard_of(board, pages) for board in BOARDS} | {"launches": launches_dashboard(pages)}
    texts = {f"dashboards/{name}.json": json.dumps(one, indent=2) + "\n" for name, one in dashboards.items()}
    for kind, document in provisioning.items():
        # Through JSON, so that a shared object is not written as an alias.
        texts[f"provisioning/{kind}/spangate.yaml"] = yaml.safe_dump(json.loads(json.dumps(document)), sort_keys=False)
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in texts]


def _literal(text: str) -> str:
    """Grafana would take a single `$` for a variable of its environment."""
    return text.replace("$", "$$")
