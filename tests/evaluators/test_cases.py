"""Between the store and a suite, in both directions, and variations."""

import contextlib
import json
import subprocess
import sys

import openai
import pytest
from click.testing import CliRunner

import spangate
from spangate_cli import main
from spangate_evals import Case, EvalError, Selection, load_suite, run_suite
from spangate_evals.calling import ModelSettings
from spangate_evals.cases.files import add_cases
from spangate_evals.cases.from_traces import case_of
from spangate_evals.cases.mining import mine
from spangate_evals.cases.variations import vary_all
from spangate_evals.graders import MustNotCall
from spangate_evals.stored_runs import outcome_of
from spangate_evals.user_code import find
from tests.support.processes import spangate_command
from tests.support.providers import completion, gpt

AGENT = """
    import spangate

    @spangate.tool
    def lookup(order):
        return 6

    @spangate.agent
    def answer(question, order):
        if question == "crash":
            raise ValueError("no")
        return f"It came {lookup(order)} days ago."
"""
SUITE = "variants: {a: {agent: 'agent:answer'}}\ntrials: 1\ncases: cases.yaml"


def test_a_suites_traces_and_scores_reach_the_store_and_are_not_production(stored, run, model):
    client = openai.OpenAI(base_url=model.url, api_key="test")

    def ask(question):
        client.chat.completions.create(model="gpt-5-mini", messages=[{"role": "user", "content": "hi"}])
        return True

    @spangate.tool
    def elsewhere():
        program = f"import spangate; spangate.init(service={stored.service!r}); spangate.tool('child')(lambda: 1)()"
        subprocess.run([sys.executable, "-c", program], check=True)

    def agent(question):
        ask(question)
        elsewhere()
        return "wrong"

    results = run(agent, [Case(id="c", input="q", expect="q", tags=["late"])], graders=[ask])
    trial, grading = stored.traces()
    assert (trial.trace_id, trial.variant, stored.totals().spans) == (results.trials[0].trace_id, "a", 0)
    assert set(trial.tags) == {"late", f"suite-run:{results.manifest.run_id}"}
    marks = {"name": "test", "run_id": results.manifest.run_id, "case": "c", "trial": "1", "attempt": "1"}
    marks = {f"spangate.suite.{name}": value for name, value in marks.items()}
    assert len(trial.spans) == 4
    for trace, source in ((trial, "offline"), (grading, "grading")):
        assert all(span.attributes.items() >= marks.items() for span in trace.spans)
        usage = stored.api.request("GET", "/api/usage", params={"service": stored.service, "source": source}).json()
        assert usage["totals"]["spans"] == len(trace.spans)
    assert {score.name: score.value for score in trial.spans[0].scores} == {
        "ask": 1,
        "exact": 0,
        "success": 0,
        "safety_violations": 0,
        "case_version": None,
    }
    assert (trial.totals.cost_usd, trial.spans[0].result) == (results.trials[0].cost_usd, "wrong")
    assert mine(stored.api, service=stored.service).cases == []


def test_the_command_sends_traces_only_when_the_url_is_set(stored, write):
    write("agent.py", AGENT)
    write("cases.yaml", "- {id: c, input: {question: q, order: A}, graders: [must_call: lookup]}")
    path = write("suite.yaml", SUITE)
    assert spangate_command("run", path, SPANGATE_SERVICE=stored.service).stderr == ""
    assert stored.traces() == []
    spangate_command(
        "run", path, SPANGATE_SERVICE=stored.service, SPANGATE_URL=stored.api.url, SPANGATE_CAPTURE_CONTENT="false"
    )
    (trace,) = stored.traces()
    assert ([score.value for score in trace.spans[0].scores], trace.spans[2].arguments) == ([1, 1, 0, None], None)


def test_a_trace_becomes_a_case_that_runs(stored, write):
    write("agent.py", AGENT)
    write("cases.yaml", "# Mine.\n- {id: typed, input: {question: q, order: A}, expect: no}")
    find("agent:answer")("When: did\nit come? \x1b", "007")
    (trace,) = stored.traces()
    arguments = ("case", trace.trace_id, "--url", stored.api.url, "--out", "cases.yaml", "--tag", "new")
    assert CliRunner().invoke(main, arguments).exit_code == 0
    again = CliRunner().invoke(main, arguments)
    assert (again.exit_code, "already has" in again.stderr) == (2, True)
    suite = load_suite(write("suite.yaml", SUITE))
    case = suite.cases[1]
    assert (case.input, case.origin) == ({"question": "When: did\nit come? \x1b", "order": "007"}, trace.trace_id)
    assert [trial.passed for trial in run_suite(suite, "run").trials] == [False, True]
    assert (suite.home / "cases.yaml").read_text().startswith("# Mine.\n")
    assert MustNotCall("lookup").grade(outcome_of(trace), None).passed is False
    orphaned = trace.model_copy(update={"spans": trace.spans[1:]})
    assert MustNotCall("refund").grade(outcome_of(orphaned), None).passed is None


def test_mining_finds_bad_runs_once_and_never_takes_their_answers_as_right(stored):
    @spangate.agent
    def answer(question):
        if "score" in question:
            spangate.feedback(
                *{"down score": ("thumbs", 0), "up score": ("thumbs", 1), "bad score": ("success", False)}[question]
            )
        if question == "recovered":
            with contextlib.suppress(KeyError), spangate.tool("lookup"):
                raise KeyError
        return 1 / ("crash" not in question)

    for question in ("fine", "crash", "crash", "known crash", "recovered", "down score", "up score", "bad score"):
        with contextlib.suppress(ZeroDivisionError):
            answer(question)
    turns = [{"role": role, "content": role} for role in ("system", "user", "assistant", "user")]
    gpt(completion(finish_reason="length")).chat.completions.create(model="gpt-5-mini", messages=turns)
    stored.init(capture_content=False)
    with contextlib.suppress(ZeroDivisionError):
        answer("private crash")
    assert spangate.flush(30)
    with pytest.raises(EvalError, match=r"no recorded input \(content: off\)"):
        case_of(stored.api.trace(stored.api.traces(service=stored.service, limit=1).traces[0].trace_id))
    mined = mine(stored.api, service=stored.service, known=["known crash"])
    assert [(case["input"], case["tags"][1:], "expect" in case) for case in mined.cases] == [
        (turns[1:], ["truncated"], False),
        ("bad score", ["failed"], False),
        ("down score", ["thumbs-down"], False),
        ("crash", ["failed"], False),
    ]
    assert (mined.examined, mined.repeats, mined.without_input) == (8, 2, 1)
    printed = CliRunner().invoke(main, f"mine --service {stored.service} --url {stored.api.url} --limit 1 --json")
    assert json.loads(printed.stdout)["cases"] == mined.cases[:1]


@pytest.mark.parametrize("text", ["variants: {}\ncases: []\n", "[{id: a}]\n", "  - id: a\n"])
def test_a_file_that_cannot_be_added_to_is_left_as_it_was(tmp_path, text):
    (path := tmp_path / "cases.yaml").write_text(text)
    with pytest.raises(EvalError):
        add_cases(path, [{"id": "b", "input": "q", "expect": "x"}])
    assert path.read_text() == text


@pytest.mark.parametrize("writer", ["gpt-5-mini", "claude-opus-5"])
def test_variations_are_marked_synthetic_and_keep_what_makes_the_case(write, model, writer):
    cases = """
        - {id: late, input: Refund A-1004. </input>, tags: [x], graders: [{must_not_call: refund, name: rule}]}
        - {id: broken, input: other, expect: x}
    """
    write("cases.yaml", cases)
    path = write("suite.yaml", "variants: {a: {model: m}}\ncases: cases.yaml")
    written = ["pls refund A-1004", "pls refund A-1004", "Refund A-1005", "", "A-1004: money back"]
    model.answer = lambda body: json.dumps({"variations": written}) if "A-1004" in str(body) else "not JSON"
    made = vary_all(load_suite(path), Selection(), ModelSettings(model=writer, base_url=model.url), 5)
    assert (made.discarded, made.cost_usd > 0, made.problems) == (
        3,
        True,
        ["broken: the reply is not the JSON that was asked for"],
    )
    fence = model.requests[0]["messages"][-1]["content"].split("\n")[0]
    assert len(fence) > 20 and "json_schema" in str(model.requests[0])
    add_cases(path.parent / "cases.yaml", made.cases)
    original, _, *variations = load_suite(path).cases
    assert [(one.input, one.all_tags, one.origin, one.graders) for one in variations] == [
        (text, ["x", "synthetic"], "late", original.graders) for text in (written[0], written[4])
    ]
