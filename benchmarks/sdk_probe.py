"""One tracing tool, measured in its own environment for `benchmarks.sdk_overhead`: `sdk_probe.py TOOL URL`.

It forks once the clients are loaded, and only the parent turns tracing on. Both then make the calls that each job on
standard input describes, so that the two differ in nothing else. They take turns a few calls at a time, on one core,
because a shared machine's speed changes by more than tracing adds.
"""

import asyncio
import gc
import importlib
import json
import multiprocessing
import os
import pickle
import sys
import time

BLOCKS = 10
INSTRUMENTORS = {
    "OpenTelemetry GenAI": "opentelemetry.instrumentation.genai",
    "OpenLLMetry": "opentelemetry.instrumentation",
    "OpenInference": "openinference.instrumentation",
}


def turn_on(tool, url):
    """Gives the function that sends what is waiting, and the options for a client."""
    if tool == "spangate":
        os.environ["SPANGATE_URL"] = url
        import spangate.auto

        return lambda: spangate.flush(60), {}
    if tool == "Langfuse":
        import langfuse.openai

        return langfuse.Langfuse(public_key="pk-benchmark", secret_key="sk-benchmark", base_url=url).flush, {}
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    if tool not in INSTRUMENTORS:
        return provider.force_flush, {
            "open_telemetry": {"tracer_provider": provider, "traces": {"content_mode": "content"}}
        }
    for package, name in (("anthropic", "AnthropicInstrumentor"), ("openai", "OpenAIInstrumentor")):
        getattr(importlib.import_module(f"{INSTRUMENTORS[tool]}.{package}"), name)().instrument(
            tracer_provider=provider
        )
    return provider.force_flush, {}


class Caller:
    def __init__(self, flush=lambda: None, options=None):
        self.flush, self.options, self.clients, self.loop = flush, options or {}, {}, asyncio.new_event_loop()

    def begin(self, job):
        key = job["package"], job["is_async"], job["is_stream"]
        self.job, self.create = job, self.clients.get(key) or self.clients.setdefault(key, self.creator(job))
        gc.collect()

    def call(self, block):
        """The calling thread's seconds of CPU for these of the job's requests."""
        job = self.job

        async def call_all():
            for request in job["requests"][block]:
                reply = self.create(**request)
                reply = await reply if job["is_async"] else reply
                if job["is_stream"]:
                    assert [chunk async for chunk in reply] if job["is_async"] else list(reply)
                if job["is_paced"]:
                    self.flush()

        started = time.thread_time()
        self.loop.run_until_complete(call_all())
        return time.thread_time() - started

    def creator(self, job):
        import httpx2

        class Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
            def __iter__(self):
                return iter(job["reply"])

            async def __aiter__(self):
                for piece in job["reply"]:
                    yield piece

        headers = {"content-type": "text/event-stream" if job["is_stream"] else "application/json"}
        transport = httpx2.MockTransport(lambda _: httpx2.Response(200, stream=Body(), headers=headers))
        prefix, is_anthropic = "Async" * job["is_async"], job["package"] == "anthropic"
        kind = getattr(sys.modules[job["package"]], prefix + ("Anthropic" if is_anthropic else "OpenAI"))
        http = getattr(httpx2, f"{prefix}Client")(transport=transport)
        client = kind(api_key="benchmark-key-0123456789", http_client=http, **self.options)
        return client.messages.create if is_anthropic else client.chat.completions.create


def serve_bare(pipe):
    caller = Caller()
    while order := pipe.recv():
        pipe.send(caller.call(order) if isinstance(order, slice) else caller.begin(order))


def added(job, traced, bare):
    """Microseconds of CPU a call: on the calling thread for each block of calls, and on every other thread."""

    def ask_bare(order):
        bare.send(order)
        return bare.recv()

    ask_bare(job)
    traced.begin(job)
    count = len(job["requests"])
    size, process, thread, blocks = count // BLOCKS, time.process_time(), time.thread_time(), []
    for number in range(BLOCKS):
        block = slice(number * size, (number + 1) * size)
        seconds = traced.call(block) - ask_bare(block) if number % 2 else -ask_bare(block) + traced.call(block)
        blocks.append(seconds / size * 1e6)
    thread = time.thread_time() - thread
    traced.flush()
    return blocks, (time.process_time() - process - thread) / count * 1e6


def main(tool, url):
    for module in ("anthropic.resources.messages", "openai.resources.chat"):
        importlib.import_module(module)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    ours, theirs = multiprocessing.Pipe()
    gc.freeze()
    if not os.fork():
        ours.close()
        return serve_bare(theirs)
    started = time.perf_counter()
    turned_on = turn_on(tool, url)
    answer = time.perf_counter() - started
    caller = Caller(*turned_on)
    gc.freeze()
    while True:
        print(answer, flush=True)
        if not (job := pickle.load(sys.stdin.buffer)):
            return ours.send(None)
        answer = json.dumps(added(job, caller, ours))


if __name__ == "__main__":
    main(*sys.argv[1:])
