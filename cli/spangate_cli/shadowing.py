"""The command that tries a candidate on recorded or live traffic."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spangate_cli.options import FILE, PROVIDER, URL, options
from spangate_cli.refusals import mistakes
from spangate_cli.reporting import Report, command

if TYPE_CHECKING:
    from spangate_evals.pricing import Pricer
    from spangate_evals.shadow.attempt import Candidate
    from spangate_evals.shadow.launching import Shadowed

_OF_A_MODEL = (
    *("prompt", "prompt_file", "effort", "max_tokens", "option", "provider", "openai_api", "base_url", "api_key_env"),
    *("only_model", "only_agent"),
)
_TRAFFIC = options(
    click.option("--service", required=True, help="Whose production runs to shadow."),
    click.option("--since", metavar="TIME", help="Such as 2027-01-31T12:00Z or 7d. The default is the last day."),
    click.option("--until", metavar="TIME", help="Not included."),
    click.option("--follow", is_flag=True, help="Go on with new runs as they finish, until Ctrl-C."),
    click.option("--sample", type=float, metavar="SHARE", help="Only this share of the runs, such as 0.1."),
    click.option("--limit", type=int, help="Stop at this many runs, with those that were shadowed earlier."),
    click.option("--max-spend", type=float, metavar="USD", help="For this candidate and its judges, over all starts."),
    click.option("--concurrency", type=int, help="Runs at a time: 4."),
    click.option("--retries", type=int, help="More attempts at a run after an outage: 2."),
    click.option("--settle", "quiet_s", type=float, help="The seconds with no new span that finish a run: 5."),
    click.option("--timeout", type=float, metavar="SECONDS", help="For a request, or an agent's run: 300."),
)
_CANDIDATE = options(
    click.option("--agent", metavar="MODULE:FUNCTION", help="Run this on each run's input, with its tools replayed."),
    click.option("--env", multiple=True, metavar="NAME", help="A variable that the agent may see. May be repeated."),
    click.option("--model", help="Instead of --agent: send each recorded request to this model."),
    click.option("--prompt", metavar="TEXT", help="Another system prompt."),
    click.option("--prompt-file", type=FILE, help="The same, from a file."),
    click.option("--effort", help="Another reasoning effort, such as low."),
    click.option("--max-tokens", type=int, help="Another limit on each answer."),
    click.option("--option", multiple=True, metavar="NAME=JSON", help="Set a field of each request; null removes it."),
    PROVIDER,
    click.option("--openai-api", type=click.Choice(["chat", "responses"]), help="The default is as recorded, or chat."),
    click.option("--base-url", metavar="URL", help="A compatible server."),
    click.option("--api-key-env", metavar="NAME", help="The variable with its key. Without it, none is sent there."),
    click.option("--only-model", metavar="MODEL", help="Shadow only the calls that went to this model."),
    click.option("--only-agent", metavar="NAME", help="Shadow only the calls that this agent made."),
)
_COMPARISON = options(
    click.option("--grader", multiple=True, help="MODULE:FUNCTION, 'contains: text' or a YAML file. May be repeated."),
    click.option("--judge", metavar="FILE", help="A judge's definition. A pairwise one is asked in both orders."),
    click.option("--forbid", multiple=True, metavar="TOOL", help="A tool that must not be called. May be repeated."),
    click.option("--quality-margin", type=float, help="The difference in a rate that does not matter: 0.05."),
    click.option("--cost-margin", type=float, help="The share of cost that does not matter: 0.05."),
    click.option("--time-margin", type=float, help="The share of model time that does not matter: 0.1."),
    click.option("--prices", type=FILE, help="A table of your own prices, for both sides."),
)


@command("shadow")
@_TRAFFIC
@_CANDIDATE
@_COMPARISON
@URL
def shadow(url: str | None, **given: Any) -> Report:
    """Try a model or an agent on production's traffic. It has no side effect. Exits as compare does."""
    import spangate
    from spangate_evals.graders import Judged
    from spangate_evals.judges.loading import load_judge
    from spangate_evals.pricing import Pricer
    from spangate_evals.reports.progress import showing
    from spangate_evals.shadow.grading import Grading, load_graders
    from spangate_evals.shadow.judging import Judging
    from spangate_evals.shadow.launching import INGEST_TOKEN, run_shadow
    from spangate_evals.shadow.settings import ShadowSettings

    _check_kind(given)
    with mistakes(), ExitStack() as opened:
        margins = _present(given, {name: f"{name}_margin" for name in ("quality", "cost", "time")})
        fields = _present(given, {name: name for name in ShadowSettings.model_fields})
        settings = ShadowSettings.model_validate({**fields, "margins": margins})
        pricer = Pricer.from_table(given["prices"]) if given["prices"] else Pricer()
        graders = [grader for source in given["grader"] for grader in load_graders(source)]
        judge = load_judge(given["judge"]) if given["judge"] else None
        if judge and not judge.is_pairwise:
            graders.append(Judged(judge))
        grading = Grading(graders, given["forbid"], pricer)
        judging = Judging(judge, pricer) if judge and judge.is_pairwise else None
        token = os.environ.get(INGEST_TOKEN) or None
        reader, writer = opened.enter_context(spangate.Client(url)), opened.enter_context(spangate.Client(url, token))
        # After the graders' modules, which may have started tracing in their own way.
        spangate.init(url, token=token, service=settings.service)
        candidate = _candidate(given, pricer, settings.timeout, opened)
        with showing(lambda progress: progress.words) as show:
            shadowed = run_shadow(reader, writer, candidate, grading, judging, settings, show)
    return _report(shadowed, reader.url)


def _report(shadowed: "Shadowed", url: str) -> Report:
    from spangate_evals.launches.shadow import compare_launch
    from spangate_evals.reports.document import as_json, as_text
    from spangate_evals.reports.launch import launch_blocks

    report = compare_launch(shadowed.detail)
    facts = {"since": shadowed.since, "spent_usd": shadowed.spent_usd, "stopped": shadowed.stopped}
    return Report(
        lambda: as_json(report, **facts, url=f"{url}/launches/{report.launch.id}" if report.runs else None),
        lambda: as_text([*launch_blocks(report, url), *shadowed.remarks]),
        report.exit_code,
    )


def _check_kind(given: dict[str, Any]) -> None:
    if bool(given["model"]) == bool(given["agent"]):
        raise click.UsageError("give either --model or --agent")
    kind, others = ("--model", ("env",)) if given["model"] else ("--agent", _OF_A_MODEL)
    if stray := [name for name in others if given[name] not in (None, ())]:
        raise click.UsageError(f"--{stray[0].replace('_', '-')} does not go with {kind}")
    if given["prompt"] is not None and given["prompt_file"]:
        raise click.UsageError("give either --prompt or --prompt-file")


def _candidate(given: dict[str, Any], pricer: "Pricer", timeout_s: float, opened: ExitStack) -> "Candidate":
    if reference := given["agent"]:
        from spangate_evals.shadow.agent.shadow import AgentShadow
        from spangate_evals.shadow.agent_candidate import AgentCandidate

        agent = opened.enter_context(AgentShadow(reference, env=given["env"], timeout_s=timeout_s))
        return AgentCandidate(agent, reference, given["env"], pricer)
    from spangate_evals.shadow.model.candidate import ModelCandidate
    from spangate_evals.shadow.model.shadow import ModelShadow

    fields = _present(given, {name: name for name in ModelCandidate.model_fields})
    model = ModelCandidate(**fields, system=_prompt(given), options=dict(map(_option, given["option"])))
    return ModelShadow(model, pricer, timeout_s=timeout_s)


def _prompt(given: dict[str, Any]) -> str | None:
    from spangate.tables import read_text

    text: str | None = given["prompt"]
    # Nobody means a file's name as the whole prompt.
    if text and (os.path.isfile(text) or re.fullmatch(r"\S+\.(md|txt)", text)):  # noqa: PTH113 - it takes any length
        return read_text(Path(text))
    return read_text(given["prompt_file"]) if given["prompt_file"] else text


def _option(typed: str) -> tuple[str, Any]:
    import orjson

    name, _, value = typed.partition("=")
    try:
        return name.strip(), orjson.loads(value)
    except orjson.JSONDecodeError:
        raise click.UsageError(
            f"""--option {typed} should look like top_k=5, stop=null or 'verbosity="low"'"""
        ) from None


def _present(given: dict[str, Any], sources: dict[str, str]) -> dict[str, Any]:
    return {name: given[source] for name, source in sources.items() if given.get(source) is not None}
