"""Numbers and times as people read them. What is unknown says so."""

from datetime import UTC, datetime

UNKNOWN = "unknown"


def count(value: int | None) -> str:
    return UNKNOWN if value is None else f"{value:,}"


def dollars(value: float | None) -> str:
    if value is None:
        return "unpriced"
    if 0 < value < 0.000001:
        return "<$0.000001"
    return f"${value:,.{2 if value >= 1 or not value else 4 if value >= 0.001 else 6}f}"


def percent(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    # Rounding must not claim that all of it hit, or none.
    return "<1%" if 0 < value < 0.01 else ">99%" if 0.99 < value < 1 else f"{value:.0%}"


def rate(value: float | None) -> str:
    """A percentage to a tenth, for rates that are compared."""
    if value is None:
        return UNKNOWN
    return "<0.1%" if 0 < value < 0.001 else ">99.9%" if 0.999 < value < 1 else f"{value:.1%}"


def measure(value: float | None, unit: str) -> str:
    if value is None:
        return UNKNOWN
    if unit in ("count", "mean"):
        return f"{value:,.{2 if unit == 'mean' else 0}f}"
    return {"dollars": dollars, "percent": rate, "seconds": duration}[unit](value)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 0.0001:
        return "<0.1 ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"
    if seconds < 59.95:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def size(value: int) -> str:
    scale = min((len(str(value)) - 1) // 3, 4)
    return f"{value / 1000**scale:.{1 if scale else 0}f} {('B', 'kB', 'MB', 'GB', 'TB')[scale]}"


def timestamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    if not -60 < seconds < 86400:
        return f"{moment:%Y-%m-%d}"
    return (
        "just now"
        if seconds < 60
        else f"{seconds // 60:.0f} min ago"
        if seconds < 3600
        else f"{seconds // 3600:.0f} h ago"
    )
