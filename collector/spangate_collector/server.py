"""Listening for HTTP and gRPC."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable
from typing import NamedTuple

import uvicorn

from spangate_collector.access import Access
from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.errors import CannotStart
from spangate_collector.web.guard import is_loopback
from spangate_collector.web.otlp_grpc import GrpcReceiver

_STOP_SECONDS = 10


class Addresses(NamedTuple):
    url: str
    grpc: str | None


def check_exposure(host: str, config: Config) -> None:
    if not is_loopback(host) and Access(config).is_open:
        raise CannotStart(
            f"anyone who can reach {host or 'this machine'} could read every prompt, so it needs tokens. "
            "Make them with `spangate token`, and set "
            "SPANGATE_INGEST_TOKENS, SPANGATE_READ_TOKENS and SPANGATE_ADMIN_TOKENS."
        )


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free port."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise CannotStart(
            f"cannot listen on {host}:{port}: {error.strerror}. Choose another port with --port."
        ) from None
    # Nagle's algorithm would hold each reply's body for 40 ms. Accepted sockets inherit this.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_free(host: str, port: int) -> bool:
    try:
        listen(host, port).close()
    except CannotStart:
        return False
    return True


def link_to(listener: socket.socket) -> str:
    """The address for links to the pages. For one that stands for every interface, the host's name."""
    host, port = listener.getsockname()[:2]
    return f"http://{socket.gethostname() if host in ('0.0.0.0', '::') else _bracketed(host)}:{port}"


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def serve(
    collector: Collector, listener: socket.socket, grpc_port: int | None, on_ready: Callable[[Addresses], None]
) -> None:
    """Serve until Ctrl-C or SIGTERM, then finish the requests in hand and return."""
    config = uvicorn.Config(
        collector.app,
        log_level="warning",
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    http = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped, and the store has yet to be closed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, http.handle_exit)
    host, port = listener.getsockname()[:2]
    host = _bracketed(host)

    async def run() -> None:
        grpc = None if grpc_port is None else GrpcReceiver(collector.intake, collector.access, f"{host}:{grpc_port}")
        if grpc:
            await grpc.server.start()
        on_ready(Addresses(f"http://{host}:{port}", f"{host}:{grpc.port}" if grpc else None))
        await http.serve([listener])
        if grpc:
            await grpc.server.stop(_STOP_SECONDS)

    # Or every full collection would walk all that has been imported, with each request waiting.
    gc.freeze()
    # A large report makes millions of objects that all stay alive, and at the default it spends its time collecting.
    gc.set_threshold(50_000)
    asyncio.run(run())
