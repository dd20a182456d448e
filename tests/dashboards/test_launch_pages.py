"""Launches and experiments in a real browser."""

import re
from types import SimpleNamespace

import pytest
import yaml
from playwright.sync_api import expect

import spangate
from spangate.launches import Detail, LaunchStore, Pair, Step, marks_of
from spangate.recording import Recording
from spangate_dashboards.pages.pairs import Cell, Row, blinded
from spangate_evals import Suite
from spangate_evals.cases.from_pairs import case_of_pair
from tests.support import otlp
from tests.support.launches import launch_of, side
from tests.support.processes import TOKENS
from tests.support.providers import CLAUDE, claude, message

ODD = "<img src=x onerror=alert(1)>"


@spangate.tool
def refund(order):
    return "refunded"


def record(question, answer, order, marks=None):
    run = Recording("support", marks or {}, arguments={"question": question})
    with run.entered():
        refund(order)
    run.end(answer)
    return run.trace_id


@pytest.fixture
def shadowed(stored, service):
    """Eight completed pairs, of which the candidate fails one and mends one, and one that diverged."""
    launch, ids = launch_of(service, candidate=ODD), []
    for n in range(9):
        old = record(f"question {n} {ODD}", f"old answer {n}", 1)
        ids.append((old, record(f"question {n}", f"new answer {n}", 1 + (n == 8), marks_of(launch, old))))
    assert spangate.flush(30)
    pairs = [
        Pair.of(stored.api.trace(old), "completed", production=side(n != 5), candidate=side(n != 3, trace_id=new))
        for n, (old, new) in enumerate(ids)
    ]
    pairs[8].status, pairs[8].reason, pairs[8].detail = "diverged", "refund", Detail(arguments={"order": ODD})
    store = LaunchStore(stored.api)
    store.save(launch, pairs)
    return SimpleNamespace(launch=launch, store=store, pairs=pairs, path=f"/launches/{launch.id}")


def case_from(page, link):
    with page.expect_download() as download:
        link.click()
    (case,) = yaml.safe_load(download.value.path().read_text())
    return case


def test_from_the_dashboard_to_a_pair_and_a_case(page, shadowed, service):
    page.goto(f"/launches?service={service}")
    expect(page.locator("#shadows tbody")).to_contain_text(re.compile(r"not yet known\s*9\s*8 completed, 1 diverged"))
    page.get_by_role("link", name=ODD).click()
    rows = page.locator("#pairs tbody tr")
    expect(rows.locator("td:nth-of-type(1)")).to_have_text(
        ["now fails right", "now passes right", "diverged: refund", *["nothing flagged"] * 6]
    )
    broken, mended = (case_from(page, rows.nth(n).get_by_text("Make a case")) for n in (0, 1))
    assert (broken["input"], broken["expect"]) == (f"question 3 {ODD}", "old answer 3")
    assert (mended["expect"], mended["origin"]) == ("new answer 5", shadowed.pairs[5].trace_id)
    rows.nth(2).locator("a").first.click()
    expect(page.locator("#findings")).to_contain_text(ODD)
    expect(page.locator(".sides > header")).to_have_text([re.compile("another call"), re.compile("Answer")])
    expect(page.locator(".side").last).to_contain_text("new answer 8")


def test_blind_preferences_hide_and_shuffle_the_sides(page, shadowed):
    page.goto(f"{shadowed.path}/blind")
    for done in range(8):
        expect(page.locator(".heading")).to_contain_text(f"{done} given")
        assert not re.search("production|candidate", page.content(), re.IGNORECASE)
        assert not any(pair.candidate.trace_id in page.content() for pair in shadowed.pairs)
        page.wait_for_load_state()
        page.keyboard.press("b" if "new answer" in page.locator(".side").last.inner_text() else "a")
    expect(page.locator("main")).to_contain_text("Nothing is waiting")
    assert [pair.preferred for pair in shadowed.store.launch(shadowed.launch.id).pairs] == ["candidate"] * 8 + [None]
    page.get_by_text("The report").click()
    expect(page.locator("tr", has_text="people's preference")).to_contain_text("+100.0 points")


def test_a_model_shadow_is_shown_step_by_step(page, stored, service):
    for _ in range(2):
        claude(message()).messages.create(**CLAUDE)
    old, new = stored.traces()
    step = Step(
        span_id=old.spans[0].span_id, candidate_span_id=new.spans[0].span_id, same_tools=False, same_arguments=False
    )
    launch = launch_of(service, kind="model")
    LaunchStore(stored.api).save(
        launch, [Pair.of(old, "completed", candidate=side(trace_id=new.trace_id), steps=[step])]
    )
    page.goto(f"/launches/{launch.id}/pairs/{old.trace_id}")
    expect(page.locator(".sides")).to_contain_text(re.compile(f"Step 1.*other tools.*{old.models[0]}", re.DOTALL))
    page.goto(f"/launches/{launch.id}/blind")
    expect(page.locator(".side .markdown")).to_have_count(2)
    assert old.models[0] not in page.content()


def test_what_follows_productions_own_call_does_not_give_it_away():
    def call(**arguments):
        return Cell([{"type": "tool_call", "name": "look", "arguments": arguments}])

    said = Cell([{"type": "text", "content": "No."}]), Cell([{"type": "refusal", "content": "No."}])
    steps = [(call(a=1, b=2), call(b=2, a=1)), (call(a=1), call(a=2)), said]
    rows = blinded([Row("Step", cells, [], f"result {n}") for n, cells in enumerate(steps)], is_swapped=True)
    assert [row.context for row in rows] == ["result 0", "result 1", None]
    assert [repr(row.cells[0]) == repr(row.cells[1]) for row in rows] == [True, False, True]
    assert rows[1].cells[0].parts[0]["arguments"] == {"a": 2}


def test_a_suite_takes_the_case_of_any_pair(stored):
    answers = [{"total": 1}, {"total": 2}]
    ids = [record("question", answer, 1) for answer in answers]
    assert spangate.flush(30)
    old, new = map(stored.api.trace, ids)
    for passes, expected in (((True, False), answers[0]), ((False, True), answers[1]), ((False, False), None)):
        case = case_of_pair(Pair.of(old, "completed", production=side(passes[0]), candidate=side(passes[1])), old, new)
        (taken,) = Suite(name="pairs", variants={"only": refund}, cases=[case]).cases
        assert (taken.expect, "needs-answer" in taken.tags) == (expected, expected is None)


def test_an_experiment_has_a_page(page, stored, service):
    name = f"{service} {ODD}/?"
    for user in range(80):
        with spangate.agent("support"):
            spangate.feedback("success", spangate.assign(name, unit=user, weights={"old": 1, ODD: 1}) == "old")
    assert spangate.flush(30)
    page.goto(f"/launches?service={service}")
    page.locator("#experiments").get_by_text("worse").click()
    expect(page.locator("h1")).to_contain_text(f"{name}worse")
    page.get_by_label("Control").select_option(ODD)
    expect(page.locator("h1 .badge")).to_have_text("better")


def test_bad_addresses_and_missing_rights_are_explained(collector, guarded, shadowed):
    prefer = f"/label{shadowed.path}/pairs/{shadowed.pairs[0].trace_id}?better=left&shown=old"
    for path, status in (
        ("/launches/none", 404),
        (f"{shadowed.path}?quality=2", 400),
        (f"{shadowed.path}?page=0", 400),
        (f"{shadowed.path}/pairs/{'0' * 32}", 404),
        (f"{shadowed.path}/pairs/x", 400),
        ("/experiment", 400),
        ("/experiment?name=none", 404),
    ):
        assert otlp.http.get(collector.url + path).status_code == status, path
    assert otlp.http.post(collector.url + prefer).status_code == 422
    assert (
        otlp.http.post(guarded.url + prefer, headers={"Authorization": f"Bearer {TOKENS['read']}"}).status_code == 403
    )
