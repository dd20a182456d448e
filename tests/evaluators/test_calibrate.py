"""`spangate calibrate` on columns of verdicts, and on published labels."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from spangate_cli import main
from spangate_evals import Layout, Rated, Scale, calibrate, calibrate_columns, read_licence
from spangate_evals.judges.orders import orders_of
from spangate_evals.labels.cells import preference_in
from tests.support.data import needs_data
from tests.support.judging import LABELS, rows_of

CLEAN = ["human,judge", *["1,1"] * 39, *["0,0"] * 5, *["0,1"] * 5, "1,0", "1,invalid", "0,"]
PLAIN = "--human human --judge judge --provenance independent"


def invoke(lines, options=PLAIN, name="labels.csv"):
    if isinstance(lines, list):
        Path(name).write_text("\n".join(lines) + "\n")
    file = name if isinstance(lines, list) else str(lines)
    return CliRunner().invoke(main, ["calibrate", file, *options.split()], catch_exceptions=False)


def facts(lines, options=PLAIN, **more):
    result = invoke(lines, options + " --json", **more)
    found = json.loads(result.stdout)
    assert result.exit_code == {"licensed": 0, "rejected": 1, "undecided": 4, "refused": 5}[found["verdict"]]
    return found


def test_the_report_and_its_json():
    found = facts(CLEAN)
    assert [found[name] for name in ("verdict", "n", "unscored", "false_accepts", "false_rejects")] == [
        "rejected",
        50,
        2,
        5,
        1,
    ]
    report = invoke(CLEAN).stdout
    assert all(words in report for words in ("0.559", "5 false accepts", "2 unscored (1 invalid, 1 missing)"))
    assert facts(CLEAN, "--human human --judge judge")["verdict"] == "refused"
    assert "0.559" not in invoke(CLEAN, "--human human --judge judge").stdout


def test_ticks_and_initials_are_read_and_a_column_of_no_verdicts_is_named():
    for good, bad in (("P", "F"), ("✔\ufe0f", "❌")):
        assert facts([line.replace("1", good).replace("0", bad) for line in CLEAN]) == facts(CLEAN)
    said = [CLEAN[0] + ",provenance,drawn", *(line + ",Independent.,Random." for line in CLEAN[1:])]
    assert facts(said) == facts(CLEAN)
    assert "line 2 has '4/5', which is no verdict" in facts(["human,judge", *["5,4/5", "1,2/5"] * 2])["reasons"]


def test_a_file_as_people_save_it_gives_the_same():
    words = [line.replace("1", "Pass.").replace("0", "FAIL").replace(",", "; ") for line in CLEAN[1:]]
    assert facts(["Our labels", "", "Human;JUDGE", *words[:9], ";", *words[9:], "n/a;Pass"]) == facts(CLEAN) | {
        "left_out": {"unlabelled": 1}
    }
    cells = [dict(zip(("human", "judge"), line.split(","), strict=True)) for line in CLEAN[1:]]
    rows = [
        json.dumps({name: {"1": True, "0": False}.get(cell, cell) for name, cell in row.items() if cell})
        for row in cells
    ]
    assert facts(rows[::-1], name="labels.jsonl") == facts(CLEAN)


@pytest.mark.parametrize("options", ["--human a b c", "--human a --human b --human c", "--human=a,b c"])
def test_raters_may_be_columns_or_rows(options):
    votes = [(n % 2, n % 2, (n + (n % 9 == 0)) % 2) for n in range(80)]
    wide = facts(
        ["a,b,c,judge", *(f"{a},{b},{c},{a}" for a, b, c in votes)], f"{options} --judge judge --provenance independent"
    )
    long = [
        f"{n},{name},{vote},{row[0]},Independent"
        for n, row in enumerate(votes)
        for name, vote in zip("abc", row, strict=True)
    ]
    assert facts(["item,rater,label,judge,provenance", *long], "--human label --judge judge") == wide
    assert (wide["verdict"], wide["raters"]["names"]) == ("licensed", ["a", "b", "c"])


def test_the_file_may_come_last():
    wanted = facts(CLEAN)
    words = "calibrate --json --provenance independent --human human --judge judge labels.csv"
    assert json.loads(CliRunner().invoke(main, words).stdout) == wanted


def test_a_flag_cannot_launder_what_the_file_declares():
    rows = ["human,judge,provenance,drawn", *(f"{n % 2},{n % 2},,random" for n in range(100))]
    assert facts([*rows, "1,1,assisted,random"])["provenance"] == "assisted"
    found = facts([*rows, *["0,1,,suspicion"] * 50])
    assert (found["verdict"], found["n"], found["left_out"]) == ("licensed", 100, {"not drawn at random": 50})


def test_scores():
    rows = ["human;judge", *[f"{n};{n},25" for n in (1, 2, 3, 4)] * 30, *["5;5"] * 30, "3;-1", "3;7"]
    found = facts(rows)
    assert (found["scale"], found["unscored"], found["weighted_kappa"]) == ({"low": 1, "high": 5, "pass_at": 4}, 2, 1)
    assert facts(rows, f"{PLAIN} --pass-at 3.1 --scale 1-7")["false_accepts"] == 31
    assert facts(["human,judge", *["1,1", "2,2", "3,3"] * 9])["scale"] == {"low": 1, "high": 3, "pass_at": 3}
    mixed = ["human,judge", *["1,5", "1,4", "0,1", "0,3"] * 20]
    assert [facts(mixed, f"{PLAIN} --pass-at 4{more}")["both_fail"] for more in ("", " --scale 1-5")] == [40, 40]
    assert facts(["human,judge", *["5,1", "4,1", "1,0", "3,0"] * 20])["both_pass"] == 40
    assert facts(["human,judge", *["1,0.9", "0,0.2", "0,0"] * 20], f"{PLAIN} --pass-at 0.5")["both_fail"] == 40


def test_pairs_need_both_orders():
    rows = ["human,judge,swapped", *["A,1,first", "B,2,second", "tie,1,2"] * 20]
    both = facts(rows, "--human human --judge judge swapped --provenance independent")
    assert (both["verdict"], both["kappa"], both["orders"]["flip_rate"]) == ("licensed", 1, pytest.approx(1 / 3))
    assert "both orders" in facts(rows)["reasons"][0]
    assert facts(["human,judge", *["1,1", "2,2"] * 30], f"{PLAIN} --both-orders")["verdict"] == "licensed"


@pytest.mark.parametrize(
    ("lines", "options", "words"),
    [
        ([*CLEAN, "41,45"], PLAIN, "line 54: human is '41'"),
        ([*CLEAN, "maybe,1"], PLAIN, "line 54: human is 'maybe'"),
        (["human,judge", *["2,2", "5,4"] * 5, "35,30"], PLAIN, "line 12: human is '35'"),
        (["human,judge", *["1,5", "0,1"] * 5], PLAIN, "--pass-at"),
        (CLEAN, "--human Judge --judge judge", "named twice"),
        (CLEAN, "--human people --judge judge", "no column 'people'"),
        (CLEAN, f"{PLAIN} --where human=2", "there is no human '2'"),
        (CLEAN, f"{PLAIN} --scale 5", "like 1-5"),
        (CLEAN, f"{PLAIN} --pass-at nan", "finite"),
        (CLEAN, f"{PLAIN} --out labels.csv", "left as it is"),
        (["id,human,judge", "a,1,1", "a,1,1"], f"{PLAIN} --item id", "already labelled item 'a' on line 2"),
        (["human,judge,inclusion_probability", "1,1,0.5", "0,0,"], PLAIN, "line 3: inclusion_probability is empty"),
        (["item,rater,name,human,judge", "a,x,safe,1,1", "b,x,kind,0,0"], PLAIN, "--where name="),
        (["id,human,judge", *["a,1,1", "b,0,1"] * 2], PLAIN, "line 4: item 'a' is already on line 2"),
        (["item,rater,human,judge", "a,Ann,1,1", "a,ann,1,1"], PLAIN, "ann already labelled"),
        (["human,judge", ",1"], PLAIN, "no label"),
    ],
)
def test_mistakes_exit_2_with_the_cause(lines, options, words):
    result = invoke(lines, options + " --json")
    assert (result.exit_code, result.stdout, words in result.stderr) == (2, "", True), result.stderr
    assert Path("labels.csv").read_text().splitlines() == lines


def test_a_finding_can_be_kept():
    invoke(CLEAN, f"{PLAIN} --out kept/finding.json")
    kept = read_licence(Path("kept/finding.json"))
    assert (kept.calibration.verdict, kept.binding, kept.labels_file) == ("rejected", {}, "../labels.csv")


@needs_data
def test_nq301_is_reproduced():
    cells = ("verdict", "both_pass", "both_fail", "false_accepts", "false_rejects", "unscored")
    for judge, humans, wanted, kappa in (
        ("judge_gpt4", "human_final", ["licensed", 676, 579, 86, 138, 11], 0.6962),
        ("judge_davinci003", "human_1 human_2 human_3", ["licensed", 667, 581, 93, 149, 0], 0.6745),
    ):
        found = facts(LABELS / "nq301-binary.csv", f"--human {humans} --judge {judge} --provenance independent")
        assert ([found[name] for name in cells], round(found["kappa"], 4)) == (wanted, kappa)
    assert (round(found["raters"]["kappa"], 4), found["raters"]["n"]) == (0.7347, 1483)


@needs_data
def test_llmbar_is_reproduced():
    rows, published = rows_of("llmbar-both-orders.csv"), rows_of("llmbar-published.csv")
    names, counts = (
        ("subset", "judge", "prompt"),
        ("items", "correct_1_first", "correct_2_first", "correct_both", "same_verdict"),
    )
    groups = {}
    for row in rows:
        pair = Rated(
            {"gold": preference_in(row["human"])}, *map(preference_in, (row["verdict_1_first"], row["verdict_2_first"]))
        )
        groups.setdefault(tuple(map(row.get, names)), []).append(pair)
    assert len(published) == 88
    for cell in published:
        pairs = groups[tuple(map(cell.get, names))]
        found = orders_of(pairs, [pair.humans["gold"] for pair in pairs])
        assert [found.pairs, *found.correct, found.correct_both, found.same_verdict] == [
            int(cell[name]) for name in counts
        ]
    layout = Layout(human=["human"], provenance="independent", where={name: cell[name] for name in names})
    read = calibrate_columns(LABELS / "llmbar-both-orders.csv", layout, ["verdict_1_first", "verdict_2_first"])
    assert (read.calibration.orders.correct, read.calibration.orders.length_bias is None) == (found.correct, False)


@needs_data
def test_no_hanna_judge_is_licensed():
    rows = rows_of("hanna-likert.csv")
    for judge in [name for name in rows[0] if name.startswith("judge")]:
        scores = [(float(row["human_1"]), float(row[judge])) for row in rows]
        items = [Rated({"one": human}, score if 1 <= score <= 5 else None) for human, score in scores]
        assert calibrate(items, provenance="independent", scale=Scale(1, 5, 4)).verdict == "rejected"
    found = facts(
        LABELS / "hanna-likert.csv", "--human human_1 human_2 human_3 --judge judge_mistral7b --provenance independent"
    )
    assert (found["verdict"], found["unscored"], "do not agree" in found["reasons"][0]) == ("refused", 253, True)
