"""The `judges` and `signals` sections."""

import sys

import pytest
from click.testing import CliRunner

from spangate_cli import main
from spangate_cli.settings import read_settings

JUDGE = "judge: {rubric: safety, model: claude-haiku-4-5, base_url: 'http://127.0.0.1:9'}"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("{judge: absent.yaml}", "absent.yaml"),
        (f"{{{JUDGE}, smaple: 0.1}}", "no setting 'smaple'; did you mean 'sample'?"),
        (f"{{{JUDGE}, sample: 10}}", "line 1: sample: a share of runs is over 0 and at most 1"),
        (f"{{{JUDGE}, sample: 0}}", "a share of runs is over 0"),
        (f"{{{JUDGE}, sample: yes}}", "a share of runs is over 0"),
        (f"{{{JUDGE}, daily_usd: .nan}}", "daily_usd"),
        (f"{{{JUDGE}, suspicious: {{dear: 1}}}}", "`dear_usd` and `suspicious: {dear: ...}` need each other"),
        (f"{{{JUDGE}, suspicious: {{failed: 1%}}}}", "failed is under `sample`"),
        (f"{{{JUDGE}, suspicious: {{angry: 1}}}}", "'thumbs_down'"),
        (f"{{{JUDGE}, where: {{servce: shop}}}}", "'servce'; did you mean 'service'"),
        (f"{{{JUDGE}, where: {{service: []}}}}", "`where` has no service"),
        (f"{{{JUDGE}}}, {{{JUDGE}}}", "two are named safety"),
        (f"{{{JUDGE.replace('safety', 'correctness')}}}", "which a production run does not have"),
        (f"{{{JUDGE.replace('safety', 'pairwise')}}}", "pairwise"),
        (f"{{{JUDGE.replace('claude-haiku-4-5', 'llama')}}}", "llama has no price, so `daily_usd` could not be kept"),
        ("{judge: {rubric: safety, model: claude-haiku-4-5}}", "needs a key in ANTHROPIC_API_KEY"),
        (f"{{{JUDGE.replace(':9', ':9x')}}}", "Port could not be cast"),
        ("{sample: 1}", "an entry names one grader"),
        ("{regex: '('}", "is not a regular expression"),
        ("{contains: a, name: a/b}", "cannot be a name"),
        ("{python: 'nowhere:check'}", "cannot import nowhere"),
    ],
)
def test_a_mistake_stops_the_collector_before_it_opens_a_store(tmp_path, monkeypatch, entries, message):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "config.yaml").write_text(f"judges: [{entries}]")
    result = CliRunner().invoke(main, ["serve", "--config", tmp_path / "config.yaml", "--data", tmp_path / "store"])
    assert (result.exit_code, (tmp_path / "store").exists()) == (2, False)
    assert message in result.stderr


def test_nothing_is_judged_or_recorded_by_default():
    settings = read_settings(None)
    assert (settings.judges, settings.signals) == ([], None)
