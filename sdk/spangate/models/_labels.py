"""People's labels in the store, the queues that ask for them, and judges' licences."""

from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field, FiniteFloat, JsonValue, StrictBool, StringConstraints

from spangate.models._base import Model, Period, Strict, Text

Queue = Literal["random", "suspicion"]
LabelValue = StrictBool | FiniteFloat | Literal["first", "second", "tie"]
"""True for a pass, a level on the judge's scale, or the better of a pair."""

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Word = Annotated[Name, AfterValidator(str.casefold)]


class StoredLabel(Strict):
    """One rater's label of one item. Its fields are a label file's columns."""

    name: Name
    """What was asked: a judge's name."""
    item: Annotated[Text, Field(min_length=1)]
    """For a run, its trace id."""
    rater: Word = "unknown"
    label: LabelValue | None
    """Null if the rater skipped it."""
    provenance: Word = "unknown"
    """Only `independent` counts."""
    drawn: Word = "unknown"
    """`random`, or another word such as `suspicion`."""
    inclusion_probability: float | None = Field(default=None, ge=1e-12, le=1)
    """That a run like this one would be both sampled and labelled."""
    weight: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    """What it counts for in a calibration. The collector works it out."""
    labelled_at: Text | None = None
    verdict: LabelValue | None = None
    """A judge's, if one was imported with the label."""
    note: JsonValue = None
    input: JsonValue = None
    expect: JsonValue = None
    passages: JsonValue = None
    tools: JsonValue = None
    output: JsonValue = None
    output_2: JsonValue = None


class Labels(Strict):
    labels: list[StoredLabel]
    next_cursor: str | None = None


class LabelQuery(Strict):
    name: Name
    content: bool = False
    """Add each label's note, and its item's input, output, tools and passages."""
    cursor: Annotated[str, Field(max_length=2100)] | None = None


class LabelsSaved(Model):
    added: int
    changed: int
    unchanged: int


class QueueQuery(Period):
    """With no `since`, the last seven days."""

    name: Name
    variant: Text | None = None
    queue: Queue = "random"
    rater: Word


class QueueAnswer(Strict):
    name: Name
    queue: Queue = "random"
    rater: Word
    item: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    label: LabelValue | None = None
    """Null skips the run."""
    note: Annotated[str, Field(max_length=4000)] | None = None
    provenance: Word = "independent"
    """A program must say what it is, such as `model`."""


class QueueItem(Model):
    """A run to label. It holds no verdict, no other rater's label, no variant and no reason for its place."""

    item: str | None
    """Null when the queue is empty."""
    material: dict[str, JsonValue] = Field(default_factory=dict)
    """Its `input`, `passages`, `tools` and `output`, as far as they are kept."""


class LabelProgress(Model):
    labels: int
    """Runs in the period with a label that counts."""
    own: int
    """This rater's labels, in either queue."""
    needed_for_rate: dict[str, int]
    """By variant, before its rate in the period can be corrected."""
    needed_for_licence: int | None
    """About how many more would decide, if they go like those so far. Null if that cannot be told."""
    raters: int
    shared: int
    """Runs that more than one rater has labelled."""
    raters_kappa: float | None
    raters_kappa_ci: tuple[float, float] | None
    simulated: int
    """The demo's labels, among those that count."""


class CalibrationRequest(Strict):
    name: Name
    binding: Text | None = None
    """If the collector's judge has another, the answer is 409."""


class LicenceStatus(Model):
    judge: str
    licensed: bool
    objection: str | None
    """Why not, and the way forward."""
    simulated: bool
    """It was earned on simulated labels, which count only in the demo."""
    licence: dict[str, Any] | None
    """The one in force, as its file would hold it."""


class Licences(Model):
    licences: list[LicenceStatus]
    """For each judge that the collector runs, and any other that has a licence stored."""


class StoredCalibration(Model):
    calibration: dict[str, Any]
    """As in a licence."""
    left_out: dict[str, int]
    licence: dict[str, Any] | None
    """What was stored. A refusal stores nothing."""


class Draw(NamedTuple):
    """The random queue served a run, out of those of this service, variant and period. '' is any."""

    item: str
    drawn_at: datetime
    rater: str
    service: str
    variant: str
    since: datetime
    until: datetime
    threshold: float
    """The place of the next in the queue: every run of that kind with a lower place had now been drawn."""
