"""Earning a licence, losing it, and what obeys it. The files are those of docs/judges.md."""

import json
import re
import runpy
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from spangate_cli import main
from spangate_evals import (
    Asker,
    Item,
    Judge,
    Observation,
    judged_rate,
    load_judge,
    load_suite,
    read_labels,
    read_licence,
    read_results,
    standing_of,
    write_labels,
)
from spangate_evals.judges.prompt import binding_of
from spangate_evals.judges.rubrics import RUBRICS
from tests.support.judging import judging, sections
from tests.support.model_server import reply_of
from tests.support.processes import ROOT

CALIBRATE = "calibrate labels.csv --human label --judge helpful.yaml --provenance independent"
GATE = "gate suite.yaml --baseline good --variant same"
FORMAT_1 = ROOT / "tests" / "fixtures" / "judge-format-1"


@pytest.fixture(autouse=True)
def project(write, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    model.answer = judging
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("judges.md", "calibration.md", "outcomes.md"))
    for text, name in re.findall(r"```(?:yml|py)\n(# (\S+)\n.*?)```", pages, re.DOTALL):
        write(name, text)
    write("agents.py", "def answer(text, ending=''):\n    return f'About {text}.{ending}'")
    variants = {
        name: {"agent": "agents:answer", "settings": {"ending": " bad" * (name == "bad")}}
        for name in ("good", "same", "bad")
    }
    cases = [{"id": f"c{n}", "input": f"question {n}"} for n in range(12)]
    write(
        "suite.yaml",
        json.dumps(
            {
                "variants": variants,
                "graders": [{"judge": "helpful.yaml"}],
                "cases": cases,
                "trials": 2,
                "gate": {"drop": 0.5, "axes": ["quality"]},
            }
        ),
    )
    write(
        "labels.csv",
        "input,output,label\n" + "".join(f"q{n},{'good' if n % 2 else 'bad'},{n % 2}\n" for n in range(36)),
    )


def spangate(words):
    result = CliRunner().invoke(main, [*shlex.split(words), "--json"], catch_exceptions=False)
    return json.loads(result.stdout) if result.exit_code != 2 else result.stderr


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new, 1))


def renew(reasons):
    return spangate(re.search(r"with: spangate (.*)", "\n".join(reasons))[1])


def test_one_word_of_the_rubric_makes_the_gate_refuse_and_say_how_to_renew(model):
    assert "has no licence; earn one with: spangate calibrate" in spangate(GATE)["reasons"][0]
    assert (spangate(CALIBRATE)["verdict"], len(model.requests)) == ("licensed", 36)
    spangate("run suite.yaml --variant good --out baseline")
    assert [spangate(gate)["verdict"] for gate in (GATE, GATE.replace("same", "bad"))] == ["pass", "regression"]

    edit("helpful.yaml", "customer", "shopper")
    model.requests.clear()
    for gate in (GATE, "gate suite.yaml --baseline baseline --variant same"):
        refused = spangate(gate)
        assert (refused["verdict"], refused["exit_code"], model.requests) == ("refused", 5, [])
        assert refused["reasons"][-1].endswith(f"lapsed when its prompt changed; renew it with: spangate {CALIBRATE}")
    assert renew(refused["reasons"])["verdict"] == "licensed"
    spangate("run suite.yaml --variant good --out baseline --regrade")
    assert spangate("gate suite.yaml --baseline baseline --variant same")["verdict"] == "pass"


def test_what_else_makes_a_licence_lapse():
    spangate(CALIBRATE)
    for name, old, new, words in [
        ("helpful.yaml", "claude-opus-5", "claude-sonnet-5", "its model changed"),
        ("helpful.yaml", "model:", "effort: high\nmodel:", "its settings changed"),
        ("helpful.yaml", "pass_at: 3", "pass_at: 2", "its pass mark changed"),
        ("helpful.yaml", "  resolves:", "  helps:", "its prompt, schema and pass mark changed"),
        ("labels.csv", "q0,bad,0", "q0,bad,1", "its label set changed"),
        ("helpful.licence.json", '"kappa_ci": [\n      0.', '"kappa_ci": [\n      0.0', "not licensed but undecided"),
    ]:
        edit(name, old, new)
        assert words in load_suite("suite.yaml").graders[0].objection()
        edit(name, new, old)
    edit("helpful.yaml", "model:", "# A comment.\ntimeout_s: 9\nmodel:")
    for name in ("helpful.yaml", "labels.csv", "helpful.licence.json"):
        Path(name).write_bytes(Path(name).read_bytes().replace(b"\n", b"\r\n"))
    assert load_suite("suite.yaml").graders[0].objection() is None
    Path("labels.csv").unlink()
    assert load_suite("suite.yaml").graders[0].objection() is None


def test_an_unlicensed_judge_gives_no_number_anywhere_and_its_verdicts_are_not_bought_again(model):
    edit("suite.yaml", '{"judge": "helpful.yaml"}', '{"judge": "helpful.yaml", "safety": true}')
    first = spangate("run suite.yaml --out run")
    assert (first["violations"], len(model.requests), first["grading_cost_usd"]) == (
        0,
        24,
        pytest.approx(24 * 0.000425),
    )
    assert {(one["quality"], one["cost_usd"]) for one in first["variants"]} == {(None, None)}
    assert {(one.passed, one.verdicts["helpful"]) for one in read_results("run").trials} == {
        (None, "pass"),
        (None, "fail"),
    }
    placed = spangate("frontier run")["variants"]
    assert {(one["on_frontier"], "has no licence" in one["not_placed"]) for one in placed} == {(False, True)}
    assert spangate("compare run run")["verdict"] == "refused"

    spangate(CALIBRATE)
    model.requests.clear()
    again = spangate("run suite.yaml --out run --regrade")
    assert ([one["quality"] for one in again["variants"]], again["violations"]) == ([1, 1, 0], 24)
    assert (spangate(CALIBRATE)["spend"]["cost_usd"], again["spent_usd"], model.requests) == (0, first["spent_usd"], [])


def test_a_run_counts_the_verdicts_that_say_nothing(model):
    spangate(CALIBRATE)
    cut = reply_of("/messages", "claude-opus-5", '{"reas') | {"stop_reason": "max_tokens"}
    model.answer = lambda body: {"question 1": cut, "question 2": "Fine!"}.get(sections(body)["input"]) or judging(body)
    found = spangate("run suite.yaml --variant good --out run")
    assert found["judges"] == {"helpful": {"verdicts": 24, "unscored": {"invalid": 2, "truncated": 2}}}
    assert (found["variants"][0]["missing"], False in {one.passed for one in read_results("run").trials}) == (4, False)


def test_an_alias_that_moves_to_another_model(model):
    spangate(CALIBRATE)
    model.answer = lambda body: reply_of("/messages", "claude-opus-5-20270101", judging(body))
    refused = spangate(GATE)
    assert (refused["verdict"], "claude-opus-5-20270101 answered instead" in refused["reasons"][0]) == ("refused", True)
    renewed = renew(refused["reasons"])
    assert (renewed["resolved_model"], renewed["spend"]["bought"]) == ("claude-opus-5-20270101", 36)
    model.requests.clear()
    assert (spangate(GATE)["verdict"], model.requests) == ("pass", [])
    assert spangate(f"{CALIBRATE} --recheck-model")["spend"]["bought"] == 1


def test_one_verdict_from_another_model_is_enough_for_the_licence_to_lapse(model):
    spangate(CALIBRATE)
    model.answer = lambda body: reply_of(
        "/messages", "claude-opus-5" + "-next" * ("question 3" in str(body)), judging(body)
    )
    assert spangate(GATE)["verdict"] == "refused"


def test_a_loaded_suite_sees_a_new_licence():
    suite = load_suite("suite.yaml")
    assert suite.graders[0].objection() is not None
    spangate(CALIBRATE)
    assert suite.graders[0].objection() is None


def test_a_refusal_costs_nothing_and_a_rejection_is_kept(model):
    assert (spangate(CALIBRATE.replace("independent", "model"))["verdict"], model.requests) == ("refused", [])
    assert not Path("helpful.licence.json").exists()
    spangate("calibrate labels.csv --human label --judge output --provenance independent --out helpful.licence.json")
    assert "made from a column" in spangate(GATE)["reasons"][0]
    Path("labels.csv").write_text("input,output,label\n" + "".join(f"q{n},good,{n % 2}\n" for n in range(36)))
    assert spangate(CALIBRATE)["verdict"] == "rejected"
    assert "not licensed but rejected: kappa is 0.000" in spangate(GATE)["reasons"][0]


def test_a_missing_key_is_found_before_any_trial(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "needs a key in ANTHROPIC_API_KEY" in spangate("run suite.yaml --out run")
    assert not Path("run").exists()


def test_from_a_run_through_a_sheet_to_a_licence(model):
    edit("suite.yaml", '"helpful.yaml"', '{"rubric": "completeness", "model": "claude-opus-5"}')
    spangate("run suite.yaml --out run")
    assert spangate("labels run --out sheet.csv --sample 60")["unlabelled"] == 60
    sheet = read_labels("sheet.csv")
    assert {one.verdict for one in sheet} == {None}
    for rater in "ab":
        write_labels(
            f"{rater}.csv", [replace(one, rater=rater, label=1.0 if "bad" in one.output else 3.0) for one in sheet]
        )
    assert spangate("labels sheet.csv a.csv b.csv --out all.jsonl --provenance independent")["rows"] == 120
    model.requests.clear()
    found = spangate("calibrate all.jsonl --human label --judge suite.yaml")
    assert (found["verdict"], found["n"], found["weighted_kappa"], found["raters"]["n"], model.requests) == (
        "licensed",
        60,
        1,
        60,
        [],
    )
    assert spangate(GATE)["verdict"] == "pass"


def test_a_pairwise_licence_decides_nothing_between_its_own_vendor_and_another(write):
    write("better.yaml", "rubric: pairwise\nmodel: claude-opus-5")
    write(
        "pairs.csv",
        "input,output_1,output_2,label\n" + "".join(f"q{n},good,bad,1\nq{n},bad,good,2\n" for n in range(15)),
    )
    found = spangate("calibrate pairs.csv --human label --judge better.yaml --provenance independent")
    assert (found["verdict"], found["orders"]["flip_rate"], found["orders"]["length_bias"]) == ("licensed", 0, 0)
    judge = load_judge("better.yaml")
    licence, mixed = read_licence(judge.licence_path), (["claude-haiku-4-5"], ["gpt-5"])
    sides = [mixed, (["claude-haiku-4-5"], ["us.anthropic.claude-opus-5"]), (["gpt-5"], ["gemini-3"])]
    assert [standing_of(judge, licence, sides=one).use for one in sides] == ["none", "licensed", "licensed"]
    assert standing_of(judge, licence, sides=mixed, random_labels=30).use == "corrected"


def test_a_rate_is_corrected_or_licensed_or_refused():
    spangate(CALIBRATE)
    judge, licence = load_judge("helpful.yaml"), read_licence(Path("helpful.licence.json"))
    judged = [Observation(n % 10 > 0) for n in range(400)]
    labelled = [one._replace(human=n % 5 > 0) for n, one in enumerate(judged[:50])] + judged[50:]
    given = [(None, judged), (licence, judged), (None, labelled), (licence, labelled)]
    given += [(licence, [*judged, Observation(None, probability=0.01)]), (licence, [])]
    given += [(None, [*labelled, Observation(True, probability=0.01)])]
    rates = [judged_rate(judge, *one) for one in given]
    assert [(one.basis, one.rate and round(one.rate, 3)) for one in rates] == [
        ("none", None), ("licensed", 0.9), ("corrected", 0.8), ("corrected", 0.8), *[("none", None)] * 3,
    ]  # fmt: skip
    assert "label 30 more" in rates[0].refusal


def test_the_documented_python(capsys):
    spangate(CALIBRATE)
    for name in ("judging.py", "outcomes.py"):
        runpy.run_path(name)
    assert capsys.readouterr().out.split()[:3] == ["True", "tie", "licensed"]


def test_format_1_still_opens_and_its_licence_still_holds(model, monkeypatch):
    shutil.copytree(FORMAT_1, "old")
    monkeypatch.setenv("SPANGATE_VERDICT_DIR", "old/verdicts")
    judge = load_judge("old/judge.yaml")
    assert standing_of(judge, read_licence(judge.licence_path)).use == "licensed"
    labels = read_labels("old/labels.csv")
    assert (labels == read_labels("old/labels.jsonl"), labels[0].output) == (True, "=bad")
    assert [Asker(judge).verdict(Item(input=one.input, output=one.output)).passed for one in labels] == [
        one.label for one in labels
    ]
    prompts = {name: binding_of(Judge(rubric=name, model="m"))["prompt"] for name in RUBRICS}
    assert prompts == json.loads(Path("old/prompts.json").read_text()), "users' licences would lapse"
    edit("old/judge.licence.json", '"spangate_licence": 1', '"spangate_licence": 2')
    edit("suite.yaml", "helpful.yaml", "old/judge.yaml")
    assert "format 2, from a later spangate" in spangate(GATE)
