"""A forbidden tool whose name is misspelt is never called, so its rule would pass whatever the agent did."""

import difflib
import logging
from collections.abc import Iterable

from spangate.recording import marked_tools
from spangate.tables import key_of
from spangate_evals.graders.trajectory import MustNotCall
from spangate_evals.runner.folder import Attempt
from spangate_evals.suite.suite import Suite
from spangate_evals.suite.variants import AgentVariant, ModelVariant

_ALIKE = 0.85


def misspellings(suite: Suite, attempts: Iterable[Attempt]) -> list[str]:
    """An objection for each name that is nearly a known tool's. One that is like none may be meant, and is logged."""
    rules = [one for one in suite.all_graders if isinstance(one, MustNotCall) and not one.absent]
    variants = suite.variants.values()
    known = {tool.name for one in variants if isinstance(one, ModelVariant) for tool in one.tools}
    known |= marked_tools() if any(isinstance(one, AgentVariant) for one in variants) else set()
    unknown = {name for rule in rules for name in rule.tools} - known
    for attempt in attempts if unknown else ():
        known.update(attempt.outcome.offered, (use.name for use in attempt.outcome.tools))
        if unknown <= known:
            break
    spellings, objections = {key_of(name): name for name in sorted(known)}, []
    for name in sorted(unknown - known if known else ()):
        problem = f"must_not_call names {name!r}, which no agent marks, offers or calls"
        near = [spellings[one] for one in difflib.get_close_matches(key_of(name), spellings, 1, _ALIKE)]
        if near and any(name in rule.tools and near[0] not in rule.tools for rule in rules):
            objections.append(f"{problem}; did you mean {near[0]!r}? If not, add `absent: true`")
        else:
            logging.getLogger("spangate").warning("spangate: %s; if that is meant, add `absent: true`", problem)
    return objections
