"""What the API's models have in common."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator


def _in_range(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 2200:
        raise ValueError("the year must be from 1970 to 2199")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_range)]
"""A time with no zone is UTC."""
Text = Annotated[str, Field(max_length=1024)]


class Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Period(Model):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    service: Text | None = None
    since: Moment | None = None
    until: Moment | None = None
    """Not included."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value != ""} if isinstance(given, dict) else given
