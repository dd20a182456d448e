"""The collector's typed API."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError

from spangate._settings import resolve_token, resolve_url
from spangate.models import (
    MAX_GROUPS,
    AlertQuery,
    Alerts,
    Backfill,
    Backfilled,
    CalibrationRequest,
    CallMetrics,
    ChangeQuery,
    Changes,
    Erased,
    Erasure,
    Facets,
    FinishedQuery,
    FinishedRuns,
    GroupBy,
    JudgeDetail,
    Judges,
    LabelQuery,
    Labels,
    LabelsSaved,
    LatencyMetrics,
    Licences,
    LicenceStatus,
    Metrics,
    MetricsQuery,
    OutcomeQuery,
    Outcomes,
    Period,
    Repriced,
    Repricing,
    RunMetrics,
    RunSample,
    Session,
    SignalMetrics,
    Span,
    Status,
    StoredCalibration,
    StoredLabel,
    SuiteRunDetail,
    SuiteRuns,
    ToolMetrics,
    Trace,
    TraceDetail,
    TracePage,
    TraceQuery,
    Unpriced,
    Usage,
    UsageQuery,
    VerdictQuery,
    Verdicts,
)

if TYPE_CHECKING:
    from pandas import DataFrame

_Model = TypeVar("_Model", bound=BaseModel)
_PAGE_TRACES = 1000


class ClientError(Exception):
    """The collector could not be reached, or refused. `status` is the HTTP status, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """Reads from a collector. `url` and `token` default to `SPANGATE_URL` and `SPANGATE_TOKEN`."""

    def __init__(self, url: str | None = None, token: str | None = None, *, timeout: float = 60.0) -> None:
        self.url = resolve_url(url)
        token = resolve_token(token)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Proxy variables are ignored, as they are when spans are sent.
        transport = httpx2.HTTPTransport()
        try:
            self._http = httpx2.Client(base_url=self.url, headers=headers, timeout=timeout, transport=transport)
        except httpx2.InvalidURL as error:
            raise ValueError(f"the collector's URL {self.url!r} is not valid: {error}") from None

    def traces(self, **filters: Any) -> TracePage:
        """A page of runs, by default the newest. Takes the fields of `spangate.models.TraceQuery`."""
        return self._get(TracePage, "traces", TraceQuery(**filters))

    def each_trace(self, *, limit: int | None = None, **filters: Any) -> Iterator[Trace]:
        """Every matching run, or the first `limit`, read a page at a time."""
        query = TraceQuery(**filters, limit=_PAGE_TRACES if limit is None else min(limit, _PAGE_TRACES))
        # A run that gets more spans between two pages may move from one to the other.
        seen: set[str] = set()
        while True:
            page = self._get(TracePage, "traces", query)
            for trace in page.traces:
                if trace.trace_id not in seen:
                    seen.add(trace.trace_id)
                    yield trace
                    if len(seen) == limit:
                        return
            if page.next_cursor is None:
                return
            query.cursor = page.next_cursor

    def traces_frame(self, **filters: Any) -> "DataFrame":
        """`each_trace` as a pandas DataFrame, with a row for each run. Unknown is NA."""
        from spangate._frames import traces_frame

        return traces_frame(self.each_trace(**filters))

    def trace(self, trace_id: str, *, content: bool = True) -> TraceDetail:
        return self._get(TraceDetail, f"traces/{_segment(trace_id)}", {"content": content})

    def span(self, trace_id: str, span_id: str) -> Span:
        return self._get(Span, f"traces/{_segment(trace_id)}/spans/{_segment(span_id)}")

    def session(self, session_id: str, *, cursor: str | None = None) -> Session:
        return self._get(Session, "session", {"id": session_id, "cursor": cursor})

    def usage(self, *, group_by: GroupBy | None = None, **query: Any) -> Usage:
        """Tokens and cost. Takes the fields of `spangate.models.UsageQuery`."""
        return self._get(Usage, "usage", UsageQuery(group_by=group_by, **query))

    def usage_frame(self, *, group_by: GroupBy | None = None, limit: int | None = None, **query: Any) -> "DataFrame":
        """`usage` as a pandas DataFrame, with a row for every group, or one of totals. Unknown is NA."""
        from spangate._frames import usage_frame

        usage = self.usage(group_by=group_by, limit=MAX_GROUPS if limit is None else limit, **query)
        if usage.omitted_groups and limit is None:
            raise ClientError(f"there are over {MAX_GROUPS:,} groups; ask for a shorter period, or give a limit")
        return usage_frame(usage, group_by)

    def run_metrics(self, **query: Any) -> Metrics[RunMetrics]:
        """This and the next three take the fields of `spangate.models.MetricsQuery`."""
        return self._get(Metrics[RunMetrics], "metrics/runs", MetricsQuery(**query))

    def call_metrics(self, **query: Any) -> Metrics[CallMetrics]:
        return self._get(Metrics[CallMetrics], "metrics/calls", MetricsQuery(**query))

    def latency_metrics(self, **query: Any) -> Metrics[LatencyMetrics]:
        return self._get(Metrics[LatencyMetrics], "metrics/latency", MetricsQuery(**query))

    def tool_metrics(self, **query: Any) -> Metrics[ToolMetrics]:
        return self._get(Metrics[ToolMetrics], "metrics/tools", MetricsQuery(**query))

    def run_sample(self, **query: Any) -> RunSample:
        """Production runs, one by one. Takes the fields of `spangate.models.MetricsQuery`."""
        return self._get(RunSample, "run-sample", MetricsQuery(**query))

    def finished_runs(self, **query: Any) -> FinishedRuns:
        """Production runs in the order in which they finished. Takes the fields of `spangate.models.FinishedQuery`."""
        return self._get(FinishedRuns, "finished-runs", FinishedQuery(**query))

    def suite_runs(self, **period: Any) -> SuiteRuns:
        return self._get(SuiteRuns, "suite-runs", Period(**period))

    def suite_run(self, run_id: str) -> SuiteRunDetail:
        return self._get(SuiteRunDetail, f"suite-runs/{_segment(run_id)}")

    def changes(self, **query: Any) -> Changes:
        """The version stamps that changed. Takes the fields of `spangate.models.ChangeQuery`."""
        return self._get(Changes, "changes", ChangeQuery(**query))

    def alerts(self, **query: Any) -> Alerts:
        """Takes the fields of `spangate.models.AlertQuery`."""
        return self._get(Alerts, "alerts", AlertQuery(**query))

    def signal_metrics(self, **query: Any) -> Metrics[SignalMetrics]:
        """Thumbs and implicit signals. Takes the fields of `spangate.models.MetricsQuery`."""
        return self._get(Metrics[SignalMetrics], "metrics/signals", MetricsQuery(**query))

    def outcomes(self, **query: Any) -> Outcomes:
        """Pass rates and what an acceptable outcome costs. Takes the fields of `spangate.models.OutcomeQuery`."""
        return self._get(Outcomes, "outcomes", OutcomeQuery(**query))

    def label_names(self) -> list[str]:
        return list(self.request("GET", "/api/label-names").json()["names"])

    def labels(self, name: str, *, content: bool = False, cursor: str | None = None) -> Labels:
        return self._get(Labels, "labels", LabelQuery(name=name, content=content, cursor=cursor))

    def save_labels(self, labels: Sequence[StoredLabel]) -> LabelsSaved:
        return self._post(LabelsSaved, "labels", Labels(labels=list(labels)))

    def calibrate(self, name: str, *, binding: str | None = None) -> StoredCalibration:
        """Measure a judge that the collector runs against its stored labels, and store the licence."""
        return self._post(StoredCalibration, "calibrate", CalibrationRequest(name=name, binding=binding))

    def licences(self) -> Licences:
        return self._get(Licences, "licences")

    def save_licence(self, licence: Mapping[str, Any]) -> LicenceStatus:
        """`licence` is the JSON of a licence's file."""
        return self._parse(LicenceStatus, self.request("POST", "/api/licences", json=dict(licence)))

    def judges(self, **period: Any) -> Judges:
        """The judges of live traffic. This and the next take `service`, `since` and `until`, or mean the last day."""
        return self._get(Judges, "judges", Period(**period))

    def judge(self, name: str, **period: Any) -> JudgeDetail:
        return self._get(JudgeDetail, f"judges/{_segment(name)}", Period(**period))

    def verdicts(self, **query: Any) -> Verdicts:
        """Takes the fields of `spangate.models.VerdictQuery`."""
        return self._get(Verdicts, "verdicts", VerdictQuery(**query))

    def backfill(self, judge: str, *, since: datetime | str) -> Backfilled:
        """Have a judge sample past runs, and redo those that it skipped."""
        return self._post(Backfilled, f"judges/{_segment(judge)}/backfill", Backfill.model_validate({"since": since}))

    def facets(self) -> Facets:
        return self._get(Facets, "facets")

    def status(self) -> Status:
        return self._get(Status, "status")

    def unpriced(self, **period: Any) -> Unpriced:
        """The models whose calls have no price. Takes `service`, `since` and `until`."""
        return self._get(Unpriced, "unpriced", Period(**period))

    def reprice(self, *, dry_run: bool = False, **period: Any) -> Repriced:
        """Price stored calls again, by the collector's present rules. Takes `service`, `since` and `until`."""
        return self._post(Repriced, "reprice", Repricing(dry_run=dry_run, **period))

    def erase(
        self, *, user_id: str | None = None, session_id: str | None = None, trace_id: str | None = None
    ) -> Erased:
        """Delete one user's, session's or trace's spans and content, for good."""
        return self._post(Erased, "erase", Erasure(user_id=user_id, session_id=session_id, trace_id=trace_id))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """Any route, with httpx's options. A reply that is not a success raises `ClientError`."""
        with self.stream(method, path, **options) as response:
            response.read()
            return response

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx2.Response]:
        """Like `request`, but the body is read inside the block."""
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    response.read()
                    raise ClientError(
                        f"{self.url} answered {response.status_code}: {_reason(response)}", response.status_code
                    )
                yield response
        except httpx2.InvalidURL as error:
            raise ClientError(f"cannot ask for that: {error}") from None
        except httpx2.HTTPError as error:
            raise ClientError(
                f"cannot reach the collector at {self.url} ({error}); is `spangate serve` running?"
            ) from error

    def _get(self, model: type[_Model], path: str, query: BaseModel | dict[str, Any] | None = None) -> _Model:
        # Without the defaults, since a collector of an earlier version refuses a field that it does not know.
        fields = query.model_dump(mode="json", exclude_defaults=True) if isinstance(query, BaseModel) else query or {}
        given = {name: value for name, value in fields.items() if value is not None}
        return self._parse(model, self.request("GET", f"/api/{path}", params=given))

    def _post(self, model: type[_Model], path: str, body: BaseModel) -> _Model:
        # These take as long as the history that they cover.
        return self._parse(model, self.request("POST", f"/api/{path}", json=body.model_dump(mode="json"), timeout=None))

    def _parse(self, model: type[_Model], response: httpx2.Response) -> _Model:
        try:
            return model.model_validate_json(response.content)
        except ValidationError as error:
            raise ClientError(
                f"{self.url} did not answer as a spangate collector does", response.status_code
            ) from error


def _segment(name: str) -> str:
    return quote(name, safe="")


def _reason(response: httpx2.Response) -> str:
    if response.status_code == 401:
        return "it needs a token that it knows; set SPANGATE_TOKEN"
    try:
        return str(response.json()["detail"])
    except (ValueError, LookupError, TypeError):
        is_page = "html" in response.headers.get("Content-Type", "")
        return "a web page" if is_page else "".join(filter(str.isprintable, response.text[:500]))
