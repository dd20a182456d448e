"""What every request passes first: is it from another web site, and may its sender do this?"""

import ipaddress
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spangate_collector.access import Access, Role
from spangate_collector.errors import CollectorError, Forbidden, TooLarge, Unauthenticated
from spangate_collector.ingest.intake import Intake
from spangate_collector.web.otlp import refusal

SESSION_COOKIE = "spangate_session"

_MAX_FORM_BYTES = 64 << 10
_MAX_LABELS_BYTES = 32 << 20
_PUBLIC = ("/healthz", "/sign-in", "/sign-out")
_SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, access: Access, intake: Intake) -> None:
        self._app, self._access, self._intake = app, access, intake

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SAFETY_HEADERS)
            await send(message)

        app = (self._refusal(Request(scope)) if scope["type"] == "http" else None) or self._app
        await app(scope, receive, send_safely)

    def _refusal(self, request: Request) -> Response | None:
        path, headers = request.scope["path"], request.headers
        role = _role_for(request.method, path)
        try:
            self._check_site(request)
            if role is not None:
                self._check_sender(request, role)
            most = _MAX_LABELS_BYTES if path == "/api/labels" else _MAX_FORM_BYTES
            is_small = "transfer-encoding" not in headers and int(headers.get("content-length", 0)) <= most
            if not (is_small or path.startswith(("/v1/", "/api/restore/"))):
                raise TooLarge(f"this route takes at most {most >> 10:,} KiB, with a Content-Length")
        except CollectorError as error:
            if role == "ingest":
                self._intake.count_refusal(error.status)
                return refusal(error, request)
            is_page = role == "read" and not path.startswith(("/api/", "/metrics", "/openapi.json"))
            if is_page and isinstance(error, Unauthenticated):
                wanted = quote(f"{path[1:]}?{request.url.query}".removesuffix("?"), safe="")
                return RedirectResponse(f"{'../' * (path.count('/') - 1)}sign-in?next={wanted}", 303)
            challenge = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthenticated) else None
            return JSONResponse({"detail": str(error)}, error.status, challenge)
        return None

    def _check_sender(self, request: Request, role: Role) -> None:
        headers = request.headers
        rights = self._access.require(role, headers.get("authorization", ""), request.cookies.get(SESSION_COOKIE, ""))
        request.state.may_label, request.state.may_license = "label" in rights, "license" in rights
        # A browser adds the cookie by itself, so a write that rests on it must say where it came from.
        is_by_cookie = not (self._access.is_open or headers.get("authorization"))
        if is_by_cookie and role != "read" and "origin" not in headers:
            raise Forbidden("a session can write only from these pages")

    def _check_site(self, request: Request) -> None:
        """A page in the user's browser can reach loopback, so the address alone keeps nobody out."""
        headers = request.headers
        host = headers.get("host", "")
        try:
            # Another site's name can be made to resolve to this machine, but its pages still send that name.
            # With tokens any name will do, since such a page has none.
            if self._access.is_open and not is_loopback(urlsplit(f"//{host}").hostname or ""):
                raise Forbidden("without tokens, this collector answers only to localhost")
            # Behind a proxy that rewrites Host, the browser's own verdict stands in for the comparison.
            is_own = headers.get("sec-fetch-site") == "same-origin" and not self._access.is_open
            if "origin" in headers and urlsplit(headers["origin"]).netloc != host and not is_own:
                raise Forbidden("requests from other web sites are refused")
        except ValueError:
            raise Forbidden("the Host or Origin header is not valid") from None


def _role_for(method: str, path: str) -> Role | None:
    """By rule and not by route, so that a new route is closed until it is opened."""
    if path in _PUBLIC or (path.startswith("/static/") and ".." not in path):
        return None
    if path.startswith("/v1/"):
        return "ingest"
    if method in ("GET", "HEAD"):
        return "admin" if path.startswith("/api/backup") else "read"
    if path.startswith(("/label/", "/api/label/")):
        return "label"
    return "license" if path == "/api/calibrate" else "admin"
