"""What a label or a verdict in a table means. Each gives None for a cell that it cannot read."""

import functools
import re

from spangate.tables import read_flag
from spangate_evals.judges.findings import FIRST, SECOND, TIE

_FLAGS = {
    **dict.fromkeys(re.split(" ", "p accept accepted acceptable correct good ok ✓ ✔ ✅ 👍"), True),
    **dict.fromkeys(re.split(" ", "f reject rejected unacceptable incorrect wrong bad ✗ ✘ ❌ 👎"), False),
}
_PREFERENCES = {
    **dict.fromkeys((FIRST, "a", "left"), FIRST),
    **dict.fromkeys((SECOND, "b", "right"), SECOND),
    **dict.fromkeys((TIE, "draw", "equal", "same", "both", "neither"), TIE),
}
_PREFIX = re.compile(r"^(?:output|model|response|answer)[ _]?")

_remembered = functools.lru_cache(maxsize=4096)


@_remembered
def is_blank(cell: str | None) -> bool:
    try:
        return read_flag(cell) is None
    except ValueError:
        return False


@_remembered
def flag_in(cell: str | None) -> bool | None:
    word = str(cell).rstrip("\N{VARIATION SELECTOR-16}").removesuffix(".")
    try:
        return read_flag(word)
    except ValueError:
        return _FLAGS.get(word.casefold())


@_remembered
def score_in(cell: str | None) -> float | None:
    """No score has a mark for thousands, so a comma is a decimal one."""
    is_number = cell and len(cell) < 40 and re.fullmatch(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d\d?)?", cell)
    return float(str(cell).replace(",", ".")) if is_number else None


@_remembered
def preference_in(cell: str | None) -> str | None:
    word = _PREFIX.sub("", str(cell).casefold())
    return _PREFERENCES.get(word) or {1.0: FIRST, 2.0: SECOND}.get(score_in(word) or 0)
