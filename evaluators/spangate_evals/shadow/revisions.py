"""The modules and prompts that an agent first reads as it runs, which its fingerprint at import cannot cover."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import orjson

from spangate_evals.files import write_whole
from spangate_evals.hashing import file_fingerprint, fingerprint
from spangate_evals.shadow.budget import state_folder

FORMAT = 1


class Revisions:
    """Each state of those files that this machine has shadowed. To change one of them makes another candidate."""

    def __init__(self, code: str) -> None:
        self._file, self._lock = state_folder() / f"{code}-files.json", threading.Lock()
        self._all: dict[str, dict[str, str]] = {}
        with suppress(OSError, ValueError, LookupError, TypeError):  # The budget reports a folder that cannot be used.
            self._all = dict(orjson.loads(self._file.read_bytes())["revisions"])
        now = {name: _state(name) for files in self._all.values() for name in files}
        same = (name for name, files in self._all.items() if files.items() <= now.items())
        self.current = next(same, fingerprint([code, now]) if now else code)
        """The fingerprint at import, until one of the files changes."""
        self._files = self._all.setdefault(self.current, now)
        self._is_kept = False

    def note(self, names: Iterable[str]) -> None:
        """From any thread, before the run that read them is stored."""
        with self._lock, suppress(OSError):
            new = {name: _state(name) for name in names if name not in self._files}
            self._files |= new
            if new or (self._files and not self._is_kept):
                write_whole(self._file, [orjson.dumps({"format": FORMAT, "revisions": self._all})])
                self._is_kept = True


def _state(name: str) -> str:
    return file_fingerprint(Path(name)) if Path(name).is_file() else ""
