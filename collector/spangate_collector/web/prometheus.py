"""The status as Prometheus metrics."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from spangate.models import Status


class _StatusMetrics(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        intake, store = self._status.intake, self._status.store
        yield _counter("records_accepted", "Spans and log records stored, retries included.", "signal", intake.accepted)
        yield _counter("records_rejected", "Records left out of an accepted request.", "reason", intake.rejected)
        yield _counter("requests_refused", "Whole requests refused.", "status", intake.refused_requests)
        yield GaugeMetricFamily("spangate_store_up", "Whether the store answers.", store is not None)
        if store is not None:
            yield _counter(
                "sdk_dropped_spans", "Spans that the SDK reports losing.", "service", store.sdk_dropped_spans
            )
            yield GaugeMetricFamily("spangate_store_span_rows", "Rows in the table of spans.", store.span_rows)
            yield GaugeMetricFamily("spangate_store_bytes", "The store's size on disk.", store.bytes_on_disk)
            yield GaugeMetricFamily("spangate_collectors", "Collectors that share the store.", store.collectors)


def metrics_of(status: Status) -> bytes:
    registry = CollectorRegistry()
    registry.register(_StatusMetrics(status))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


def _counter(name: str, meaning: str, label: str, counts: Mapping[str, int]) -> Metric:
    counter = CounterMetricFamily(f"spangate_{name}", meaning, labels=[label])
    for value, count in counts.items():
        counter.add_metric([value], count)
    return counter
