"""The collector's typed API."""

from datetime import datetime
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError

from spangate._settings import resolve_token, resolve_url
from spangate.models import Facets, GroupBy, Session, Span, TraceDetail, TracePage, TraceQuery, Usage, UsageQuery

_Model = TypeVar("_Model", bound=BaseModel)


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
        self._http = httpx2.Client(
            base_url=self.url, headers=headers, timeout=timeout, transport=httpx2.HTTPTransport()
        )

    def traces(self, **filters: Any) -> TracePage:
        """Runs, newest first. The filters are the fields of `spangate.models.TraceQuery`."""
        return self._get(TracePage, "traces", TraceQuery(**filters).model_dump(mode="json"))

    def trace(self, trace_id: str, *, content: bool = True) -> TraceDetail:
        return self._get(TraceDetail, f"traces/{quote(trace_id, safe='')}", {"content": content})

    def span(self, trace_id: str, span_id: str) -> Span:
        return self._get(Span, f"traces/{quote(trace_id, safe='')}/spans/{quote(span_id, safe='')}", {})

    def session(self, session_id: str, *, cursor: str | None = None) -> Session:
        return self._get(Session, "session", {"id": session_id, "cursor": cursor})

    def usage(
        self,
        *,
        service: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        group_by: GroupBy | None = None,
    ) -> Usage:
        query = UsageQuery(service=service, since=since, until=until, group_by=group_by)
        return self._get(Usage, "usage", query.model_dump(mode="json"))

    def facets(self) -> Facets:
        return self._get(Facets, "facets", {})

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def _get(self, model: type[_Model], path: str, parameters: dict[str, Any]) -> _Model:
        given = {name: value for name, value in parameters.items() if value is not None}
        try:
            response = self._http.get(f"/api/{path}", params=given)
        except httpx2.HTTPError as error:
            raise ClientError(
                f"cannot reach the collector at {self.url} ({error}); is `spangate serve` running?"
            ) from error
        if not response.is_success:
            raise ClientError(
                f"{self.url} answered {response.status_code}: {response.text[:500]}", response.status_code
            )
        try:
            return model.model_validate_json(response.content)
        except ValidationError as error:
            raise ClientError(
                f"{self.url} did not answer as a spangate collector does", response.status_code
            ) from error
