"""Opening the user's files, compressed or not by their names."""

import gzip
import io
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from spangate_collector.errors import BadInput
from spangate_collector.ingest.compression import zstd

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".zst": zstd.open}


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield io.BufferedReader(file)
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def written(path: Path) -> Iterator[BinaryIO]:
    """The file is private, since it holds prompts, and appears only once it is whole."""
    if path.exists():
        raise BadInput(f"{path} already exists; choose another name, or remove it")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".spangate-") as folder:
            partial = Path(folder, path.name)
            partial.touch(0o600)
            with _OPENERS.get(path.suffix.lower(), open)(partial, "wb") as file:
                yield file
            with partial.open("ab") as file:
                os.fsync(file.fileno())
            partial.rename(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror or error}") from None
