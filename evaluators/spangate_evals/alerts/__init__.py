"""Alerts: rules that watch production, the record of what fired, and its delivery."""

from spangate_evals.alerts.settings import AlertSettings
from spangate_evals.alerts.watcher import Watcher

__all__ = ["AlertSettings", "Watcher"]
