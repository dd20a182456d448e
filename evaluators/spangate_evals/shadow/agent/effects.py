"""Files, processes and native calls, seen through Python's audit events and a few functions that raise none."""

import functools
import io
import logging
import logging.handlers
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from spangate_evals.shadow.agent import frames
from spangate_evals.shadow.agent.guard import FILE, NATIVE, PROCESS, Guard
from spangate_evals.shadow.agent.patching import patch

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Each event's paths, as the places in its arguments of the path and of the folder that it is relative to.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.symlink": [(1, 2)],
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.utime": [(0, 3)],
    **{f"os.{name}": [(0, None)] for name in ("truncate", "chflags", "setxattr", "removexattr")},
}
_PROCESSES = ("system", "exec", "fork", "forkpty", "posix_spawn", "spawn", "startfile", "kill", "killpg")
_ONLY_OUTPUT = (os.devnull, "/dev/stdout", "/dev/stderr", 1, 2)


class Effects:
    def __init__(self, guard: Guard, scratch: str) -> None:
        self._guard, self._scratch = guard, Path(scratch).resolve()

    def install(self) -> None:
        handlers: dict[str, Callable[[str, Any], None]] = {
            **dict.fromkeys(_CHANGES, self._change),
            **dict.fromkeys(("subprocess.Popen", "webbrowser.open", *(f"os.{one}" for one in _PROCESSES)), self._start),
            "open": self._open,
            "syslog.syslog": lambda event, _: self._guard.check(FILE, "the system's log"),
            "ctypes.dlsym": self._look_up,
        }
        sys.addaudithook(lambda event, args: handlers[event](event, args) if event in handlers else None)
        # A file or a pipe that a read-only tool opened may be kept, and written to later.
        patch(io.FileIO, "write", self._write)
        for name in ("write", "writev", "pwrite", "pwritev", "sendfile"):
            if hasattr(os, name):
                patch(os, name, self._write)
        # Even a read-only tool may not start one: a tool that was called there could not be stopped.
        patch(BaseProcess, "start", lambda *_: self._guard.block(PROCESS, "multiprocessing"))
        # A log is no reason to stop a run, and production's log is no place for a shadow's lines.
        logging.FileHandler._open = lambda _: Path(os.devnull).open("w")  # type: ignore[method-assign,assignment]  # noqa: SIM115
        logging.handlers.BaseRotatingHandler.emit = logging.FileHandler.emit  # type: ignore[method-assign]

    def is_private(self, path: Any, folder: int | None = None) -> bool:
        """Whether this is in the temporary folder that the process was given, which nobody else reads."""
        if isinstance(path, int):
            return _path_of(path).is_relative_to(self._scratch)
        base = Path() if folder is None or folder < 0 else _path_of(folder)
        return Path(os.path.realpath(base / os.fsdecode(path))).is_relative_to(self._scratch)

    def _open(self, event: str, args: Any) -> None:
        path, _, flags = args
        # Wrapping a descriptor changes nothing, and `_write` sees what is then done with it.
        if not flags & _WRITING or isinstance(path, int) or os.fsdecode(path) in _ONLY_OUTPUT:
            return
        if not (self.is_private(path) or _is_bytecode_cache()):
            self._guard.check(FILE, f"open {os.fsdecode(path)}")

    def _change(self, event: str, args: Any) -> None:
        if event == "os.mkdir" and args[2] in (None, -1) and os.path.lexists(args[0]):
            return  # It is about to fail, which is all that `exist_ok` does.
        paths = [(args[path], None if folder is None else args[folder]) for path, folder in _CHANGES[event]]
        if not (all(self.is_private(*one) for one in paths) or _is_bytecode_cache()):
            self._guard.check(FILE, f"{event} {paths[-1][0]}")

    def _write(self, write: Callable[..., Any], file: Any, args: Any, kwargs: Any) -> Any:
        number = file.fileno() if isinstance(file, io.FileIO) else args[0] if args else kwargs["out_fd"]
        if not (number in _ONLY_OUTPUT or _goes_nowhere(number) or self.is_private(number) or _is_bytecode_cache()):
            self._guard.check(FILE, f"write to {_path_of(number)}", spoils=True)
        return write(*args, **kwargs)

    def _start(self, event: str, args: Any) -> None:
        if event != "os.kill" or (args[0] != os.getpid() and args[1] != 0):
            self._guard.check(PROCESS, f"{event} {args[0]}" if args else event)

    def _look_up(self, event: str, args: Any) -> None:
        # Libraries load their own native parts in this way, so only the candidate's own use is stopped.
        caller = next(frame for frame in frames.stack() if frames.module_of(frame) not in (__name__, "ctypes"))
        if frames.is_candidates(caller):
            self._guard.check(NATIVE, f"ctypes {args[1]}")


def _is_bytecode_cache() -> bool:
    callers = (frames.module_of(frame) for frame in frames.stack())
    caller = next((name for name in callers if not name.startswith((__package__, "wrapt"))), "")
    return caller == "importlib._bootstrap_external"


def _goes_nowhere(number: int) -> bool:
    status = os.fstat(number)
    is_null = stat.S_ISCHR(status.st_mode) and status.st_rdev == _null_device()
    return is_null or os.path.samestat(status, os.fstat(2))


@functools.cache
def _null_device() -> int:
    return Path(os.devnull).stat().st_rdev


def _path_of(number: int) -> Path:
    with suppress(OSError):
        if sys.platform == "darwin":
            import fcntl

            return Path(os.fsdecode(fcntl.fcntl(number, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0")))
        return Path(f"/proc/self/fd/{number}").readlink()
    return Path(f"descriptor {number}")
