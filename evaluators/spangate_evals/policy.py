"""What the gate is asked to hold a change to."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

AxisName = Literal["quality", "cost", "latency"]
AXES: tuple[AxisName, ...] = get_args(AxisName)

MAX_MISSING = 0.1
MAX_UNPRICED = 0.05
"""The share of trials with a call that has no price. They are seldom a fair sample, so few may be left out."""

Share = Annotated[float, Field(ge=0, lt=1)]


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    drop: float = Field(default=0.2, gt=0, lt=1)
    """The fall in the pass rate that the suite must be able to see, for a pass."""
    cost_margin: float = Field(default=0.05, ge=0)
    latency_margin: float = Field(default=0.10, ge=0)
    max_missing: Share = MAX_MISSING
    """The share of a side's trials that may lack a result."""
    axes: tuple[AxisName, ...] | None = Field(default=None, min_length=1)
    """Each of these must be compared. By default, those that the baseline has are."""
    max_cost_per_acceptable: float | None = Field(default=None, gt=0)
    """In dollars: all that the attempts cost, with what they reported as feedback, over the acceptable outcomes."""
    confirm_trials: int = Field(default=10, ge=0, le=1000)
    """Fresh trials on each side for a suspect case. 0 turns confirmation off."""
