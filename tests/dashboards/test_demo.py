"""The demo, its pages, and Grafana's queries on its data."""

import functools
import json
import re
import shutil
import signal
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import jsonschema
import pytest
from click.testing import CliRunner
from markupsafe import Markup
from playwright.sync_api import expect

from spangate.launches import LaunchStore
from spangate.models import CallMetrics, LatencyMetrics, RunMetrics, SignalMetrics, ToolMetrics
from spangate_cli import main
from spangate_collector.transfer.backup_file import back_up, restore
from spangate_dashboards.boards import BOARDS
from spangate_dashboards.grafana.dashboards import panels_of
from spangate_dashboards.grafana.sql import heading_of
from tests.support import grafana, otlp
from tests.support.data import DATA, needs_data
from tests.support.processes import Server, eventually

DEMO = "refund-support-simulated"
ODD = "o'dd\\') OR 1=1 --\\ <img src=x onerror=alert(1)> \"${model:csv}\", $__toTime"
STEP = 2


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """With a service of an odd name beside the example."""
    folder, since = tmp_path_factory.mktemp("demo"), int(time.time())
    with Server(folder / "store", command="demo") as server:
        server.traces, server.totals = (
            server.client.traces(source="production", limit=1000).traces,
            server.client.usage(group_by="release"),
        )
        failure = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": ODD}
        for release in ("1", ODD):
            calls = [
                otlp.call({"gen_ai.response.finish_reasons": ["length"], "spangate.variant": ODD}) for _ in range(30)
            ]
            tools = [otlp.span("tool", failure, status={"code": 2}) for _ in range(30)]
            otlp.send(server.url, ODD, *calls, *tools, release=release)
        for name in ("success", "thumbs", "escalated", "review_cost_usd"):
            score = {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": 1.0}
            otlp.send_logs(server.url, ODD, otlp.event("gen_ai.evaluation.result", calls[0], score))
        eventually(lambda: server.client.run_metrics(service=ODD).total.runs == 120)
        server.folder, server.since, server.until = folder, since, int(time.time()) + 5
        yield server
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0


@pytest.fixture
def collector(demo):
    return demo


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grafana")
    written = json.loads(CliRunner().invoke(main, ["dashboards", "--out", str(folder), "--json"]).stdout)["files"]
    assert sorted(written) == sorted(str(path) for path in folder.rglob("*.*"))
    return folder


@pytest.fixture(scope="module")
def store(demo):
    """A copy of the demo's store, as Grafana's user sees it."""
    copy = demo.folder / "copy"
    back_up(demo.client, demo.folder / "backup.zip")
    with Server(copy) as server:
        restore(server.client, demo.folder / "backup.zip")
        eventually(lambda: server.client.run_metrics(service=ODD).total.runs == 120)
    with grafana.reader(copy) as reader:
        ask = functools.cache(reader)

        def rows(sql, variables=None):
            answer = ask(grafana.expand(sql, demo.since, demo.until, STEP, variables))
            assert "error" not in answer, answer["error"]
            return answer["data"]

        yield SimpleNamespace(ask=ask, rows=rows)
    shutil.rmtree(copy)


def test_the_demo_shadows_a_model_and_an_agent_and_neither_touches_the_ledger_or_production(demo):
    before, after = re.findall(r"(?:Before|After) the shadows: +(.*)", demo.output)
    assert before == after
    assert re.match(rf"the ledger has [1-9].* {demo.totals.totals.model_calls} model calls", after)
    store = LaunchStore(demo.client)
    pairs = {one.launch.kind: store.launch(one.launch.id).pairs for one in store.launches(service=DEMO).launches}
    assert {pair.status for pair in pairs["model"]} == {"completed"}
    assert all(pair.candidate.cost_usd < pair.production.cost_usd for pair in pairs["model"])
    outcomes = {(pair.status, (pair.reason or "").partition(" ")[0]) for pair in pairs["agent"]}
    assert outcomes == {("completed", ""), ("diverged", "issue_refund")}


def test_the_demo_traces_the_example_through_two_releases(demo):
    assert "simulated" in demo.output
    assert {(trace.service, *trace.tags) for trace in demo.traces} == {(DEMO, "simulated")}
    assert {problem for trace in demo.traces for problem in trace.problems} == {"truncated", "refused", "error"}
    hits = {group.key: group.cache_hit_rate for group in demo.totals.groups}
    assert (demo.totals.totals.unpriced_calls, hits["1.0"] > 0.5, hits["1.1"]) == (0, True, 0)


def test_the_alert_page_shows_the_very_line(page):
    page.goto("/")
    page.get_by_role("link", name="Cache break").click()
    expect(page.locator(".diff .added")).to_have_text(re.compile(r"\+The time now is 20\d\d-"))
    expect(page.locator("article")).to_contain_text(re.compile(r"a day.*system_changed.*release 1\.1", re.DOTALL))
    page.get_by_text("All alerts").click()
    expect(page.locator("article")).to_have_count(1)
    page.get_by_text("Open the trace").click()
    expect(page.locator("h1")).to_contain_text("refund_support")


def test_the_first_page_leads_to_the_dearest_run_and_a_truncated_answer(page, demo):
    dearest = max(demo.traces, key=lambda trace: trace.totals.cost_usd)
    page.goto(f"/?service={DEMO}")
    expect(page.get_by_label("Summary")).to_contain_text(f"{demo.totals.totals.cache_hit_rate:.1%}")
    expect(page.get_by_text("Dearest run")).to_have_attribute("href", f"./traces/{dearest.trace_id}")
    page.locator("thead").get_by_text("Cost").click()
    expect(page.locator("tbody a.name").first).to_have_attribute("href", f"./traces/{dearest.trace_id}")
    page.get_by_text("1 truncated").click()
    page.locator("tbody a.name").click()
    expect(page.locator("#span .notice")).to_contain_text("cut off (max_tokens)")


def test_what_changed_has_the_diff_and_the_metrics_on_both_sides(page):
    page.goto("/changes")
    expect(page.locator("article").first).to_contain_text(ODD)
    change = page.locator("article", has_text=DEMO)
    expect(change.locator(".diff .added")).to_contain_text("The time now is")
    expect(change.locator("tr", has_text="After").locator("td").last).to_have_text("0.0%")


@pytest.mark.parametrize("board", BOARDS, ids=lambda board: board.name)
def test_each_built_in_dashboard_draws_its_charts(page, board):
    page.goto(f"/dashboards/{board.name}?by=service")
    charts = sum(panel.form in ("lines", "bars") for panel in board.panels) + board.has_outcomes
    expect(page.locator(".chart .cartesianlayer")).to_have_count(charts)
    expect(page.locator(".chart").first.locator(".shapelayer path")).to_have_count(3)
    expect(page.locator(".legendtext", has_text=ODD).first).to_be_attached()


def test_a_dashboard_is_filtered_by_any_name(page):
    page.goto("/dashboards/quality?by=service")
    expect(page.locator("tbody").last).to_contain_text(DEMO)
    page.get_by_label("Service", exact=True).select_option(ODD)
    expect(page.locator("tbody").last).not_to_contain_text(DEMO)


def text_of(demo, path):
    return Markup(otlp.http.get(f"{demo.url}/{path}").raise_for_status().text).striptags()


def test_all_that_rests_on_simulated_labels_says_so(demo):
    found = demo.client.outcomes(score="helpful")
    assert {one.provenance for one in demo.client.labels("helpful").labels} == {"simulated"}
    assert (found.total.basis, found.total.simulated, demo.client.licences().licences[0].simulated) == (
        "corrected",
        True,
        True,
    )
    assert demo.client.licences().licences[0].licensed
    assert all(one.simulated for one in (*found.groups, *found.series) if one.rate is not None)
    for path in ("dashboards/quality", f"frontier?score=helpful&service={DEMO}", "label", "judges/helpful"):
        assert "simulated labels" in text_of(demo, path)
    assert "Success rate" not in text_of(demo, "dashboards/overview?score=helpful")


def test_success_is_shown_only_where_runs_are_scored(demo):
    assert "Success rate" not in text_of(demo, f"dashboards/overview?service={DEMO}")
    assert re.search(r"Success rate\s*100\.0%\s*of 1 scored", text_of(demo, "dashboards/overview"))
    for path, status in (("dashboards/none", 404), ("dashboards/cost?since=x", 400), ("alerts/none", 404)):
        assert otlp.http.get(f"{demo.url}/{path}").status_code == status


@needs_data
def test_every_dashboard_passes_grafanas_schema(files):
    schema = json.loads((DATA / "grafana" / "dashboard.schema.json").read_text())
    dashboards = grafana.dashboards_in(files)
    assert dashboards.keys() == {"launches", *(board.name for board in BOARDS)}
    for dashboard in dashboards.values():
        jsonschema.validate(dashboard, schema)


@functools.cache
def metrics_of(demo, points, by, service):
    read = {
        RunMetrics: demo.client.run_metrics,
        CallMetrics: demo.client.call_metrics,
        LatencyMetrics: demo.client.latency_metrics,
        SignalMetrics: demo.client.signal_metrics,
        ToolMetrics: demo.client.tool_metrics,
    }[points]
    since, until = (datetime.fromtimestamp(seconds, UTC) for seconds in (demo.since, demo.until))
    return read(since=since, until=until, step_s=STEP, by=by, service=service)


def from_the_api(demo, panel, by, service):
    found = metrics_of(demo, panel.points, by if panel.by == "chosen" else panel.by, service)
    points = {"stats": [found.total], "table": found.groups}.get(panel.form, found.series)
    return {
        (point.time and f"{point.time:%F %T}", (point.key or "(none)") if panel.by else None): point for point in points
    }


@pytest.mark.parametrize(
    ("board", "service"),
    [*(pytest.param(board, None, id=board.name) for board in BOARDS), pytest.param(BOARDS[0], ODD, id="filtered")],
)
def test_every_panel_agrees_with_the_api(demo, store, files, board, service):
    dashboard = grafana.dashboards_in(files)[board.name]
    variables = grafana.defaults_of(dashboard)
    options = {
        one["name"]: {row[list(row)[1]]: row["id"] for row in store.rows(one["query"], variables)}
        for one in dashboard["templating"]["list"]
        if one["type"] == "query"
    }
    assert (options["service"].keys(), ODD in options["variant"]) == ({DEMO, ODD}, True)
    if service:
        variables |= {"service": [options["service"][ODD]], "variant": ["*"], "by": [board.splits[-1]]}
    # Outcomes are not in a backup, so the labelling test has them.
    panels = [one for one in dashboard["panels"] if "outcome_metrics" not in one["targets"][0]["rawSql"]]
    for panel, shown in zip(panels_of(board), panels, strict=False):
        expected = from_the_api(demo, panel, variables["by"][0], service)
        rows = store.rows(shown["targets"][0]["rawSql"], variables)
        assert len(rows) == len(expected) > 0, panel.title
        for row in rows:
            name = next(
                (row[key] for key in row if key not in ("time", *(heading_of(one, panel) for one in panel.figures))),
                None,
            )
            point = expected[row.get("time"), name]
            for figure in panel.figures:
                value = getattr(point, figure.column)
                if figure.unit == "trace":  # Any one of several may be given.
                    assert bool(row[heading_of(figure, panel)]) == bool(value)
                else:
                    assert row[heading_of(figure, panel)] == pytest.approx(value), (panel.title, figure.label)
    for shown in panels[len(panels_of(board)) :]:
        firing = demo.client.alerts(service=service, state="firing").alerts
        assert [row["Alert"] for row in store.rows(shown["targets"][0]["rawSql"], variables)] == [
            one.id for one in firing
        ]
    marks = store.rows(dashboard["annotations"]["list"][0]["target"]["rawSql"], variables)
    assert sorted(mark["tags"] for mark in marks) == sorted(
        one.stamp for one in demo.client.changes(service=service).changes
    )
    assert marks
    assert not any("<" in mark["text"] for mark in marks)


def test_every_rule_agrees_with_the_api(demo, store, files):
    (group,) = grafana.provisioned(files, "alerting")["groups"]
    found = {
        rule["title"]: {row["service"]: row["value"] for row in store.rows(rule["data"][0]["model"]["rawSql"])}
        for rule in group["rules"]
    }
    calls = [one for one in demo.client.call_metrics(by="service").groups if one.calls >= 50]
    tools = [one for one in demo.client.tool_metrics(by="service").groups if one.calls >= 50]
    assert ODD in {one.key for one in calls} & {one.key for one in tools}
    assert found == {
        "Truncation rate": {one.key: pytest.approx(one.truncation_rate) for one in calls},
        "Refusal rate": {one.key: pytest.approx(one.refusal_rate) for one in calls},
        "Tool error rate": {one.key: pytest.approx(one.error_rate) for one in tools},
        "Cache break": {DEMO: len(demo.client.alerts(state="firing").alerts)},
        "Quality drop": {},
        "Collector rule": {},
    }


def test_grafanas_user_can_neither_write_nor_read_prompts(store):
    for sql in (
        "SELECT body FROM contents",
        "TRUNCATE TABLE spans",
        "SELECT * FROM file('none.csv')",
        "SET readonly = 0",
    ):
        assert re.search("ACCESS_DENIED|READONLY", store.ask(sql).get("error", "")), sql
