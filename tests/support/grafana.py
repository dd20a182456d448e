"""What Grafana and its ClickHouse plugin do to a query before they send it."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

import yaml

from tests.support.processes import ROOT


@contextmanager
def reader(folder):
    """Gives a function that runs SQL on a store that is not in use, as Grafana's user."""
    command = [sys.executable, "-m", "tests.support.reader", folder]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(sql):
            print(json.dumps(sql), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def expand(sql, since, until, step, variables):
    """`variables` holds each variable's chosen values. Grafana's csv format escapes nothing."""
    sql = re.sub(r"\$\{(\w+):csv\}", lambda match: ",".join(variables[match[1]]), sql)
    sql = re.sub(r"\$__timeFilter\((\w+)\)", rf"\1 >= toDateTime({since}) AND \1 <= toDateTime({until})", sql)
    macros = {"fromTime": f"toDateTime({since})", "toTime": f"toDateTime({until})", "interval_s": str(step)}
    sql = re.sub(r"\$__(\w+)", lambda match: macros[match[1]], sql)
    assert "$" not in sql, sql
    return sql


def defaults_of(dashboard):
    """Each variable's values when the dashboard is opened."""
    return {
        one["name"]: [one["allValue"] if one["current"]["value"] == "$__all" else one["current"]["value"]]
        for one in dashboard["templating"]["list"]
    }


def dashboards_in(folder):
    return {path.stem: json.loads(path.read_text()) for path in sorted((folder / "dashboards").glob("*.json"))}


def provisioned(folder, kind):
    return yaml.safe_load((folder / "provisioning" / kind / "spangate.yaml").read_text())
