"""The `spangate` command. It wires the other packages together, and imports each only when it is needed."""

import click

from spangate_cli import cases, data, judging, launches, serving, shadowing, suites


@click.group(
    commands=[
        *serving.COMMANDS,
        *data.COMMANDS,
        *suites.COMMANDS,
        *cases.COMMANDS,
        *judging.COMMANDS,
        *shadowing.COMMANDS,
        *launches.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="spangate", prog_name="spangate")
def main() -> None:
    """Observability and evaluation for LLM agents."""
