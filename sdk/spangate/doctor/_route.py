"""The way to the collector: what answers at the URL, and whether it takes spans with this token."""

import socket
import ssl
import urllib.request
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from spangate._delivery.connection import Connection, Unreachable
from spangate._delivery.otlp import compress
from spangate._settings import DEFAULT_URL, Settings
from spangate.client import Client, ClientError
from spangate.doctor._check import Check

_SECONDS = 5
_HTTP_PORT = f"The SDK speaks OTLP over HTTP. Give SPANGATE_URL that port, as in {DEFAULT_URL}."
_USUAL_OWNERS = {7317: "spangate's gRPC", 4317: "other collectors' gRPC", 4318: "other collectors"}
# RFC 9113: a client's preface and empty settings, to which a server must answer with a frame of type 4.
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])


class Route(NamedTuple):
    checks: list[Check]
    is_reached: bool = True
    is_collector: bool = False
    """It is spangate's, so what has arrived can be asked."""


def check_route(settings: Settings) -> Route:
    url = settings.url
    try:
        with Client(url, settings.token, timeout=_SECONDS) as client:
            if _is_collector(client):
                answers = Check("collector", "ok", f"A spangate collector answers at {url}.")
                return Route([answers, _check_token(client, settings)], is_collector=True)
    except ValueError as error:
        return Route([Check("collector", "problem", f"{error}.", "Correct SPANGATE_URL.")])
    except ClientError as error:
        if error.status is None:
            return Route([_unreachable(url, error)], is_reached=False)
        if error.status in (403, 502, 503, 504):
            return Route([Check("collector", "problem", f"{error}.", _refusal_fix(error.status))])
    return Route([_stranger(settings)])


def check_proxy(url: str, *, is_reached: bool) -> Iterator[Check]:
    parts = urlsplit(url)
    kind = next((kind for kind in (parts.scheme, "all") if kind in urllib.request.getproxies_environment()), None)
    if kind and not urllib.request.proxy_bypass(parts.netloc):
        found = f"{kind.upper()}_PROXY is set, and the SDK never uses a proxy."
        if is_reached:
            yield Check("proxy", "ok", f"{found} Other senders do, unless NO_PROXY names {parts.hostname}.")
        else:
            yield Check("proxy", "warning", found, f"This machine needs a direct route to {parts.netloc}.")


def _is_collector(client: Client) -> bool:
    """Many servers have a `/healthz`, but no other answers our API as we do."""
    client.request("GET", "/healthz")
    try:
        client.status()
    except ClientError as error:
        if error.status is None:
            raise
        return error.status in (401, 403)
    return True


def _refusal_fix(status: int) -> str:
    if status == 403:
        return "Name it as 127.0.0.1, or give it tokens."
    return "See the collector's own output, and that of any proxy in front of it."


def _check_token(client: Client, settings: Settings) -> Check:
    """Its role is told by reading, since the collector would count a refused batch against the agent."""
    fix = "Set SPANGATE_TOKEN to one of the collector's SPANGATE_INGEST_TOKENS."
    reading = _status_of(client, "/api/status")
    if reading == 401:
        found = "does not know SPANGATE_TOKEN" if settings.token else "needs a token, and SPANGATE_TOKEN is not set"
        return Check("token", "problem", f"The collector {found}.", fix)
    if reading == 200 and _status_of(client, "/api/backup") == 403:
        return Check("token", "problem", "SPANGATE_TOKEN is for reading, and cannot send spans.", fix)
    if (refusal := _send_nothing(settings)) is not None:
        fix = "See that any proxy in front of the collector passes on POST /v1/traces."
        return Check("token", "problem", f"The collector does not take spans: {refusal}.", fix)
    return Check("token", "ok", f"It takes spans with {'this' if settings.token else 'no'} token.")


def _status_of(client: Client, path: str) -> int | None:
    try:
        return client.request("GET", path).status_code
    except ClientError as error:
        return error.status


def _send_nothing(settings: Settings) -> str | None:
    """Why an empty batch was not taken, on the SDK's own connection."""
    connection = Connection(settings.url, settings.token)
    try:
        return connection.post(compress([], 0, "traces")).reason or None
    except Unreachable as error:
        return str(error)
    finally:
        connection.close()


def _stranger(settings: Settings) -> Check:
    url, parts = settings.url, urlsplit(settings.url)
    root = f"{parts.scheme}://{parts.netloc}"
    if parts.path:
        with Client(root, settings.token, timeout=_SECONDS) as client:
            if _status_of(client, "/healthz") == 200 and _status_of(client, "/api/status") in (200, 401, 403):
                return Check("collector", "problem", f"The collector is not at {url}.", f"Set SPANGATE_URL={root}")
    fix = f"Set SPANGATE_URL to the address that `spangate serve` prints, such as {DEFAULT_URL}."
    if (refusal := _send_nothing(settings)) is not None:
        return Check("collector", "problem", f"What answers at {url} is not a spangate collector ({refusal}).", fix)
    return Check("collector", "warning", f"{url} takes spans, but does not answer as a spangate collector.", fix)


def _unreachable(url: str, error: ClientError) -> Check:
    parts = urlsplit(url)
    cause: BaseException = error
    while (deeper := cause.__cause__ or cause.__context__) and not isinstance(cause, OSError):
        cause = deeper
    found = f"{url} cannot be reached: {cause or type(cause).__name__}."
    if isinstance(cause, socket.gaierror):
        found, fix = f"The name {parts.hostname} is not known here.", "Correct SPANGATE_URL."
    elif isinstance(cause, ssl.SSLCertVerificationError):
        fix = "Renew the certificate, or set SSL_CERT_FILE to that of the authority which signed it."
    elif isinstance(cause, ssl.SSLError):
        found, fix = f"{parts.netloc} does not speak TLS.", "The collector has none of its own, so try http://."
    elif isinstance(cause, ConnectionRefusedError):
        found, fix = f"Nothing listens at {parts.netloc}.", _refused_fix(parts.port)
    elif _speaks_http2(parts.hostname or "", parts.port or 80):
        found, fix = f"{parts.netloc} is a gRPC port.", _HTTP_PORT
    else:
        fix = "Check the address and any firewall. A port that speaks TLS needs https://."
    return Check("collector", "problem", found, fix)


def _refused_fix(port: int | None) -> str:
    if port is None or port in _USUAL_OWNERS:
        return f"{f'That port is for {_USUAL_OWNERS[port]}' if port else 'The URL names no port'}. {_HTTP_PORT}"
    return (
        "Start `spangate serve`, or set SPANGATE_URL to where it runs. "
        "From a container or another machine, it needs --host 0.0.0.0 and tokens."
    )


def _speaks_http2(host: str, port: int) -> bool:
    try:
        with socket.create_connection((host, port), timeout=1) as connection:
            connection.sendall(_HTTP2_PREFACE)
            return connection.recv(9)[3:4] == b"\x04"
    except OSError:
        return False
