"""Metrics over a period, and the version stamps that changed in it. Only production traffic counts."""

from datetime import datetime
from typing import ClassVar, Generic, Literal, TypeVar

from pydantic import Field

from spangate.models._base import Model, Period, Step, Text

Split = Literal["service", "agent", "model", "variant", "release", "user", "call_site", "tool"]
Stamp = Literal["release", "prompt", "tools", "model", "index"]


class MetricsQuery(Period):
    """With no `since`, the last 24 hours."""

    model: Text | None = None
    variant: Text | None = None
    by: Split | None = None
    step_s: Step = 0
    """The width of each point of `series`. 0 gives no series."""
    score: Text = "success"
    """For runs: the outcome score that success is read from."""
    slow_s: float | None = Field(default=None, ge=0, le=1e9)
    """For runs: the duration that `slow_runs` counts from."""


class Point(Model):
    view: ClassVar[str]
    """The collector's view that defines it, which Grafana reads too."""
    size: ClassVar[str] = "calls"
    """The field that ranks groups."""

    key: str | None
    """The value of `by`."""
    time: datetime | None
    """The start of the step."""


class RunMetrics(Point):
    """Finished runs, by when they started. A run matches a filter when one of its spans does."""

    view = "run_metrics"
    size = "runs"

    runs: int
    clean_runs: int
    """Those with no error, truncation or refusal in any span."""
    clean_rate: float | None
    scored_runs: int
    successful_runs: int
    success_rate: float | None
    """Among the scored runs."""
    unpriced_runs: int
    """Runs with an unpriced call, which the cost of a run leaves out."""
    cost_per_run_usd: float | None
    cost_deviation_usd: float | None
    """The standard deviation among runs."""
    p50_s: float | None
    p95_s: float | None
    """Nearest rank, so with 19 runs or fewer it is the slowest."""
    slow_runs: int | None
    model_calls_per_run: float | None
    tool_calls_per_run: float | None
    """Retrievals included."""
    dearest_trace_id: str | None
    slowest_trace_id: str | None
    unclean_trace_id: str | None


class CallMetrics(Point):
    """Billed model calls. A sum is null when no call has the figure."""

    view = "call_metrics"
    size = "cost_usd"

    calls: int
    unpriced_calls: int
    cost_usd: float | None
    input_usd: float | None
    """For input that was neither read from the cache nor written to it."""
    cache_read_usd: float | None
    cache_write_usd: float | None
    output_usd: float | None
    other_usd: float | None
    """Searches and other fees, and costs that a server reported whole."""
    input_tokens: int | None
    """Cache included."""
    uncached_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    cache_hit_rate: float | None
    truncated_calls: int
    refused_calls: int
    failed_calls: int
    truncation_rate: float | None
    refusal_rate: float | None
    failure_rate: float | None
    dearest_trace_id: str | None
    truncated_trace_id: str | None
    refused_trace_id: str | None


class LatencyMetrics(Point):
    """Billed model calls that did not fail and were not abandoned. Quantiles are nearest rank."""

    view = "latency_metrics"

    calls: int
    p50_s: float | None
    p95_s: float | None
    streamed_calls: int
    first_chunk_p50_s: float | None
    first_chunk_p95_s: float | None
    slowest_trace_id: str | None


class ToolMetrics(Point):
    """Tool and retrieval spans."""

    view = "tool_metrics"

    calls: int
    errors: int
    error_rate: float | None
    retries: int
    """Calls whose previous call of the same tool, in the same run, failed."""
    recoveries: int
    """Retries that succeeded."""
    recovery_rate: float | None
    """Among first failures, those after which the same tool succeeded in the same run."""
    p95_s: float | None
    failed_trace_id: str | None


PointT = TypeVar("PointT", bound=Point)


class Metrics(Model, Generic[PointT]):
    total: PointT
    groups: list[PointT]
    """The 100 largest values of `by`: by cost for calls, and otherwise by count."""
    omitted_groups: int
    series: list[PointT]
    """For the 8 largest groups, in order of time. A step with no data is absent."""


class StampChange(Model):
    stamp: Stamp
    before: str | None
    after: str | None


class Change(StampChange):
    """A version stamp's first appearance."""

    time: datetime
    service: str
    call_site: str | None
    """None for a release, which is the whole service's."""
    replaced: bool
    """False if `before` stayed in use beside it."""
    versions: int
    """Above 1 where a stamp took so many values in one day and release that this one stands for them all."""
    trace_id: str | None
    diff: str | None
    """For a prompt or tools, a unified diff, while the content is kept."""


class ChangeQuery(Period):
    """With no `since`, the last 24 hours."""

    diffs: bool = True
    limit: int = Field(default=100, ge=1, le=1000)


class Changes(Model):
    changes: list[Change]
    """Newest first."""
