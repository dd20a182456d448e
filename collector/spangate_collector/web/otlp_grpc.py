"""OTLP over gRPC."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from spangate_collector.access import Access
from spangate_collector.errors import CannotStart, CollectorError, Unavailable
from spangate_collector.ingest import otlp
from spangate_collector.ingest.compression import MAX_REQUEST_BYTES
from spangate_collector.ingest.intake import RETRY_SECONDS, WRITE_SECONDS, Intake
from spangate_collector.ingest.otlp import Signal

_SERVICES = {
    "opentelemetry.proto.collector.trace.v1.TraceService": otlp.TRACES,
    "opentelemetry.proto.collector.logs.v1.LogsService": otlp.LOGS,
    "opentelemetry.proto.collector.metrics.v1.MetricsService": otlp.METRICS,
}
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # Or a second collector would share the port, and each would get half of the spans.
    ("grpc.so_reuseport", 0),
]
_CODES = {code.value[0]: code for code in grpc.StatusCode}
_READS_AT_ONCE = 4


class GrpcReceiver:
    """Make it inside the event loop that it is to run on."""

    def __init__(self, intake: Intake, access: Access, address: str) -> None:
        self._intake, self._access = intake, access
        self._reading = asyncio.Semaphore(_READS_AT_ONCE)
        # A unary call looks the same on the wire. As a stream, its message is read only when we ask for it.
        handlers = [
            grpc.method_handlers_generic_handler(
                name, {"Export": grpc.stream_unary_rpc_method_handler(partial(self._export, signal))}
            )
            for name, signal in _SERVICES.items()
        ]
        self.server = grpc.aio.server(handlers=handlers, options=_OPTIONS)
        try:
            self.port = self.server.add_insecure_port(address)
        except RuntimeError:
            raise CannotStart(f"cannot listen for gRPC on {address}. Choose another port with --grpc-port.") from None

    async def _export(self, signal: Signal, requests: Any, context: Any) -> bytes:
        try:
            self._access.require("ingest", dict(context.invocation_metadata()).get("authorization", ""))
            reply: bytes = (await self._intake.accept(signal, self._read(context), otlp.PROTOBUF)).SerializeToString()
        except CollectorError as error:
            self._intake.count_refusal(error.status)
            await context.abort(_CODES[error.grpc_code], str(error), _retry_metadata(error))
        return reply

    async def _read(self, context: Any) -> AsyncIterator[bytes]:
        try:
            async with asyncio.timeout(WRITE_SECONDS), self._reading:
                message = await context.read()
        except TimeoutError:
            raise Unavailable("the collector is busy") from None
        if isinstance(message, bytes):
            yield message


def _retry_metadata(error: CollectorError) -> tuple[tuple[str, bytes], ...]:
    if not isinstance(error, Unavailable):
        return ()
    retry, status = RetryInfo(retry_delay={"seconds": RETRY_SECONDS}), Status(code=error.grpc_code, message=str(error))
    status.details.add().Pack(retry)
    # The specification asks for the first. Python's exporter reads the second.
    return ("grpc-status-details-bin", status.SerializeToString()), (
        "google.rpc.retryinfo-bin",
        retry.SerializeToString(),
    )
