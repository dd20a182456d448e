"""The `spangate` command. It wires the other packages together, and imports each only when it is needed."""

import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import platformdirs

_DATA = platformdirs.user_data_path("spangate")
_FOLDER = click.Path(file_okay=False, path_type=Path)
_PORT = click.IntRange(0, 65535)


class Refusal(click.ClickException):
    exit_code = 2


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="spangate", prog_name="spangate")
def main() -> None:
    """Observability and evaluation for LLM agents."""


@main.command()
@click.option("--data", type=_FOLDER, default=_DATA / "store", help="The folder that holds the store.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=_PORT, default=7318, help="The port for OTLP, the API and the pages; 0 takes any.")
def serve(data: Path, host: str, port: int) -> None:
    """Run the collector and its pages."""
    _serve(data, host, port, lambda url: click.echo(f"spangate is ready at {url}  (data in {data})"))


@main.command()
@click.option("--live", is_flag=True, help="Use ANTHROPIC_API_KEY or OPENAI_API_KEY, which costs a few cents.")
@click.option("--data", type=_FOLDER, default=_DATA / "demo", help="The folder that holds the demo's store.")
@click.option("--port", type=_PORT, default=7319, help="Not the collector's, so that real traces stay out.")
def demo(live: bool, data: Path, port: int) -> None:
    """Trace an example refund-support agent, and serve the pages."""
    with _needing("server"):
        from spangate_example import NO_KEY, live_providers
    if live and not live_providers():
        raise Refusal(NO_KEY)

    def tour(url: str) -> None:
        example = subprocess.run([sys.executable, "-m", "spangate_example", "--url", url, *(["--live"] * live)])
        if example.returncode:
            click.echo("The example stopped early; the pages show what it did.", err=True)
        click.echo(f"\nOpen {url}  (Ctrl-C stops the demo)")

    _serve(data, "127.0.0.1", port, lambda url: threading.Thread(target=tour, args=(url,), daemon=True).start())


def _serve(data: Path, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    with _needing("server"):
        from spangate_collector import server
        from spangate_collector.app import Collector
        from spangate_collector.errors import CannotStart
        from spangate_dashboards.pages import add_pages
    try:
        with Collector(data.expanduser()) as collector, server.listen(host, port) as listener:
            add_pages(collector.app, collector.queries)
            server.serve(collector.app, listener, lambda: on_ready(server.address_of(listener)))
    except CannotStart as error:
        raise Refusal(str(error)) from None


@contextmanager
def _needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise Refusal(
            f'this command needs the "{extra}" extra ({error.name} is missing). '
            f'In the spangate source folder, run: pip install ".[{extra}]"'
        ) from None
