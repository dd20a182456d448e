import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from spangate_evals import Case, EvalError, compare, load_suite, read_results, run_suite
from spangate_evals.runner.folder import claimed
from tests.support.processes import SPANGATE, eventually

AGENT = """
    import itertools, pathlib, time

    numbers = itertools.count(1)

    def answer(question):
        number = next(numbers)
        with open("calls", "a") as log:
            log.write(question + "\\n")
        while number > 6 and pathlib.Path("hold").exists():
            time.sleep(0.01)
        print(open("prompt.txt").read() if pathlib.Path("prompt.txt").exists() else "noise")
        return question
"""
SUITE = "variants: {a: {agent: 'agent:answer'}}\ntrials: 1\nconcurrency: 2\ncases:\n" + "".join(
    f"  - {{id: c{n}, input: q{n}, expect: q{n}}}\n" for n in range(20)
)


def calls():
    return Path("calls").read_text().split() if Path("calls").exists() else []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_and_repeats_only_what_was_lost(write, how):
    write("agent.py", AGENT)
    path, hold = write("suite.yaml", SUITE), write("hold", "")
    with subprocess.Popen([*SPANGATE, "run", path, "--out", "run", "--json"], stdout=subprocess.PIPE) as process:
        try:
            eventually(lambda: len(calls()) == 8)
            process.send_signal(how)
            if how == signal.SIGKILL:
                process.wait()
            else:
                time.sleep(0.5)  # For the signal to be handled before the trials in flight end.
        finally:
            hold.unlink()
        printed = process.stdout.read()
    if how == signal.SIGINT:
        assert (process.returncode, json.loads(printed)["finished"]) == (130, False)
    for name in ("results", "outputs"):
        with Path(f"run/{name}.jsonl").open("a") as file:
            file.write('{"variant": "a", "ta')
    assert read_results("run").unfinished == "it was interrupted"
    results = run_suite(load_suite(path), "run")
    assert [trial.passed for trial in results.trials] == [True] * 20
    assert len(calls()) == (20 if how == signal.SIGINT else 22)
    assert run_suite(load_suite(path), "run", regrade=True).trials == results.trials


def test_an_output_that_was_not_graded_is_not_bought_again(run):
    asked = []
    first = run(asked.append, 4)
    (first.path / "results.jsonl").write_text("")
    assert (run(asked.append, 4).trials, len(asked)) == (first.trials, 4)
    assert (len(run(asked.append, 4, trials=2).trials), len(asked)) == (8, 8)


def test_new_graders_use_the_stored_outputs(run, suite_of):
    asked = []

    def agent(question):
        asked.append(question)
        return "The answer is 4"

    before = run(agent, [Case(id="c", input="q", expect=4)])
    cases = [Case(id="c", input="q", expect=4, graders=["numeric"], tags=["new"])]
    after = run_suite(suite_of(agent, cases), before.path, regrade=True)
    assert (before.trials[0].passed, after.trials[0].passed, after.trials[0].tags, asked) == (
        False,
        True,
        ["new"],
        ["q"],
    )
    assert after.manifest.fingerprint != before.manifest.fingerprint
    assert (run(agent, [Case(id="c", input="q", expect=5)]).trials[0].passed, asked) == (False, ["q"])


def test_results_without_their_outputs_are_not_lost_to_a_regrade(run):
    results = run(lambda question: question, 2)
    (results.path / "outputs.jsonl").unlink()
    with pytest.raises(EvalError, match="no stored output"):
        run(lambda question: question, [Case(id=f"c{n}", input=f"q{n}", expect="x") for n in range(2)])
    assert read_results(results.path) == results


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("suite.yaml", "input: q3", "input: other", r"other cases \(c3\)"),
        ("suite.yaml", "answer'", "answer', setup: 'builtins:dict'", r"other variants \(a\)"),
        ("agent.py", "return question", "return 1", r"other code \(agent.py\)"),
        ("prompt.txt", "brief", "rude", r"other code \(prompt.txt\)"),
        ("orders.csv", "1", "2", r"other fixtures \(orders.csv\)"),
    ],
)
def test_old_outputs_never_pass_for_new_ones(write, file, old, new, said):
    write("agent.py", AGENT)
    write("orders.csv", "1")
    write("prompt.txt", "Be brief.")
    path = write("suite.yaml", SUITE + "fixtures: orders.csv")
    run_suite(load_suite(path), "run")
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(EvalError, match=said):
        run_suite(load_suite(path), "run")
    assert len(calls()) == 20


def test_mending_a_graders_module_keeps_the_outputs(write):
    write("agent.py", AGENT)
    checks = write("checks.py", "def fine(output):\n    return 1 / 0")
    path = write("suite.yaml", SUITE + "graders: [python: 'checks:fine']")
    assert {trial.passed for trial in run_suite(load_suite(path), "run").trials} == {None}
    checks.write_text("def fine(output):\n    return True")
    del sys.modules["checks"]
    assert ({trial.passed for trial in run_suite(load_suite(path), "run").trials}, len(calls())) == ({True}, 20)


def test_a_folder_that_is_busy_or_someone_elses_is_left_alone(run, write, tmp_path):
    with claimed(tmp_path / "run"), pytest.raises(EvalError, match="another run is using"):
        run(lambda question: question)
    theirs = write("theirs/results.jsonl", "{}")
    with pytest.raises(EvalError, match="not part of a run"):
        run(lambda question: question, out="theirs")
    assert theirs.read_text() == "{}"


def test_the_first_format_still_opens_resumes_and_compares(tmp_path):
    """Its fingerprints must also still be what today's code computes."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "run-format-1", tmp_path / "old")
    stored, suite = read_results("old/run"), load_suite("old/suite.yaml")
    assert [(one.task, one.passed, one.cost_usd) for one in stored.trials] == [
        ("capital", True, 4e-05),
        ("sum", False, 4e-05),
    ]
    again = run_suite(suite, "old/run", regrade=True)
    assert (again.trials, again.manifest.fingerprint) == (stored.trials, stored.manifest.fingerprint)
    assert run_suite(suite, "old/run").trials == stored.trials
    assert compare(stored, again).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("file", "field"), [("manifest.json", '"format": 1'), ("results.jsonl", '"spangate_results":1')]
)
def test_a_later_format_is_refused(run, file, field):
    path = run(lambda question: question).path / file
    path.write_text(path.read_text().replace(field, field[:-1] + "2"))
    with pytest.raises(EvalError, match="format 2, from a later spangate"):
        read_results(path.parent)


def test_a_run_that_windows_saved_again_loses_nothing(run):
    results = run(lambda question: "x", 2, graders=[{"not_contains": "x", "safety": True}])
    for name in ("results.jsonl", "manifest.json"):
        path = results.path / name
        path.write_text("\n" + path.read_text(), encoding="utf-16", newline="\r\n")
    assert read_results(results.path) == results and results.trials[0].violations
    assert read_results((results.path / "results.jsonl").rename("copy.txt")).trials == results.trials
