"""What can go wrong, by what the caller should do about it. Each is mapped to HTTP and gRPC here, once."""

from typing import TypeVar

_Found = TypeVar("_Found")


class CollectorError(Exception):
    status, grpc_code = 500, 13


class BadInput(CollectorError):
    """Sending the same thing again will not help."""

    status, grpc_code = 400, 3


class TooLarge(BadInput):
    status, grpc_code = 413, 8


class Unsupported(BadInput):
    status = 415


class Unauthenticated(CollectorError):
    status, grpc_code = 401, 16


class Forbidden(CollectorError):
    status, grpc_code = 403, 7


class NotFound(CollectorError):
    status, grpc_code = 404, 5


class Unavailable(CollectorError):
    """The store is busy or away, and the same request may succeed later."""

    status, grpc_code = 503, 14


class CannotStart(CollectorError):
    """The message says what to change."""


class BadRecord(Exception):
    """One span or log record cannot be stored. The rest of its request can."""


def found(value: _Found | None, otherwise: str) -> _Found:
    if value is None:
        raise NotFound(otherwise)
    return value
