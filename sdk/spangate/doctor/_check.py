"""One thing that the doctor found."""

from typing import Literal, NamedTuple

State = Literal["ok", "warning", "problem", "skipped"]
"""A `problem` keeps spans from arriving now. A `warning` may, or has before."""


class Check(NamedTuple):
    name: Literal["settings", "provider", "collector", "token", "proxy", "spool", "traces", "losses"]
    state: State
    found: str
    fix: str | None = None
