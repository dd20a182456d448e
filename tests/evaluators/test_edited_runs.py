"""A committed run, after a merge or a formatter has been at it."""

import json
import shutil
from pathlib import Path

import pytest

from spangate_evals import EvalError, read_results
from spangate_evals.runner.folder import Folder


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "fixtures" / "run-format-1" / "run", tmp_path / "run")


@pytest.mark.parametrize("name", ["results.jsonl", "manifest.json"])
def test_a_merge_conflict_is_named(run, name):
    first, rest = (run / name).read_text().split("\n", 1)
    (run / name).write_text(f"{first}\n<<<<<<< HEAD\n{rest}")
    with pytest.raises(EvalError, match=f"{name}, line 2: there is a merge conflict"):
        read_results(run)


def test_reformatted_results_do_not_pass_for_another_harnesss_which_have_no_violations(run):
    rows = list(map(json.loads, (run / "results.jsonl").read_text().splitlines()))
    (run / "results.jsonl").write_text(json.dumps(rows, indent=2))
    with pytest.raises(EvalError, match="one JSON object on each line"):
        read_results(run)


def test_rows_of_another_run_are_not_resumed(run):
    (run / "results.jsonl").write_text((run / "results.jsonl").read_text().replace('"sum"', '"other"'))
    with pytest.raises(EvalError, match="line 2: this is of another run"):
        list(Folder(run).trials())
