"""The five version stamps, and where a span keeps each."""

from spangate_collector.queries.values import texts
from spangate_collector.store.columns import Row

STAMPS = {
    "prompt": "prompt_stamp",
    "tools": "tools_stamp",
    "model": "served_model",
    "index": "index_stamp",
    "release": "release",
}
RUN_STAMPS = ", ".join(
    f"groupUniqArrayIf(20)({column}, {column} != '') AS all_{name}" for name, column in STAMPS.items()
)
"""For a query that groups spans into runs. `stamps_of` reads it."""


def stamps_of(run: Row) -> dict[str, list[str]]:
    return {name: sorted(texts(values)) for name in STAMPS if (values := run[f"all_{name}"])}
