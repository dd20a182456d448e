"""A list of runs."""

from collections.abc import Sequence

from spangate.models import Trace
from spangate_cli.screens.cells import HEAD, NOTHING_YET, marks, usage_cells
from spangate_cli.terminal import aligned, dim, line, width
from spangate_dashboards import figures
from spangate_dashboards.waterfall import short_name


def trace_list(traces: Sequence[Trace], sort: str, *, has_more: bool) -> str:
    if not traces:
        return f"No run matches. {NOTHING_YET}"
    rows = [
        [figures.ago(one.start_time), figures.duration(one.duration_s), *usage_cells(one.totals), title(one)]
        for one in traces
    ]
    head, *lines = aligned(("started", "time", *HEAD, "run"), rows)
    listed = [
        f"{first}\n  {dim(line(one.trace_id))}  {_gist(one)}".rstrip() for first, one in zip(lines, traces, strict=True)
    ]
    notes = ["`spangate trace ID` shows one." + " --limit lists more." * has_more]
    if any(one.totals.unpriced_calls for one in traces):
        notes.append("Some calls have no price, and a + marks a sum without them. `spangate unpriced` says why.")
    if sort in ("cost", "tokens") and has_more:
        notes.append(f"Runs with unknown {sort} come last.")
    return "\n".join([head, *listed, "", *map(dim, notes)])


def title(trace: Trace) -> str:
    return f"{line(trace.service, 40)} > {line(short_name(trace.name), 60) or 'unnamed'}{marks(trace.problems)}"


def _gist(trace: Trace) -> str:
    room = width() - 38
    given = line(trace.input_preview or "", max(room // 2, room - len(trace.output_preview or "") - 3))
    made = line(trace.output_preview or "", room - len(given) - 3)
    return f"{given} {dim('→')} {made}" if made else given
