"""Who may do what. With no tokens, whoever can reach loopback may do everything."""

import hashlib
import hmac
import time
from typing import Literal, get_args

from spangate_collector.config import Config
from spangate_collector.errors import Forbidden, Unauthenticated

Role = Literal["ingest", "read", "label", "license", "admin"]
"""`license` is the right to calibrate a judge on stored labels. No token is for that alone."""

SESSION_SECONDS = 7 * 86_400

_RIGHTS: dict[str, set[Role]] = {
    "ingest": {"ingest"},
    "read": {"read"},
    "label": {"read", "label"},
    "admin": set(get_args(Role)),
}
_IN_A_BROWSER: set[Role] = {"read", "label", "license"}
"""Whatever its token, a session can never erase, back up or send spans."""


class Access:
    def __init__(self, config: Config) -> None:
        # Looked up by hash, so that the time taken says nothing about a token.
        self._roles = {
            _digest(token.get_secret_value()): role for role in _RIGHTS for token in getattr(config, f"{role}_tokens")
        }

    @property
    def is_open(self) -> bool:
        return not self._roles

    def require(self, role: Role, authorization: str, session: str = "") -> set[Role]:
        """Gives all that the sender may do. `session` is from `sign_in`."""
        if self.is_open:
            return _RIGHTS["admin"]
        scheme, _, token = authorization.partition(" ")
        if authorization:
            held = self._roles.get(_digest(token.strip())) if scheme.lower() == "bearer" else None
        else:
            held = self._signed_in_as(session)
        if held is None:
            raise Unauthenticated("this needs a token, sent as `Authorization: Bearer TOKEN`")
        rights = _RIGHTS[held] if authorization else _RIGHTS[held] & _IN_A_BROWSER
        if role not in rights:
            needed = "admin" if role == "license" else role
            has = "a session cannot stand in for one" if role in _RIGHTS[held] else f"this one is for {held}"
            raise Forbidden(f"this needs a token for {needed}, and {has}")
        return rights

    def sign_in(self, token: str) -> str | None:
        """A session for a token that may read. It is signed, not stored, so any collector with that token takes it."""
        key = _digest(token.strip())
        return _session(key, str(int(time.time()) + SESSION_SECONDS)) if self._may_read(key) else None

    def _signed_in_as(self, session: str) -> str | None:
        expiry = session.partition(".")[0]
        for key in filter(self._may_read, self._roles):
            if hmac.compare_digest(session.encode(), _session(key, expiry).encode()) and int(expiry) > time.time():
                return self._roles[key]
        return None

    def _may_read(self, key: bytes) -> bool:
        return key in self._roles and "read" in _RIGHTS[self._roles[key]]


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _session(key: bytes, expiry: str) -> str:
    return f"{expiry}.{hmac.new(key, expiry.encode(), 'sha256').hexdigest()}"
