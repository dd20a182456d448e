import socket

import pytest

from spangate_collector.store.location import Folder
from tests.support.processes import run_program, spangate_command


@pytest.mark.parametrize("option", ["--port", "--grpc-port"])
def test_a_port_that_is_taken(tmp_path, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = spangate_command(
            "serve", "--data", tmp_path, "--port", 0, "--grpc-port", 0, option, taken.getsockname()[1]
        )
    assert (result.returncode, f"Choose another port with {option}" in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("serve --data taken --port 0 --grpc-port 0", "another spangate is using"),
        ("serve --data file/below --port 0 --grpc-port 0", "cannot use"),
        ("serve --data store --host 0.0.0.0 --port 0", "so it needs tokens"),
        ("serve --clickhouse clickhouse:8123", "should look like"),
        ("serve --cluster main", "--cluster needs"),
        ("demo --live --data store", "needs ANTHROPIC_API_KEY"),
        ("dashboards --out out --link javascript:x", "--link should look"),
        ("dashboards --out file/below", "cannot write"),
        ("erase", "exactly one of"),
        ("unpriced --since yesterday", "since: should be a time such as"),
    ],
)
def test_mistakes_exit_2_with_the_reason(cli, tmp_path, sink, words, reason):
    (tmp_path / "file").touch()
    with Folder(tmp_path / "taken").claim():
        result = cli(*words.split(), SPANGATE_URL=sink.url)
    assert (result.exit_code, reason in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("missing", ["fastapi", "chdb"])
def test_a_missing_extra_names_the_install_line(tmp_path, missing):
    program = f"import sys; sys.modules[{missing!r}] = None; from spangate_cli import main; main()"
    result = run_program(tmp_path, program, "serve", "--data", "store", "--port", "0", check=False)
    assert (result.returncode, 'pip install ".[server]"' in result.stderr) == (2, True)
