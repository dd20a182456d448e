"""The names of scores, and the attributes that mark the spans of a suite's trials."""

SUCCESS = "success"
"""A run's outcome, from 0 to 1."""
THUMBS = "thumbs"
"""1 for up, 0 for down."""
THUMBS_DOWN = ("down", "thumbs_down", "thumbs-down", "negative", "bad", "no", "dislike", "\N{THUMBS DOWN SIGN}")
"""The words that a thumbs score may use for down."""
ESCALATED, REPEATED_QUESTION, ABANDONED = SIGNALS = ("escalated", "repeated_question", "abandoned")
"""What users did, rather than said. Each is 1 where it happened and 0 where it did not, so lower is better."""
COST = "cost_usd"
"""What a run cost beyond its model calls, as in `review_cost_usd`. Each name's latest value counts, and they add up."""
VIOLATIONS = "safety_violations"
"""How many safety graders a trial failed."""
CASE_VERSION = "case_version"
"""A word that changes with a case's input, graders and fixtures. It is a score because regrading changes it."""
UNTIMED = "untimed"
"""Why a trial's latency is in no figure."""

OFFLINE = "offline"
"""The `spangate.source` of a trial."""
GRADING = "grading"
"""The `spangate.source` of the model calls that graders make, which are never the variant's spend."""

SUITE = "spangate.suite.name"
RUN_ID = "spangate.suite.run_id"
CASE = "spangate.suite.case"
TRIAL = "spangate.suite.trial"
ATTEMPT = "spangate.suite.attempt"
"""From 1. A trial is attempted again after an outage, and only its last attempt has scores."""
PLANNED = "spangate.suite.planned"
"""The trials that each variant is to have."""
CONFIRMS = "spangate.suite.confirms"
"""On a confirmation run's spans, the id of the run whose suspect cases it repeats."""

RUN_TAG = "suite-run:"
"""With the run's id, a tag on each of its spans."""


def is_cost(name: str) -> bool:
    return name == COST or name.endswith(f"_{COST}")
