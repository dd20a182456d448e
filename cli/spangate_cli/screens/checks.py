"""What the doctor found."""

from collections.abc import Sequence

import click

from spangate.doctor import Check
from spangate_cli.terminal import dim, wrapped

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "skipped": None}
_INDENT = 20


def check_list(checks: Sequence[Check]) -> str:
    lines = []
    for check in checks:
        state = click.style(f"{check.state:7}", _COLOURS[check.state])
        lines.append(f"{state}  {dim(f'{check.name:9}')}  {wrapped(check.found, _INDENT)}")
        if check.fix:
            lines.append(f"{'→ ':>{_INDENT}}{wrapped(check.fix, _INDENT)}")
    return "\n".join(lines)
