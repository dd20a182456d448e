"""The user's files that an agent is made of: its modules, and the prompts and data that it reads."""

import functools
import importlib.util
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

_MAX_BYTES = 64 << 20
_IMPORT = re.compile(rb"^[ \t]*(?:from|import) [^(\n]*(?:\([^)]*\))?", re.MULTILINE)
_OUR_PACKAGES = {"spangate", "spangate_evals", "spangate_cli", "spangate_collector", "spangate_dashboards"}

_is_noting: ContextVar[bool] = ContextVar("spangate_noting_reads", default=False)
_opened: set[str] = set()


def is_installed(file: str | Path) -> bool:
    """Whether this is a library's file or ours, and not the user's."""
    return any(part in str(file) for part in _libraries())


@functools.cache
def _libraries() -> list[str]:
    ours = (spec.origin for spec in map(importlib.util.find_spec, _OUR_PACKAGES) if spec and spec.origin)
    return [*(f"{Path(file).parent}{os.sep}" for file in (os.__file__, *ours)), "site-packages", "dist-packages"]


@contextmanager
def noting_reads() -> Iterator[None]:
    _listen()
    token = _is_noting.set(True)
    try:
        yield
    finally:
        _is_noting.reset(token)


def size() -> int:
    """It grows whenever a module is loaded or a file is first read."""
    return len(sys.modules) + len(_opened)


def own_modules(only_graders: Collection[str]) -> list[Path]:
    """`only_graders` are left out unless another module imports them: mending a grader must not void the outputs."""
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.copy().items()}
    own = {
        name: Path(file)
        for name, file in files.items()
        if isinstance(file, str) and file.endswith(".py") and not is_installed(file) and Path(file).is_file()
    }
    others = [path for name, path in own.items() if name not in only_graders]
    graders = [own[name] for name in only_graders if name in own]
    source = b"\n".join(path.read_bytes() for path in others) if graders else b""
    source = b"\n".join(_IMPORT.findall(source))
    return others + [path for path in graders if re.search(rb"\b%b\b" % re.escape(path.stem.encode()), source)]


def files_read(below: Collection[Path]) -> list[Path]:
    """Hidden files are left out, since they hold keys and caches."""
    paths = (Path(name) for name in _opened.copy() if not name.endswith((".py", ".pyc")) and not is_installed(name))
    return [
        path
        for path in paths
        if any(path.is_relative_to(top) and "/." not in "/" + path.relative_to(top).as_posix() for top in below)
        and path.is_file()
        and path.stat().st_size <= _MAX_BYTES
    ]


@functools.cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _is_noting.get() and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            try:
                _opened.add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100 - resolving would touch the disk
            except (TypeError, OSError):
                return  # A file descriptor.

    sys.addaudithook(note)
