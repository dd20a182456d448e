"""Finding broken prompt caches, and their causes."""

from spangate_evals.alerts.cache.site import quiet_period
from spangate_evals.alerts.cache.watch import CacheWatch

__all__ = ["CacheWatch", "quiet_period"]
