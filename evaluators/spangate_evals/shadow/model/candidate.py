"""What a model shadow tries."""

from typing import Literal, Self

from pydantic import model_validator

from spangate_evals.calling import ModelSettings

MESSAGES, CHAT, RESPONSES = "anthropic.messages", "openai.chat", "openai.responses"


class Uncarried(Exception):
    """A request cannot be sent faithfully. Requests are counted by this message, so it quotes no content."""


class ModelCandidate(ModelSettings):
    """`system`, `effort` and `max_tokens` replace a request's own where they are given. A null option removes one."""

    openai_api: Literal["chat", "responses"] | None = None
    """By default the one that the request was recorded on, and otherwise Chat Completions."""
    only_model: str | None = None
    """Shadow only the calls that asked for this model, or that it served."""
    only_agent: str | None = None

    @property
    def token_limit(self) -> int | None:
        return self.max_tokens if "max_tokens" in self.model_fields_set else None

    def api_for(self, recorded: str | None) -> str:
        if self.api == "anthropic":
            return MESSAGES
        return f"openai.{self.openai_api}" if self.openai_api else RESPONSES if recorded == RESPONSES else CHAT

    @model_validator(mode="after")
    def _can_shadow(self) -> Self:
        if self.openai_api and self.api != "openai":
            raise ValueError(f"{self.model} is on Anthropic's API, so --openai-api does not apply; see --provider")
        if self.system is not None and not self.system.strip():
            raise ValueError("the prompt is empty")
        if reserved := self.options.keys() & {"model", "stream", "store", "background"}:
            raise ValueError(f"--option cannot set {min(reserved)}")
        return self
