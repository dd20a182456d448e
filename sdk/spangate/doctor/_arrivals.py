"""What the collector has received, and what it has lost."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from spangate._settings import Settings, variable
from spangate.client import Client, ClientError
from spangate.doctor._check import Check, State
from spangate.models import Status

_READ_TOKEN = "SPANGATE_READ_TOKEN"
_MOST_NAMES = 10
_IMPORT = "Put `import spangate.auto` at the top of the agent, and have it make a model call."
_WRONG_TOKEN = "A sender needs one of SPANGATE_INGEST_TOKENS as its bearer token."
_WRONG_PATH = "A sender must POST to /v1/traces."
_REFUSALS = {
    "401": _WRONG_TOKEN,
    "403": _WRONG_TOKEN,
    "404": _WRONG_PATH,
    "405": _WRONG_PATH,
    "413": "A sender's batches are too large; make them smaller.",
    "503": "The collector was busy or its disk was full. Senders try again.",
}


def check_arrivals(settings: Settings, service: str | None) -> Iterator[Check]:
    try:
        with Client(settings.url, variable(_READ_TOKEN) or settings.token) as client:
            status = client.status()
            yield _check_traces(client, service)
    except (ClientError, ValueError) as error:
        if getattr(error, "status", None) in (401, 403):
            fix = f"Set {_READ_TOKEN} to one, and run this again."
            yield Check("traces", "skipped", "Seeing what has arrived takes a read token.", fix)
        else:
            yield Check("traces", "warning", f"What has arrived cannot be read: {error}.")
    else:
        yield from list(_check_losses(status, service)) or [Check("losses", "ok", "Nothing was rejected or dropped.")]


def _check_traces(client: Client, service: str | None) -> Check:
    newest = client.traces(service=service, source="production", limit=1).traces
    services = client.facets().services
    names = ", ".join(services[:_MOST_NAMES]) + " and more" * (len(services) > _MOST_NAMES)
    if newest:
        age = datetime.now(UTC) - newest[0].start_time
        found = f"The newest run of {newest[0].service} started at {newest[0].start_time:%Y-%m-%d %H:%M:%S} UTC."
        if age < -timedelta(minutes=5):
            return Check("traces", "warning", f"{found} That is in the future.", "Set the sender's clock.")
        if age > timedelta(hours=1):
            return Check("traces", "warning", f"{found} None has come for an hour.", f"If it has run since: {_IMPORT}")
        return Check("traces", "ok", found + f" The services are {names}." * (not service and len(services) > 1))
    state: State = "problem" if service else "warning"
    if not services:
        return Check("traces", state, "No span has arrived yet.", _IMPORT)
    if service is None or service in services:
        return Check("traces", state, "Only suites' trials or shadows have arrived, and no production run.", _IMPORT)
    return Check(
        "traces",
        state,
        f"Nothing has arrived from {service}, but spans have from: {names}.",
        f"If the agent is one of those, set SPANGATE_SERVICE where it runs. If not: {_IMPORT}",
    )


def _check_losses(status: Status, service: str | None) -> Iterator[Check]:
    since = f"since {status.started_at:%Y-%m-%d %H:%M} UTC, from any sender"
    for reason, count in status.intake.rejected.items():
        found = f"Spans or log records rejected {since}: {count:,}, because {reason}."
        yield Check("losses", "warning", found, "Correct what that sender sends.")
    for code, count in status.intake.refused_requests.items():
        fix = _REFUSALS.get(code, "A sender's requests are not OTLP, as protobuf or JSON.")
        yield Check("losses", "warning", f"Requests refused with HTTP {code} {since}: {count:,}.", fix)
    for name, count in (status.store.sdk_dropped_spans if status.store else {}).items():
        if service in (None, name):
            found = f"Spans that the SDK has dropped in {name}: {count:,}."
            yield Check("losses", "warning", found, "That program's log, on the `spangate` logger, says why.")
