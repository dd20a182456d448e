"""The simulated model's HTTP server, on loopback."""

import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from spangate_example.simulated.cache import PrefixCache
from spangate_example.simulated.formats import anthropic_events, chat_completion


@contextmanager
def simulated_model() -> Iterator[str]:
    """Serves until the block ends, and gives the address."""
    cache = PrefixCache()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            is_anthropic = self.path.startswith("/v1/messages")
            time.sleep(random.uniform(0.04, 0.12))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream" if is_anthropic else "application/json")
            self.end_headers()
            if not is_anthropic:
                self.wfile.write(json.dumps(chat_completion(request, cache)).encode())
                return
            for event in anthropic_events(request, cache):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
                time.sleep(0.004)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
