"""A model on loopback, in both providers' wire formats. By default it repeats the last message."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import providers


def reply_of(path, model, text):
    if path.endswith("/messages"):
        said = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}]}
        return {
            "id": "m",
            "model": model,
            **said,
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 15},
        }
    if path.endswith("/responses"):
        return providers.response(text, model=model)
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return {"id": "c", "model": model, "choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 15}}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, address):
        pass  # A client that timed out has gone.


class ModelServer:
    """`answer` gets a request's body. It gives text, a whole reply, a stream's pieces, an HTTP status alone or with
    its message, or None for the default."""

    def __init__(self, answer=None):
        self.answer, self.requests, self.headers = answer or (lambda body: None), [], []
        self.paths = []
        model = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.requests.append(body)
                model.paths.append(self.path)
                model.headers.append({name.lower(): value for name, value in self.headers.items()})
                reply, status = model.answer(body) or body["messages"][-1]["content"], 200
                if isinstance(reply, int):
                    reply, status = {"error": {"message": "no"}}, reply
                elif isinstance(reply, tuple):
                    reply, status = {"error": {"message": reply[1]}}, reply[0]
                elif isinstance(reply, str):
                    reply = reply_of(self.path, body["model"], reply)
                is_stream = isinstance(reply, list)
                data = b"".join(reply) if is_stream else json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.send_header("x-should-retry", "false")
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *arguments):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._server.shutdown()
        self._server.server_close()
