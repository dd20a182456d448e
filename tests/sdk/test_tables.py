import csv
import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spangate import tables
from spangate.mistakes import FileError
from spangate.price_files import read_price_rules
from spangate.tables import Column, read_table, read_text

COLUMNS = [
    Column("task", required=True),
    Column("passed", "flag", required=True),
    Column("cost_usd", "number", units=("$",)),
]
CLEAN = "task,passed,cost_usd\nCafé crème,1,0.125\ntwo,0,1200.5\nthree,1,\n"
ROWS = [("Café crème", True, 0.125), ("two", False, 1200.5), ("three", True, None)]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
OBJECTS = [dict(zip(("Task", "passed", "cost_usd"), row, strict=True)) for row in ROWS]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [tuple(row.values.values()) for row in read_table(tmp_path / name, COLUMNS)]

    return read


SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": GERMAN,
    "grouped": GERMAN.replace("1200", "1.200"),
    "quoted commas": CLEAN.replace("0.125", '"0,125"').replace("1200.5", '"1200,5"'),
    "money": CLEAN.replace("0.125", "$0.125").replace("1200.5", '"$1,200.50"'),
    "exponent": GERMAN.replace("0,125", "1,25E-01"),
    "header in words": CLEAN.replace("task,passed,cost_usd", " Task , PASSED ,Cost (USD)"),
    "words for 1": CLEAN.replace(",1,", ",TRUE,", 1).replace(",1,", ",yes,").replace(",0,", ",Falsch,"),
    "empty rows": "\n,,\n" + CLEAN.replace("\ntwo", "\n\n , ,\ntwo") + ",,\n\n",
    "title": 'Results, "May"; task list\n\n' + GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "two files joined": CLEAN.replace("two", "task,passed,cost_usd\ntwo"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "macOS accents": CLEAN.replace("é", "e\u0301").replace(" ", "\xa0"),
    "not available": CLEAN.replace("three,1,", "three,1,N/A"),
    "JSON Lines": "\ufeff" + "\r\n\r\n".join(map(json.dumps, OBJECTS)).replace("null", "NaN"),
    "JSON": json.dumps(OBJECTS, indent=2),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_it_is_really_saved_reads_like_a_clean_one(read, form):
    assert read(SAVED[form]) == read(CLEAN) == ROWS


def test_a_workbook(read):
    def cell(value):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value:g}</v></c>"

    rows = [["A title"], ["Task", "Passed", "Cost USD"], *([x for x in row if x is not None] for row in ROWS)]
    sheet = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    link = '<Relationships><Relationship Id="r" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}" Target="{}"/></Relationships>'  # noqa: E501
    book = io.BytesIO()
    with zipfile.ZipFile(book, "w") as parts:
        parts.writestr("_rels/.rels", link.format("officeDocument", "xl/workbook.xml"))
        parts.writestr(
            "xl/workbook.xml", '<workbook xmlns:r="r"><sheets><sheet name="s" r:id="r"/></sheets></workbook>'
        )
        parts.writestr("xl/_rels/workbook.xml.rels", link.format("worksheet", "worksheets/s.xml"))
        parts.writestr("xl/worksheets/s.xml", f"<worksheet><sheetData>{sheet}</sheetData></worksheet>")
    assert read(book.getvalue(), "table.XLSX") == ROWS
    with pytest.raises(FileError, match="cannot be read as a workbook"):
        read(b"not a zip", "table.xlsx")


@pytest.mark.parametrize(
    ("rows", "costs"),
    [
        ("a;1;1,234", [1.234]),
        ("a;1;1.234", [1.234]),
        ("a;1;1.234\nb;1;0,5", [1234, 0.5]),
        ("a;1;1,234\nb;1;0.5", [1234, 0.5]),
    ],
)
def test_the_rest_of_the_file_says_which_mark_is_the_decimal_one(read, rows, costs):
    assert [cost for _, _, cost in read("task;passed;cost_usd\n" + rows)] == costs


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('task,passed,cost_usd\na,1,"1,234"', "line 2: cost_usd is '1,234', which could be 1.234 or 1234"),
        ("task;passed;cost_usd\na;1;0,5\nb;1;0.5\nc;1;1,234", "line 4: .* could be"),
        ("task,passed,cost_usd\na,1,0,5", "line 2: the row has 4 cells and the header 3; .* decimal comma"),
        ("task,passed\na,0.5", "line 2: passed is '0.5', which is not 1 or 0"),
        ("task,passed\na,1\nb,1\nTotal,2", "line 4: .* row of totals"),
        ("task,passed,cost_usd\na,1,€3", "which is not a number"),
        ("task,passed,cost_usd\na,1,1e999", "which is not a number"),
        ("task,result\na,1", "line 1: there is no column 'passed'; found 'task', 'result'"),
        ("task,passed,Passed\na,1,0", "two columns 'passed'"),
        ('task,passed\n"a,1\nb,1\n', "line 2: a quotation mark is never closed"),
        ('{"task": "a", "passed": 1}\n{"task": "b", "pas', "line 2: this is not JSON"),
        ('{"task": ["a"], "passed": 1}', "not a single value"),
        ("task,passed\n", "has no rows"),
        ("", "is empty"),
        (b"\xff\xfe\x00", "save it as UTF-8"),
    ],
)
def test_what_cannot_be_read_for_certain_names_its_cause(read, content, cause):
    with pytest.raises(FileError, match=cause):
        read(content)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    with pytest.raises(FileError, match="larger than the limit"):
        read(CLEAN)


@given(
    text=st.text(min_size=1).filter(lambda text: text[0] != "\ufeff"),
    mark=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_unicode_is_never_taken_for_another_encoding(tmp_path_factory, text, mark):
    path = tmp_path_factory.getbasetemp() / "text"
    path.write_bytes(text.encode(mark))
    assert read_text(path) == text


@given(
    rows=st.lists(
        st.tuples(st.text('ab,;"\t\n|', max_size=6), st.booleans(), st.floats(0, 1e7)), min_size=1, max_size=5
    ),
    separator=st.sampled_from(",;\t|"),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, rows, separator):
    rows = [(f"<{task}>", passed, cost) for task, passed, cost in rows]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("task", "passed", "cost_usd"), *rows])
    assert [tuple(row.values.values()) for row in read_table(path, COLUMNS)] == rows


def test_prices_come_through_the_same_reader(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text("Our prices\nModel;Input;Output;Discount %;Discount percent\nllama*;0,20;$0,6;;\ngpt*;;;;15 %\n")
    first, second = read_price_rules(path)
    assert (first.model, float(first.input), float(first.output), second.discount_percent) == ("llama*", 0.2, 0.6, 15)
    path.write_text("model,output\nllama,1\n")
    with pytest.raises(FileError, match="line 2: give an `input` price"):
        read_price_rules(path)


@pytest.mark.parametrize("head", ["", "prices:\n"])
def test_prices_may_be_yaml_as_in_the_config(tmp_path, head):
    (path := tmp_path / "prices.yaml").write_text(f"{head}- model: llama*\n  input: 0.2\n")
    assert float(read_price_rules(path)[0].input) == 0.2
    path.write_text(f"\n{head or chr(10)}- model: llama*\n  inptu: 0.2\n")
    with pytest.raises(FileError, match=r"line 4: .* did you mean 'input'"):
        read_price_rules(path)
