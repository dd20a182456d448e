import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from spangate_evals import Results, compare, find_frontier
from spangate_evals.gate.findings import Changed
from spangate_evals.reports.chart import frontier_svg
from spangate_evals.reports.document import as_json, as_markdown, as_text
from spangate_evals.reports.frontier import frontier_report
from spangate_evals.reports.gate import gate_report
from spangate_evals.reports.junit import as_junit
from tests.support.results import results_of, trials_of

HOSTILE = "<b>|`x` [a](http://b.c) @all $\\x$ \x1b[31m\x00\n# _h_ ]]>"


@pytest.fixture(scope="module")
def hostile():
    def renamed(results):
        changes = {"tags": [HOSTILE], "reason": HOSTILE, "trace_id": "ab" * 16}
        return Results([replace(one, task=HOSTILE + one.task, **changes) for one in results.trials])

    after = renamed(results_of(HOSTILE, [0] * 4 + [3] * 26))
    after.trials[0].violations.append(HOSTILE)
    comparison = compare(renamed(results_of("old", [3] * 30)), after)
    comparison.pairs[0].changed = [
        Changed(name="setting system", baseline="a" * 500 + " yes", candidate="a" * 500 + " no")
    ]
    return comparison


def test_the_report_reads_in_the_order_of_a_diagnosis(hostile):
    text = as_text(gate_report(hostile))
    steps = [
        "regression",
        "Safety violations",
        "What changed",
        "a yes",
        "beyond noise",
        "can detect",
        "What moved",
        "ab" * 16,
    ]
    assert re.search(".*".join(steps), text, re.DOTALL)
    assert all(line.isprintable() for line in text.split("\n"))


def test_users_text_stays_text_in_markdown(hostile):
    html = MarkdownIt("commonmark").enable("table").render(as_markdown(gate_report(hostile, "http://127.0.0.1:7318")))
    assert set(re.findall(r"<(\w+)", html)) == {
        "h1",
        "h2",
        "h3",
        "ul",
        "li",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "a",
    }
    assert set(re.findall('href="(.*?)"', html)) == {"http://127.0.0.1:7318/traces/" + "ab" * 16}
    assert "<td>&lt;b&gt;|`x` [a](http:" in html and "@all" not in html and "http://b" not in html


def test_the_report_of_a_huge_change_fits_a_comment():
    def side(passes):
        trials = [one for name in "abcdefgh" for one in trials_of(name, [passes] * 60, trials=1)]
        return Results([replace(one, task=one.task + "x" * 190, reason="y" * 500, tags=[one.task]) for one in trials])

    assert len(as_markdown(gate_report(compare(side(1), side(0))))) < 65_536


@pytest.mark.parametrize(("passes", "failed"), [([3] * 30, (0, 0)), ([0] * 4 + [3] * 26, (6, 0)), ([3] * 29, (0, 1))])
def test_junit_fails_exactly_when_the_gate_does(passes, failed):
    root = ElementTree.fromstring(as_junit(compare(results_of("old", [3] * 30), results_of("new", passes))))
    assert (len(root.findall(".//failure")), len(root.findall(".//error"))) == failed
    assert (int(root.get("failures")), int(root.get("errors")), int(root.get("tests"))) == (*failed, len(root[0]))


def test_users_text_stays_text_in_xml_and_json(hostile):
    assert "<b>|`x`" in ElementTree.fromstring(as_junit(hostile)).find(".//failure").get("message")
    assert json.loads(as_json(hostile))["violations"][0]["reason"] == HOSTILE


@pytest.mark.parametrize("axes", [["quality"], ["cost", "latency"], None])
def test_the_chart_names_its_variants_as_text(axes):
    trials = trials_of(HOSTILE[:30], [3] * 9, cost=30, latency=1) + trials_of("中文 $x$", [2] * 9, cost=1, latency=2)
    frontier = find_frontier(Results(trials + trials_of("unpriced", [1] * 9)), axes)
    root = ElementTree.fromstring(frontier_svg(frontier))
    words = " ".join(root.itertext())
    assert all(name in words for name in ("<b>|`x` [a]", "中文 $x$", "unpriced"))
    assert not root.findall(".//{*}b") and "](frontier.svg)" in as_markdown(frontier_report(frontier))


def test_a_frontier_with_nothing_to_place_is_still_drawn():
    frontier = find_frontier(results_of("a", [3]), ["quality", "cost"])
    assert "Not placed: a" in frontier_svg(frontier) and "none is placed" in as_text(frontier_report(frontier))
