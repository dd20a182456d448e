"""The commands that run a collector, and set one up."""

import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click
import platformdirs

from spangate_cli.options import FOLDER
from spangate_cli.refusals import Refusal, needing
from spangate_cli.reporting import Report, command

if TYPE_CHECKING:
    from spangate_cli.settings import Settings
    from spangate_collector.server import Addresses
    from spangate_collector.store.location import Location
    from spangate_evals.quality import Quality

_DATA = platformdirs.user_data_path("spangate")
_PORT = click.IntRange(0, 65535)


def _was_given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is not click.core.ParameterSource.DEFAULT


@click.command()
@click.option("--data", type=FOLDER, default=_DATA / "store", help="The folder that holds the embedded store.")
@click.option("--host", default="127.0.0.1", help="The address to listen on. Any but loopback needs tokens.")
@click.option("--port", type=_PORT, default=7318, help="The port for OTLP/HTTP, the API and the pages; 0 takes any.")
@click.option("--grpc-port", type=_PORT, default=7317, help="The port for OTLP/gRPC; 0 takes any.")
@click.option("--clickhouse", metavar="URL", help="A ClickHouse server to use instead, or set SPANGATE_CLICKHOUSE.")
@click.option("--cluster", metavar="NAME", help="That server's cluster, for replicated and sharded tables.")
@click.option("--config", "path", type=click.Path(path_type=Path), help="A YAML file of settings, alerts and judges.")
def serve(
    data: Path,
    host: str,
    port: int,
    grpc_port: int | None,
    clickhouse: str | None,
    cluster: str | None,
    path: Path | None,
) -> None:
    """Run the collector and its pages."""
    with needing("server"):
        from spangate_cli.settings import read_settings
        from spangate_collector import server
        from spangate_collector.errors import CannotStart
        from spangate_collector.store.location import Folder, Server
    try:
        config = read_settings(path)
        server.check_exposure(host, config)
        url = clickhouse or (config.clickhouse.get_secret_value() if config.clickhouse else None)
        cluster = cluster or config.cluster
        if cluster and not url:
            raise Refusal("--cluster needs --clickhouse")
        if url and _was_given("data"):
            click.echo("The store is on the ClickHouse server, so --data is not used.", err=True)
        location = Server(url, cluster) if url else Folder(data.expanduser())
    except CannotStart as error:
        raise Refusal(str(error)) from None
    if grpc_port and not _was_given("grpc_port") and not server.is_free(host, grpc_port):
        click.echo(f"Port {grpc_port} is taken, so gRPC is off. Choose another with --grpc-port.", err=True)
        grpc_port = None

    def announce(addresses: "Addresses", quality: "Quality") -> None:
        grpc = f", gRPC at {addresses.grpc}" if addresses.grpc else ""
        click.echo(f"spangate is ready at {addresses.url}  (store at {location}{grpc})")

    _serve(location, config, host, port, grpc_port, announce)


@click.command()
@click.option("--live", is_flag=True, help="Use ANTHROPIC_API_KEY or OPENAI_API_KEY, which costs a few cents.")
@click.option("--data", type=FOLDER, default=_DATA / "demo", help="The folder that holds the demo's store.")
@click.option("--port", type=_PORT, default=7319, help="Not the collector's, so that real traces stay out.")
def demo(live: bool, data: Path, port: int) -> None:
    """Trace an example agent, and serve the pages. It needs no key."""
    with needing("server"):
        from spangate_cli.tour import demo_settings, tour
        from spangate_collector.store.location import Folder
        from spangate_example import NO_KEY, live_providers
    if live and not live_providers():
        raise Refusal(NO_KEY)

    def start_tour(addresses: "Addresses", quality: "Quality") -> None:
        threading.Thread(target=tour, args=(addresses.url, quality), kwargs={"live": live}, daemon=True).start()

    with demo_settings(data.expanduser()) as settings:
        _serve(Folder(data.expanduser()), settings, "127.0.0.1", port, None, start_tour, is_demo=True)


@command("dashboards", extra="server")
@click.option("--out", type=FOLDER, required=True, help="The folder to write to. Its other files are left alone.")
@click.option("--link", default="http://127.0.0.1:7318", help="Where people open spangate's pages.")
@click.option("--mounted-at", default="/etc/spangate/grafana", help="Where Grafana will find that folder.")
@click.option("--clickhouse-host", default="clickhouse", help="The server, as Grafana reaches it.")
@click.option("--clickhouse-port", type=_PORT, default=9000, help="Its port for the native protocol.")
@click.option("--tls", is_flag=True, help="That port speaks TLS.")
@click.option("--database", default="spangate", help="The collector's database on that server.")
@click.option("--user", default="reader", help="Grafana takes the password from CLICKHOUSE_READER_PASSWORD.")
def dashboards(
    out: Path,
    link: str,
    mounted_at: str,
    clickhouse_host: str,
    clickhouse_port: int,
    tls: bool,
    database: str,
    user: str,
) -> Report:
    """Write Grafana's dashboards, alert rules and provisioning."""
    from spangate_dashboards.grafana import DataSource, write_files

    if not link.startswith(("http://", "https://")):
        raise Refusal("--link should look like https://spangate.example.com")
    try:
        files = write_files(out, DataSource(clickhouse_host, clickhouse_port, database, user, tls), link, mounted_at)
    except OSError as error:
        raise Refusal(f"cannot write {error.filename}: {error.strerror}") from None
    return Report.of({"files": list(map(str, files))}, "\n".join(map(str, files)))


@click.command()
def token() -> None:
    """Print a new random token."""
    click.echo(f"spangate_{secrets.token_urlsafe(32)}")


def _serve(
    location: "Location",
    config: "Settings",
    host: str,
    port: int,
    grpc_port: int | None,
    on_ready: Callable[["Addresses", "Quality"], None],
    *,
    is_demo: bool = False,
) -> None:
    with needing("server"):
        from spangate_collector import server
        from spangate_collector.access import SESSION_SECONDS
        from spangate_collector.app import Collector
        from spangate_collector.errors import CannotStart, Unavailable
        from spangate_collector.online.judging import Judging
        from spangate_collector.preferences import preference_saver
        from spangate_collector.queries.quality import QualityStore
        from spangate_collector.web.guard import SESSION_COOKIE
        from spangate_collector.web.judges import judge_routes
        from spangate_dashboards.pages import add_pages, add_sign_in
        from spangate_dashboards.pages.judges import judge_pages
        from spangate_dashboards.pages.launches import launch_pages
        from spangate_dashboards.quality_api import add_quality
        from spangate_evals.alerts import Watcher
        from spangate_evals.online import Online
        from spangate_evals.quality import Publisher, Quality
    try:
        with Collector(location, config) as collector, server.listen(host, port) as listener:
            described = [one.described() for one in config.judges]
            judging = Judging(collector, described, config.signals)
            collector.app.include_router(judge_routes(judging, collector.queries))
            judges = {one.name: one.judge for one in config.judges}
            bindings = {one.name: one.binding for one in config.judges}
            quality = Quality(QualityStore(collector.database), judges, config.outcomes, is_demo, bindings=bindings)
            add_quality(collector.app, quality)
            queries, prefer = collector.queries, preference_saver(collector.writer, collector.prices)
            launches = launch_pages(queries.launches, queries, prefer, described, quality)
            add_pages(collector.app, queries, collector.status, [judge_pages(judging, queries, quality), launches])
            if not collector.access.is_open:
                add_sign_in(collector.app, collector.access.sign_in, cookie=SESSION_COOKIE, seconds=SESSION_SECONDS)
            with (
                Watcher(collector.feed, config.alerts, collector.prices, server.link_to(listener), quality),
                Publisher(quality, lambda: collector.feed.is_leader),
                Online(judging, config.judges, collector.prices),
            ):
                server.serve(collector, listener, grpc_port, lambda addresses: on_ready(addresses, quality))
    except (CannotStart, Unavailable) as error:
        raise Refusal(str(error)) from None
