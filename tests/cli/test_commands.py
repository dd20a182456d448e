import pytest

from tests.support.processes import Server, run_program, spangate_command


def test_mistakes_exit_2_with_the_reason(tmp_path):
    (tmp_path / "file").touch()
    with Server(tmp_path / "store") as server:
        cases = {
            "another spangate is using": ["serve", "--data", tmp_path / "store", "--port", 0],
            "Choose another port": ["serve", "--data", tmp_path / "other", "--port", server.url.rpartition(":")[2]],
            "cannot use": ["serve", "--data", tmp_path / "file" / "below", "--port", 0],
            "so it needs tokens": ["serve", "--data", tmp_path / "other", "--host", "0.0.0.0", "--port", 0],
            "Choose another port with --grpc": [
                "serve",
                "--data",
                tmp_path / "other",
                "--port",
                0,
                "--grpc-port",
                server.grpc.rpartition(":")[2],
            ],
            "should look like": ["serve", "--clickhouse", "clickhouse:8123"],
            "--link should look": ["dashboards", "--out", tmp_path, "--link", "javascript:x"],
            "cannot write": ["dashboards", "--out", tmp_path / "file" / "below"],
            "--cluster needs": ["serve", "--cluster", "main"],
            "exactly one of": ["erase", "--url", server.url],
            "since Input should be a valid": ["unpriced", "--url", server.url, "--since", "yesterday"],
            "needs ANTHROPIC_API_KEY": ["demo", "--live", "--data", tmp_path / "other"],
        }
        for reason, arguments in cases.items():
            result = spangate_command(*arguments)
            assert (result.returncode, reason in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("missing", ["fastapi", "chdb"])
def test_a_missing_extra_names_the_install_line(tmp_path, missing):
    program = f"import sys; sys.modules[{missing!r}] = None; from spangate_cli import main; main()"
    result = run_program(tmp_path, program, "serve", "--data", "store", "--port", "0", check=False)
    assert (result.returncode, 'pip install ".[server]"' in result.stderr) == (2, True)
