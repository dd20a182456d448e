"""The documentation's examples run, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from spangate_cli import main
from spangate_cli.settings import Settings
from spangate_collector.config import load_config
from tests.support.processes import ROOT, run_program
from tests.support.providers import message
from tests.support.sink import Sink

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"), key=lambda page: page.name != "tracing.md")]


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_python_examples_run(api, tmp_path):
    examples = [(page.name, text) for page in PAGES for text in blocks("python", page)]
    program = f"""
        import spangate
        for page, example in {examples!r}:
            spangate.init()  # What `import spangate.auto` does in a new process.
            exec(compile(example, page, "exec"), {{"__name__": "__main__"}})
            assert spangate.flush(30)
    """
    with Sink() as model:
        model.answer_with(200, {"Content-Type": "application/json"}, json.dumps(message()).encode())
        settings = {"SPANGATE_URL": api.url, "ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "test"}
        assert run_program(tmp_path, program, **settings).stderr == ""
    first, again = (json.loads(request.body) for request in model.accepted)
    assert first == again


def test_the_first_hours_commands_do_what_their_comments_say(collector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("SPANGATE_URL", collector.url)
    monkeypatch.setenv("SPANGATE_SHADOW_DIR", str(tmp_path / "shadow"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    said = ""
    for line in "".join(blocks("sh", ROOT / "docs" / "first-hour.md")).splitlines():
        program, *words = line.partition("#")[0].split()
        if program != "spangate":
            subprocess.run(line, shell=True, check=True, timeout=120)
        elif words[0] != "serve":
            result = CliRunner().invoke(main, words, catch_exceptions=False)
            assert result.exit_code == int(line.partition("exits ")[2] or 0), (line, result.output)
            said += result.stdout
            sys.modules.pop("example_agent", None)  # As a new process would.
    for words in ("refund_support  truncated", "7 completed, 5 diverged", "spangate: pass", "safety violations"):
        assert words in said


def test_links_lead_to_files_and_headings():
    def leads(page, link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
        return anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]

    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text())]
    assert [(page.name, link) for page, link in links if not leads(page, link)] == []
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_reference_names_every_command_setting_and_variable():
    reference = (ROOT / "docs" / "reference.md").read_text()
    source = "".join(path.read_text() for path in ROOT.glob("*/spangate*/**/*.py"))
    names = {*re.findall(r"\bSPANGATE_[A-Z_]*[A-Z]", source), *(f"spangate {name}" for name in main.commands)}
    names |= {name for key in Settings.model_fields for name in (key, f"SPANGATE_{key.upper()}")}
    assert {name for name in names if f"`{name}`" not in reference} == set()


def test_the_yaml_examples_are_valid_settings(tmp_path):
    examples = [example for page in PAGES for example in blocks("yaml", page)]
    (tmp_path / "config.yaml").write_text("".join(examples))
    config = load_config(tmp_path / "config.yaml", Settings)
    assert (len(config.prices), config.retention.content_days) == (2, 30)
