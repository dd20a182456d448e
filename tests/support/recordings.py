"""Replays recorded provider exchanges. Run as a program, it prints what an application with no tracing sees."""

import asyncio
import inspect
import json
import operator

import anthropic
import httpx2
import openai

from tests.support.data import DATA
from tests.support.providers import Chunks, Provider

RECORDINGS = {path.stem: json.loads(path.read_text()) for path in sorted(DATA.glob("provider-replies/*.json"))}

_METHODS = {
    "anthropic.messages": "messages.create",
    "openai.chat": "chat.completions.create",
    "openai.responses": "responses.create",
    "openai.embeddings": "embeddings.create",
}
SERVERS = {
    "deepseek": "https://api.deepseek.com",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "groq": "https://api.groq.com/openai/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "azure": "https://example.openai.azure.com/openai/v1",
}


def play(name, mode):
    """What the application sees, and the request that the provider gets."""
    recording = RECORDINGS[name]
    body = recording["body"].encode()
    # Pieces that split events, and characters, anywhere.
    pieces = [body[start : start + 333] for start in range(0, len(body), 333)]
    headers = {"content-type": recording["content_type"]}
    provider = Provider(lambda request: httpx2.Response(recording["status"], stream=Chunks(pieces), headers=headers))
    package, kind = (anthropic, "Anthropic") if recording["api"].startswith("anthropic") else (openai, "OpenAI")
    kind = getattr(package, f"Async{kind}" if mode == "async" else kind)
    client = provider.client(kind, api_key="test", base_url=SERVERS.get(name.split("-")[0]), timeout=60)
    create = operator.attrgetter(_METHODS[recording["api"]])
    known = inspect.signature(create(client)).parameters
    arguments = {key: value for key, value in recording["request"].items() if key in known}
    arguments["extra_body"] = {key: value for key, value in recording["request"].items() if key not in known}
    seen = []

    def see(item):
        seen.append([type(item).__name__, item.model_dump(mode="json", exclude_unset=True, warnings=False)])

    async def read():
        result = await create(client)(**arguments)
        if not recording["stream"]:
            return see(result)
        async for event in result:
            see(event)
        return None

    try:
        if mode == "async":
            asyncio.run(read())
        else:
            raw = mode == "raw"
            result = create(client.with_raw_response)(**arguments).parse() if raw else create(client)(**arguments)
            for item in result if recording["stream"] else [result]:
                see(item)
    except (anthropic.APIError, openai.APIError) as error:
        seen.append([type(error).__name__, str(error)])
    return seen, provider.sent[-1]


if __name__ == "__main__":
    print(json.dumps({name: play(name, "sync") for name in RECORDINGS}))
