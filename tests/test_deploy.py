"""deploy/, as far as it can be checked with no container engine."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from spangate_cli import main
from spangate_cli.settings import Settings
from spangate_collector.config import load_config
from tests.support import grafana
from tests.support.processes import ROOT


@pytest.fixture
def compose(tmp_path):
    program = shutil.which("docker-compose")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("docker-compose is not on PATH")
    folder = shutil.copytree(ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))
    return folder, lambda: subprocess.run([program, "config"], cwd=folder, capture_output=True, text=True)


def test_there_is_no_default_password_and_make_env_keeps_the_ones_it_made(compose):
    folder, config = compose
    assert "make-env.sh" in config().stderr
    made = [subprocess.run(folder / "make-env.sh", check=True) and (folder / ".env").read_text() for _ in range(2)]
    assert made[0] == made[1]
    assert len(set(re.findall(r"=([0-9a-f]{48})\n", made[0]))) == 7
    assert ((folder / ".env").stat().st_mode & 0o077, config().returncode) == (0, 0)


def test_the_services_fit_together(compose, tmp_path, monkeypatch):
    folder, config = compose
    subprocess.run(folder / "make-env.sh", check=True)
    services = yaml.safe_load(config().stdout)["services"]
    for name, service in services.items():
        assert "build" in service or re.search(r":\d+\.\d+\.\d+", service["image"]), name
        assert all("127.0.0.1" in json.dumps(port) for port in service.get("ports", ())), name
        assert "test" in service["healthcheck"] or name == "dashboards"

    for name, value in services["collector"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = load_config(folder / "config.yaml", Settings)
    assert (len(settings.alerts.rules), settings.alerts.webhooks, len(settings.ingest_tokens)) == (5, [], 1)

    command = [word.replace("/grafana", str(tmp_path / "out")) for word in services["dashboards"]["command"]]
    assert CliRunner().invoke(main, command).exit_code == 0
    environment = services["grafana"]["environment"]
    (source,) = grafana.provisioned(tmp_path / "out", "datasources")["datasources"]
    (provider,) = grafana.provisioned(tmp_path / "out", "dashboards")["providers"]
    assert (source["jsonData"]["host"] in services, source["secureJsonData"]["password"][1:] in environment) == (
        True,
        True,
    )
    assert environment["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"] == provider["options"]["path"] + "/overview.json"


def test_the_image_gets_every_package_and_runs_as_no_root():
    dockerfile, ignored = ((ROOT / "deploy" / name).read_text() for name in ("Dockerfile", "Dockerfile.dockerignore"))
    for package in ROOT.glob("*/spangate*/__init__.py"):
        folder = package.parents[1].name
        assert (f"COPY {folder} {folder}\n" in dockerfile, f"!{folder}\n" in ignored) == (True, True), folder
    assert re.findall(r"(?m)^USER (.*)", dockerfile) == ["10001:10001"]
