"""The evaluators' commands, their pytest plugin, and what the documentation and the workflow say to run."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.processes import ROOT, run_program, spangate_command


@pytest.fixture(autouse=True)
def documented(tmp_path, monkeypatch):
    """The working folder holds each example of docs/suites.md, under the name in its first line."""
    monkeypatch.chdir(tmp_path)
    for text, name in re.findall(
        r"```(?:yml|py)\n(# (\S+)\n.*?)```", (ROOT / "docs" / "suites.md").read_text(), re.DOTALL
    ):
        Path(name).write_text(text)


def table(name, passes, cost=1.0, separator=","):
    rows = [
        (name, f"c{n}", t, int(t < passed), cost + n / 100, 2.5) for n, passed in enumerate(passes) for t in range(3)
    ]
    text = "\n".join(
        separator.join(map(str, row))
        for row in [("variant", "task", "trial", "passed", "cost_usd", "latency_s"), *rows]
    )
    Path(f"{name}.csv").write_text(text if separator == "," else "\ufeffTitle\n\n" + text.replace(".", ","))
    return f"{name}.csv"


def test_the_documented_suite_runs_and_only_its_report_is_on_standard_output(cli):
    with Path("support.py").open("a") as file:
        file.write("\nimport os\nprint('loading')\nos.system('echo child')")
    result = spangate_command("run", "suite.yaml", "--out", "run", "--json")
    assert (result.returncode, json.loads(result.stdout)["variants"][0]["quality"]) == (0, 1)
    assert result.stderr.split() == ["loading", "child"]
    rows = list(map(json.loads, Path("run/results.jsonl").read_text().splitlines()))
    assert [list(row)[:6] for row in rows] == [["variant", "task", "trial", "passed", "cost_usd", "latency_s"]] * 6
    assert "needs a key in ANTHROPIC_API_KEY" in cli("run", "models.yaml").stderr


def test_a_trial_that_is_stuck_in_a_pool_does_not_hold_the_command(tmp_path):
    Path("support.py").write_text(
        "import asyncio, time\nasync def answer(given):\n    await asyncio.to_thread(time.sleep, 600)"
    )
    Path("stuck.yaml").write_text(
        "variants: {a: {agent: 'support:answer'}}\ncases: [{id: a, input: {given: 1}, expect: x}]"
    )
    program = "from spangate_cli import main, user_code; user_code._EXIT_SECONDS = 0; main()"
    assert "timeout 3" in run_program(tmp_path, program, "run", "stuck.yaml", "--timeout", "0.1").stdout


@pytest.mark.parametrize(
    ("passes", "cost", "verdict", "code"),
    [
        ([3] * 30, 1, "pass", 0),
        ([1] * 30, 1, "regression", 1),
        ([1] * 30, 0.1, "trade-off", 3),
        ([3] * 9, 1, "refused", 5),
    ],
)
def test_compare_exits_with_its_verdict_in_every_format(cli, passes, cost, verdict, code):
    sides = table("old", [3] * 30), table("new", passes, cost)
    result = cli("compare", *sides, "--json", "--markdown", "out/report.md", "--junit", "out/junit.xml")
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (code, verdict)
    assert Path("out/report.md").read_text().startswith(f"# spangate: {verdict}")
    assert (
        ElementTree.parse("out/junit.xml").find(".//system-out").text.strip() == cli("compare", *sides).stdout.strip()
    )
    assert cli("compare", table("old", [3] * 30, separator=";"), sides[1], "--json").stdout == result.stdout


def test_compares_flags(cli):
    sides = table("old", [3] * 9), table("new", [3] * 9, 1.1)
    flags = [(), ("--cost-margin", 0.2), ("--axes", "Quality", "--drop", 0.5)]
    assert [cli("compare", *sides, *more).exit_code for more in flags] == [1, 4, 0]


def test_frontier_writes_its_files_and_prints_the_fixed_fields(cli):
    result = cli(
        "frontier", table("good", [3] * 30, 2), table("cheap", [2] * 30), "--out", "out", "--max-cost", 1.5, "--json"
    )
    found = json.loads(result.stdout)
    fields = ("variant", "quality", "cost_usd", "p95_latency_s", "on_frontier", "frontier_probability")
    assert [found["variants"][0][name] for name in fields] == ["good", 1, pytest.approx(2.145), 2.5, True, 1]
    assert "choose cheap" in Path("out/report.md").read_text() and ElementTree.parse(
        "out/frontier.svg"
    ).getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("run absent.yaml", "cannot read absent.yaml"),
        ("run .", "cannot read"),
        ("run old.csv", "a suite is a mapping"),
        ("run models.yaml --trials 0", "trials: Input should be greater"),
        ("run models.yaml --max-spend nan", "finite"),
        ("run models.yaml --variant opsu", "did you mean 'opus'"),
        ("run models.yaml --variant local --out old.csv/below", "cannot use"),
        ("run models.yaml --regrade", "needs the --out"),
        ("run models.yaml --regrade --out new", "to grade again"),
        ("gate models.yaml", "needs a baseline"),
        ("compare old.csv absent.csv", "no file or folder"),
        ("compare old.csv .", "cannot read results.jsonl"),
        ("compare old.csv suite.yaml", "no column 'task' or 'passed'"),
        ("compare old.csv old.csv --baseline-variant olf", "did you mean 'old'"),
        ("compare old.csv old.csv --drop 20", "not in the range"),
        ("compare old.csv old.csv --prices old.csv", "no column 'model'"),
        ("frontier old.csv --axes speed", "'speed' is not one of"),
        ("frontier old.csv --max-cost nan", "finite"),
        ("diagnose old.csv", "gold_passages"),
        ("case abc --url nowhere", "should look like"),
        ("mine --since soon", "since: should be a time such as"),
        ("vary models.yaml --case france --model gpt-5-mini", "needs a key in OPENAI_API_KEY"),
        ("vary models.yaml --case france --model m --out cases.csv", "should end in .yaml"),
    ],
)
def test_bad_input_exits_2_with_the_reason(cli, arguments, said):
    table("old", [3])
    result = cli(*arguments.split(), "--json")
    assert (result.exit_code, result.stdout, said in result.stderr) == (2, "", True), result.stderr


def test_a_missing_extra_names_the_install_line_and_help_needs_none(tmp_path):
    program = """
        import sys
        from spangate_cli import main
        import spangate_evals.pytest_plugin
        assert not {"numpy", "scipy", "anthropic", "openai", "pydantic", "yaml"} & sys.modules.keys()
        sys.modules["numpy"] = None
        main()
    """
    result = run_program(tmp_path, program, "compare", "a", "b", check=False)
    assert (result.returncode, 'pip install ".[evals]"' in result.stderr) == (2, True), result.stderr


def test_the_pytest_plugin():
    late = "\nvariants:\n  lenient: {agent: 'support:answer', settings: {window_days: 31}}\n"
    Path("test_late.suite.yaml").write_text(
        Path("suite.yaml").read_text().replace("\nvariants:\n", late) + "baseline: current"
    )
    Path("test_run.py").write_text(
        "def test_run(spangate_suites):\n    assert len(spangate_suites.run('suite.yaml', tags='late').trials) == 3"
    )
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "spangate", "-p", "no:hypothesispytest"],
        capture_output=True,
        text=True,
    )
    assert "1 failed, 2 passed" in result.stdout and "3 safety violations" in result.stdout, result.stdout
    assert "FAILED test_late.suite.yaml::gate" in result.stdout


def test_the_workflows_commands_gate_against_the_target_branchs_baseline(cli):
    cli("init")
    workflow = yaml.safe_load(Path(".github/workflows/spangate-gate.yml").read_text())
    steps = {step.get("name"): step for step in workflow["jobs"]["gate"]["steps"]}
    assert "github.base_ref" in steps["Check out the baseline"]["with"]["ref"]
    baseline = Path(steps["Check out the baseline"]["with"]["path"], workflow["env"]["BASELINE"])
    assert Path(steps["Install the agent and spangate[evals]"]["run"].split()[-1]).is_file()
    cli("run", workflow["env"]["SUITE"], "--out", baseline)
    agent = Path("evals/example_agent.py")
    agent.write_text(agent.read_text().replace("WINDOW_DAYS = 30", "WINDOW_DAYS = 100"))
    environment = os.environ | workflow["env"] | {"SPANGATE_URL": "", "GITHUB_STEP_SUMMARY": "summary.md"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    scripts = (steps[name]["run"] for name in ("Gate", "Collect the report"))
    assert [
        subprocess.run(["bash", "-ec", one], env=environment, capture_output=True).returncode for one in scripts
    ] == [1, 0]
    assert "1 file: example_agent.py" in Path("summary.md").read_text()
    assert {path.name for path in Path("spangate-report").iterdir()} == {
        "report.md",
        "junit.xml",
        "results.jsonl",
        "manifest.json",
    }
