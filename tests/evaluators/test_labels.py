"""Label files."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spangate_evals import EvalError, Label, human_scores, read_labels, write_labels
from spangate_evals.labels.files import write_to
from spangate_evals.labels.formulas import guarded, unguarded
from spangate_evals.labels.sheets import gathered

TEXTS = st.text(st.sampled_from("=+-@'\";,\t\r\n a1\uff1d"), max_size=12)
LABELS = [
    Label(
        item="=1+1", label=True, rater="@a", output="-2+3\n- a list;=SUM(A1)", provenance="independent", drawn="random"
    ),
    Label(item="007", label=-1.5, note="'=kept", input='say "é", twice', inclusion_probability=1e-05, verdict=False),
    Label(item="c", name="better", label="tie", output="\tx", output_2="+y", labelled_at="2027-01-31T12:00:00Z"),
    Label(item="d"),
]


@pytest.mark.parametrize("name", ["labels.csv", "labels.JSONL"])
def test_labels_come_back_as_they_went(name):
    write_labels(name, LABELS)
    assert read_labels(name) == LABELS
    assert Path(name).stat().st_mode & 0o077 == 0
    with pytest.raises(EvalError, match="exists"):
        write_labels(name, [])
    assert read_labels(name) == LABELS


@given(TEXTS)
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(text):
    assert unguarded(guarded(text)) == text
    file = io.StringIO()
    write_to(file, [Label(item=text, rater=text, note=text, output=text, provenance=text)], as_csv=True)
    for separator in ",;\t":
        cells = [
            cell for row in csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=separator) for cell in row
        ]
        assert not [cell for cell in cells if cell.lstrip(" ").startswith(tuple("=+-@\uff1d"))]
    assert not guarded(text).startswith(("\t", "\r"))


def test_another_tools_file_is_read_as_it_is_and_its_provenance_is_unknown(write):
    path = write("theirs.csv", "Trace ID;Annotator;Label;Output;Provenance\nt1;x;Yes;'=a;\nt2;x;3,5;b;Model")
    first, second = read_labels(path)
    assert (first, second.label) == (Label(item="t1", rater="x", label=True, output="'=a"), 3.5)
    assert [one.provenance for one in read_labels(path, provenance="independent")] == ["independent", "model"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("item,label\na,1\na,0", "line 3: this rater's label of 'a' is already on line 2"),
        ("item,label\na,perhaps", "line 2: label is 'perhaps'"),
        ("item,label\n,1", "item is empty"),
        ("item,label,inclusion_probability\na,1,20", "inclusion_probability is 20"),
        ("item,label,spangate_labels\na,1,2", "format 2, from a later spangate"),
    ],
)
def test_a_mistake_is_named(write, text, words):
    with pytest.raises(EvalError, match=words):
        read_labels(write("labels.csv", text))


def test_only_independent_labels_of_random_items_correct_a_rate():
    good = Label(item="a", label=True, provenance="independent", drawn="random")
    others = [
        {"item": "b", "drawn": "suspicion"},
        {"item": "c", "provenance": "simulated"},
        {"item": "d", "label": None},
    ]
    others += [{"item": "e", "label": label} for label in (5.0, 2.0)] + [{"label": False}, {}]
    assert human_scores([good, *(replace(good, **one) for one in others)], pass_at=4) == {"a": 1, "e": 0.5}


def test_joining_files_loses_no_label():
    for name, label in (("a.csv", True), ("b.csv", False)):
        write_labels(name, [Label(item="x", label=label)])
    assert len(gathered([Path("a.csv")] * 2, 1, None, "unknown")) == 1
    with pytest.raises(EvalError, match="fill in the rater column"):
        gathered([Path("a.csv"), Path("b.csv")], 1, None, "unknown")
