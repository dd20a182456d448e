"""Lengths of time, as people write them."""

import re
from datetime import timedelta

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_WRITTEN = re.compile(
    r"(\d{1,9}(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)"
)


def duration_in(given: object) -> timedelta | None:
    """Such as `90s` or `2 days`. None for anything else."""
    match = _WRITTEN.fullmatch(str(given).strip().lower())
    return timedelta(seconds=min(float(match[1]) * _SECONDS[match[2][0]], 1e9)) if match else None


def spoken(period: timedelta) -> str:
    seconds = period.total_seconds()
    size, unit = next(pair for pair in ((3600, "h"), (60, "min"), (0, "s")) if not pair[0] or seconds % pair[0] == 0)
    return f"{seconds / (size or 1):g} {unit}"
