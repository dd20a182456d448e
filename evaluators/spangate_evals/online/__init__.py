"""Judges and code graders on a sample of finished production runs."""

from spangate_evals.online.runner import Online
from spangate_evals.online.settings import OnlineJudge, OnlineJudges, reading_config

__all__ = ["Online", "OnlineJudge", "OnlineJudges", "reading_config"]
