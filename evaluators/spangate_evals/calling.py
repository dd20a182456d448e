"""One call to a model on Anthropic's or OpenAI's API, or a compatible server: for variants, variations and judges."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, model_validator

from spangate.finish import Finish, finish_of
from spangate_evals.errors import EvalError

Provider = Literal["anthropic", "openai"]
Json = dict[str, Any]

_TIMEOUT_SECONDS = 3600.0
"""The caller's own limit comes first. With its default, Anthropic's client refuses a large `max_tokens`."""


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    description: str = ""
    parameters: Json = {"type": "object"}


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    model: str = Field(min_length=1)
    provider: Provider | None = None
    """The API to speak. By default Anthropic's for a model whose name starts with `claude`, and otherwise OpenAI's."""
    system: str | None = None
    effort: str | None = None
    thinking: Literal["adaptive", "disabled"] | int | None = None
    """Anthropic only. A number is a budget of tokens."""
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: int = Field(default=4096, ge=1)
    tools: list[Tool] = []
    """Offered to the model. Its calls are recorded, and never run."""
    options: Json = {}
    """More fields for the request's body."""
    base_url: str | None = None
    api_key_env: str | None = None
    """The variable that holds the key. With a `base_url` of your own, no key is sent unless this names it."""

    @property
    def api(self) -> Provider:
        return self.provider or ("anthropic" if self.model.startswith("claude") else "openai")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.thinking is not None and self.api != "anthropic":
            raise ValueError("`thinking` is for Anthropic's API; use `effort`")
        if self.base_url is not None:
            parts = urlsplit(self.base_url)
            if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.port == 0:
                raise ValueError("`base_url` should look like http://127.0.0.1:8000/v1, with no password in it")
        return self


class Reply(NamedTuple):
    text: str
    finish: Finish
    """Read this before parsing the text."""
    tool_calls: list[str]
    model: str
    """The one that answered, for which the name that was asked for may be an alias."""


def connect(settings: ModelSettings) -> Any:
    """The endpoint that `ask` uses. Raises `EvalError` if there is no key."""
    # Reaching for it loads its modules now, rather than in the first trial.
    client = client_for(settings)
    return client.messages if settings.api == "anthropic" else client.chat.completions


def client_for(settings: ModelSettings) -> Any:
    """The provider's client, which is shared. Raises `EvalError` if there is no key."""
    variable = settings.api_key_env or (None if settings.base_url else f"{settings.api.upper()}_API_KEY")
    key = os.environ.get(variable, "").strip() if variable else "none"
    if not key:
        raise EvalError(f"{settings.model} needs a key in {variable}")
    return _client(settings.api, server_of(settings), key)


def server_of(settings: ModelSettings) -> str | None:
    """None is the provider's own."""
    return settings.base_url or os.environ.get(f"{settings.api.upper()}_BASE_URL")


def ask(
    settings: ModelSettings,
    messages: Sequence[Mapping[str, Any]],
    *,
    schema: Json | None = None,
    cache_system: bool = False,
    timeout_s: float = _TIMEOUT_SECONDS,
) -> Reply:
    """`schema` asks for JSON of that shape. It is not parsed here, so a truncated reply keeps its usage.

    `cache_system` marks the system prompt for caching, where the API needs a marker.
    """
    body = {"temperature": settings.temperature, "top_p": settings.top_p}
    create = functools.partial(connect(settings).create, model=settings.model, timeout=timeout_s)
    copies = [dict(message) for message in messages]
    if settings.api == "anthropic":
        return _ask_anthropic(create, settings, copies, schema, body, cache_system)
    return _ask_openai(create, settings, copies, schema, body)


@functools.lru_cache(maxsize=64)
def _client(api: Provider, base_url: str | None, key: str) -> Any:
    if api == "anthropic":
        import anthropic

        return anthropic.Anthropic(base_url=base_url, api_key=key, timeout=_TIMEOUT_SECONDS)
    import openai

    return openai.OpenAI(base_url=base_url, api_key=key, timeout=_TIMEOUT_SECONDS)


def _ask_anthropic(
    create: Any, settings: ModelSettings, messages: list[Json], schema: Json | None, body: Json, cache_system: bool
) -> Reply:
    parts = [settings.system, *(message["content"] for message in messages if message["role"] == "system")]
    system = "\n\n".join(filter(None, parts)) or None
    thinking = settings.thinking
    body |= {
        "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        if system and cache_system
        else system,
        "thinking": {"type": "enabled", "budget_tokens": thinking}
        if isinstance(thinking, int)
        else thinking and {"type": thinking},
        "output_config": given(
            {"effort": settings.effort, "format": schema and {"type": "json_schema", "schema": schema}}
        )
        or None,
        "tools": [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in settings.tools
        ]
        or None,
    }
    reply = create(
        max_tokens=settings.max_tokens,
        messages=[message for message in messages if message["role"] != "system"],
        extra_body=given(body | settings.options),
    )
    text = "".join(block.text for block in reply.content if block.type == "text")
    calls = [block.name for block in reply.content if block.type == "tool_use"]
    return Reply(text, finish_of(reply.stop_reason or ""), calls, reply.model or settings.model)


def _ask_openai(create: Any, settings: ModelSettings, messages: list[Json], schema: Json | None, body: Json) -> Reply:
    shape = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
    body |= {
        "max_completion_tokens": settings.max_tokens,
        "reasoning_effort": settings.effort,
        "response_format": schema and shape,
        "tools": [{"type": "function", "function": tool.model_dump()} for tool in settings.tools] or None,
    }
    system = [{"role": "system", "content": settings.system}] if settings.system else []
    reply = create(messages=system + messages, extra_body=given(body | settings.options))
    model = reply.model or settings.model
    if not reply.choices:
        return Reply("", "error", [], model)
    said = reply.choices[0].message
    finish = "refused" if said.refusal else finish_of(reply.choices[0].finish_reason or "")
    calls = [call.function.name for call in said.tool_calls or ()]
    return Reply(said.content or said.refusal or "", finish, calls, model)


def given(fields: Json) -> Json:
    """Without the fields that are None."""
    return {name: value for name, value in fields.items() if value is not None}
