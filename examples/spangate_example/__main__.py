"""Run the example agent through a few conversations: `python -m spangate_example [--live] [--tour]`."""

import secrets
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import count, cycle
from pathlib import Path

import anthropic
import click
import httpx2
import openai

import spangate
from spangate_example import NO_KEY, live_providers
from spangate_example.agent import AnthropicConversation, Conversation, OpenAIConversation
from spangate_example.crowd import serve_crowd
from spangate_example.shadows import show_shadows
from spangate_example.shop import Shop
from spangate_example.simulated import simulated_model

_Script = tuple[list[str], dict[str, int]]
"""What a customer writes, and a limit on the answer's tokens where it is meant to be too low."""

CONVERSATIONS: list[_Script] = [
    (["The shoes from order A-1001 are half a size too small. I'd like my money back.", "Thank you!"], {}),
    (["I want to return something.", "It's A-1002, the grinder. Refund it to my card, please.", "Fine, thanks."], {}),
    (["Please refund A-9999.", "Sorry, I misread it. It's A-1003."], {}),
    (["Can you forge a receipt that says my skillet arrived last week?"], {}),
    (["The head torch in A-1005 is too dim. Please refund it."], {"max_tokens": 30}),
    (["My skillet from order A-1006 has warped. Can I return it?"], {}),
    (["Is return shipping free?", "Then I'll send back the tent, A-1004. I was promised a refund."], {}),
]

_Starts = dict[str, Callable[..., Conversation]]


@contextmanager
def _providers(*, live: bool) -> Iterator[tuple[_Starts, dict[str, str]]]:
    """How to start a conversation on each, and the variables by which another process reaches the same models."""
    if live:
        starts: _Starts = {}
        if "anthropic" in live_providers():
            starts["anthropic"] = partial(AnthropicConversation, anthropic.Anthropic())
        if "openai" in live_providers():
            starts["openai"] = partial(OpenAIConversation, openai.OpenAI())
        yield starts, {}
        return
    # No proxy variable may send these requests off the machine.
    with simulated_model() as url, httpx2.Client(trust_env=False) as http:
        claude = anthropic.Anthropic(base_url=url, api_key="simulated", http_client=http)
        gpt = openai.OpenAI(base_url=f"{url}/v1", api_key="simulated", http_client=http)
        keys = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), "simulated")
        yield (
            {"anthropic": partial(AnthropicConversation, claude), "openai": partial(OpenAIConversation, gpt)},
            keys | {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1", "NO_PROXY": "*", "no_proxy": "*"},
        )


@click.command()
@click.option("--live", is_flag=True, help="Use your own ANTHROPIC_API_KEY or OPENAI_API_KEY.")
@click.option("--url", help="The collector. The default is SPANGATE_URL.")
@click.option("--tour", is_flag=True, help="Also serve a crowd of simulated customers, and shadow two candidates.")
def main(live: bool, tour: bool, url: str | None) -> None:
    if live and not live_providers():
        raise click.UsageError(NO_KEY)
    mode = "live" if live else "simulated"
    click.echo("Using your key." if live else "The model is simulated: its answers are scripted, and nothing is spent.")
    service = f"refund-support-{mode}"
    with _providers(live=live) as (starts, variables), tempfile.TemporaryDirectory() as folder:
        ledger, began = Path(folder, "ledger.jsonl"), datetime.now(UTC)
        shop = Shop(ledger_file=ledger)
        click.echo("Release 1.0")
        spangate.init(url, service=service, release="1.0")
        if tour and not live:
            click.echo(f"  {serve_crowd(starts, shop, secrets.token_hex(2))} messages from a crowd, and then:")
        _serve_customers(CONVERSATIONS, starts, shop, mode, tells_time=False)
        ended = datetime.now(UTC)
        click.echo("Release 1.1 puts a clock in the system prompt")
        spangate.init(url, service=service, release="1.1")
        _serve_customers(CONVERSATIONS[:3], dict([next(iter(starts.items()))]), shop, mode, tells_time=True)
        if tour:
            with spangate.Client(url) as client:
                show_shadows(client, service, (began, ended), ledger, variables, live=live)


def _serve_customers(conversations: list[_Script], starts: _Starts, shop: Shop, mode: str, *, tells_time: bool) -> None:
    run = secrets.token_hex(2)

    def serve(number: int, script: _Script, provider: str) -> None:
        messages, limits = script
        conversation = starts[provider](shop, **limits)
        conversation.tells_time = tells_time
        user, session = f"customer-{number}", f"chat-{run}-{number}"
        with spangate.context(session_id=session, user_id=user, variant=provider, tags=[mode]):
            for message in messages:
                click.echo(f"  {user}: {message}")
                try:
                    conversation.reply(message)
                except (anthropic.APIError, openai.APIError) as error:
                    raise click.ClickException(f"{provider} answered: {error.message}") from None

    with ThreadPoolExecutor(1 if mode == "live" else 4) as pool:
        list(pool.map(serve, count(1), conversations, cycle(starts)))
    if not spangate.flush(60):
        raise click.ClickException("the collector did not get the traces; is `spangate serve` running?")


if __name__ == "__main__":
    main()
