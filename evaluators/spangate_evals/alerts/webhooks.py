"""Telling one webhook about alerts, in order, until it has accepted each. A message has a link, and no prompt text."""

import html
import logging
import time
from datetime import UTC, datetime
from typing import Any

import httpx2

from spangate.models import Alert, AlertState
from spangate_evals.alerts.ledger import DELIVERY_PERIOD, Ledger
from spangate_evals.alerts.settings import Webhook

_TIMEOUT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 300
_PRIVATE = {"diff", "comparison", "undelivered", "key"}
# For these, the fault is in the one message, and need not hold up the others.
_REJECTIONS = (400, 413, 422)

_logger = logging.getLogger("spangate_alerts")


class Courier:
    def __init__(self, webhook: Webhook, pages: str) -> None:
        self._webhook, self._id, self._pages = webhook, webhook.id, pages.rstrip("/")
        self._url = webhook.url.get_secret_value()
        self._pause, self._due = 0.0, 0.0

    def deliver(self, ledger: Ledger) -> None:
        waiting = [
            (alert, one) for alert in ledger.undelivered() for one in alert.undelivered if one.webhook == self._id
        ]
        if not waiting or time.monotonic() < self._due:
            return
        failure, rejected = None, set()
        # A proxy that the environment names is for the way out, and could not reach a webhook on plain HTTP next door.
        with httpx2.Client(timeout=_TIMEOUT_SECONDS, trust_env=self._url.scheme == "https") as http:
            for alert, delivery in waiting:
                happened = alert.resolved_at if delivery.state == "resolved" and alert.resolved_at else alert.fired_at
                if alert.id in rejected or datetime.now(UTC) - happened > DELIVERY_PERIOD:
                    continue
                status, error = self._post(http, message(alert, delivery.state, self._pages, self._webhook.format))
                ledger.settle(alert.id, delivery, error)
                if error:
                    failure = error
                    rejected.add(alert.id)
                    if status not in _REJECTIONS:
                        break
        if failure and not self._pause:
            _logger.warning("an alert did not reach its webhook, and will be sent again: %s", failure)
        self._pause = min(2 * self._pause or 1, _LONGEST_PAUSE_SECONDS) if failure else 0
        self._due = time.monotonic() + self._pause

    def _post(self, http: httpx2.Client, body: dict[str, Any]) -> tuple[int | None, str | None]:
        """The status, and what went wrong. That names only the host: the rest of an address is often a secret."""
        try:
            with http.stream("POST", str(self._url), json=body) as reply:
                return reply.status_code, None if reply.is_success else f"{self._url.host} answered {reply.status_code}"
        except httpx2.HTTPError as error:
            return None, f"{self._url.host} could not be reached ({type(error).__name__})"


def message(alert: Alert, state: AlertState, pages: str, format: str) -> dict[str, Any]:
    """`text` is in Slack's markup either way, so that a Slack address works without a `format`."""
    link = f"{pages}/alerts/{alert.id}"
    where = " > ".join(filter(None, (alert.service, alert.subject)))
    lines = [f"{state.capitalize()}: {alert.kind.replace('_', ' ')} in {where}", alert.summary]
    if state == "firing":
        lines += [f"It began in release {alert.release}."] if alert.release else []
        lines += [f"About ${alert.usd_per_day:,.2f} a day can be recovered."] if alert.usd_per_day else []
        lines += [f"Fix: {alert.fix}"] if alert.fix else []
    # Names come from whoever sends spans. Escaped, they can neither mention a channel nor disguise a link.
    words = "\n".join(html.escape(" ".join(line[:1000].split()), quote=False).replace("@", "@\u200b") for line in lines)
    text = {"text": f"{words}\n{link}"}
    if format == "slack":
        return text
    fields = alert.model_dump(mode="json", exclude=_PRIVATE) | {"state": state, "link": link}
    return text | fields | ({"resolved_at": None} if state == "firing" else {})
