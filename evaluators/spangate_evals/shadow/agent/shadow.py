"""The parent's side: a few child processes, each with one run at a time."""

from collections.abc import Mapping, Sequence
from typing import Self

from spangate.models import TraceDetail
from spangate_evals.shadow.agent.result import AgentResult


class AgentShadow:
    def __init__(self, reference: str, *, env: Sequence[str] = (), timeout_s: float = 300.0) -> None:
        self._reference, self._env, self._timeout_s = reference, env, timeout_s
        self.fingerprint = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        pass

    def run(
        self,
        recorded: TraceDetail,
        *,
        marks: Mapping[str, str] | None = None,
        variant: str | None = None,
        tags: Sequence[str] = (),
    ) -> AgentResult:
        raise NotImplementedError
