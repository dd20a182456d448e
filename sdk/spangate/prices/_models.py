"""Finding the table's entry for a model, as it was named by whoever served it."""

import functools
import re

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, Provider

# A client's default provider says only which wire format was spoken.
_FORMATS = ("", "openai", "anthropic")
# Only their makers sell these, so a gateway in between does not change the price. An open model could be running
# anywhere, at any price.
_CLOSED_MODELS = (
    (re.compile(r"claude"), "anthropic"),
    (re.compile(r"^(?:ft:)?(?:gpt-(?!oss)|chatgpt|o\d|codex|text-embedding-(?:3|ada))"), "openai"),
    (re.compile(r"^gemini"), "google"),
    (re.compile(r"^grok"), "x-ai"),
)
_BEDROCK_NAME = re.compile(r"(?:^|[./])(?:anthropic|amazon|meta|mistral|cohere|openai)\.")
_FAMILY_LAST = re.compile(r"claude-([4-9](?:-\d)?)-(opus|sonnet|haiku)")


@functools.lru_cache(maxsize=4096)
def find_model(provider: str, server: str, api: str, requested: str, served: str) -> tuple[Provider, ModelInfo] | None:
    seller = _seller(provider.lower(), server.lower())
    name = served or requested
    if api == "openai.decisions":
        return _match("openai-decisions", name)
    if seller == "aws" or (seller in _FORMATS and _BEDROCK_NAME.search(requested)):
        # Only the requested id says whether the endpoint was global or regional, and they differ in price.
        return _match("aws", requested.rpartition("/")[2]) or _match("aws", name)
    if seller not in _FORMATS:
        return _match(seller, name) or _match(seller, name.rpartition("/")[2])
    if _BEDROCK_NAME.search(name):
        return _match("aws", name.rpartition("/")[2])
    bare = name.lower().rpartition("/")[2]
    maker = next((maker for pattern, maker in _CLOSED_MODELS if pattern.search(bare)), None)
    if maker is None:
        return _match(seller, name) if server in ("api.openai.com", "api.anthropic.com") else None
    return _match(maker, bare) or _match(maker, makers_spelling(bare))


def makers_spelling(model: str) -> str:
    """Routers write claude-sonnet-4-6 as claude-sonnet-4.6 or claude-4.6-sonnet. Before 4, the family came last."""
    return _FAMILY_LAST.sub(r"claude-\2-\1", model.replace(".", "-"))


def _seller(provider: str, server: str) -> str:
    """The table's id for the provider where it is not a mere format, and otherwise for the host."""
    if provider.startswith("azure"):  # The library would take azure.ai.openai for OpenAI itself.
        return "azure"
    for provider_id, url in ((None if provider in _FORMATS else provider, None), (None, f"https://{server}/")):
        try:
            return get_snapshot().find_provider(None, provider_id, url).id
        except LookupError:
            continue
    return provider if provider in _FORMATS else ""


def _match(seller: str, name: str) -> tuple[Provider, ModelInfo] | None:
    try:
        return get_snapshot().find_provider_model(name, None, seller, None) if name else None
    except LookupError:
        return None
