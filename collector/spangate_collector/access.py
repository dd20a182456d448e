"""Who may do what. With no tokens, whoever can reach loopback may do everything."""

import hashlib
import hmac
import time
from typing import Literal

from spangate_collector.config import Config
from spangate_collector.errors import Forbidden, Unauthenticated

Role = Literal["ingest", "read", "admin"]

SESSION_SECONDS = 7 * 86_400


class Access:
    def __init__(self, config: Config) -> None:
        by_role = {"ingest": config.ingest_tokens, "read": config.read_tokens, "admin": config.admin_tokens}
        # Looked up by hash, so that the time taken says nothing about a token.
        self._roles = {_digest(token.get_secret_value()): role for role, tokens in by_role.items() for token in tokens}

    @property
    def is_open(self) -> bool:
        return not self._roles

    def require(self, role: Role, authorization: str, session: str = "") -> None:
        """`session` is from `sign_in`, and is good for reading only."""
        if self.is_open:
            return
        scheme, _, token = authorization.partition(" ")
        held = self._roles.get(_digest(token.strip())) if scheme.lower() == "bearer" else None
        if held is None and session and not authorization and self._is_current(session):
            held = "read"
        if held is None:
            raise Unauthenticated("this needs a token, sent as `Authorization: Bearer TOKEN`")
        if held not in (role, "admin"):
            raise Forbidden(f"this needs a token for {role}, and this one is for {held}")

    def sign_in(self, token: str) -> str | None:
        """A session for a token that may read. It is signed, not stored, so any collector with that token takes it."""
        key = _digest(token.strip())
        return _session(key, str(int(time.time()) + SESSION_SECONDS)) if self._may_read(key) else None

    def _is_current(self, session: str) -> bool:
        expiry = session.partition(".")[0]
        keys = filter(self._may_read, self._roles)
        return (
            any(hmac.compare_digest(session.encode(), _session(key, expiry).encode()) for key in keys)
            and int(expiry) > time.time()
        )

    def _may_read(self, key: bytes) -> bool:
        return self._roles.get(key) in ("read", "admin")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _session(key: bytes, expiry: str) -> str:
    return f"{expiry}.{hmac.new(key, expiry.encode(), 'sha256').hexdigest()}"
