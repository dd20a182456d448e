"""The files that a candidate is made of, as its own process sees them: its modules, and the prompts that it reads."""

import os
import sys
from pathlib import Path
from typing import Any

from spangate_evals import footprint
from spangate_evals.shadow.agent.guard import Guard

_PROMPTS = (".md", ".txt", ".j2", ".jinja", ".jinja2", ".prompt", ".yaml", ".yml", ".toml")


class Sources:
    def __init__(self, guard: Guard) -> None:
        self._guard, self._home = guard, Path.cwd()
        self._prompts: set[Path] = set()
        self._given: set[Path] = set()
        self._modules = 0

    def install(self) -> None:
        sys.addaudithook(self._audit)

    def new(self) -> list[Path]:
        """Those that were first loaded since the last call."""
        found = {path for path in self._prompts.copy() - self._given if self._is_own(path)}
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            found |= set(footprint.own_modules(())) - self._given
        self._given |= found
        return sorted(found)

    def _audit(self, event: str, args: Any) -> None:
        if event != "open" or isinstance(args[0], int) or args[2] & (os.O_WRONLY | os.O_RDWR):
            return
        # What a read-only tool reads is data, which may change from day to day.
        if (name := os.fsdecode(args[0])).endswith(_PROMPTS) and not self._guard.recording.is_reading():
            self._prompts.add(Path(os.path.abspath(name)))  # noqa: PTH100 - resolving would touch the disk

    def _is_own(self, path: Path) -> bool:
        is_hidden = path.is_relative_to(self._home) and "/." in "/" + path.relative_to(self._home).as_posix()
        return path.is_relative_to(self._home) and path.is_file() and not (is_hidden or footprint.is_installed(path))
