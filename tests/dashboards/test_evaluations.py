"""Suite runs and production's frontier, in the store and in a real browser."""

import json
import random
import re
import time

import pytest
import yaml
from click.testing import CliRunner
from playwright.sync_api import expect

import spangate
from spangate_cli import main
from spangate_evals import Case, Suite, compare, find_frontier, run_suite
from spangate_evals.graders import MustNotCall
from spangate_evals.results.stored import compare_stored, results_of
from tests.support import otlp
from tests.support.processes import eventually
from tests.support.providers import CLAUDE, claude, message

ODD = "<b>'a/b'</b>"


@spangate.tool
def refund():
    return "refunded"


def agent(wrong=(), unsafe=()):
    client = claude(message())

    def answer(question):
        client.messages.create(**CLAUDE)
        if question in unsafe:
            refund()
        return "no idea" if question in wrong else question

    return answer


@pytest.fixture
def run(stored, tmp_path):
    def run(out, variants, expected="q{}"):
        cases = [Case(id=f"c{n}", input=f"q{n}", expect=expected.format(n), tags=["x"]) for n in range(20)]
        suite = Suite(name=stored.service, variants=variants, cases=cases, graders=[MustNotCall("refund")])
        results = run_suite(suite, tmp_path / out)
        assert spangate.flush(30)
        return results, stored.api.suite_run(results.manifest.run_id)

    return run


def test_a_stored_run_gives_the_figures_and_the_verdict_of_its_folder(run, stored, page):
    results, kept = run("one", {"old": agent(), ODD: agent(wrong=[f"q{n}" for n in range(8)])})
    for own, from_store in zip(*(find_frontier(one).variants for one in (results, results_of(kept))), strict=True):
        assert (own.variant, own.quality, own.timed_trials) == (
            from_store.variant,
            from_store.quality,
            from_store.timed_trials,
        )
        assert own.cost_usd == pytest.approx(from_store.cost_usd)
    own = compare(results.only(variants=["old"]), results.only(variants=[ODD]))
    assert own.pairs[0].axes[0] == compare_stored(kept, "old", kept, ODD).pairs[0].axes[0]
    (listed,) = stored.api.suite_runs(service=stored.service).runs
    assert [(one.variant, one.passed, one.scored) for one in listed.variants] == [(ODD, 36, 60), ("old", 60, 60)]
    assert stored.totals().model_calls == 0

    page.goto(f"/suites?service={stored.service}")
    page.get_by_label("old as the baseline").check()
    page.get_by_label(f"{ODD} as the candidate").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("h1")).to_contain_text(own.verdict)
    expect(page.locator("#cases tbody tr").first).to_have_text(re.compile(r"c\d\s*✓✓✓\s*✕✕✕"))
    page.locator("a.chip").first.click()
    assert page.locator("img.plot").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    page.get_by_label("Quality at least").fill("0.9")
    page.get_by_role("button", name="Choose").click()
    expect(page.locator("main")).to_contain_text("choose old.")
    page.locator("a.mark.error").first.click()
    expect(page.locator("main")).to_contain_text("no idea")


def test_stored_runs_with_other_graders_are_refused_and_a_violation_blocks(run, stored):
    first, other, unsafe = (
        run(*given)[1]
        for given in (("a", {"v": agent()}), ("b", {"v": agent()}, "Q{}"), ("c", {"v": agent(unsafe=["q3"])}))
    )
    assert "graders or fixtures differ" in compare_stored(first, "v", other, "v").reasons[0]
    assert (compare_stored(first, "v", unsafe, "v").verdict, unsafe.variants[0].violations) == ("regression", 3)
    short = first.model_copy(update={"trials": first.trials[:30]})
    assert compare_stored(first, "v", short, "v").reasons == ["the collector has 30 of the 60 trials of v"]
    for path, status in (
        ("suites/none", 404),
        ("suites/compare", 422),
        (f"suites/compare?baseline={first.run_id}/x&candidate={first.run_id}/v", 422),
    ):
        assert otlp.http.get(f"{stored.api.url}/{path}").status_code == status


def test_the_frontier_of_production_variants(collector, service, page, tmp_path):
    draw, calls, scores = random.Random(0), [], []
    for variant, runs, tokens, good in (
        ("big", 80, 3000, 0.9),
        ("small", 120, 300, 0.6),
        ("poor", 60, 5000, 0.3),
        ("new", 4, 1, 1),
    ):
        for number in range(runs):
            labels = {"spangate.variant": variant, "gen_ai.conversation.id": f"{variant}{number // 2}"}
            start = time.time_ns() - 60 * otlp.SECOND
            calls.append(otlp.call(labels | {"gen_ai.usage.output_tokens": tokens}, start=start))
            score = {"gen_ai.evaluation.name": "solved", "gen_ai.evaluation.score.value": float(draw.random() < good)}
            scores += [otlp.event("gen_ai.evaluation.result", calls[-1], score)] * (number % 2)
    otlp.send(collector.url, service, *calls, otlp.call())
    otlp.send_logs(collector.url, service, *scores)
    eventually(lambda: collector.client.run_sample(service=service).runs)

    def frontier(*options):
        own = ("--service", service, "--url", collector.url, "--out", str(tmp_path), "--axes", "quality,cost")
        return CliRunner().invoke(main, ["frontier", *own, *options], catch_exceptions=False)

    found = json.loads(frontier("--score", "solved", "--max-cost", "0.002", "--json").stdout)
    placed = {one["variant"]: one for one in found["variants"]}
    assert {name for name, one in placed.items() if one["on_frontier"]} == {"big", "small"}
    assert (found["choice"]["variant"], "needs 10" in placed["new"]["not_placed"]) == ("small", True)
    for group in collector.client.run_metrics(service=service, by="variant", score="solved").groups:
        if group.key:
            figures = placed[group.key]["quality"], placed[group.key]["cost_usd"]
            assert figures == pytest.approx((group.success_rate, group.cost_per_run_usd))
    assert "no run in this period has a score named 'typo'" in frontier("--score", "typo").stderr

    page.goto(f"/frontier?service={service}")
    expect(page.locator("thead")).to_contain_text("clean rate")
    expect(page.locator("tbody tr").first).to_contain_text(re.compile(r"small\s*yes"))


def test_one_click_makes_a_case_of_a_trace(collector, service, page):
    call = otlp.call(ask="Where is <i>my</i> parcel?")
    otlp.send(collector.url, service, call)
    page.goto(f"/traces/{call.trace_id.hex()}")
    page.get_by_text("Make a case").click()
    page.get_by_label("Expected answer").fill("On its way: yes")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    (case,) = yaml.safe_load(download.value.path().read_text())
    assert (case["input"], case["expect"]) == ("Where is <i>my</i> parcel?", "On its way: yes")
