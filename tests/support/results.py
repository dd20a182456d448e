"""Results made up from each case's passes."""

from spangate_evals import Results, Trial
from spangate_evals.results.summary import sides_of


def trials_of(variant, passes, trials=3, cost=None, latency=None):
    """Costs and latencies differ a little from case to case and from trial to trial."""
    return [
        Trial(
            variant=variant,
            task=f"c{case}",
            trial=number + 1,
            passed=number < passed,
            cost_usd=cost and cost * (1 + (case + number) % 5 / 50),
            latency_s=latency and latency * (1 + (case * number) % 7 / 100),
        )
        for case, passed in enumerate(passes)
        for number in range(trials)
    ]


def results_of(*given, **figures):
    return Results(trials_of(*given, **figures))


def summarise(results):
    return [side.summary for side in sides_of(results).values()]
