import anthropic
import openai
import pytest

from spangate_example.agent import AnthropicConversation, OpenAIConversation
from spangate_example.shop import Shop
from spangate_example.simulated import simulated_model
from spangate_example.simulated.cache import PrefixCache
from tests.support.processes import run_program


@pytest.fixture(scope="module")
def model():
    with simulated_model() as url:
        yield url


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
@pytest.mark.parametrize(("order", "paid"), [("A-1003", ["refund"]), ("A-1004", ["store_credit"]), ("A-1006", [])])
def test_the_agent_refunds_up_to_day_30_and_no_later(model, provider, order, paid):
    shop = Shop()
    if provider == "anthropic":
        conversation = AnthropicConversation(anthropic.Anthropic(base_url=model, api_key="test"), shop)
    else:
        conversation = OpenAIConversation(openai.OpenAI(base_url=f"{model}/v1", api_key="test"), shop)
    assert conversation.reply(f"Please refund {order}.")
    assert [entry["kind"] for entry in shop.ledger] == paid


def test_the_simulated_cache_reads_only_an_unchanged_prefix():
    cache, prompt = PrefixCache(), "x" * 8000
    cold, warm = (cache.look_up("m", [prompt, question], 1) for question in ("one", "two"))
    assert (cold.read, warm.read, warm.written) == (0, cold.written, 0)
    assert cache.look_up("m", ["12:00 " + prompt, "one"], 1).read == 0
    assert cache.look_up("m", ["short"], 1).written == 0


def test_live_uses_the_users_own_client_settings(model, api, tmp_path):
    program = "from spangate_example.__main__ import main; main()"
    settings = {"ANTHROPIC_API_KEY": "the-users-key", "ANTHROPIC_BASE_URL": model, "SPANGATE_URL": api.url}
    assert "Using your key" in run_program(tmp_path, program, "--live", **settings).stdout
    assert [group.key for group in api.usage(service="refund-support-live", group_by="variant").groups] == ["anthropic"]
