"""What can go wrong before a span leaves: the variables, the providers' packages and the spool."""

import difflib
import importlib
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from spangate._delivery.spool import Spool
from spangate._delivery.tally import Stats
from spangate._settings import DEFAULT_URL, Settings, flag, variable
from spangate._setup import install_hooks
from spangate.doctor._check import Check

_PREFIX = "SPANGATE_"
_SETTINGS = ("URL", "TOKEN", "SERVICE", "RELEASE", "CAPTURE_CONTENT", "SPOOL_DIR", "DISABLED")
_OTHER_TOOLS_WORDS = {"ENDPOINT": "URL", "HOST": "URL", "BASE_URL": "URL", "URI": "URL", "API_KEY": "TOKEN"}
_PROVIDERS = ("anthropic", "openai")


def check_variables() -> Iterator[Check]:
    try:
        if flag("SPANGATE_DISABLED", default=False):
            yield Check("settings", "problem", "SPANGATE_DISABLED turns tracing off.", "Unset it.")
    except ValueError as error:
        yield Check("settings", "problem", f"Tracing stays off: {error}.", "Unset it.")
    meant = {name: _meant(name.removeprefix(_PREFIX)) for name in sorted(os.environ) if name.startswith(_PREFIX)}
    for name, setting in (meant | {"OTEL_EXPORTER_OTLP_ENDPOINT": "URL", "OTEL_SERVICE_NAME": "SERVICE"}).items():
        if setting and variable(name) and not variable(_PREFIX + setting):
            yield Check("settings", "warning", f"{name} is set, and the SDK does not read it.", _set(setting))


def _meant(word: str) -> str | None:
    return _OTHER_TOOLS_WORDS.get(word) or next(iter(difflib.get_close_matches(word, _SETTINGS, 1, 0.7)), None)


def _set(setting: str) -> str:
    return f"If it is meant for spangate, set {_PREFIX}{setting}."


def check_providers() -> Iterator[Check]:
    install_hooks()
    if not (installed := list(filter(importlib.util.find_spec, _PROVIDERS))):
        yield Check(
            "provider",
            "warning",
            f"Neither anthropic nor openai is installed for {sys.executable}, so no model call is traced here.",
            "Install spangate in the agent's own environment, and run this there.",
        )
    yield from map(_check_provider, installed)


def _check_provider(package: str) -> Check:
    try:
        module = importlib.import_module(package)
    except Exception as error:
        return Check("provider", "problem", f"{package} cannot be imported: {error!r}.", "Install it again.")
    named = f"{package} {getattr(module, '__version__', 'of no known version')}"
    client = getattr(sys.modules.get(f"{package}._base_client"), "SyncAPIClient", None)
    if hasattr(getattr(client, "request", None), "__wrapped__"):
        return Check("provider", "ok", f"Calls through {named} are traced.")
    return Check(
        "provider",
        "problem",
        f"{named}, at {module.__file__}, lacks the methods that spangate hooks, so its calls are not traced.",
        f"Upgrade {package}, or spangate if {package} is the newer.",
    )


def check_spool(settings: Settings) -> Iterator[Check]:
    spool = Spool(settings.spool_dir, settings.url, Stats())
    if (refusal := _write_error(spool.folder)) is not None:
        yield Check(
            "spool",
            "warning",
            f"{spool.folder} cannot be written ({refusal}), so spans are lost while the collector is away.",
            "Set SPANGATE_SPOOL_DIR to a folder that this user can write.",
        )
    if waiting := spool.waiting():
        yield Check(
            "spool",
            "problem",
            f"Batches that have not been delivered: {len(waiting):,}, in {spool.folder}.",
            "Once the collector takes them, any traced program sends them, such as: "
            'python -c "import spangate.auto; spangate.flush(60)"',
        )
    elif refusal is None:
        yield Check("spool", "ok", "Nothing waits to be sent.")
    default = Spool(settings.spool_dir, DEFAULT_URL, Stats()).folder
    for folder in _other_backlogs(spool):
        yield Check(
            "spool",
            "warning",
            f"Spans wait for {DEFAULT_URL if folder == default else 'another URL'}, in {folder}.",
            f"If they are your agent's, it runs without SPANGATE_URL={settings.url}. Deleting the folder drops them.",
        )


def _write_error(folder: Path) -> str | None:
    try:
        nearest = next(one for one in (folder, *folder.parents) if one.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"spangate")
    except OSError as error:
        return error.strerror or str(error)
    return None


def _other_backlogs(spool: Spool) -> list[Path]:
    """The three that were written last."""
    with suppress(OSError):
        folders = {batch.parent for batch in spool.folder.parent.glob("*/*.zst")} - {spool.folder}
        return sorted(folders, key=lambda folder: -folder.stat().st_mtime)[:3]
    return []
