"""What passes between the shadow and a candidate's process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from spangate.interception import KeptSpans

HANDLING = "spangate.shadow.handling"
"""On the span of a candidate's tool call or retrieval: `replayed`, `live` or `refused`."""


@dataclass(frozen=True, kw_only=True)
class RecordedCall:
    """A tool call or retrieval that production made."""

    span_id: str
    kind: str
    name: str
    only_reads: bool
    enclosing: Sequence[str]
    """The span ids of the calls that it was made inside."""
    arguments: Any
    arguments_flaw: str | None
    """Why the arguments may not be the real ones, as the end of a sentence."""
    result: Any
    result_type: str | None
    has_result: bool
    error: tuple[str, str | None, str] | None
    """Its class, that class's module, and its message."""
    was_abandoned: bool
    result_flaw: str | None


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    defaults: Sequence[str] = ()
    """The arguments that production's caller did not give."""
    calls: Sequence[RecordedCall] = ()
    marks: Mapping[str, str] = field(default_factory=dict)
    variant: str | None = None
    tags: Sequence[str] = ()
    user_id: str | None = None
    session_id: str | None = None


@dataclass(frozen=True)
class Stop:
    """Why a run was ended before the candidate had finished."""

    status: Literal["diverged", "blocked", "skipped"]
    cause: str
    reason: str
    where: str | None = None
    call: tuple[str, Any] | None = None
    """The name and arguments of the call that was refused."""


@dataclass(frozen=True)
class Ready:
    fingerprint: str = ""
    problem: str | None = None
    """Why the candidate cannot be loaded."""
    in_files: Sequence[str] = ()
    """The variables in the `.env` files that it has read."""


@dataclass(frozen=True, kw_only=True)
class Report:
    stop: Stop | None = None
    output: Any = None
    error: str | None = None
    error_type: str | None = None
    is_outage: bool = False
    timed_out: bool = False
    seconds: float | None = None
    trace_id: str | None = None
    spans: KeptSpans | None = None
    replayed: Sequence[str] = ()
    """The span ids of production's calls whose answers the candidate was given."""
    sources: Sequence[str] = ()
    """The candidate's modules and prompts that this run was the first to load."""
    in_files: Sequence[str] = ()
    is_last: bool = False
    """Something of this run is still going, so the process must not be given another."""


class Unusable(Exception):
    """The recording lacks something that the run needs. The first argument is the cause, and any second the detail."""

    @property
    def stop(self) -> Stop:
        return Stop("skipped", self.args[0], ": ".join(self.args))
