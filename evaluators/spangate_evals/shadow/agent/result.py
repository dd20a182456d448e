"""How a candidate's run went."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spangate.finish import Finish
from spangate.launches import PairStatus
from spangate_evals.outcome import Outcome, ToolUse


@dataclass(frozen=True, kw_only=True)
class AgentResult:
    status: PairStatus
    """`failed` is the candidate's own crash or timeout. `missing` is an outage, which says nothing of it."""
    reason: str | None = None
    """Why it did not complete, in a sentence that may quote the run's content."""
    cause: str | None = None
    """The same in a few words that quote no content, for counting runs by."""
    attempted: ToolUse | None = None
    """The call at which it diverged."""
    where: str | None = None
    """The candidate's file and line at which it diverged or was blocked."""
    outcome: Outcome = field(default_factory=Outcome)
    """What the candidate did. Its `calls` are all that was really spent, and its `cost_usd` is not filled in."""
    finishes: frozenset[Finish] = frozenset()
    """How its model calls ended."""
    model_s: float | None = None
    """The sum of its model calls' times, with those that production made inside the replayed tools."""
    replayed_cost_usd: float | None = 0.0
    """What production's model calls inside the replayed tools cost. The candidate would pay it too, but did not."""
    sources: Sequence[str] = ()
    """The candidate's modules and prompts that its process first loaded in this run."""
    fault: str | None = None
    """A mistake that is not the candidate's, and that other runs would meet too, such as a wrong key."""
