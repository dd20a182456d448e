"""Finding broken prompt caches, and their causes."""

from spangate_evals.alerts.cache.watch import CacheWatch

__all__ = ["CacheWatch"]
