"""Writing reports."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from spangate_evals.files import writing
from spangate_evals.reports.document import as_markdown

if TYPE_CHECKING:
    from spangate_evals.frontier import Frontier
    from spangate_evals.retrieval import Diagnosis

REPORT = "report.md"


def write_report(path: Path, text: str) -> None:
    with writing(path):  # Not replaced whole, since it may be a pipe, or a file that a CI server holds open.
        path.write_text(text, encoding="utf-8")


def write_frontier(folder: Path, frontier: "Frontier", diagnoses: "Sequence[Diagnosis]" = ()) -> None:
    from spangate_evals.reports.chart import frontier_svg
    from spangate_evals.reports.frontier import CHART, frontier_report

    write_report(folder / REPORT, as_markdown(frontier_report(frontier, diagnoses)))
    write_report(folder / CHART, frontier_svg(frontier))
