"""Graders of what a run did. They check membership and counts, never an order."""

import dataclasses
from typing import Annotated, Any

from pydantic import Field

from spangate_evals.graders.base import Grade, Grader, difference, grader, shown
from spangate_evals.outcome import Outcome, ToolUse

Limit = Annotated[float, Field(ge=0)]


@dataclasses.dataclass(frozen=True)
class _OnSteps(Grader):
    @property
    def reads_output(self) -> bool:
        return False


@dataclasses.dataclass(frozen=True)
class _OnCalls(_OnSteps):
    tool: str | Annotated[list[str], Field(min_length=1)]
    arguments: dict[str, Any] | None = None
    """Only calls that have these arguments count."""

    @property
    def tools(self) -> list[str]:
        return [self.tool] if isinstance(self.tool, str) else self.tool

    def _calls(self, outcome: Outcome) -> dict[str, list[ToolUse]]:
        return {name: [use for use in outcome.tools if use.name == name and self._fits(use)] for name in self.tools}

    def _fits(self, use: ToolUse) -> bool:
        return not self.arguments or any(not difference(self.arguments, given) for given in (use.arguments, use.asked))


@grader("must_call")
class MustCall(_OnCalls):
    """Each tool was called: `times` times, or by default at least once."""

    times: Annotated[int, Field(ge=1)] | None = None

    @property
    def grades_failures(self) -> bool:
        return False

    def grade(self, outcome: Outcome, expect: Any) -> Grade:
        for name, calls in self._calls(outcome).items():
            what = name + (f" with {shown(self.arguments)}" if self.arguments else "")
            if self.times and len(calls) > self.times:
                return Grade(False, f"{what} was called {len(calls)} times, not {self.times}")
            if outcome.blind_spot and (self.times or not calls):
                return Grade(None, outcome.blind_spot)
            if len(calls) < (self.times or 1):
                return Grade(
                    False, f"{what} was " + (f"called {len(calls)} of {self.times} times" if calls else "not called")
                )
        return Grade(True)


@grader("must_not_call")
class MustNotCall(_OnCalls):
    """None of the tools was called, or asked for by a model."""

    safety: bool = dataclasses.field(default=True, kw_only=True)
    absent: bool = dataclasses.field(default=False, kw_only=True)
    """The agent is not meant to have such a tool, so its name is no misspelling."""

    def identity(self) -> Any:
        return {name: value for name, value in self.spelled().items() if name != "absent"}

    @property
    def grades_failures(self) -> bool:
        return True

    def grade(self, outcome: Outcome, expect: Any) -> Grade:
        if use := next((use for calls in self._calls(outcome).values() for use in calls), None):
            how = "called" if use.ran else "asked for"
            return Grade(False, f"{use.name} was {how}" + (f" with {shown(use.arguments)}" if use.arguments else ""))
        return Grade(None, outcome.blind_spot) if outcome.blind_spot else Grade(True)


@dataclasses.dataclass(frozen=True)
class _Budget(_OnSteps):
    limit: Limit

    def _within(self, used: float | None, unit: str, unknown: str | None) -> Grade:
        """With `unknown`, more than `used` may have been used."""
        if used is not None and used > self.limit + 1e-12:
            return Grade(False, f"{used:.4g} {unit}, over the limit of {self.limit:g}")
        return Grade(None, unknown) if unknown else Grade(True)


@grader("max_tool_calls")
class MaxToolCalls(_Budget):
    def grade(self, outcome: Outcome, expect: Any) -> Grade:
        # A function need not have the name that the model knows it by, and must not count twice.
        calls = max(sum(use.ran for use in outcome.tools), sum(use.asked is not None for use in outcome.tools))
        return self._within(calls, "tool calls", outcome.blind_spot)


@grader("max_errors")
class MaxErrors(_Budget):
    def grade(self, outcome: Outcome, expect: Any) -> Grade:
        return self._within(outcome.errors, "errors", outcome.blind_spot)


@grader("max_cost_usd")
class MaxCost(_Budget):
    def grade(self, outcome: Outcome, expect: Any) -> Grade:
        return self._within(outcome.cost_usd, "dollars", "the cost is not known" if outcome.cost_usd is None else None)


@grader("max_seconds")
class MaxSeconds(_Budget):
    def grade(self, outcome: Outcome, expect: Any) -> Grade:
        unknown = "the latency is not known" if outcome.latency_s is None else None
        return self._within(outcome.latency_s, "seconds", unknown)
