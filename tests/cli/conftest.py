import pytest
from click.testing import CliRunner

from spangate_cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words, **variables: CliRunner().invoke(
        main, list(map(str, words)), env=variables, catch_exceptions=False
    )
