"""A run's folder. What was paid for is written first, so that nothing is paid for twice."""

import os
import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import orjson
from pydantic import BaseModel

from spangate_evals.errors import EvalError
from spangate_evals.files import write_whole
from spangate_evals.outcome import Outcome
from spangate_evals.results import trials
from spangate_evals.results.manifest import Manifest
from spangate_evals.results.reading import MANIFEST, RESULTS, read_manifest, stored_rows
from spangate_evals.results.trials import Trial

OUTPUTS = "outputs.jsonl"
FORMAT = 1
_LOCK = ".lock"


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """A line of `outputs.jsonl`."""

    spangate_outputs: int = FORMAT
    variant: str
    task: str
    trial: int
    is_warm_up: bool = False
    is_metered: bool = False
    """The variant had been seen to call a model, so an attempt with no call was free."""
    outcome: Outcome


_Row = TypeVar("_Row", Trial, Attempt)


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def new_folder(parent: Path = Path(".spangate")) -> Path:
    return parent / new_id()


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._appending = threading.Lock()
        self.manifest = read_manifest(path)
        if self.manifest is None and (
            taken := [name for name in (RESULTS, OUTPUTS, MANIFEST) if (path / name).exists()]
        ):
            raise EvalError(f"{path} already holds a {taken[0]} that is not part of a run; choose another folder")

    def trials(self) -> Iterator[Trial]:
        return self._rows(RESULTS, Trial, trials.FORMAT_KEY, trials.FORMAT)

    def attempts(self) -> Iterator[Attempt]:
        return self._rows(OUTPUTS, Attempt, "spangate_outputs", FORMAT)

    def write_manifest(self, manifest: Manifest) -> None:
        write_whole(self.path / MANIFEST, [orjson.dumps(manifest, BaseModel.model_dump, orjson.OPT_INDENT_2), b"\n"])

    def write_trials(self, rows: Iterable[Trial]) -> None:
        write_whole(self.path / RESULTS, (trial.line() for trial in rows))

    def add_trial(self, trial: Trial) -> None:
        self._append(RESULTS, trial.line())

    def add_attempt(self, attempt: Attempt) -> None:
        self._append(OUTPUTS, orjson.dumps(attempt, option=orjson.OPT_APPEND_NEWLINE))

    def mend(self) -> None:
        """Drop the half line that a crash may have left, so that the next is not joined to it."""
        if (path := self.path / OUTPUTS).exists():
            with path.open("r+b") as file:
                file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))

    def _append(self, name: str, line: bytes) -> None:
        # Outputs are not redacted, so only their owner may read them.
        with (
            self._appending,
            open(self.path / name, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file,
        ):
            file.write(line)

    def _rows(self, name: str, kind: type[_Row], key: str, version: int) -> Iterator[_Row]:
        if not (path := self.path / name).exists():
            return
        manifest = self.manifest
        with path.open("rb") as file:
            for line, row in stored_rows(path, file, kind, key, version):
                if manifest and not (row.variant in manifest.variants and row.task in manifest.cases):
                    raise EvalError(
                        f"{path}, line {line}: this is of another run than {MANIFEST}; choose another folder"
                    )
                yield row


@contextmanager
def claimed(path: Path) -> Iterator[Folder]:
    import filelock

    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(path / _LOCK, blocking=False))
            if not (path / ".gitignore").exists():
                (path / ".gitignore").write_text(f"{OUTPUTS}\n{_LOCK}\n")
        except filelock.Timeout:
            raise EvalError(f"another run is using {path}") from None
        except OSError as error:
            raise EvalError(f"cannot use {path}: {error.strerror}") from None
        yield Folder(path)
