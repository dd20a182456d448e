"""The one decision about an undecorated side effect: it belongs to something that may have it, or the run stops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from spangate.interception import OnlyRun
from spangate_evals.shadow.agent import frames
from spangate_evals.shadow.agent.messages import Stop
from spangate_evals.shadow.agent.replayer import Replayer

NETWORK, PROCESS, FILE, DATABASE, NATIVE, HOSTED = (
    "network use",
    "a subprocess or signal",
    "a file write",
    "a database call",
    "native code",
    "a tool that the provider would run",
)

# A library's own upkeep, which it does on threads of its own or when it is first used: by module, and by function.
_UPKEEP = {
    "platform": "",
    "uuid": "",
    "distro.distro": "",
    "mysql.connector.utils": "",
    "ctypes.util": "",
    "pymongo.periodic_executor": "",
    "psycopg_pool.pool": "_add_connection",
    "psycopg_pool.pool_async": "_add_connection",
    "pymysql.connections": "close",
    "asyncio.sslproto": "_do_shutdown",
    # HTTP/2 acknowledges what it reads, and a stream is read after its model call has returned.
    "httpcore2._sync.http2": "_receive_response_body",
    "httpcore2._async.http2": "_receive_response_body",
}


@dataclass
class Pass:
    """Leave to use the network, for as long as a model call is being made or a driver is connecting."""

    server: tuple[str, int] | None = None
    is_open: bool = True


PASS: ContextVar[Pass | None] = ContextVar("spangate_pass", default=None)


@contextmanager
def passing(server: tuple[str, int] | None = None) -> Iterator[None]:
    token = PASS.set(given := Pass(server))
    try:
        yield
    finally:
        given.is_open = False  # A task that was started meanwhile has a copy of the context.
        PASS.reset(token)


class Guard:
    def __init__(self, replayer: Replayer) -> None:
        self._replayer = replayer
        self.is_importing = True
        self.is_spoilt = False
        """Something that outlives the run was left half done, such as a connection with bytes still to send."""

    @property
    def recording(self) -> OnlyRun:
        return self._replayer.run.recording

    def is_allowed(self) -> bool:
        if self.recording.is_reading():
            return True
        for frame in frames.stack():
            if frames.is_candidates(frame):
                break
            if _UPKEEP.get(frames.module_of(frame)) in ("", frame.f_code.co_name):
                return True
        return False

    def check(self, cause: str, detail: str, *, spoils: bool = False) -> None:
        if not self.is_allowed():
            self.block(cause, detail, spoils=spoils)

    def block(self, cause: str, detail: str, *, spoils: bool = False) -> None:
        self.is_spoilt |= spoils
        self._replayer.run.stop(Stop("blocked", cause, f"{cause} ({detail[:300]})"))

    def checking(self, cause: str, detail: str) -> Callable[..., Any]:
        """A wrapper, for wrapt, around a function that always has that effect."""

        def wrapper(function: Callable[..., Any], instance: object, args: Any, kwargs: Any) -> Any:
            self.check(cause, detail)
            return function(*args, **kwargs)

        return wrapper
