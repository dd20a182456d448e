"""An OTLP endpoint that keeps what crosses the wire, and can be made to misbehave."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spangate_collector.ingest.compression import inflate
from spangate_collector.ingest.values import attributes_of


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes


class WireSpan(NamedTuple):
    proto: object
    attributes: dict
    resource: dict


class Sink:
    def __init__(self):
        self.accepted, self.refused = [], []
        self.answer = lambda request: (200, {}, b"")
        self.running = threading.Event()
        self.running.set()
        sink = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                request = Received(self.path, dict(self.headers), inflate(body, self.headers["Content-Encoding"] or ""))
                if not sink.running.is_set():
                    sink.running.wait()
                    return
                status, headers, reply = sink.answer(request)
                (sink.accepted if status == 200 else sink.refused).append(request)
                self.send_response(status)
                for name, value in {"Content-Length": len(reply), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(reply)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def answer_with(self, status, headers=None, body=b""):
        self.answer = lambda request: (status, headers or {}, body)

    @property
    def wire(self):
        return b"".join(request.body + repr(request.headers).encode() for request in self.accepted + self.refused)

    @property
    def spans(self):
        return [
            WireSpan(span, attributes_of(span.attributes), attributes_of(resource.resource.attributes))
            for request in self.accepted
            for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    @property
    def names(self):
        return sorted(span.proto.name for span in self.spans)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.running.set()
        self._server.shutdown()
        self._server.server_close()
