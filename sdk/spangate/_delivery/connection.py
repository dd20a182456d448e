"""Posting one batch to the collector.

On the standard library's client, which follows no redirect or proxy variable, and which the application's own
OpenTelemetry instrumentation does not trace. So prompts go to `SPANGATE_URL` and nowhere else.
"""

import gzip
import http.client
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spangate._delivery.otlp import Batch, decompress
from spangate._version import __version__

_TIMEOUT_SECONDS = 15
_MAX_REPLY_BYTES = 1 << 20
_NEVER_ACCEPTABLE = (400, 413, 415)


class Unreachable(Exception):
    """The collector does not have the batch, and may take it later."""


class Receipt(NamedTuple):
    rejected: int
    reason: str


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        parts = urlsplit(url)
        self._kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self._address = parts.netloc
        self._path = quote(parts.path, safe="/%:@+,;=") + "/v1/"
        self._headers = {"Content-Type": "application/x-protobuf", "User-Agent": f"spangate/{__version__}"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._encoding = "zstd"
        self._http: http.client.HTTPConnection | None = None

    def post(self, batch: Batch) -> Receipt:
        status, reply = self._post(batch, self._encoding)
        if status in (400, 415) and self._encoding == "zstd":
            # OTLP obliges a receiver to take gzip, but not zstd.
            status, reply = self._post(batch, "gzip")
            if status < 300:
                self._encoding = "gzip"
        # A receiver need not take logs, and its spans must not wait behind them.
        if status in _NEVER_ACCEPTABLE or (batch.signal == "logs" and status in (404, 405, 501)):
            return Receipt(batch.spans, f"HTTP {status}")
        if status >= 300:
            # A wrong token or path can be put right, so these spans are kept too.
            raise Unreachable(f"HTTP {status}" + ("; check SPANGATE_TOKEN" if status in (401, 403) else ""))
        try:  # The answer to logs has the same fields.
            partial = ExportTraceServiceResponse.FromString(reply).partial_success
        except DecodeError:
            return Receipt(0, "")
        return Receipt(min(max(partial.rejected_spans, 0), batch.spans), partial.error_message)

    def close(self) -> None:
        connection, self._http = self._http, None
        if connection is not None:
            connection.close()

    def _post(self, batch: Batch, encoding: str) -> tuple[int, bytes]:
        body = batch.body if encoding == "zstd" else gzip.compress(decompress(batch), compresslevel=3)
        while True:
            was_open = self._http is not None
            try:
                self._http = connection = self._http or self._kind(self._address, timeout=_TIMEOUT_SECONDS)
                connection.request(
                    "POST", self._path + batch.signal, body, {**self._headers, "Content-Encoding": encoding}
                )
                response = connection.getresponse()
                reply = response.read(_MAX_REPLY_BYTES)
            except (OSError, http.client.HTTPException) as error:
                self.close()
                # The server may just have closed a connection that was idle.
                if not was_open or isinstance(error, TimeoutError):
                    raise Unreachable(str(error) or type(error).__name__) from error
            else:
                if not response.isclosed():
                    self.close()
                if response.status < 300 and "html" in response.getheader("Content-Type", ""):
                    raise Unreachable("it answered with a web page")
                return response.status, reply
