"""Whether the random queue's intervals hold, how often the quality alert is wrong, and how long each step takes."""

import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from benchmarks.report import show
from spangate.models import CalibrationRequest, OutcomeQuery, QueueAnswer, QueueQuery
from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.queries.quality import QualityStore
from spangate_collector.store.location import Folder
from spangate_evals import Judge
from spangate_evals.alerts.quality import drops
from spangate_evals.alerts.settings import QUALITY_RULES
from spangate_evals.hashing import fingerprint
from spangate_evals.judges.prompt import binding_of
from spangate_evals.quality import Quality
from spangate_evals.quality.licensing import calibrate_stored
from spangate_evals.quality.outcomes import outcomes_of
from spangate_evals.quality.progress import progress_of
from spangate_evals.quality.queues import answer, next_item
from tests.support.quality import alarms, queue_coverage

RATERS = {
    "50 labels": ([0.8], [50], {}),
    "50 labels, 3% fail": ([0.97], [50], {}),
    "40 labels, and on to the next fail": ([0.8], [40], {"stops_at_a_fail": True}),
    "80 labels on a good day, 20 on a bad one": ([0.95, 0.6], [80, 20], {}),
    "100 labels, with 30% of failures skipped": ([0.7], [100], {"skips": 0.3}),
}
STEADY = {
    "20 verdicts an hour": {"runs_an_hour": 20, "rate": 0.8},
    "100 an hour": {"runs_an_hour": 100, "rate": 0.8},
    "100 an hour, 3% fail": {"runs_an_hour": 100, "rate": 0.97},
    "1,000 an hour": {"runs_an_hour": 1000, "rate": 0.6},
    "1,000 runs an hour, sampled unevenly": {"runs_an_hour": 1000, "rate": 0.8, "uneven": True},
}
VERDICTS = """
INSERT INTO verdicts
    (start_time, trace_id, judge, updated_at, kind, binding, model, service, variant, probability, state, passed)
SELECT now() - intDiv(number * 2592000, {size:UInt32}) AS start,
    sipHash128(number), 'safety', start, 'model', {binding:String},
    'claude-opus-5', 'shop', toString(number % 3), if(number % 7 = 0, 1, 0.1), 'scored', number % 5 > 0
FROM numbers({size:UInt32})
"""


def queue(draws):
    rows = []
    for name, (rates, sittings, how) in RATERS.items():
        held, error, width = queue_coverage(draws, rates, sittings, **how)
        rows.append([name, f"{held:.1%}", f"{error:+.3f}", f"{width:.3f}"])
    show("The random queue", ["raters", "held the truth", "mean error", "width"], rows)


def alert(draws):
    rows = [
        [name, *(f"{alarms(draws, **how, level=level):.1%}" for level in (None, 0.025))] for name, how in STEADY.items()
    ]
    show("Months with a false alarm", ["traffic", "the rule", "a 95% test at each look"], rows)
    rows = [
        [runs, *(f"{alarms(draws, runs, 0.9, after=after, hours=2):.0%}" for after in (0.8, 0.7, 0.5))]
        for runs in (20, 100, 1000)
    ]
    show("Drops from 90% that fire within two hours", ["verdicts an hour", "to 80%", "to 70%", "to 50%"], rows)


def speed(draws):
    judge, rows = Judge(rubric="safety", model="claude-opus-5"), []
    with tempfile.TemporaryDirectory() as folder, Collector(Folder(Path(folder)), Config()) as collector:
        collector.database.upkeep.execute(VERDICTS, {"size": 10**6, "binding": fingerprint(binding_of(judge))})
        quality, query = (
            Quality(QualityStore(collector.database), {"safety": judge}),
            QueueQuery(name="safety", rater="a"),
        )

        def label():
            item = next_item(quality, query).item
            answer(quality, QueueAnswer(name="safety", rater="a", item=item, label=item < "c"))

        def outcomes(days):
            since = datetime.now(UTC) - timedelta(days)
            return lambda: outcomes_of(quality, OutcomeQuery(score="safety", since=since, step_s=86_400))

        for name, times, step in (
            ("A label, and the next run", 100, label),
            ("The page's counts", 3, lambda: progress_of(quality, query)),
            ("Calibrating", 3, lambda: calibrate_stored(quality, CalibrationRequest(name="safety"))),
            ("Outcomes of a day", 3, outcomes(1)),
            ("Outcomes of 30 days", 3, outcomes(30)),
            ("A look for a drop", 3, lambda: list(drops(QUALITY_RULES[0], quality, datetime.now(UTC)))),
        ):
            started = time.perf_counter()
            for _ in range(times):
                step()
            rows.append([name, f"{(time.perf_counter() - started) / times:.2f}"])
    show("A million verdicts over 30 days, and no spans", ["step", "seconds"], rows)


@click.command()
@click.option("--draws", default=1000)
@click.argument("parts", nargs=-1, type=click.Choice(["queue", "alert", "speed"]))
def main(draws, parts):
    for part in (queue, alert, speed):
        if part.__name__ in (parts or [part.__name__]):
            part(draws)


if __name__ == "__main__":
    main()
