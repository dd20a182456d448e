"""A shadow launch, and its pairs: each a recorded run beside the candidate's."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field

from spangate.models._base import Model, Moment, Period, Text
from spangate.models._traces import Trace

MAX_RUNS = 50_000
"""The most that one report covers."""

LaunchId = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
TraceId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0)]

PairStatus = Literal["completed", "diverged", "blocked", "skipped", "failed", "missing"]
"""`failed` is the candidate's own crash or timeout. `missing` is an outage, and alone is tried again."""
Winner = Literal["production", "candidate", "tie"]


class Margins(Model):
    """Differences that are too small to matter."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    quality: float = Field(default=0.05, gt=0, lt=1)
    """In a rate, such as of passes, truncations or refusals: 0.05 is 5 points."""
    cost: float = Field(default=0.05, ge=0)
    time: float = Field(default=0.10, ge=0)
    """This and `cost` are shares of production's."""


class Launch(Model):
    """One candidate on one service's traffic. It holds no content, and the one saved last stands."""

    id: LaunchId
    service: Text
    kind: Literal["model", "agent"]
    candidate: Text
    """The model, or `module:function`."""
    settings: dict[Text, Text] = Field(default_factory=dict, max_length=20)
    """Whatever else tells this candidate from another, such as its effort."""
    margins: Margins = Field(default_factory=Margins)
    objections: list[str] = Field(default_factory=list)
    """Why no decision may rest on its graders."""


class Side(Model):
    """What one side did with a run. Unknown is None."""

    trace_id: TraceId | None = None
    stamps: dict[str, list[str]] = Field(default_factory=dict)
    """The values of each version stamp in the run. The comparison starts afresh when one changes."""
    grades: dict[str, bool | None] = Field(default_factory=dict)
    """By grader. None is unscored."""
    cost_usd: Amount | None = None
    matched_cost_usd: Amount | None = None
    """The candidate's cost at production's cache hit rate."""
    model_s: Amount | None = None
    truncated: bool = False
    refused: bool = False
    errored: bool = False
    """The run ended in an error."""
    forbidden_calls: Count | None = None
    """Those that were only attempted count too. None if nothing is forbidden."""


class Step(Model):
    """A recorded model call that the candidate answered too."""

    span_id: str
    candidate_span_id: str | None = None
    same_tools: bool
    """True as well where neither called one."""
    same_arguments: bool
    same_answer: bool | None = None
    """The same text, spacing aside. None where neither wrote any."""
    same_finish: bool = True


class Judged(Model):
    """What the pairwise judge said."""

    judge: str
    version: str = ""
    """Changes with the judge's definition."""
    orders: tuple[Winner | None, Winner | None] = (None, None)
    """Who won with production shown first, and with the candidate shown first."""
    unscored: str | None = None
    objection: str | None = None
    """From `standing_of`. With one, the verdict only sorts the pairs for review."""
    lengths: tuple[Count, Count] | None = None
    """Of production's output and of the candidate's."""

    @property
    def winner(self) -> Winner | None:
        """The two orders are one observation, and disagreement is a tie."""
        first, second = self.orders
        return None if self.unscored or not (first and second) else first if first == second else "tie"


class Detail(Model):
    """A pair's content. It is redacted, expires like any other content, and Grafana cannot read it."""

    message: str | None = None
    """An error's own words, or what was blocked."""
    arguments: Any = None
    """Of the attempted call."""
    grades: dict[str, str] = Field(default_factory=dict)
    """Why the candidate failed each grader that it failed."""
    reasoning: str | None = None
    """The judge's."""


class Pair(Model):
    trace_id: TraceId
    """Of the recorded run."""
    started_at: Moment
    """When the recorded run started."""
    finished_at: Moment = Field(default_factory=lambda: datetime.now(UTC))
    """Of two pairs for one run, the later stands."""
    unit: str
    """Pairs with the same unit are not independent."""
    status: PairStatus
    reason: str | None = None
    """A few words that hold no content: the attempted tool, the blocked `file.py:12`, why skipped, an error's type."""
    production: Side = Field(default_factory=Side)
    candidate: Side = Field(default_factory=Side)
    steps: list[Step] = Field(default_factory=list)
    skipped_steps: dict[str, Count] = Field(default_factory=dict)
    """The recorded requests that were not sent, by cause. Both sides' figures leave them out."""
    notes: list[str] = Field(default_factory=list)
    """What had to be changed to send the requests. Like `reason`, they hold no content."""
    judged: Judged | None = None
    judge_cost_usd: Amount | None = 0.0
    """What grading both sides cost, which is neither side's spend."""
    preferred: Winner | None = None
    """A person's blind preference. It is stored apart, and is ignored when a pair is saved."""
    detail: Detail | None = None
    """Read back only when one pair is asked for."""

    @classmethod
    def of(cls, run: Trace, status: PairStatus, **fields: Any) -> Self:
        """The pair for a recorded run. Its unit is the user, else the session, else the run."""
        unit = f"user:{run.user_id}" if run.user_id else f"session:{run.session_id}" if run.session_id else run.trace_id
        return cls(trace_id=run.trace_id, started_at=run.start_time, unit=unit, status=status, **fields)


class LaunchTally(Model):
    launch: Launch
    counts: dict[PairStatus, int]
    spend_usd: float
    """The known cost of the candidate and of grading."""
    unpriced_runs: int
    """Those that `spend_usd` could not include in full."""
    production_cost_usd: float | None
    candidate_cost_usd: float | None
    """At production's cache hit rate. These four are means over the completed runs."""
    production_model_s: float | None
    candidate_model_s: float | None
    updated_at: datetime


class Launches(Model):
    launches: list[LaunchTally]
    """The 200 that were worked on last."""


class LaunchDetail(Model):
    launch: Launch
    pairs: list[Pair]
    """In the order in which the recorded runs started."""
    omitted: int = 0
    """Earlier pairs that were past the limit."""


class PairQuery(Period):
    """The period is of the recorded runs' starts."""

    trace_id: TraceId | None = None


class Finished(Model):
    runs: dict[str, PairStatus]
    """By the recorded run's trace id. Those that are `missing` are left out."""
