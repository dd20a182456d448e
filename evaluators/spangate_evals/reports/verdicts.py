"""How many of a run's verdicts said nothing. No pass rate is here, since the judge may have no licence."""

from collections import Counter, defaultdict
from typing import Any

from spangate_evals.errors import counted
from spangate_evals.results.trials import Results


def verdict_counts(results: Results) -> dict[str, dict[str, Any]]:
    words: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in results.trials:
        for judge, word in trial.verdicts.items():
            words[judge][word] += 1
    return {
        judge: {
            "verdicts": said.total(),
            "unscored": {why: said[why] for why in sorted(said.keys() - {"pass", "fail"})},
        }
        for judge, said in words.items()
    }


def verdict_notes(results: Results) -> list[str]:
    notes = []
    for judge, counts in verdict_counts(results).items():
        unscored = ", ".join(f"{count:,} {why}" for why, count in counts["unscored"].items())
        notes.append(
            f"Judge {judge}: {counted(counts['verdicts'], 'verdict')}{f', of which {unscored}' * bool(unscored)}."
        )
    if notes and any(trial.grading_cost_usd is None for trial in results.trials):
        notes.append("What judging cost is unknown; give the judge's model a price under `prices`.")
    return notes
