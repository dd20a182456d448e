"""Proposing cases from the production runs that went badly."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from spangate import Client, ClientError
from spangate.models import Trace, TraceDetail
from spangate_evals.cases.from_traces import Fields, case_of, problems_of
from spangate_evals.errors import EvalError
from spangate_evals.hashing import fingerprint

_PAGE = 200
_READERS = 4


@dataclass
class Mined:
    cases: list[Fields] = field(default_factory=list)
    """Newest first, one for each distinct input."""
    examined: int = 0
    repeats: int = 0
    """Bad runs whose input is already a case."""
    without_input: int = 0
    """Bad runs whose input was not recorded whole."""


def mine(client: Client, *, limit: int = 20, scan: int = 1000, known: list[Any] | None = None, **period: Any) -> Mined:
    """`known` are the inputs that need no case. `period` takes `service`, `since` and `until`.

    The newest `scan` runs with an error are read, and as many with a truncation and with a poor score.
    """
    listed = {
        trace.trace_id: trace
        for sign in ({"finish": "error"}, {"finish": "truncated"}, {"poor_score": True})
        for trace in islice(_listed(client, source="production", **sign, **period), scan)
    }
    newest = sorted(listed, key=lambda trace_id: listed[trace_id].start_time, reverse=True)
    mined, seen = Mined(), set(map(fingerprint, known or ()))

    def read(trace_id: str) -> TraceDetail | None:
        try:
            trace = client.trace(trace_id)
        except ClientError as error:
            if error.status != 404:  # Erased since it was listed.
                raise
            return None
        return trace if problems_of(trace) else None

    pool = ThreadPoolExecutor(_READERS)
    try:
        for trace in pool.map(read, newest):
            mined.examined += 1
            try:
                case = case_of(trace) if trace else None
            except EvalError:
                mined.without_input += 1
                continue
            if case and (key := fingerprint(case["input"])) in seen:
                mined.repeats += 1
            elif case:
                seen.add(key)
                mined.cases.append(case)
                if len(mined.cases) == limit:
                    break
    finally:
        pool.shutdown(cancel_futures=True)
    return mined


def _listed(client: Client, **filters: Any) -> Iterator[Trace]:
    cursor = None
    while True:
        page = client.traces(limit=_PAGE, cursor=cursor, **filters)
        yield from page.traces
        if (cursor := page.next_cursor) is None:
            return
