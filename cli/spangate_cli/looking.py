"""The commands that show a collector's runs, usage and alerts."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from spangate_cli.options import PERIOD, URL
from spangate_cli.refusals import Refusal, connected
from spangate_cli.reporting import Report, command

if TYPE_CHECKING:
    from pydantic import BaseModel

_SOURCES = click.Choice(["production", "offline", "shadow", "grading"], case_sensitive=False)


@command("traces")
@PERIOD
@click.option("--sort", metavar="ORDER", default="newest", help="Or the most first: cost, duration or tokens.")
@click.option("--finish", metavar="WORD", help="Only with a span that ended so, such as truncated, error or refused.")
@click.option("--model", help="Only with a call to this model.")
@click.option("--session", "session_id", metavar="ID", help="Only this session.")
@click.option("--user", "user_id", metavar="ID", help="Only this user.")
@click.option("--variant", help="Only this variant.")
@click.option("--tag", help="Only with this tag.")
@click.option("--stamp", help="Only with this release, or other version stamp.")
@click.option("--source", type=_SOURCES, help="By default, production's runs and suites' trials, which are offline.")
@click.option("--poor-score", is_flag=True, help="Only with a low score, a thumbs-down or an escalation.")
@click.option("--search", metavar="TEXT", help="Only with this text in the content, a span's name or an error.")
@click.option("-n", "--limit", type=click.IntRange(1), default=20, help="The most runs to list.")
@URL
def traces(url: str | None, limit: int, **filters: Any) -> Report:
    """List runs: the newest, the dearest or those that went wrong.

    \b
    spangate traces --sort cost --since 7d
    spangate traces --finish truncated
    """
    from spangate_cli.screens.traces import trace_list

    with connected(url) as client:
        found = list(client.each_trace(limit=limit + 1, **filters))
    shown, has_more = found[:limit], len(found) > limit
    facts = {"traces": [one.model_dump(mode="json") for one in shown], "has_more": has_more}
    return Report.of(facts, trace_list(shown, filters["sort"], has_more=has_more))


@command("trace")
@click.argument("trace_id")
@click.option("--content", is_flag=True, help="Show each span's messages, arguments and result in full.")
@URL
def trace(trace_id: str, content: bool, url: str | None) -> Report:
    """Show one run, as a tree of its spans."""
    from spangate_cli.screens.tree import trace_tree

    if len(trace_id := trace_id.strip()) != 32:
        raise Refusal("a trace id is 32 hex digits; `spangate traces` lists them")
    with connected(url) as client:
        found = client.trace(trace_id)
    return _report(found, lambda: trace_tree(found, client.url, content=content))


@command("usage")
@PERIOD
@click.option(
    "--by",
    "group_by",
    metavar="KEY",
    default="model",
    help="Or service, provider, agent, variant, release, user, session, finish, day or hour.",
)
@click.option("--source", type=_SOURCES, default="production", help="A suite's trials are offline.")
@click.option("-n", "--limit", type=click.IntRange(1), default=50, help="The most groups: the dearest, or the latest.")
@URL
def usage(url: str | None, group_by: str, **query: Any) -> Report:
    """Show tokens, cost and cache hits."""
    from spangate_cli.screens.usage import usage_table

    key: Any = f"{group_by}_id" if group_by in ("user", "session") else group_by
    with connected(url) as client:
        found = client.usage(group_by=key, **query)
    return _report(found, lambda: usage_table(found, group_by, query["source"]))


@command("alerts")
@PERIOD
@click.option("--state", type=click.Choice(["firing", "resolved"], case_sensitive=False), help="By default, both.")
@click.option("--kind", help="Such as cache_break or truncation_rate.")
@click.option("-n", "--limit", type=click.IntRange(1), default=20, help="The most alerts to list.")
@URL
def alerts(url: str | None, **query: Any) -> Report:
    """List alerts, with what broke a prompt cache and what that costs."""
    from spangate_cli.screens.alerts import alert_list

    with connected(url) as client:
        found = client.alerts(**query)
    return _report(found, lambda: alert_list(found.alerts, client.url, query["limit"]))


def _report(found: "BaseModel", text: Callable[[], str]) -> Report:
    # In ASCII, since a terminal obeys some control characters that JSON need not escape.
    return Report(lambda: json.dumps(found.model_dump(mode="json")), text)
