"""What became of the spans."""

from dataclasses import dataclass

from spangate._log import warn_once


@dataclass
class Stats:
    sent: int = 0
    """Spans that the collector has acknowledged, those from the spool included."""
    spooled: int = 0
    """Spans that were written to the spool, whether or not they have been sent since."""
    dropped: int = 0
    """Spans that are lost. The reason was logged."""

    def drop(self, spans: int, reason: str, *args: object) -> None:
        self.dropped += spans
        warn_once(f"dropping spans, because {reason}; spangate.stats() has the count", *args)
