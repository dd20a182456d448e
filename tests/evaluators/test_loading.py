import pytest

from spangate.yaml_files import YamlFile, to_yaml
from spangate_evals import EvalError, Selection, load_suite

HEAD = "variants:\n  a: {model: gpt-5-mini}\ncases:\n"
CASE = "  - id: one\n    input: q\n"
GOOD = HEAD + CASE + "    expect: x\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (GOOD + "trails: 3", "line 7: there is no setting 'trails'; did you mean 'trials'"),
        (GOOD + "trials: 0", "line 7: trials: Input should be greater than or equal to 1"),
        (GOOD + "    expect: y", "line 7: 'expect' is given twice"),
        (GOOD + "    level: e2e", "line 7: level: Input should be 'unit'"),
        (GOOD + CASE + "    expect: y", "line 7: there are two cases 'one'"),
        (GOOD + "gate:\n  dorp: 0.1", "line 8: .* did you mean 'drop'"),
        (GOOD + "fixtures: [absent.db]", "line 7: there is no file"),
        (GOOD + "prices:\n  - {model: x, output: 1}", "line 8: give an `input` price"),
        (GOOD + "  - more.yaml", "line 7: there is no file of cases"),
        (GOOD + "\ttags: x", "line 7: there is a tab"),
        (HEAD + CASE, "line 4: case 'one' has neither `expect` nor a grader"),
        (HEAD + "  - id: one\n    expect: x", "line 4: `input` is missing"),
        (HEAD + CASE + "    expected: x", "line 6: .* did you mean 'expect'"),
        (HEAD + CASE + "    graders:\n      - contains: a\n      - contain: b", "line 8: .* did you mean 'contains'"),
        (HEAD + CASE + "    graders:\n      - regex: '('", "line 7: case 'one': '\\(' is not a regular expression"),
        (HEAD + CASE + "    graders:\n      - numeric: 1\n        tolerence: 2", "line 7: .* did you mean 'tolerance'"),
        (HEAD + CASE + "    graders:\n      - max_seconds: -1", "line 7: limit: Input should be greater"),
        (HEAD + CASE + "    graders:\n      - must_call", "line 7: `tool` is missing"),
        (HEAD + CASE + "    graders:\n      - json_schema: {type: text}", "line 7: .* the schema is not valid"),
        (HEAD + CASE + "    graders: [contains]", "line 6: .* needs a value of its own"),
        (HEAD + CASE + "    graders:\n      - python: mine:absent", "line 7: in mine, there is no name 'absent'"),
        (
            HEAD + CASE + "    graders:\n      - python: mine:three",
            "line 7: nothing can be given for the parameter 'c'",
        ),
        (
            GOOD.replace("model: gpt-5-mini", "agent: 'broken:f'"),
            r"line 2: cannot import broken: .*\(broken.py, line 2\)",
        ),
        (GOOD.replace("model: gpt-5-mini", "agent: 'mine:three'"), "line 2: .* cannot take this input"),
        (GOOD.replace("mini", "mini, prompt: '{{city}}'"), "line 2: .* to have a field 'city'"),
        (GOOD.replace("mini", "mini, thinking: adaptive"), "line 2: `thinking` is for Anthropic"),
        (GOOD.replace("mini", "mini, temprature: 1"), "line 2: .* did you mean 'temperature'"),
        (GOOD.replace("input: q", "input: Où? My order #12"), "line 5: .* drop all from the #"),
        (GOOD + "<<<<<<< HEAD\ntrials: 2\n=======\n>>>>>>> main", "line 7: there is a merge conflict"),
        (GOOD.replace("input: q", "input: Note: q"), "line 5: .* text that has a colon in quotation marks"),
        (GOOD.replace("input: q", "input: {{x}}"), "line 5: .* needs quotation marks"),
        (GOOD.replace("input: q", "input: &a [*a]"), "line 5: .* more than the limit"),
        (GOOD.replace("input: q", "input: " + "[" * 200 + "]" * 200), "line 5: values are nested"),
        (GOOD.replace("input: q", "input: !!python/object/apply:os.getcwd []"), "line 5: could not determine"),
        ("", "line 1: a suite is a mapping"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_mistake_names_its_file_and_line(write, text, said):
    write("mine.py", "def three(a, b, c): pass")
    write("broken.py", "x = 1\n1 / 0")
    with pytest.raises(EvalError, match="suite.yaml, " + said):
        load_suite(write("suite.yaml", text))


def test_aliases_cannot_make_a_small_file_huge(write):
    levels = "".join(f"x-{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12))
    with pytest.raises(EvalError, match="more than the limit"):
        load_suite(write("suite.yaml", "x-0: &a0 [1]\n" + levels + GOOD))


def test_plain_words_stay_text(write):
    words = ["no", "007", "1:30", "2027-01-31", "1_000", "on", "1e400"]
    suite = load_suite(
        write(
            "suite.yaml",
            HEAD + f"  - id: 1.10\n    input: [{', '.join(words)}, 1.5, 3, true]\n    graders: [contains: 1.50]",
        )
    )
    (case,) = suite.cases
    assert (case.id, case.input, case.graders[0].value) == ("1.10", [*words, 1.5, 3, True], "1.50")
    data = [*words, "1e3", "true", "", "a\nb", 1e-7, 1e22, 2**62, -0.5, None]
    assert YamlFile(write("again.yaml", to_yaml(data))).data == data


def test_cases_come_from_other_files_and_their_mistakes_name_those(write):
    write("more.yaml", "- {id: two, input: q, expect: x}")
    table = write("more.csv", "My cases\nID;Input;Expected;Tags;Level\nthree;a, b;007;x, y;Unit\n")
    path = write("suite.yaml", GOOD + "  - more.yaml\n  - more.csv")
    cases = load_suite(path).cases
    assert [case.id for case in cases] == ["one", "two", "three"]
    assert (cases[2].input, cases[2].expect, cases[2].tags, cases[2].level) == ("a, b", "007", ["x", "y"], "unit")
    table.write_text("id,input,expect\n\ntwo,q,x\n")
    with pytest.raises(EvalError, match=r"more.csv, line 3: there are two cases 'two'"):
        load_suite(path)


def test_an_expectation_that_no_grader_reads_must_be_met(write):
    suite = load_suite(write("suite.yaml", GOOD + "graders: [max_seconds: 5]"))
    assert [grader.kind for grader in suite.graders_of(suite.cases[0])] == ["max_seconds", "exact"]


def test_a_python_suite_and_its_mistakes(write):
    source = """
        from spangate_evals import Case, Suite

        cases = [Case(id="one", input="q", expect="Q")]
        suite = Suite(name="mine", variants={"upper": lambda text: text.upper()}, cases=cases)
    """
    assert load_suite(write("good.py", source)).name == load_suite("good:suite").name == "mine"
    with pytest.raises(EvalError, match=r"bad.py, line 3: there is no setting 'expected'"):
        load_suite(write("bad.py", source.replace("expect", "expected")))
    with pytest.raises(EvalError, match=r"twice.py, line 4: there are two cases"):
        load_suite(write("twice.py", source.replace("=cases", "=cases * 2")))


def test_each_suite_gets_the_module_in_its_own_folder(write):
    for folder in "ab":
        write(f"{folder}/agent.py", f"def answer(question): return {folder!r}")
        suite = load_suite(write(f"{folder}/suite.yaml", GOOD.replace("model: gpt-5-mini", "agent: 'agent:answer'")))
        assert suite.variants["a"].agent("") == folder


def test_selection(write):
    rows = ["id: a, tags: [x], level: unit", "id: b, tags: [x, y]", "id: c, synthetic: true"]
    suite = load_suite(write("suite.yaml", HEAD + "".join(f"  - {{{row}, input: q, expect: q}}\n" for row in rows)))

    def chosen(**lists):
        return "".join(case.id for case in Selection(**lists).of(suite).cases)

    assert [chosen(tags=("x",)), chosen(levels=("unit",)), chosen(skip_tags=("synthetic", "y"))] == ["ab", "a", "a"]
    for lists, said in (({"tags": ("z",)}, "no tag 'z'"), ({"tags": ("y",), "levels": ("unit",)}, "no case matches")):
        with pytest.raises(EvalError, match=said):
            chosen(**lists)
