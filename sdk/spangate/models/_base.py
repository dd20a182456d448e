"""What the API's models have in common."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_NOT_A_MOMENT = "should be a time such as 2027-01-31T12:00Z, or an age such as 6h or 7d"


def _moment(given: Any, parse: ValidatorFunctionWrapHandler) -> datetime:
    if isinstance(given, str):
        given = given.strip()
        if age := re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?([smhdw])", given.lower()):
            given = datetime.now(UTC) - timedelta(seconds=float(age[1]) * _UNIT_SECONDS[age[2]])
        elif re.fullmatch(r"[1-9][\d.]{0,7}", given):  # 7 or 20270131 would be read as seconds since 1970.
            raise ValueError(_NOT_A_MOMENT)
    try:
        moment: datetime = parse(given)
    except ValidationError:
        raise ValueError(_NOT_A_MOMENT) from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if not datetime(1970, 1, 1, tzinfo=UTC) <= moment < datetime(2200, 1, 1, tzinfo=UTC):
        raise ValueError("the year must be from 1970 to 2199")
    return moment


Moment = Annotated[datetime, WrapValidator(_moment)]
"""A time, which with no zone is UTC; or an age, such as `7d`."""
Text = Annotated[str, Field(max_length=1024)]
Step = Annotated[int, Field(ge=0, le=366 * 86_400)]


class Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Strict(Model):
    # What a user gives has no field to spare, so that a misspelt one is an error.
    model_config = ConfigDict(extra="forbid")


class Period(Strict):
    service: Text | None = None
    since: Moment | None = None
    until: Moment | None = None
    """Not included."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value != ""} if isinstance(given, dict) else given
