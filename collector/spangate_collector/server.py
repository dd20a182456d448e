"""Listening for HTTP."""

import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from spangate_collector.errors import CannotStart
from spangate_collector.web.guard import is_loopback


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free port."""
    if not is_loopback(host):
        raise CannotStart(f"the collector has no sign-in, so it listens only on loopback, not on {host}")
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise CannotStart(
            f"cannot listen on {host}:{port}: {error.strerror}. Choose another port with --port."
        ) from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(app: ASGIApp, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serve until Ctrl-C or SIGTERM, then finish the requests in hand and return."""
    # Nagle's algorithm would hold each reply's body for 40 ms. Accepted sockets inherit this.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_keep_alive=75, timeout_graceful_shutdown=10
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped, and the store has yet to be closed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    on_ready()
    server.run([listener])
