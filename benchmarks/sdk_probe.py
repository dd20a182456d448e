"""One tracing tool, measured in its own environment for `benchmarks.sdk_overhead`: `sdk_probe.py TOOL URL`.

It forks once the clients are loaded, and only the parent turns tracing on. Both then make the calls that each job on
standard input describes, so that the two differ in nothing else.
"""

import asyncio
import gc
import importlib
import multiprocessing
import os
import pickle
import sys
import time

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

    def measure(self, job):
        """Microseconds of CPU a call: on the calling thread, and in the whole process."""
        key = job["package"], job["is_async"], job["is_stream"]
        create = self.clients[key] = self.clients.get(key) or self.creator(job)

        async def call_all():
            for request in job["requests"]:
                reply = create(**request)
                reply = await reply if job["is_async"] else reply
                if job["is_stream"]:
                    assert [chunk async for chunk in reply] if job["is_async"] else list(reply)
                if job["is_paced"]:
                    self.flush()

        gc.collect()
        thread, process = time.thread_time(), time.process_time()
        self.loop.run_until_complete(call_all())
        thread = time.thread_time() - thread
        self.flush()
        return [seconds / len(job["requests"]) * 1e6 for seconds in (thread, time.process_time() - process)]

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
    while job := pipe.recv():
        pipe.send(caller.measure(job))


def main(tool, url):
    for module in ("anthropic.resources.messages", "openai.resources.chat"):
        importlib.import_module(module)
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
        times = {}
        for side in sorted(("bare", "traced"), reverse=job["round"] % 2):
            times[side] = ours.send(job) or ours.recv() if side == "bare" else caller.measure(job)
        answer = [traced - bare for traced, bare in zip(times["traced"], times["bare"], strict=True)]


if __name__ == "__main__":
    main(*sys.argv[1:])
