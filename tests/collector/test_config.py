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


def test_words_stay_as_they_were_typed_and_prices_may_be_a_table(tmp_path):
    (tmp_path / "prices.csv").write_text("model;input;since\nlocal;0,5;31.01.2027")
    (tmp_path / "config.yaml").write_text("prices: prices.csv\njudges: [{contains: no, where: {release: [1.10, 007]}}]")
    config = load_config(tmp_path / "config.yaml", Settings)
    assert (config.judges[0].grader.value, config.judges[0].terms.where.release) == ("no", ["1.10", "007"])
    assert (str(config.prices[0].input), str(config.prices[0].since)) == ("0.5", "2027-01-31")


def test_a_mistake_in_a_variable_names_the_variable(monkeypatch):
    monkeypatch.setenv("SPANGATE_DECODERS", "many")
    with pytest.raises(CannotStart, match=r"^SPANGATE_DECODERS: "):
        load_config(None, Settings)


def test_by_default_everything_is_kept(tmp_path):
    (tmp_path / "config.yaml").write_text("retention:\n")
    assert dict(load_config(tmp_path / "config.yaml", Settings).retention) == {"days": None, "content_days": None}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("retension: {days: 3}", "line 1: there is no setting 'retension'; did you mean 'retention'"),
        ("retention: {days: 0}", "line 1: days: Input should be greater"),
        ("retention: {days: yes}", "days: Input should be a valid integer"),
        ("retention: {days: 3, content_days: 7}", "content_days cannot be more"),
        ("retention: {days: 3}\nretention: {days: 300}", "line 2: 'retention' is given twice"),
        ("prices:\n\t- model: x", "line 2: there is a tab"),
        ("prices: [{model: x}]", "line 1: give an `input` price"),
        ("prices: [{model: x, input: '1,5'}]", "line 1: input: Input should be a valid decimal"),
        ("prices: [{model: x, input: 1, discount_percent: 5}]", "not both"),
        ("prices: [{model: x, input: 1, since: 01/02/2027}]", "since: '01/02/2027' is not clearly one date"),
        ("prices: [{model: x, input: 1, until: March 2027}]", "until: 'March 2027' is not clearly one date"),
        ("admin_tokens: [hunter2]", "at least 16"),
        (f"read_tokens: [hunter2{'x' * 16}]\ningest_tokens: [hunter2{'x' * 16}]", "only one role"),
        ("retention: 30", "retention: this should be a mapping, of settings such as days"),
        ("alerts:\n  rules:\n    - kind: service_silent\n      widow: 1h", "line 4: .* did you mean 'window'"),
        ("prices: absent.csv", "cannot read .*absent.csv"),
        ("days = 3", "should hold YAML settings"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_quoted(tmp_path, text, reason):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(CannotStart, match=reason) as raised:
        load_config(tmp_path / "config.yaml", Settings)
    assert "hunter2" not in str(raised.value)
