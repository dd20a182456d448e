"""The SDK's only voice. Telemetry never raises into the application, so its troubles are logged, each kind once."""

import logging

_logger = logging.getLogger("spangate")
_said: set[str] = set()


def warn_once(message: str, *args: object, exc_info: bool = False) -> None:
    if message not in _said:
        _said.add(message)
        _logger.warning("spangate: " + message, *args, exc_info=exc_info)


def report_fault(doing: str) -> None:
    """Log the exception being handled as a fault of ours."""
    warn_once(f"internal error while {doing}; the application is not affected", exc_info=True)
