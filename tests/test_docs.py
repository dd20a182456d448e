"""The documentation's examples run, and its links lead somewhere."""

import json
import re

from spangate_cli.settings import Settings
from spangate_collector.config import load_config
from tests.support.processes import ROOT, run_program
from tests.support.providers import message
from tests.support.sink import Sink

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"), key=lambda page: page.name != "tracing.md")]


def test_the_python_examples_run(api, tmp_path):
    with Sink() as model:
        model.answer_with(200, {"Content-Type": "application/json"}, json.dumps(message()).encode())
        settings = {"SPANGATE_URL": api.url, "ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "test"}
        for page in PAGES:
            for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
                assert run_program(tmp_path, example, **settings).stderr == "", page.name
    first, again = (json.loads(request.body) for request in model.accepted)
    assert first == again


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_yaml_examples_are_valid_settings(tmp_path):
    examples = [example for page in PAGES for example in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
    (tmp_path / "config.yaml").write_text("".join(examples))
    config = load_config(tmp_path / "config.yaml", Settings)
    assert (len(config.prices), config.retention.content_days) == (2, 30)
