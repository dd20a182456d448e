"""Watching a reply that the application reads at its own pace, inside the provider's own objects.

A tap ends its span when the reply is read to the end, fails, is closed or is dropped. It holds the response only
weakly, so that dropping a stream frees its connection as promptly as it does without us.
"""

import sys
import time
import weakref
from collections.abc import AsyncIterator, Iterator
from copy import copy
from functools import partial
from typing import Any

from spangate._content.policy import ContentState
from spangate._delivery import active
from spangate._log import report_fault
from spangate._providers import events
from spangate._providers.batches import BatchLines, holds_results
from spangate._providers.call import Call
from spangate._tracing.span import Failure

_MAX_CHUNKS = 200_000
_USAGE_HINT = '"prompt_tokens"'


class Tap:
    """Keeps what passes through `watch` or `awatch`."""

    def __init__(self, call: Call, response: Any) -> None:
        self.call = call
        self.chunks: list[Any] = []
        self._response = weakref.ref(response, lambda _: self.end())
        self._replaced: list[str] = []
        self._idle_since = time.time_ns()
        """When the application last had control; 0 while it waits for the server."""
        self._reported = -1
        self._ended = False
        for name in ("close", "aclose"):
            self.replace(response, name, partial(self._close, name))
        active.unfinished.add(self)

    def replace(self, response: Any, name: str, method: Any) -> None:
        setattr(response, name, method)
        self._replaced.append(name)

    def take(self, item: Any) -> Any:
        """Keep `item`, and give what the application should see in its place, if anything."""
        raise NotImplementedError

    def fill(self, call: Call) -> None:
        raise NotImplementedError

    def rest(self) -> bytes:
        """What `take` was still holding back when the reply ended."""
        return b""

    def watch(self, items: Iterator[Any]) -> Iterator[Any]:
        take, now, call = self.take, time.time_ns, self.call
        self._idle_since = 0
        try:
            for item in items:
                self._idle_since = moment = now()
                call.first_chunk_ns = call.first_chunk_ns or moment
                if (item := take(item)) is not None:
                    yield item
                self._idle_since = 0
        except BaseException as error:
            self.end(error)
            raise
        self.end(read_to_end=True)
        if rest := self.rest():
            yield rest

    async def awatch(self, items: Any) -> AsyncIterator[Any]:
        take, now, call = self.take, time.time_ns, self.call
        self._idle_since = 0
        try:
            async for item in items:
                self._idle_since = moment = now()
                call.first_chunk_ns = call.first_chunk_ns or moment
                if (item := take(item)) is not None:
                    yield item
                self._idle_since = 0
        except BaseException as error:
            self.end(error)
            raise
        self.end(read_to_end=True)
        if rest := self.rest():
            yield rest

    def end(self, error: BaseException | None = None, *, read_to_end: bool = False) -> None:
        if self._ended:
            return
        try:
            self._detach()
            self.call.failure = Failure.of(error) if error and not isinstance(error, GeneratorExit) else None
            if read_to_end or self.call.failure or self._reported != len(self.chunks):
                self.report(self.call, read_to_end)
        except Exception:
            report_fault("ending a stream's span")

    def report_if_idle(self, idle_ns: int) -> None:
        """Send what has arrived, because a loop that was left with `break` tells us nothing.

        If the application does read on, the span is sent again, and the collector keeps the later one.
        """
        if len(self.chunks) > _MAX_CHUNKS:
            del self.chunks[_MAX_CHUNKS // 2 : -1000]
            self.call.state = ContentState.cut
        since = self._idle_since
        if since and time.time_ns() - since >= idle_ns and self._reported != len(self.chunks) and not self._ended:
            self._reported = len(self.chunks)
            self.report(copy(self.call), read_to_end=False)

    def report(self, call: Call, read_to_end: bool) -> None:
        # A stream may be collected long after it was left, and that wait is not the model's time.
        call.end_ns = self._idle_since or time.time_ns()
        call.read_to_end = read_to_end
        self.fill(call)
        call.measure()
        active.submit(call)

    def _detach(self) -> None:
        self._ended = True
        active.unfinished.discard(self)
        if (response := self._response()) is not None:
            for name in self._replaced:
                vars(response).pop(name, None)

    def _close(self, name: str) -> Any:
        response = self._response()
        # During a read, the response closes itself just before the read ends or fails, and the read knows which.
        if self._idle_since:
            self.end()
        return getattr(type(response), name)(response) if response is not None else _nothing(name)


async def _done() -> None:
    pass


def _nothing(name: str) -> Any:
    return _done() if name == "aclose" else None


class EventTap(Tap):
    """Stands in for a `Stream`'s decoder, and so sees just the events that the application has asked for."""

    def __init__(self, call: Call, stream: Any) -> None:
        self._decoder = stream._decoder
        super().__init__(call, stream.response)
        self._client = stream._client
        stream._decoder = self
        for name in ("iter_bytes", "aiter_bytes"):
            self.replace(stream.response, name, partial(self._read, name))

    def _read(self, name: str, *args: Any, **kwargs: Any) -> Any:
        response: Any = self._response()
        if sys._getframe(1).f_globals["__name__"].startswith(("anthropic.", "openai.")):
            return getattr(type(response), name)(response, *args, **kwargs)
        # The application is reading `stream.response` itself, so no event will pass through us.
        self._detach()
        BodyTap(self.call, response, self._client)
        return getattr(response, name)(*args, **kwargs)

    def iter_bytes(self, chunks: Iterator[bytes]) -> Iterator[Any]:
        return self.watch(self._decoder.iter_bytes(chunks))

    def aiter_bytes(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[Any]:
        return self.awatch(self._decoder.aiter_bytes(chunks))

    def take(self, item: Any) -> Any:
        data = item.data
        self.chunks.append(data)
        return None if self.call.usage_added and _USAGE_HINT in data and events.is_usage_only(data) else item

    def fill(self, call: Call) -> None:
        call.event_data = self.chunks.copy()


class BodyTap(Tap):
    """Sees the bytes of a raw response, however the application reads them."""

    def __init__(self, call: Call, response: Any, client: Any) -> None:
        super().__init__(call, response)
        # Bedrock frames its events in a binary format, which only the client's own decoder reads.
        is_framed = "amazon.eventstream" in response.headers.get("content-type", "")
        self._decoder = client._make_sse_decoder() if is_framed else None
        self._held = b""
        self.replace(response, "iter_bytes", partial(self._read, self.watch, "iter_bytes"))
        self.replace(response, "aiter_bytes", partial(self._read, self.awatch, "aiter_bytes"))

    def take(self, item: bytes) -> bytes | None:
        self.chunks.append(item)
        if not self.call.usage_added:
            return item
        shown, self._held = events.without_usage_chunk(self._held + item)
        return shown or None

    def rest(self) -> bytes:
        return self._held if self.call.usage_added else b""

    def fill(self, call: Call) -> None:
        body = b"".join(self.chunks)
        if not call.stream:
            call.replies, call.first_chunk_ns = [body], 0
        elif self._decoder is None:
            call.event_data = events.data_of(body)
        else:
            call.event_data = [event.data for event in self._decoder.iter_bytes(iter([body]))]

    def _read(self, watch: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        response = self._response()
        return watch(getattr(type(response), name)(response, *args, **kwargs))


class BatchTap(BodyTap):
    """Passes batch results on line by line, so that a large file is never held."""

    _wanted: bool | None = None

    def take(self, item: bytes) -> bytes:
        if self._wanted is not False:
            self._held += item
            if self._wanted is None and (b"\n" in item or len(self._held) > 1024):
                self._wanted = holds_results(self._held)
            if self._wanted and b"\n" in item:
                lines, _, self._held = self._held.rpartition(b"\n")
                active.submit(BatchLines(self.call, lines, time.time_ns()))
        return item

    def report(self, call: Call, read_to_end: bool) -> None:
        if read_to_end and self._wanted is not False and holds_results(self._held):
            active.submit(BatchLines(call, self._held, time.time_ns()))
