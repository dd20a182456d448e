"""The API's answers as pandas DataFrames. Columns take pandas's nullable types, so that unknown is NA and never 0."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from spangate.models import PROBLEMS, GroupBy, Model, Totals, Trace, Usage

try:
    import pandas as pd
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("a DataFrame needs pandas. Run: pip install pandas", name=error.name) from error

_TIME = "datetime64[us, UTC]"
_DTYPES: dict[Any, str] = {int: "Int64", float: "Float64", str: "string", Literal: "string", datetime: _TIME}


def traces_frame(traces: Iterable[Trace]) -> pd.DataFrame:
    listed = list(traces)
    problems = {
        f"{finish}_spans": pd.Series([trace.problems.get(finish, 0) for trace in listed], dtype="Int64")
        for finish in PROBLEMS
    }
    own = _columns(Trace, listed)
    del own["totals"], own["problems"]
    return pd.DataFrame(own | _columns(Totals, [trace.totals for trace in listed]) | problems)


def usage_frame(usage: Usage, group_by: GroupBy | None) -> pd.DataFrame:
    if group_by is None:
        return pd.DataFrame(_columns(Totals, [usage.totals]))
    keys = pd.Series([group.key for group in usage.groups], dtype="string")
    if group_by in ("day", "hour"):
        keys = pd.to_datetime(keys, utc=True, format="ISO8601").astype(_TIME)
    return pd.DataFrame({group_by: keys} | _columns(Totals, usage.groups))


def _columns(model: type[Model], rows: Sequence[Model]) -> dict[str, Any]:
    """Typed from the model and not from the values, so that an empty or wholly unknown column is like any other."""
    return {
        name: pd.Series([getattr(row, name) for row in rows], dtype=_dtype(field.annotation))
        for name, field in model.model_fields.items()
    }


def _dtype(annotation: Any) -> str:
    if get_origin(annotation) in (Union, UnionType):
        annotation = get_args(annotation)[0]
    return _DTYPES.get(get_origin(annotation) or annotation, "object")
