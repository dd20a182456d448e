"""OTLP over HTTP. A 200 means that the records are on disk."""

from fastapi import APIRouter, Request, Response
from google.rpc.status_pb2 import Status
from starlette.requests import ClientDisconnect

from spangate_collector.errors import BadInput, CollectorError, TooLarge, Unsupported
from spangate_collector.ingest import otlp
from spangate_collector.ingest.compression import MAX_REQUEST_BYTES, TOO_LARGE
from spangate_collector.ingest.intake import RETRY_SECONDS, Intake
from spangate_collector.ingest.otlp import Signal

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(RETRY_SECONDS)}}


def otlp_routes(intake: Intake) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["OTLP"])

    @router.post("/traces")
    async def export_traces(request: Request) -> Response:
        """Takes an `ExportTraceServiceRequest` as protobuf or JSON, plain or with gzip, deflate or zstd."""
        return await _receive(intake, otlp.TRACES, request)

    @router.post("/logs")
    async def export_logs(request: Request) -> Response:
        """Takes an `ExportLogsServiceRequest`. GenAI content and evaluation events join their spans."""
        return await _receive(intake, otlp.LOGS, request)

    # Never a redirect, which the stock exporter takes for success.
    @router.api_route(
        "/{path:path}", methods=["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False
    )
    async def anything_else(request: Request, path: str) -> Response:
        signal = next((signal for signal in otlp.SIGNALS if signal.name == path.strip("/")), None)
        if signal is not None and request.method == "POST":
            return await _receive(intake, signal, request)
        error = CollectorError("OTLP is sent by POST to /v1/traces or /v1/logs")
        error.status, error.grpc_code = (405 if signal else 404), 12
        intake.count_refusal(error.status)
        return refusal(error, request)

    return router


def refusal(error: CollectorError, request: Request) -> Response:
    media_type = otlp.JSON if _media_type(request) == otlp.JSON else otlp.PROTOBUF
    body = otlp.encode(Status(code=error.grpc_code, message=str(error)), media_type)
    return Response(body, error.status, _HEADERS.get(error.status), media_type)


async def _receive(intake: Intake, signal: Signal, request: Request) -> Response:
    media_type = _media_type(request)
    try:
        if media_type not in (otlp.PROTOBUF, otlp.JSON):
            raise Unsupported(f"Content-Type must be {otlp.PROTOBUF} or {otlp.JSON}")
        if int(request.headers.get("content-length") or 0) > MAX_REQUEST_BYTES:
            raise TooLarge(TOO_LARGE)
        try:
            reply = await intake.accept(
                signal, request.stream(), media_type, request.headers.get("content-encoding", "")
            )
        except ClientDisconnect:
            raise BadInput("the request was cut short") from None
    except CollectorError as error:
        intake.count_refusal(error.status)
        return refusal(error, request)
    return Response(otlp.encode(reply, media_type), media_type=media_type)


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()
