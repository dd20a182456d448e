"""Storing a blind preference that a person gave on a page."""

from collections.abc import Callable

from spangate.launches import Launch, Pair, Winner, preference_event
from spangate.prices import PriceTable
from spangate_collector.ingest import otlp
from spangate_collector.ingest.rows import rows_of
from spangate_collector.store.writer import Writer


def preference_saver(writer: Writer, prices: PriceTable) -> Callable[[Launch, Pair, Winner], None]:
    def save(launch: Launch, pair: Pair, winner: Winner) -> None:
        request = otlp.decode(otlp.LOGS, preference_event(launch, pair, winner), otlp.PROTOBUF)
        writer.write(rows_of(otlp.LOGS, request, prices).rows).result()

    return save
