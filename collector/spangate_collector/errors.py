"""What can go wrong, by what the caller should do about it."""


class CollectorError(Exception):
    status = 500


class BadInput(CollectorError):
    """Sending the same thing again will not help."""

    status = 400


class TooLarge(BadInput):
    status = 413


class Unsupported(BadInput):
    status = 415


class Unavailable(CollectorError):
    """The store is busy or away, and the same request may succeed later."""

    status = 503


class CannotStart(CollectorError):
    """The message says what to change."""
