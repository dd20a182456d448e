"""A FastAPI application with an OpenTelemetry set-up of its own, which spangate leaves alone."""

import os

import openai
from fastapi import FastAPI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import spangate.auto

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)

app = FastAPI(on_shutdown=[provider.force_flush])
FastAPIInstrumentor.instrument_app(app, exclude_spans=["receive", "send"])
client = openai.AsyncOpenAI()


@app.get("/ask")
@spangate.agent
async def ask(question: str) -> str | None:
    messages = [{"role": "user", "content": question}]
    reply = await client.chat.completions.create(model=os.environ["MODEL"], messages=messages)
    return reply.choices[0].message.content
