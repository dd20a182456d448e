"""The real provider clients over a fake transport, and replies for it to give."""

import json

import anthropic
import httpx2
import openai

CLAUDE = {"model": "claude-opus-5", "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]}
GPT = {"model": "gpt-5-mini", "messages": [{"role": "user", "content": "Hello"}]}
RESPONSE = {"model": "gpt-5-mini", "input": "Hello"}


class Chunks(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A body that arrives piece by piece. A piece that is an exception is raised, and a function is awaited."""

    def __init__(self, pieces):
        self.pieces, self.closed = pieces, False

    def __iter__(self):
        for piece in self.pieces:
            if isinstance(piece, Exception):
                raise piece
            yield piece

    async def __aiter__(self):
        for piece in self.pieces:
            if isinstance(piece, Exception):
                raise piece
            yield await piece() if callable(piece) else piece

    def close(self):
        self.closed = True

    async def aclose(self):
        self.closed = True


class Provider:
    """Gives each reply in turn, and then the last for ever. A dict is JSON, and a list is a stream's pieces."""

    def __init__(self, *replies):
        self.replies, self.requests, self.bodies = list(replies), [], []

    @property
    def sent(self):
        return [json.loads(request.content) for request in self.requests]

    def __call__(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, httpx2.Response):
            return reply
        is_json = isinstance(reply, dict)
        self.bodies.append(Chunks([json.dumps(reply).encode()] if is_json else reply))
        kind = "application/json" if is_json else "text/event-stream"
        return httpx2.Response(200, stream=self.bodies[-1], headers={"content-type": kind})

    def client(self, kind, **options):
        http = httpx2.AsyncClient if kind.__name__.startswith("Async") else httpx2.Client
        return kind(**{"max_retries": 0, **options}, http_client=http(transport=httpx2.MockTransport(self)))


def claude(*replies, **options):
    return Provider(*replies).client(anthropic.Anthropic, **{"api_key": "test", **options})


def async_claude(*replies, **options):
    return Provider(*replies).client(anthropic.AsyncAnthropic, api_key="test", **options)


def gpt(*replies, **options):
    return Provider(*replies).client(openai.OpenAI, **{"api_key": "test", **options})


def async_gpt(*replies, **options):
    return Provider(*replies).client(openai.AsyncOpenAI, api_key="test", **options)


def sse(events):
    names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
    return [f"{name}data: {json.dumps(event)}\n\n".encode() for name, event in zip(names, events, strict=True)]


def message(text="Hi there", usage=None, **fields):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "claude-opus-5",
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "usage": usage or {"input_tokens": 10, "output_tokens": 15},
        **fields,
    }


def message_events(words=("Hi", " there"), stop_reason="end_turn"):
    start = message(usage={"input_tokens": 10, "output_tokens": 1}, content=[], stop_reason=None)
    deltas = [{"type": "text_delta", "text": word} for word in words]
    return [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 15}},
        {"type": "message_stop"},
    ]


def message_stream(**options):
    return sse(message_events(**options))


CHAT_USAGE = {"prompt_tokens": 10, "completion_tokens": 15, "total_tokens": 25}


def completion(text="Hi there", usage=CHAT_USAGE, finish_reason="stop", said=None, **fields):
    choice = {"index": 0, "message": said or {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1799000000, "model": "gpt-5-mini"}
    return {**head, "choices": [choice], "usage": usage, **fields}


def chat_chunk(delta=None, finish_reason=None, **fields):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1799000000, "model": "gpt-5-mini"}
    return {**head, "choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish_reason}], **fields}


def chat_stream(request):
    """Like OpenAI, sends usage only when it is asked to."""
    chunks = [chat_chunk({"role": "assistant", "content": "Hi"}), chat_chunk({"content": " there"})]
    chunks.append(chat_chunk(finish_reason="stop"))
    if json.loads(request.content).get("stream_options", {}).get("include_usage"):
        chunks.append(chat_chunk(choices=[], usage=CHAT_USAGE))
    return [*sse(chunks), b"data: [DONE]\n\n"]


def response(text="Hi there", **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1799000000,
        "model": "gpt-5-mini",
        "status": "completed",
        "output": [{"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}],
        "usage": {"input_tokens": 10, "output_tokens": 15, "total_tokens": 25},
        **fields,
    }


def response_stream(**fields):
    item = {"type": "message", "id": "m", "role": "assistant", "status": "in_progress", "content": []}
    where = {"item_id": "m", "output_index": 0, "content_index": 0}
    return sse(
        [
            {"type": "response.created", "response": response(status="in_progress", output=[], usage=None)},
            {"type": "response.output_item.added", "output_index": 0, "item": item},
            {"type": "response.content_part.added", **where, "part": {"type": "output_text", "text": ""}},
            {"type": "response.output_text.delta", **where, "delta": "Hi"},
            {"type": "response.output_text.delta", **where, "delta": " there"},
            {"type": "response.completed", "response": response(**fields)},
        ]
    )


def said(span):
    return "".join(part["content"] for turn in span.output or () for part in turn["parts"] if part["type"] == "text")
