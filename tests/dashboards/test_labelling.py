"""From live traffic, through sampling and labelling, to a licence and a rate, on a collector that has tokens.

The tests share that one story, so they run in order. The first few need no traffic, and fill the wait for it.
"""

import csv
import json
import re
import time

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import spangate
from spangate_cli import main
from spangate_dashboards.boards import BOARDS
from spangate_dashboards.grafana.dashboards import dashboard_of
from spangate_evals import Label, read_labels, write_labels
from tests.support import grafana, otlp
from tests.support.judging import judging
from tests.support.model_server import ModelServer
from tests.support.processes import TOKENS, Server, eventually

REASONING = "Words of the judge."
NOTE = '=HYPERLINK("#", "x")'
JUDGE = """
model: claude-haiku-4-5
base_url: {url}
criteria:
  helpful: {{question: Does it help?, levels: {{fail: It does not., pass: It does.}}}}
"""
CONFIG = "judges: [{judge: helpful.yaml, sample: 1}]\noutcomes: {helpful: {value_usd: 2, limit_usd: 0.01}}\n"


def run(number):
    answer = f"A {'bad' if number % 5 < 3 else 'good'} answer <img src=x onerror=alert(1)> to {number}."
    said = json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": answer}]}])
    start = time.time_ns() - 600 * otlp.SECOND
    return otlp.call(
        {"gen_ai.output.messages": said, "spangate.variant": "blue"}, ask=f"Question {number}?", start=start
    )


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelling")
    tokens = {f"SPANGATE_{role.upper()}_TOKENS": token for role, token in TOKENS.items()}
    with ModelServer(lambda body: judging(body).replace("So.", REASONING)) as model:
        (folder / "helpful.yaml").write_text(JUDGE.format(url=model.url))
        (folder / "config.yaml").write_text(CONFIG)
        with Server(folder / "store", "--config", folder / "config.yaml", ANTHROPIC_API_KEY="k", **tokens) as server:
            server.folder, server.model = folder, model
            server.client = spangate.Client(server.url, TOKENS["admin"])
            body = otlp.request("shop", *map(run, range(30))).SerializeToString()
            server.client.request("POST", "/v1/traces", content=body, headers=otlp.PROTOBUF)
            yield server


@pytest.fixture
def collector(live):
    return live


def command(live, *arguments):
    environment = {"SPANGATE_TOKEN": TOKENS["admin"], "ANTHROPIC_API_KEY": "k"}
    arguments = [*map(str, arguments), "--json", "--url", live.url]
    done = CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)
    return done.exit_code, json.loads(done.stdout or "null") or done.stderr


def sign_in(page, role, path):
    page.context.clear_cookies()
    page.goto(path)
    page.get_by_label("Token").fill(TOKENS[role])
    page.keyboard.press("Enter")
    page.wait_for_url(f"**{path}")


def shown(page):
    page.wait_for_selector("#run:not([aria-busy]) > *")
    return page.locator("#run").inner_text()


def test_a_rater_may_write_labels_and_nothing_else(live):
    def post(role, path, **headers):
        cookie = otlp.http.post(f"{live.url}/sign-in", data={"token": TOKENS[role]}).headers["set-cookie"]
        otlp.http.cookies.clear()
        return otlp.http.post(
            live.url + path, json={}, headers={"cookie": cookie.partition(";")[0], **headers}
        ).status_code

    paths = ("/api/label/answer", "/api/calibrate", "/api/labels", "/api/licences", "/api/erase", "/v1/traces")
    allowed = {
        role: [path for path in paths if post(role, path, origin=live.url) != 403]
        for role in ("read", "label", "admin")
    }
    assert allowed == {"read": [], "label": [paths[0]], "admin": list(paths[:2])}
    assert [post("label", paths[0]), post("label", paths[0], origin="https://other.example")] == [403, 403]


def test_a_pairwise_judge_is_asked_about_imported_pairs(live):
    folder, pairs = live.folder, [("good", "bad", "first"), ("bad", "good", "second"), ("good", "good", "tie")] * 10
    (folder / "better.yaml").write_text(f"{{rubric: pairwise, model: claude-haiku-4-5, base_url: '{live.model.url}'}}")
    write_labels(
        folder / "pairs.jsonl",
        [Label(item=str(at), input="?", output=a, output_2=b, label=label) for at, (a, b, label) in enumerate(pairs)],
    )
    _, saved = command(
        live, "labels", folder / "pairs.jsonl", "--import", "--name", "better", "--provenance", "independent"
    )
    code, found = command(live, "calibrate", "--judge", folder / "better.yaml")
    assert (saved["added"], code, found["kind"], found["kappa"]) == (30, 0, "pairwise", 1)
    assert [one.judge for one in live.client.licences().licences] == ["helpful", "better"]


def test_one_raters_file_does_not_replace_anothers(live):
    def imported(text, *options):
        (live.folder / "sheet.csv").write_text(text)
        return command(live, "labels", live.folder / "sheet.csv", "--import", "--name", "sheets", *options)

    assert [imported("item,label\na,pass\n")[1]["added"] for _ in range(2)] == [1, 0]
    code, words = imported("item,label\nb,pass\na,fail\n")
    assert (code, "--rater NAME" in words) == (2, True)
    assert "bo has two labels" in imported("item,rater,label\na,Bo,pass\na,bo,fail\n")[1]
    assert imported("item,label\na,fail\n", "--rater", "Bo")[1]["added"] == 1
    assert [(one.rater, one.label) for one in live.client.labels("sheets").labels] == [("bo", False), ("unknown", True)]
    assert imported("item,label\na,fail\n", "--rater", "unknown")[1]["changed"] == 1


def test_from_traffic_to_a_licence_and_a_rate(page, live):
    eventually(lambda: live.client.outcomes(score="helpful").total.runs == 30)
    sign_in(page, "read", "/dashboards/quality")
    outcomes = page.get_by_role("region", name="Outcomes", exact=True)
    expect(outcomes).to_contain_text(re.compile("There is no pass rate.*has no licence.*label 30 more", re.DOTALL))
    expect(outcomes).not_to_contain_text("%")
    page.get_by_text("Label runs").click()
    expect(page.locator("main")).to_contain_text("This session can only read")

    sign_in(page, "label", "/label/helpful")
    loaded = []
    page.on("requestfinished", loaded.append)
    page.reload()
    page.get_by_label("Your name").fill("Ann")
    page.keyboard.press("Enter")
    first = shown(page)
    expect(page.locator("#progress")).to_contain_text("30 more labels, at least, for a corrected rate of blue")
    expect(page.get_by_role("button", name="Calibrate")).to_have_count(0)
    page.keyboard.press("p" if "bad" in first else "f")
    assert shown(page) != first
    page.keyboard.press("u")
    assert (shown(page), live.client.labels("helpful").labels) == (first, [])
    page.keyboard.type(f"n{NOTE}\n")
    for _ in range(30):
        page.keyboard.press("f" if "bad" in shown(page) else "p")
    assert "No run is waiting" in shown(page)
    expect(page.locator("#progress")).to_contain_text(re.compile("30 runs labelled.*enough to decide on a licence"))
    texts = [one.response().text() for one in loaded if one.response().status == 200 and "/static/" not in one.url]
    assert len(texts) > 32
    assert not [text for text in texts if re.search(f'{REASONING}|"passed"|"verdict"|/traces/', text)]

    sign_in(page, "admin", "/label/helpful")
    page.get_by_role("button", name="Calibrate").click()
    expect(page.locator("#finding")).to_contain_text("licensed, on 30 runs")
    page.get_by_text("See quality").click()
    expect(outcomes).to_contain_text(
        re.compile(r"corrected by labels.*Pass rate\s*40\.0%.*\$0\.0029.*within", re.DOTALL)
    )
    expect(page.get_by_role("region", name="Licence")).to_contain_text("0 false accepts and 0 false rejects in 30")
    expect(page.locator(".chart .errorbar").first).to_be_attached()
    expect(page.locator("main")).not_to_contain_text("simulated")
    page.goto("/frontier?score=helpful")
    expect(page.locator("main")).to_contain_text(re.compile(r"40\.0%.*corrected by labels", re.DOTALL))


def test_the_commands_export_labels_and_write_a_licence_to_commit(live):
    folder, bought = live.folder, len(live.model.requests)
    code, found = command(live, "calibrate", "--judge", folder / "helpful.yaml", "--out", folder / "ci.json")
    assert (code, found["n"], found["is_stored"], len(live.model.requests)) == (0, 30, True, bought)
    assert "--judge helpful.yaml --out" in json.loads((folder / "ci.json").read_text())["command"]
    assert command(live, "licence", folder / "ci.json")[1]["licences"][0]["licensed"]
    assert command(live, "labels", "--export", "helpful", "--content", "--out", folder / "out.csv")[1]["rows"] == 30
    with (folder / "out.csv").open(encoding="utf-8-sig") as file:
        assert {row["note"] for row in csv.DictReader(file)} == {"", f"'{NOTE}"}
    labels = read_labels(folder / "out.csv")
    assert {(one.rater, one.provenance, one.drawn, one.inclusion_probability) for one in labels} == {
        ("ann", "independent", "random", 1)
    }
    assert all(("good" in one.output) == one.label for one in labels)


def test_grafana_shows_what_the_api_says(live):
    expected = live.client.outcomes(score="helpful").groups[0]
    live.process.terminate()
    live.process.wait(60)
    dashboard = dashboard_of(next(board for board in BOARDS if board.has_outcomes), "")
    with grafana.reader(live.folder / "store") as ask:
        for chosen in ({}, {"service": [b"shop".hex().upper()], "variant": [b"blue".hex().upper()]}):
            variables = grafana.defaults_of(dashboard) | chosen
            rates, series, costs, errors = (
                ask(grafana.expand(panel["targets"][0]["rawSql"], 0, 0, 0, variables))["data"][-1]
                for panel in dashboard["panels"][:4]
            )
            assert (rates["Variant"], rates["Basis"], series["series"].endswith("blue: corrected")) == (
                "blue",
                "corrected",
                True,
            )
            for row, name in ((rates, "Pass rate (0 to 1)"), (series, "Pass rate")):
                assert (row[name], row["From"], row["To"]) == pytest.approx((expected.rate, *expected.rate_ci))
            assert [
                costs[name] for name in ("An acceptable outcome (USD)", "From", "To", "Net value (USD)")
            ] == pytest.approx(
                [expected.cost_per_acceptable_usd, *expected.cost_per_acceptable_ci, expected.net_value_usd]
            )
            assert errors["Tolerable (0 to 1)"] == pytest.approx(expected.tolerable_error)
        for table in ("labels", "label_draws", "licences"):
            assert "ACCESS_DENIED" in ask(f"SELECT * FROM {table}")["error"]
