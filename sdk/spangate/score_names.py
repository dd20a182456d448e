"""The names of scores, and the attributes that mark the spans of a suite's trials."""

SUCCESS = "success"
"""A run's outcome, from 0 to 1."""
THUMBS = "thumbs"
"""1 for up, 0 for down."""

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
CONFIRMS = "spangate.suite.confirms"
"""On a confirmation run's spans, the id of the run whose suspect cases it repeats."""

RUN_TAG = "suite-run:"
"""With the run's id, a tag on each of its spans."""
