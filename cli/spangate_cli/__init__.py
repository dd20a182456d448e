"""The `spangate` command. It wires the other packages together, and imports each only when it is needed."""

import click

from spangate_cli import cases, data, judging, launches, looking, serving, shadowing, starting, suites

_SECTIONS = {
    "Start": [serving.demo, starting.init, serving.serve, starting.doctor],
    "Look": [looking.traces, looking.trace, looking.usage, looking.alerts],
    "Test": [suites.run, suites.gate, suites.compare, suites.frontier, suites.diagnose],
    "Make cases": [cases.case, cases.mine, cases.vary],
    "Launch": [shadowing.shadow, launches.launch, launches.experiment],
    "Judge": [judging.calibrate, judging.labels, judging.licence, judging.backfill],
    "Operate": [
        *(serving.token, serving.dashboards, data.unpriced, data.reprice),
        *(data.import_files, data.export, data.backup, data.restore, data.erase),
    ],
}
_COMMANDS = [command for commands in _SECTIONS.values() for command in commands]


class _Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        room = max(map(len, self.commands))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{one.name:{room}}", one.get_short_help_str(200)) for one in commands])


@click.group(
    cls=_Sectioned,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 120},
)
@click.version_option(package_name="spangate", prog_name="spangate")
def main() -> None:
    """Observability and evaluation for LLM agents."""
