"""The hooks in each provider package's base client, which every client and endpoint goes through.

`request` encloses a call and its retries. Inside it, `_build_request` and `_process_response` show us the bytes that
were sent and received, so there is nothing to copy, and a `parse()` that raises cannot hide the billed usage.
"""

import functools
import importlib.util
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from wrapt import register_post_import_hook

from spangate._delivery import active
from spangate._log import report_fault, warn_once
from spangate._providers import stream_usage
from spangate._providers.batches import BatchLines, holds_results
from spangate._providers.call import Call
from spangate._providers.routes import route_of
from spangate._providers.taps import BatchTap, BodyTap, EventTap
from spangate._tracing import watching
from spangate._tracing.span import Failure

_Function = Callable[..., Any]

_exchange: ContextVar["Exchange | None"] = ContextVar("spangate_exchange", default=None)


class Exchange:
    """A request while the client is making it. `call` is None when it is not a model call."""

    __slots__ = ("_client", "_extra_json", "_options", "_suspicion", "_token", "call")

    def __init__(self, package: str, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.call: Call | None = None
        self._client = client
        self._suspicion = 0
        try:
            self._options = options = args[1] if len(args) > 1 else kwargs["options"]
            if active.is_on() and (route := route_of(package, options.method, options.url)):
                self.call = call = Call(package, route, client, options, bool(kwargs.get("stream")))
                watching.note_start(call)
                self._extra_json = options.extra_json
                if call.stream and route.api.usage_is_optional and route.reads == "reply":
                    stream_usage.ask(call, options)
                if package == "anthropic" and options.headers:
                    # The client's `betas` argument, without which the request cannot be sent again.
                    call.betas = options.headers.get("anthropic-beta") or None
        except Exception:
            report_fault("starting a model call's span")

    def __enter__(self) -> "Exchange":
        self._token = _exchange.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:  # noqa: SIM105 - suppress() is slow for a path that every call takes
            _exchange.reset(self._token)
        except ValueError:
            pass  # A dropped coroutine is closed in another context.
        if error is not None and self.call is not None and self.call.route.reads == "reply":
            self.call.failure = Failure.of(error)
            _submit(self.call)

    def should_repeat(self, error: Exception) -> bool:
        """Take back the request for usage if that may be what the server refused."""
        if self.call is None or not (suspicion := stream_usage.suspicion(self.call, error)):
            return False
        self._options.extra_json = self._extra_json
        self.call.usage_added, self.call.request, self.call.attempts, self._suspicion = False, None, 0, suspicion
        return True

    def received(self, result: Any) -> Any:
        # With no attempt, middleware answered from a cache of its own and no model was called.
        if self.call is not None and self.call.attempts:
            try:
                if self._suspicion:
                    stream_usage.remember_refusal(self.call, self._suspicion)
                self._follow(self.call, result)
            except Exception:
                report_fault("following a model call's reply")
        return result

    def _follow(self, call: Call, result: Any) -> None:
        if call.replies:
            if call.route.reads != "batch":
                _submit(call)
            elif holds_results(call.replies[-1]):
                active.submit(BatchLines(call, call.replies.pop(), time.time_ns()))
        elif hasattr(result, "_decoder") and result._iter_events.__module__.endswith("._streaming"):
            # Middleware's own kinds of stream go round the decoder, and are watched as bytes.
            EventTap(call, result)
        else:
            response = getattr(result, "http_response", None) or getattr(result, "response", result)
            (BatchTap if call.route.reads == "batch" else BodyTap)(call, response, self._client)
            # Before version 2, anthropic's reader of batch results has already asked the response for its bytes.
            if (name := getattr(getattr(result, "_raw_iterator", None), "__name__", "")).endswith("iter_bytes"):
                result._raw_iterator = getattr(response, name)()


def install() -> None:
    for package in ("anthropic", "openai"):
        register_post_import_hook(functools.partial(_hook, package), f"{package}._base_client")
        register_post_import_hook(functools.partial(_check, package), package)


def _hook(package: str, module: Any) -> None:
    try:
        base, clients = module.BaseClient, (module.SyncAPIClient, module.AsyncAPIClient)
        hooks = [
            (base, "_build_request", _build_request(base._build_request)),
            (clients[0], "request", _request(package, clients[0].request)),
            (clients[1], "request", _async_request(package, clients[1].request)),
            *((client, "_process_response", _process_response(client._process_response)) for client in clients),
        ]
    except AttributeError:
        _unsupported(package)
        return
    for owner, name, hook in hooks:
        setattr(owner, name, functools.wraps(getattr(owner, name))(hook))


def _check(package: str, module: Any) -> None:
    name = f"{package}._base_client"
    if name not in sys.modules and not (hasattr(module, "__path__") and importlib.util.find_spec(name)):
        _unsupported(package)


def _unsupported(package: str) -> None:
    warn_once(f"this version of {package} is not supported, so its calls are not traced; try upgrading spangate")


def _request(package: str, original: _Function) -> _Function:
    def request(client: Any, *args: Any, **kwargs: Any) -> Any:
        with Exchange(package, client, args, kwargs) as exchange:
            while True:
                try:
                    return exchange.received(original(client, *args, **kwargs))
                except Exception as error:
                    if not exchange.should_repeat(error):
                        raise

    return request


def _async_request(package: str, original: _Function) -> _Function:
    async def request(client: Any, *args: Any, **kwargs: Any) -> Any:
        with Exchange(package, client, args, kwargs) as exchange:
            while True:
                try:
                    return exchange.received(await original(client, *args, **kwargs))
                except Exception as error:
                    if not exchange.should_repeat(error):
                        raise

    return request


def _build_request(original: _Function) -> _Function:
    def build_request(*args: Any, **kwargs: Any) -> Any:
        request = original(*args, **kwargs)
        exchange = _exchange.get()
        if exchange is not None and (call := exchange.call) is not None:
            call.attempts += 1
            call.request = call.request or getattr(request, "_content", None)
        return request

    return build_request


def _process_response(original: _Function) -> _Function:
    def process_response(*args: Any, **kwargs: Any) -> Any:
        exchange = _exchange.get()
        if exchange is not None and (call := exchange.call) is not None and not call.stream:
            response = kwargs.get("response")
            # Absent when the application will read the body itself.
            body = getattr(response, "_content", None)
            if body is not None and getattr(response, "is_success", False):
                call.replies.append(body)
        return original(*args, **kwargs)

    return process_response


def _submit(call: Call) -> None:
    call.end_ns = time.time_ns()
    call.measure()
    active.submit(call)
