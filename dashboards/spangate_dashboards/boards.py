"""What each dashboard shows. Grafana and the built-in pages both draw from this, over the collector's metric views."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from spangate.models import CallMetrics, LatencyMetrics, Point, RunMetrics, SignalMetrics, Split, ToolMetrics

Unit = Literal["dollars", "percent", "seconds", "count", "mean", "trace"]


class Figure(NamedTuple):
    column: str
    label: str
    unit: Unit
    is_optional: bool = False
    """The built-in pages leave it out where it is unknown, or zero, throughout."""


@dataclass(frozen=True)
class Panel:
    form: Literal["stats", "lines", "bars", "table"]
    title: str
    points: type[Point]
    figures: tuple[Figure, ...]
    by: Split | Literal["chosen"] | None = None
    """`chosen` is whichever of the board's `splits` the reader picks."""
    width: int = 12
    """Out of 24."""
    note: str = ""


@dataclass(frozen=True)
class Board:
    name: str
    title: str
    splits: tuple[Split, ...]
    panels: tuple[Panel, ...]
    has_outcomes: bool = False
    """They come before its panels, and from the evaluators, since no view may work out a judge's rate."""


BASES = {
    "corrected": "corrected by labels",
    "licensed": "licensed judge, uncorrected",
    "code": "code grader",
    "feedback": "feedback",
}
SIMULATED_NOTE = "simulated labels"


_SUCCESS = Figure("success_rate", "Success rate", "percent", is_optional=True)
_CLEAN = Figure("clean_rate", "Clean rate", "percent")
_RUN_COST = Figure("cost_per_run_usd", "Cost a run", "dollars")
_RUN_P95 = Figure("p95_s", "p95 of a run", "seconds")
_RUNS = Figure("runs", "Runs", "count")
_UNPRICED_RUNS = Figure("unpriced_runs", "Unpriced runs", "count", is_optional=True)
_COST = Figure("cost_usd", "Cost", "dollars")
_CALLS = Figure("calls", "Model calls", "count")
_UNPRICED = Figure("unpriced_calls", "Unpriced calls", "count", is_optional=True)
_HIT_RATE = Figure("cache_hit_rate", "Cache hit rate", "percent")
_DEAREST = Figure("dearest_trace_id", "Dearest", "trace")
_SLOWEST = Figure("slowest_trace_id", "Slowest", "trace")
_P50, _P95 = Figure("p50_s", "p50", "seconds"), Figure("p95_s", "p95", "seconds")
_FIRST_CHUNK = (
    Figure("first_chunk_p50_s", "First chunk, p50", "seconds"),
    Figure("first_chunk_p95_s", "First chunk, p95", "seconds"),
)
_INPUT_TOKENS = (
    Figure("cache_read_tokens", "Cache reads", "count"),
    Figure("cache_write_tokens", "Cache writes", "count"),
    Figure("uncached_tokens", "Uncached input", "count"),
)
_INPUT_COSTS = (
    Figure("cache_read_usd", "Cache reads", "dollars"),
    Figure("cache_write_usd", "Cache writes", "dollars"),
    Figure("input_usd", "Uncached input", "dollars"),
)
_COSTS = (*_INPUT_COSTS, Figure("output_usd", "Output", "dollars"), Figure("other_usd", "Other", "dollars", True))
_SPEND = (_COST, _CALLS, _UNPRICED, _DEAREST)
_STEPS = (
    Figure("model_calls_per_run", "Model calls a run", "mean"),
    Figure("tool_calls_per_run", "Tool calls a run", "mean"),
)
_ERROR_RATE = Figure("error_rate", "Error rate", "percent")
_RETRIES = Figure("retries", "Retries", "count")
_TOOLS = (Figure("calls", "Tool calls", "count"), _ERROR_RATE, _RETRIES, Figure("recovery_rate", "Recovery", "percent"))
_THUMBS = Figure("thumbs_up_rate", "Thumbs up", "percent", is_optional=True)
_SIGNALS = (
    Figure("escalation_rate", "Escalated", "percent", is_optional=True),
    Figure("repeated_question_rate", "Repeated a question", "percent", is_optional=True),
    Figure("abandonment_rate", "Abandoned", "percent", is_optional=True),
)
_REPORTED = Figure("reported_cost_usd", "Reported costs", "dollars", is_optional=True)

_CLEAN_NOTE = "A clean run had no error, truncation or refusal. Success comes only from an outcome score."
_P95_NOTE = "Nearest rank: with 19 or fewer, the p95 is the slowest."
_HIT_NOTE = "Reads, over all input tokens."
_RETRY_NOTE = "A retry follows a failure of the same tool in the same run. A recovery is a retry that works."

# fmt: off
BOARDS = (
    Board("overview", "Overview", ("service", "agent", "variant", "release", "model"), (
        Panel("stats", "Runs", RunMetrics, (_SUCCESS, _CLEAN, _RUN_COST, _RUN_P95, _RUNS, _UNPRICED_RUNS), width=15),
        Panel("stats", "Model calls", CallMetrics, (_COST, _HIT_RATE, _UNPRICED), width=9),
        Panel("lines", "Clean rate", RunMetrics, (_CLEAN,), "chosen", 8, _CLEAN_NOTE),
        Panel("lines", "Cost a run", RunMetrics, (_RUN_COST,), "chosen", 8, "Runs with an unpriced call are left out."),
        Panel("lines", "p95 of a run", RunMetrics, (_RUN_P95,), "chosen", 8, _P95_NOTE),
        Panel("lines", "Success rate", RunMetrics, (_SUCCESS,), "chosen", 24, "Among the runs that have a score."),
        Panel("lines", "Cache hit rate", CallMetrics, (_HIT_RATE,), width=8, note=_HIT_NOTE),
        Panel("bars", "Runs", RunMetrics, (_RUNS,), "chosen", 8),
        Panel("lines", "Calls that ended badly", CallMetrics, (
            Figure("truncation_rate", "Truncated", "percent"),
            Figure("refusal_rate", "Refused", "percent"),
            Figure("failure_rate", "Failed", "percent"),
        ), width=8),
        Panel("table", "Side by side", RunMetrics, (
            _RUNS, _SUCCESS, _CLEAN, _RUN_COST, _RUN_P95, _UNPRICED_RUNS, _DEAREST, _SLOWEST,
            Figure("unclean_trace_id", "Not clean", "trace"),
        ), "chosen", 24),
    )),
    Board("quality", "Quality", ("variant", "release", "service"), (
        Panel("lines", "Thumbs up", SignalMetrics, (_THUMBS,), "chosen", note="Among the runs that have a thumb."),
        Panel("lines", "Implicit signals", SignalMetrics, _SIGNALS, note="Each among the runs that could show it."),
        Panel("table", "What users did", SignalMetrics, (
            _RUNS, Figure("thumbs", "Thumbs", "count"), _THUMBS, *_SIGNALS, _REPORTED,
        ), "chosen", 24),
    ), has_outcomes=True),
    Board("cost", "Cost", ("model", "variant", "service", "agent", "release"), (
        Panel("stats", "Spend", CallMetrics, (_COST, *_COSTS, _UNPRICED), width=24),
        Panel("bars", "Cost", CallMetrics, (_COST,), "chosen"),
        Panel("bars", "Cost by token type", CallMetrics, _COSTS, note="Other is fees, and costs given whole."),
        Panel("table", "By model", CallMetrics, (_COST, *_COSTS, _CALLS, _UNPRICED, _DEAREST), "model", 24),
        Panel("table", "By variant", CallMetrics, _SPEND, "variant"),
        Panel("table", "By user", CallMetrics, _SPEND, "user"),
    )),
    Board("latency", "Latency", ("model", "call_site", "service", "variant", "release"), (
        Panel("stats", "Model calls", LatencyMetrics, (_P50, _P95, *_FIRST_CHUNK, _CALLS), width=24),
        Panel("lines", "p50 of a model call", LatencyMetrics, (_P50,), "chosen", note="Of calls that were answered."),
        Panel("lines", "p95 of a model call", LatencyMetrics, (_P95,), "chosen", note=_P95_NOTE),
        Panel("lines", "First chunk of a stream", LatencyMetrics, _FIRST_CHUNK),
        Panel("lines", "A whole run", RunMetrics, (_P50, _P95)),
        Panel("table", "Side by side", LatencyMetrics, (_CALLS, _P50, _P95, *_FIRST_CHUNK, _SLOWEST), "chosen", 24),
    )),
    Board("cache", "Cache", ("call_site", "model", "service", "variant", "release"), (
        Panel("stats", "Input tokens", CallMetrics, (_HIT_RATE, *_INPUT_TOKENS), width=24),
        Panel("lines", "Cache hit rate", CallMetrics, (_HIT_RATE,), "chosen", 24, _HIT_NOTE),
        Panel("bars", "Input tokens", CallMetrics, _INPUT_TOKENS),
        Panel("bars", "Cost of input", CallMetrics, _INPUT_COSTS),
        Panel("table", "Side by side", CallMetrics, (_HIT_RATE, *_INPUT_TOKENS, *_SPEND), "chosen", 24),
    )),
    Board("tools", "Tools and retrieval", ("tool", "service", "agent", "variant", "release"), (
        Panel("stats", "Steps", RunMetrics, _STEPS, width=8),
        Panel("stats", "Tools", ToolMetrics, _TOOLS, width=16),
        Panel("lines", "Steps a run", RunMetrics, _STEPS, width=8),
        Panel("lines", "Error rate", ToolMetrics, (_ERROR_RATE,), "chosen", 8),
        Panel("bars", "Retries", ToolMetrics, (_RETRIES,), "chosen", 8, _RETRY_NOTE),
        Panel("table", "Side by side", ToolMetrics, (
            *_TOOLS, Figure("errors", "Errors", "count"), _P95, Figure("failed_trace_id", "A failure", "trace"),
        ), "chosen", 24),
    )),
)
# fmt: on


def split_label(split: str) -> str:
    return split.replace("_", " ").capitalize()
