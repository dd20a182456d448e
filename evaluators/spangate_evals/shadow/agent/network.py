"""Sockets, new or already open, and the providers' clients, whose model calls may use them."""

import _socket
import functools
import re
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import wrapt

from spangate.interception import is_model_call
from spangate.jsontext import loads
from spangate_evals.shadow.agent import frames
from spangate_evals.shadow.agent.guard import HOSTED, NETWORK, PASS, Guard, passing
from spangate_evals.shadow.agent.patching import patch
from spangate_evals.shadow.hosted import acting_parts

_ONLY_ASKS = re.compile(r"get .*|post .*/(?:count_tokens|input_tokens|moderations)(?:\?.*)?")
_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname")
_OWN_NAMES = (None, "", "localhost", socket.gethostname())


class Network:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def install(self) -> None:
        sys.addaudithook(self._audit)
        # Sending raises no event, and a pool keeps the connections that a read-only tool opened.
        for owner, names in ((_socket.socket, ("send", "sendall")), (ssl.SSLSocket, ("send", "write"))):
            for name in names:
                patch(owner, name, self._send)
        patch(_socket.socket, "listen", self._guard.checking(NETWORK, "listen"))
        for package in ("anthropic", "openai"):
            wrapt.register_post_import_hook(functools.partial(self._hook, package), f"{package}._base_client")

    def _audit(self, event: str, args: Any) -> None:
        if event in _SENDS:
            self._reach(args[1] or _peer(args[0]))
        elif event in _LOOK_UPS and args[0] not in _OWN_NAMES:
            self._reach((args[0], args[1] if len(args) > 1 else None))
        elif event == "socket.bind" and not isinstance(args[1], tuple):
            self._guard.check(NETWORK, f"listen at {args[1]}")

    def _send(self, send: Callable[..., Any], sender: socket.socket, args: Any, kwargs: Any) -> Any:
        # A pair with no address is within this process: it is how one thread wakes an event loop in another.
        if peer := _peer(sender):
            self._reach(peer, is_open=True)
        return send(*args, **kwargs)

    def _reach(self, address: Any, *, is_open: bool = False) -> None:
        host, port = address[:2] if isinstance(address, tuple) else (address, None)
        host = host.decode(errors="replace") if isinstance(host, bytes) else host
        given = PASS.get()
        # A client may need a proxy or a cloud's credentials. The candidate's own hooks get only the model's server.
        if given and given.is_open and (given.server is None or _is_client_alone() or _is_at(given.server, host, port)):
            return
        self._guard.check(NETWORK, f"{host}:{port}" if port else str(host), spoils=is_open)

    def _hook(self, package: str, module: Any) -> None:
        def request(send: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
            with self._leave(package, client, args[1] if len(args) > 1 else kwargs["options"]):
                return send(*args, **kwargs)

        async def async_request(send: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
            with self._leave(package, client, args[1] if len(args) > 1 else kwargs["options"]):
                return await send(*args, **kwargs)

        def build(make: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
            # Middleware may have added a tool since the call began.
            body = getattr(made := make(*args, **kwargs), "_content", b"")
            if PASS.get() and body.startswith(b"{"):
                self._refuse_hosted(loads(body))
            return made

        patch(module.SyncAPIClient, "request", request)
        patch(module.AsyncAPIClient, "request", async_request)
        patch(module.BaseClient, "_build_request", build)

    def _leave(self, package: str, client: Any, options: Any) -> AbstractContextManager[None]:
        asked = f"{options.method.lower()} {options.url}"
        if is_model_call(package, options.method, options.url):
            self._refuse_hosted({**(options.json_data or {}), **(options.extra_json or {})})
        elif not _ONLY_ASKS.fullmatch(asked):
            self._guard.check(NETWORK, f"{package}: {asked}, which is no model call")
            return nullcontext()
        url = client.base_url
        return passing((url.host, url.port or (443 if url.scheme == "https" else 80)))

    def _refuse_hosted(self, request: Any) -> None:
        # A thread that this run began holds only what has passed here. Anthropic's tool runner makes one by default.
        previous = request["thread"].get("previous_message_id") if isinstance(request.get("thread"), dict) else None
        if previous and self._guard.recording.has_reply(previous):
            request = {**request, "thread": None}
        if parts := acting_parts(request):
            self._guard.block(HOSTED, ", ".join(parts))


def _peer(sender: socket.socket) -> Any:
    with suppress(OSError):
        return sender.getpeername()
    return None


def _is_client_alone() -> bool:
    """Whether none of the candidate's code lies between the model call and here."""
    for frame in frames.stack():
        if frame.f_globals is globals() and frame.f_code.co_name in ("request", "async_request"):
            break
        if frames.is_candidates(frame):
            return False
    return True


def _is_at(server: tuple[str, int], host: object, port: object) -> bool:
    if str(port) != str(server[1]):
        return False
    if host == server[0]:
        return True
    with suppress(OSError), passing():
        return host in {found[4][0] for found in socket.getaddrinfo(*server)}
    return False
