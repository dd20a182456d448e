"""`spangate init`. That its suite passes and blocks is in the walk-through, which tests/test_docs.py runs."""

import json
import subprocess
from importlib import metadata
from pathlib import Path

import pytest

from spangate_cli.installation import install_line
from spangate_cli.settings import read_settings


@pytest.fixture
def installed_from(monkeypatch, tmp_path):
    def record(url, **more):
        (tmp_path / "direct_url.json").write_text(json.dumps({"url": url, **more}))
        monkeypatch.setattr(metadata, "distribution", lambda name: metadata.PathDistribution(tmp_path))

    return record


def test_nothing_is_replaced_and_the_config_is_valid(cli):
    first = json.loads(cli("init", "--json").stdout)
    assert len(read_settings(Path("spangate.yaml")).alerts.rules) == 5
    Path("evals/example_agent.py").unlink()
    for name in first["written"][1:]:
        Path(name).write_text("mine")
    again = json.loads(cli("init", "--json").stdout)
    assert (again["written"], again["kept"]) == ([], first["written"][1:])
    assert {Path(name).read_text() for name in again["kept"]} == {"mine"}
    assert cli("init", "spangate.yaml/below").exit_code == 2


def test_ci_installs_spangate_from_where_it_came(cli, installed_from, tmp_path):
    def written(folder):
        notes = json.loads(cli("init", folder, "--json").stdout)["notes"]
        return Path(folder, "evals/requirements.txt").read_text().splitlines()[-1], len(notes)

    installed_from("https://git.example.com/spangate", vcs_info={"vcs": "git", "commit_id": "abc"})
    assert written("a") == ("spangate[evals] @ git+https://git.example.com/spangate@abc", 0)
    assert install_line("server").endswith('"spangate[server] @ git+https://git.example.com/spangate@abc"')

    (wheel := tmp_path / "spangate-1-py3-none-any.whl").write_text("wheel")
    installed_from(wheel.as_uri())
    assert written("b") == (f"./evals/{wheel.name}[evals]", 0) and Path("b/evals", wheel.name).read_text() == "wheel"

    installed_from((tmp_path / "clone").as_uri())
    assert written("c") == (f"spangate[evals] @ {(tmp_path / 'clone').as_uri()}", 1)
    script = """git init -q clone && cd clone && git remote add origin https://me:secret@git.example.com/spangate.git
        git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a && git rev-parse HEAD"""
    commit = subprocess.check_output(["sh", "-ec", script], text=True).strip()
    assert written("d") == (f"spangate[evals] @ git+https://git.example.com/spangate.git@{commit}", 0)
