"""Turning tracing on."""

import functools
from collections.abc import Iterable
from pathlib import Path

from spangate import _frameworks, _settings
from spangate._delivery import active
from spangate._log import warn_once
from spangate._providers import hooks
from spangate._settings import Redactor, Settings
from spangate._tracing import propagation

_chosen = False


def init(
    url: str | None = None,
    *,
    token: str | None = None,
    service: str | None = None,
    release: str | None = None,
    capture_content: bool | None = None,
    redact: Redactor | Iterable[Redactor] | None = None,
    spool_dir: str | Path | None = None,
) -> None:
    """Start tracing. An argument left out comes from its `SPANGATE_*` variable, or its default.

    A later call replaces the settings. `SPANGATE_DISABLED=true` makes this do nothing.

    Raises:
        ValueError: a setting is not valid.
    """
    if not _disabled():
        settings = _settings.resolve(
            url=url,
            token=token,
            service=service,
            release=release,
            capture_content=capture_content,
            redact=redact,
            spool_dir=spool_dir,
        )
        _start(settings, chosen=True)


def init_from_environment() -> None:
    """Like `init()`, but it keeps earlier settings, and a mistake in a variable does not stop the application."""
    try:
        if active.pipeline is None and not _disabled():
            _start(_settings.resolve(), chosen=False)
    except (ValueError, OSError) as error:
        warn_once("tracing is off: %s", error)


def adopt(settings: Settings) -> None:
    """Take the parent process's settings, unless this process has called `init()` itself."""
    if not _chosen:
        _start(settings, chosen=True)


def _disabled() -> bool:
    return _settings.flag("SPANGATE_DISABLED", default=False)


def _start(settings: Settings, *, chosen: bool) -> None:
    global _chosen
    _chosen = chosen
    active.start(settings)
    install_hooks()


@functools.cache
def install_hooks() -> None:
    hooks.install()
    _frameworks.install()
    propagation.install()
