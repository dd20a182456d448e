import pytest

from spangate_cli.settings import Settings
from spangate_collector.config import load_config
from spangate_collector.errors import CannotStart

GOOD = "# Café\nretention:\n  days: 30\nprices:\n  - model: local-*\n    input: 0.5\n    since: 2026-01-01\n"


@pytest.mark.parametrize(
    "saved", [GOOD.encode(), GOOD.encode("utf-8-sig"), GOOD.replace("\n", "\r\n").encode("utf-16")]
)
def test_a_file_as_editors_save_it(tmp_path, monkeypatch, saved):
    monkeypatch.setenv("SPANGATE_READ_TOKENS", f"{'a' * 16}, {'b' * 16}")
    (tmp_path / "config.yaml").write_bytes(saved)
    config = load_config(tmp_path / "config.yaml", Settings)
    assert (config.retention.days, str(config.prices[0].input), len(config.read_tokens)) == (30, "0.5", 2)


@pytest.mark.parametrize("since", ["2027-01-31", "2027/01/31", "31.01.2027", "1/31/2027", "31 Jan 2027"])
def test_a_date_in_any_clear_spelling(tmp_path, since):
    (tmp_path / "config.yaml").write_text(
        f"retention: {{days: '7'}}\nprices: [{{model: x, input: 1, until: , since: {since}}}]"
    )
    config = load_config(tmp_path / "config.yaml", Settings)
    assert (config.prices[0].since.isoformat(), config.retention.days) == ("2027-01-31", 7)


def test_by_default_everything_is_kept(tmp_path):
    (tmp_path / "config.yaml").write_text("retention:\n")
    assert dict(load_config(tmp_path / "config.yaml", Settings).retention) == {"days": None, "content_days": None}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("retension: {days: 3}", "retension: Extra inputs"),
        ("retention: {days: 0}", "retention: days: Input should be greater"),
        ("retention: {days: yes}", "retention: days: Input should be a valid integer"),
        ("retention: {days: 3, content_days: 7}", "content_days cannot be more"),
        ("retention: {days: 3}\nretention: {days: 300}", "line 2: this is not valid YAML: retention is given twice"),
        ("prices:\n\t- model: x", "line 2"),
        ("prices: [{model: x}]", "prices: entry 1: give an `input` price"),
        ("prices: [{model: x, input: '1,5'}]", "prices: entry 1: input: Input should be a valid decimal"),
        ("prices: [{model: x, input: 1, discount_percent: 5}]", "not both"),
        ("prices: [{model: x, input: 1, since: 01/02/2027}]", "since: '01/02/2027' is not clearly one date"),
        ("prices: [{model: x, input: 1, until: March 2027}]", "until: 'March 2027' is not clearly one date"),
        ("admin_tokens: [hunter2]", "at least 16"),
        (f"read_tokens: [hunter2{'x' * 16}]\ningest_tokens: [hunter2{'x' * 16}]", "only one role"),
        ("days = 3", "should hold YAML settings"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_quoted(tmp_path, text, reason):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(CannotStart, match=reason) as raised:
        load_config(tmp_path / "config.yaml", Settings)
    assert "hunter2" not in str(raised.value)
