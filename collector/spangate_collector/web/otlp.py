"""The OTLP/HTTP route. A 200 means that the spans are on disk."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Request, Response
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.requests import ClientDisconnect

from spangate_collector.errors import BadInput, CollectorError, TooLarge, Unavailable, Unsupported
from spangate_collector.ingest import otlp
from spangate_collector.ingest.compression import MAX_REQUEST_BYTES, TOO_LARGE, inflate
from spangate_collector.ingest.rows import Accepted, rows_of
from spangate_collector.store.writer import Writer

MAX_PENDING_BYTES = 192 << 20
"""Of requests that are being read, decoded or written. Past it, senders are asked to come back."""

_RETRY_SECONDS = "1"
_GRPC_INVALID_ARGUMENT, _GRPC_UNAVAILABLE = 3, 14


class Receiver:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._pending_bytes = 0
        # Decoding holds the interpreter lock, so more threads would only take turns.
        self._decoder = ThreadPoolExecutor(1, "decoder")

    async def traces(self, request: Request) -> Response:
        """Takes an `ExportTraceServiceRequest` as protobuf or JSON, plain or with gzip, deflate or zstd."""
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        reply_type = otlp.JSON if media_type == otlp.JSON else otlp.PROTOBUF
        try:
            if media_type not in (otlp.PROTOBUF, otlp.JSON):
                raise Unsupported(f"Content-Type must be {otlp.PROTOBUF} or {otlp.JSON}")
            accepted = await self._store(request, media_type)
        except CollectorError as error:
            busy = isinstance(error, Unavailable)
            status = Status(code=_GRPC_UNAVAILABLE if busy else _GRPC_INVALID_ARGUMENT, message=str(error))
            headers = {"Retry-After": _RETRY_SECONDS} if busy else None
            return Response(otlp.encode(status, reply_type), error.status, headers, reply_type)
        reply = ExportTraceServiceResponse()
        if accepted.rejected:
            reply.partial_success.rejected_spans = accepted.rejected.total()
            reply.partial_success.error_message = "; ".join(accepted.rejected)
        return Response(otlp.encode(reply, reply_type), media_type=reply_type)

    async def _store(self, request: Request, media_type: str) -> Accepted:
        if int(request.headers.get("content-length") or 0) > MAX_REQUEST_BYTES:
            raise TooLarge(TOO_LARGE)
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            if self._pending_bytes + size > MAX_PENDING_BYTES:
                raise Unavailable("the collector is busy")
            held += size
            self._pending_bytes += size

        loop = asyncio.get_running_loop()

        def decode(body: bytes) -> tuple[Accepted, int]:
            if self._pending_bytes > MAX_PENDING_BYTES:
                raise Unavailable("the collector is busy")
            body = inflate(body, request.headers.get("content-encoding", ""))
            accepted = rows_of(otlp.decode(body, media_type))
            return accepted, 2048 * len(accepted.rows.spans) + sum(map(len, accepted.rows.contents.values()))

        try:
            chunks = []
            async for chunk in request.stream():
                hold(len(chunk))
                chunks.append(chunk)
                if held > MAX_REQUEST_BYTES:
                    raise TooLarge(TOO_LARGE)
            accepted, size = await loop.run_in_executor(self._decoder, decode, b"".join(chunks))
            held += size
            self._pending_bytes += size
            await asyncio.wrap_future(self._writer.write(accepted.rows))
            return accepted
        except ClientDisconnect:
            raise BadInput("the request was cut short") from None
        finally:
            self._pending_bytes -= held


def otlp_routes(writer: Writer) -> APIRouter:
    router = APIRouter(tags=["OTLP"])
    router.add_api_route("/v1/traces", Receiver(writer).traces, methods=["POST"], summary="Export traces")
    return router
