"""What changed: stamp changes that came together, with the metrics on either side of them."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from spangate.models import CallMetrics, Change, ChangeQuery, MetricsQuery, RunMetrics
from spangate_dashboards.pages.filters import PERIODS, given_in, query_of, with_period
from spangate_dashboards.pages.reader import Reader, read_each
from spangate_dashboards.pages.rendering import connect_page, render
from spangate_evals.stats.rates import Interval, mean_interval, wilson

_TOGETHER = timedelta(minutes=2)
_COMPARED = timedelta(hours=6)
_ON_A_PAGE = 8
_MOST_CHANGES = 1000


class Side(NamedTuple):
    since: datetime
    until: datetime
    runs: RunMetrics
    calls: CallMetrics

    @property
    def clean_interval(self) -> Interval | None:
        return wilson(self.runs.clean_runs, self.runs.runs) if self.runs.runs else None

    @property
    def success_interval(self) -> Interval | None:
        return wilson(self.runs.successful_runs, self.runs.scored_runs) if self.runs.scored_runs else None

    @property
    def cost_interval(self) -> Interval | None:
        runs = self.runs
        return mean_interval(runs.cost_per_run_usd, runs.cost_deviation_usd, runs.runs - runs.unpriced_runs)


def add_routes(router: APIRouter, reader: Reader) -> None:
    @router.get("/changes")
    def change_list(request: Request, page: str = "") -> HTMLResponse:
        facets = reader.facets()
        if not facets.services:
            return connect_page(request)
        given = with_period(given_in(request), facets.last_span)
        query = query_of(ChangeQuery, {**given, "limit": str(_MOST_CHANGES)})
        groups = _together(reader.changes(query).changes)
        number = int(page) if page.isdecimal() and len(page) < 6 else 0
        shown = groups[number * _ON_A_PAGE : (number + 1) * _ON_A_PAGE]
        listed = read_each(lambda group: (group, _sides(reader, group, groups)), shown)
        following = number + 1 if len(groups) > (number + 1) * _ON_A_PAGE else None
        form = {"given": given, "facets": facets, "periods": PERIODS}
        return render(request, "changes.html", groups=listed, following=following, **form)


def _together(changes: list[Change]) -> list[list[Change]]:
    """Newest first. One deploy changes several stamps, each seen when its call site is next used."""
    groups: list[list[Change]] = []
    latest: dict[str, list[Change]] = {}
    for change in sorted(changes, key=lambda change: (change.time, change.stamp != "release")):
        group = latest.get(change.service)
        is_another_release = change.stamp == "release" and any(one.stamp == "release" for one in group or ())
        if group is None or is_another_release or change.time - group[0].time > _TOGETHER:
            groups.append(group := [])
            latest[change.service] = group
        group.append(change)
    return groups[::-1]


def _sides(reader: Reader, group: list[Change], groups: list[list[Change]]) -> list[Side]:
    """Each side stops at the service's next change, so that it shows this one alone."""
    service, moment = group[0].service, group[0].time
    others = [other[0].time for other in groups if other[0].service == service]
    since = max([moment - _COMPARED, *(time for time in others if time < moment)])
    until = min(
        [moment + _COMPARED, datetime.now(UTC) + timedelta(seconds=1), *(time for time in others if time > moment)]
    )
    # Periods are whole seconds, and the second of the change itself has some of both.
    queries = [
        MetricsQuery(service=service, since=start, until=end)
        for start, end in ((since, moment), (moment + timedelta(seconds=1), until))
    ]
    return [
        Side(
            query.since or since,
            query.until or until,
            reader.metrics(RunMetrics, query).total,
            reader.metrics(CallMetrics, query).total,
        )
        for query in queries
    ]
