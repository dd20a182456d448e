"""A pytest plugin for earlier versions of anthropic and openai: those that are built on httpx get httpx's objects."""

import sys

import httpx
import httpx2
import openai
import pytest

from tests.support.providers import Provider

_on_httpx2 = Provider.client

LACKING = {
    "compaction_and_decisions": "openai has no decisions before 3",
    "without_the_garbage_collector": "before 3, openai's own stream is a reference cycle",
    "middleware_resumes": "anthropic has no such middleware before 2",
    "tool_runners_thread": "anthropic has no threads before 2",
    "resuming_middleware": "anthropic has no such middleware before 2",
}
if openai.__version__.startswith("1."):
    LACKING["beta responses"] = "openai has no beta responses before 2"


def pytest_collection_modifyitems(items):
    for item in items:
        for words, reason in LACKING.items():
            if words in item.name:
                item.add_marker(pytest.mark.skip(reason=reason))


class Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, stream):
        self.stream = stream

    def __iter__(self):
        return iter(self.stream)

    def __aiter__(self):
        return aiter(self.stream)

    def close(self):
        self.stream.close()

    async def aclose(self):
        await self.stream.aclose()


def client(provider, kind, **options):
    package = sys.modules[kind.__module__.partition(".")[0]]
    if issubclass(package.DefaultHttpxClient, httpx2.Client):
        return _on_httpx2(provider, kind, **options)

    def answer(request):
        reply = provider(request)
        return httpx.Response(reply.status_code, headers=reply.headers.multi_items(), stream=Body(reply.stream))

    http = httpx.AsyncClient if kind.__name__.startswith("Async") else httpx.Client
    return kind(**{"max_retries": 0, **options}, http_client=http(transport=httpx.MockTransport(answer)))


Provider.client = client
