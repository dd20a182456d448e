"""The SDK's settings: arguments first, then `SPANGATE_*` variables. No `OTEL_*` variable is ever read."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from spangate._identity import default_release, default_service

DEFAULT_URL = "http://127.0.0.1:7318"

Redactor = Callable[[str], str] | re.Pattern[str] | str
"""A function from text to safe text, or a regular expression whose matches are removed."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    url: str
    token: str | None = field(repr=False)
    service: str
    release: str | None
    capture_content: bool
    redactors: tuple[Callable[[str], str] | re.Pattern[str], ...]
    spool_dir: Path


def resolve(
    *,
    url: str | None = None,
    token: str | None = None,
    service: str | None = None,
    release: str | None = None,
    capture_content: bool | None = None,
    redact: Redactor | Iterable[Redactor] | None = None,
    spool_dir: str | Path | None = None,
) -> Settings:
    if capture_content is None:
        capture_content = flag("SPANGATE_CAPTURE_CONTENT", default=True)
    elif not isinstance(capture_content, bool):
        # The string "false" is truthy, and would turn content on.
        raise ValueError(f"capture_content must be True or False, not {capture_content!r}")
    spool_dir = spool_dir or variable("SPANGATE_SPOOL_DIR") or platformdirs.user_state_path("spangate") / "spool"
    return Settings(
        url=resolve_url(url),
        token=resolve_token(token),
        service=str(service or variable("SPANGATE_SERVICE") or default_service()),
        release=str(release or variable("SPANGATE_RELEASE") or default_release() or "") or None,
        capture_content=capture_content,
        redactors=_redactors(redact),
        spool_dir=Path(os.path.expanduser(spool_dir)).absolute(),  # noqa: PTH111 - Path's raises with no home folder
    )


def resolve_url(url: str | None) -> str:
    url = (url or variable("SPANGATE_URL") or DEFAULT_URL).strip()
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("the collector's URL takes no password or query; give the token in SPANGATE_TOKEN")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"the collector's URL should look like {DEFAULT_URL}, not {url!r}")
    return url.rstrip("/").removesuffix("/v1/traces")


def resolve_token(token: str | None) -> str | None:
    token = (token or "").strip() or variable("SPANGATE_TOKEN")
    if token and not (token.isascii() and token.isprintable()):
        raise ValueError("the token may hold only printable ASCII characters")
    return token


def flag(name: str, *, default: bool) -> bool:
    value = variable(name)
    if value is None:
        return default
    if value.lower() in ("1", "true", "yes", "on"):
        return True
    if value.lower() in ("0", "false", "no", "off"):
        return False
    raise ValueError(f"{name} must be true or false, not {value!r}")


def variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _redactors(redact: Redactor | Iterable[Redactor] | None) -> tuple[Callable[[str], str] | re.Pattern[str], ...]:
    if redact is None:
        return ()
    if isinstance(redact, str):
        try:
            return (re.compile(redact),)
        except re.error as error:
            raise ValueError(f"redact: {redact!r} is not a regular expression: {error}") from None
    if callable(redact) or isinstance(redact, re.Pattern):
        return (redact,)
    if isinstance(redact, Iterable):
        return tuple(redactor for item in redact for redactor in _redactors(item))
    raise ValueError(f"redact takes a function, a regular expression or a list of them, not {redact!r}")
