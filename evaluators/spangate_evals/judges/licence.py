"""A licence: what a calibration found, and exactly which judge and labels it found it of."""

import functools
import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson
from pydantic import AwareDatetime, TypeAdapter, ValidationError

from spangate.mistakes import first_mistake
from spangate.tables import read_text
from spangate_evals.errors import EvalError, check_format, reading_files
from spangate_evals.files import json_in
from spangate_evals.hashing import file_fingerprint
from spangate_evals.judges.cache import Current
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.findings import Calibration
from spangate_evals.judges.prompt import binding_of

FORMAT = 1
FORMAT_KEY = "spangate_licence"


@dataclass(frozen=True, kw_only=True)
class Licence:
    """It records a rejection too, so that the reason is at hand."""

    spangate_licence: int = FORMAT
    judge: str
    issued_at: AwareDatetime
    binding: dict[str, str] = field(default_factory=dict)
    """Empty if the verdicts came from a column, which no definition is known to have given."""
    resolved_model: str | None = None
    labels: str
    """The fingerprint of the label set."""
    labels_file: str | None = None
    """From the licence's folder."""
    command: str | None = None
    """What renews it, in the folder where it was made."""
    calibration: Calibration


def licence_of(
    judge: Judge | str, calibration: Calibration, *, resolved_model: str | None, labels: str, command: str | None = None
) -> Licence:
    """The verdicts must have come from this very definition. A name alone gives a record that licenses nothing."""
    return Licence(
        judge=judge if isinstance(judge, str) else judge.name,
        issued_at=datetime.now(UTC),
        binding={} if isinstance(judge, str) else binding_of(judge),
        resolved_model=resolved_model,
        labels=labels,
        command=command,
        calibration=calibration,
    )


def licence_json(licence: Licence) -> bytes:
    return orjson.dumps(licence, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def licence_fields(licence: Licence) -> dict[str, Any]:
    """As the API carries it."""
    return dict(orjson.loads(licence_json(licence)))


def parse_licence(text: str | bytes, where: str = "the licence") -> Licence:
    fields = json_in(text, where)
    if not isinstance(fields, dict) or not isinstance(found := fields.get(FORMAT_KEY), int):
        raise EvalError(f"{where} is not a licence: it has no {FORMAT_KEY}")
    check_format(where, found, FORMAT)
    try:
        return _adapter().validate_python(fields)
    except ValidationError as error:
        raise EvalError(f"{where} is not a licence: {first_mistake(error)}") from None


@functools.cache
def _adapter() -> TypeAdapter[Licence]:
    return TypeAdapter(Licence)


def read_licence(path: Path) -> Licence | None:
    """None if there is no such file."""
    if not path.exists():
        return None
    with reading_files():
        return parse_licence(read_text(path), str(path))


def current_of(licence: Licence | None) -> Current | None:
    """Which stored replies are still those of the licensed model."""
    return Current(licence.resolved_model, licence.issued_at.timestamp()) if licence else None


def labels_now(licence: Licence | None, path: Path) -> str | None:
    """The fingerprint of its labels' file today. None if that is not at hand, as where labels are not committed."""
    file = path.parent / ((licence and licence.labels_file) or "")
    return file_fingerprint(file) if file.is_file() else None


def relative(file: Path, folder: Path) -> str:
    return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
