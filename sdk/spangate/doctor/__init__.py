"""Why no traces arrive. It follows a span's way from this process to the store, and sends none."""

from spangate._settings import resolve, variable
from spangate.doctor._arrivals import check_arrivals
from spangate.doctor._check import Check
from spangate.doctor._process import check_providers, check_spool, check_variables
from spangate.doctor._route import check_proxy, check_route

__all__ = ["Check", "examine"]


def examine(url: str | None = None, service: str | None = None) -> list[Check]:
    """Settings that are left out come from the environment, as they would for `import spangate.auto`."""
    service = service or variable("SPANGATE_SERVICE")
    checks = [*check_variables()]
    try:
        settings = resolve(url=url)
    except ValueError as error:
        return [*checks, Check("settings", "problem", f"Tracing stays off: {error}.", "Correct it, or unset it.")]
    content = "" if settings.capture_content else ", without their content"
    named = f"as the service {service}" if service else "under the script's name"
    route = check_route(settings)
    return [
        *checks,
        Check("settings", "ok", f"Spans go to {settings.url}{content}, {named}."),
        *check_providers(),
        *route.checks,
        *check_proxy(settings.url, is_reached=route.is_reached),
        *check_spool(settings),
        *(check_arrivals(settings, service) if route.is_collector else ()),
    ]
