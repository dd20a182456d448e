"""The cache watch: its accuracy on simulated traffic, its cost, and its delay. `python -m benchmarks.alerts`."""

import tempfile
import time

import spangate
from benchmarks.report import show
from spangate_evals.alerts.cache import CacheWatch
from tests.support import traffic
from tests.support.cache_watch import PRICES, false_alerts, first_cause
from tests.support.caches import Caches
from tests.support.processes import Server, eventually
from tests.support.providers import claude

# Not the seeds of the tests.
SEEDS = range(1000, 1020)
POLICY = traffic.text("policy", 8000)


def accuracy():
    rows = []
    for provider in traffic.MODELS:
        kinds = {kind: fault.cause for kind, fault in traffic.BREAKS.items() if provider in fault.providers}
        right = [first_cause(kind, provider, seed) == cause for kind, cause in kinds.items() for seed in SEEDS]
        healthy = [false_alerts(kind, provider, seed, 1000) for kind in traffic.HEALTHY for seed in SEEDS[:6]]
        rows.append((provider, len(kinds), len(right), sum(right), 1000 * len(healthy), sum(map(len, healthy))))
    show("Accuracy", ("", "kinds of break", "cases", "right cause", "healthy calls", "alerts"), rows)


def cost():
    rows = []
    calls = list(traffic.as_calls(traffic.turns("anthropic", lambda turn: None, 10, 1)))
    for sites in (100, 10_000):
        batch = [call._replace(call_site=f"site {site}") for call in calls for site in range(sites)]
        start = time.process_time()
        CacheWatch(PRICES, 1.0).observe(batch, 0)
        rows.append((sites, (time.process_time() - start) / len(batch) * 1e6))
    show("CPU", ("call sites", "µs a call"), rows)


def delay():
    """Through the real client, the SDK and a collector, after a call from each of so many other call sites."""
    rows = []
    client = claude(Caches())

    def ask(system):
        block = {"type": "text", "text": system, **traffic.MARKER}
        client.messages.create(
            model="claude-opus-5", max_tokens=9, system=[block], messages=[{"role": "user", "content": "Hi"}]
        )

    with tempfile.TemporaryDirectory() as folder, Server(f"{folder}/store") as server:
        for sites in (0, 10_000):
            spangate.init(server.url, service=f"shop-{sites}", spool_dir=f"{folder}/spool")
            for site in range(sites):
                spangate.agent(f"agent {site}")(ask)(POLICY)
                if site % 500 == 499:  # A mock transport is quicker than any model, and would outrun the SDK.
                    spangate.flush(30)
            for second in range(10):
                ask(f"It is 12:{bool(sites):02}:{second:02}.\n{POLICY}")
            start = time.perf_counter()
            (alert,) = eventually(lambda: server.client.alerts(service=f"shop-{sites}").alerts)  # noqa: B023
            rows.append((sites, f"{time.perf_counter() - start:.1f}", alert.cause))
    show("From the tenth affected call to the alert", ("other call sites", "seconds", "cause"), rows)


if __name__ == "__main__":
    accuracy()
    cost()
    delay()
