"""The alerts that are firing or have something left to deliver. Every change is on disk before it is acted on."""

import logging
import secrets
import threading
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from spangate.models import Alert, AlertQuery, AlertState, Delivery, Finding
from spangate_evals.alerts.feed import Feed

DELIVERY_PERIOD = timedelta(days=1)

_REFRESH = timedelta(seconds=30)
_EVERY = 100_000
# How a break began is known only while its first calls are remembered.
_ORIGIN = {"since", "release", "stamps"}

_logger = logging.getLogger("spangate_alerts")


class Ledger:
    def __init__(self, feed: Feed, webhook_ids: Sequence[str]) -> None:
        self._feed, self._webhook_ids = feed, webhook_ids
        self._lock = threading.Lock()
        self._saved_at: dict[str, datetime] = {}
        self._waiting: dict[str, Finding] = {}
        self._alerts: dict[str, Alert] = {}
        self._load()

    def refresh(self) -> None:
        """Take in what a restore, or another collector that thought it led, has written."""
        with self._lock:
            if datetime.now(UTC) - self._loaded_at > _REFRESH:
                self._load()

    def firing(self) -> dict[str, Alert]:
        """By key."""
        with self._lock:
            return self._firing()

    def undelivered(self) -> list[Alert]:
        with self._lock:
            return sorted((one for one in self._alerts.values() if one.undelivered), key=lambda one: one.fired_at)

    def record(self, states: Mapping[str, Finding | None]) -> None:
        """Fire, update or, for None, resolve the alert with each key."""
        now = datetime.now(UTC)
        with self._lock:
            firing = self._firing()
            if any(finding and key not in firing for key, finding in states.items()):
                self._load()
                firing = self._firing()
            changed: list[Alert] = []
            updated: list[Alert] = []
            # Figures that came too soon after the last are written later, even if no more come.
            for key, finding in (self._waiting | dict(states)).items():
                alert = firing.get(key)
                if alert is None and finding:
                    new = Alert(id=secrets.token_hex(8), key=key, state="firing", fired_at=now, **dict(finding))
                    changed.append(self._announced(new, "firing"))
                elif alert and finding is None:
                    changed.append(self._announced(alert.model_copy(update={"resolved_at": now}), "resolved"))
                elif alert and finding:
                    is_same = finding.cause == alert.cause
                    if (
                        is_same
                        and finding.subject == alert.subject
                        and now - self._saved_at.get(alert.id, alert.fired_at) < _REFRESH
                    ):
                        self._waiting[key] = finding
                    else:
                        figures = {name: value for name, value in finding if not (is_same and name in _ORIGIN)}
                        updated.append(alert.model_copy(update=figures))
            self._save([*changed, *updated], now)
        for alert in changed:
            _logger.warning("alert %s: %s in %r: %r", alert.state, alert.kind, alert.service, alert.summary)

    def settle(self, alert_id: str, delivery: Delivery, error: str | None) -> None:
        """Note how an attempt went. With no error, the delivery is done."""
        with self._lock:
            if (alert := self._alerts.get(alert_id)) is None:
                return
            same = [(one.webhook, one.state) == (delivery.webhook, delivery.state) for one in alert.undelivered]
            left = [
                one.model_copy(update={"error": error}) if is_it else one
                for one, is_it in zip(alert.undelivered, same, strict=True)
                if error or not is_it
            ]
            if left != alert.undelivered:
                self._save([alert.model_copy(update={"undelivered": left})], None)

    def _load(self) -> None:
        self._loaded_at = now = datetime.now(UTC)
        recent = self._feed.alerts(AlertQuery(since=now - DELIVERY_PERIOD, diffs=False, limit=_EVERY))
        self._alerts = {alert.id: alert for alert in recent if alert.state == "firing" or alert.undelivered}
        # They come newest first, so of two that fire for one thing, the older stays.
        kept = {alert.id for alert in self._firing().values()}
        twins = [alert for alert in recent if alert.state == "firing" and alert.id not in kept]
        ended = {"state": "resolved", "resolved_at": now, "undelivered": []}
        self._save([alert.model_copy(update=ended) for alert in twins], None)

    def _firing(self) -> dict[str, Alert]:
        return {alert.key: alert for alert in self._alerts.values() if alert.state == "firing"}

    def _announced(self, alert: Alert, state: AlertState) -> Alert:
        deliveries = [Delivery(webhook=webhook, state=state) for webhook in self._webhook_ids]
        return alert.model_copy(update={"state": state, "undelivered": [*alert.undelivered, *deliveries]})

    def _save(self, alerts: list[Alert], now: datetime | None) -> None:
        if alerts:
            self._feed.save(alerts)
        for alert in alerts:
            self._alerts[alert.id] = alert
            if now:
                self._saved_at[alert.id] = now
                self._waiting.pop(alert.key, None)
            if alert.state == "resolved" and not alert.undelivered:
                del self._alerts[alert.id]
                self._saved_at.pop(alert.id, None)
