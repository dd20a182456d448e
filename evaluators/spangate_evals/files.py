"""Writing files, and reading the JSON ones back."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from spangate.mistakes import check_merged
from spangate_evals.errors import EvalError, reading_files


def json_in(text: str | bytes, where: object) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        with reading_files():
            check_merged(where, error.doc)
        raise EvalError(f"{where}, line {error.lineno}: this is not JSON") from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes its folder, and words any failure."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = f"{error.filename} is a file" if isinstance(error, FileExistsError) else error.strerror
        raise EvalError(f"cannot write {path}: {cause}") from None


def write_whole(path: Path, pieces: Iterable[bytes], *, is_durable: bool = True) -> None:
    """A crash leaves either the old file or the new one. If it `is_durable`, so does a power cut."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.writelines(pieces)
        if is_durable:
            file.flush()
            os.fsync(file.fileno())
    partial.replace(path)
