"""The simulated model's HTTP server, on loopback."""

import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from spangate_example.simulated.cache import PrefixCache
from spangate_example.simulated.formats import anthropic_events, anthropic_message, chat_completion
from spangate_example.simulated.script import is_small


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def simulated_model() -> Iterator[str]:
    """Serves until the block ends, and gives the address."""
    cache = PrefixCache()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = (anthropic_message if self.path.startswith("/v1/messages") else chat_completion)(request, cache)
            time.sleep(random.uniform(0.04, 0.12) / (3 if is_small(request["model"]) else 1))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
            self.end_headers()
            if not request.get("stream"):
                self.wfile.write(json.dumps(reply).encode())
                return
            for event in anthropic_events(reply):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
                time.sleep(0.004)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
