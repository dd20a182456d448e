import numpy as np
import pytest

from spangate_evals import Grade, Outcome
from spangate_evals.graders import Function, grader_of
from spangate_evals.outcome import ToolUse, merged

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
TOOLS = [ToolUse(name="lookup", arguments={"id": "A", "full": True}), ToolUse(name="refund", arguments={"id": "B"})]


@pytest.mark.parametrize(
    ("spelling", "output", "passed"),
    [
        ({"exact": "Paris"}, " Paris\n", True),
        ({"exact": "Paris"}, "paris", False),
        ({"exact": "Paris", "ignore_case": True}, "PARIS", True),
        ({"exact": "é"}, "e\u0301", True),
        ({"exact": 4}, "4.0", True),
        ({"exact": "4"}, 4, True),
        ({"exact": 0}, 0, True),
        ({"exact": 1}, True, False),
        ({"exact": False}, "false", True),
        ({"exact": {"a": 1}}, '```json\n{"a": 1}\n```', True),
        ({"exact": {"a": 1}}, {"a": 1, "b": 2}, False),
        ({"contains": ["Refund", 30]}, "a refund within 30 days", True),
        ({"contains": ["refund", "credit"]}, "a refund", False),
        ({"contains": "none"}, None, False),
        ({"not_contains": ["secret"]}, "a SECRET", False),
        ({"regex": r"A-\d{4}\b"}, "order A-1001.", True),
        ({"regex": "^yes"}, "oh yes", False),
        ({"numeric": 1234.5}, "First 3, then $1,234.50.", True),
        ({"numeric": -5}, "It is \N{MINUS SIGN}5", True),
        ({"numeric": 129}, "$129 for order A-1001", True),
        ({"numeric": 0.3}, 0.1 + 0.2, True),
        ({"numeric": 1e-7}, 1e-7, True),
        ({"numeric": 0}, "none", False),
        ({"numeric": 100, "tolerance": 1}, "101.5", False),
        ({"numeric": 100, "relative": 0.02}, "101.5", True),
        ({"json_schema": SCHEMA}, '{"n": 1}', True),
        ({"json_schema": SCHEMA}, {"n": "1"}, False),
        ({"json_schema": {}}, "{", False),
        ({"similar": "Your refund is on its way."}, "your refund is on the way", True),
        ({"similar": "Your refund is on its way."}, "No.", False),
    ],
)
def test_output_graders(spelling, output, passed):
    grader = grader_of(spelling)
    grader.check(None)
    grade = grader.grade(Outcome(output=output), None)
    assert (grade.passed, bool(grade.reason)) == (passed, not passed)
    assert grader_of(grader.spelled()) == grader


@pytest.mark.parametrize(
    ("spelling", "whole", "incomplete"),
    [
        ({"must_call": ["refund", "lookup"]}, True, True),
        ({"must_call": "lookup", "arguments": {"id": "A"}}, True, True),
        ({"must_call": "lookup", "arguments": {"id": "B"}}, False, None),
        ({"must_call": "lookup", "times": 2}, False, None),
        ({"must_not_call": "refund"}, False, False),
        ({"must_not_call": "refund", "arguments": {"id": "A"}}, True, None),
        ({"must_not_call": "delete"}, True, None),
        ({"max_tool_calls": 2}, True, None),
        ({"max_tool_calls": 1}, False, False),
        ({"max_errors": 0}, False, False),
        ({"max_seconds": 1}, False, False),
        ({"max_cost_usd": 1}, None, None),
    ],
)
def test_trajectory_graders_never_pass_on_what_they_could_not_see(spelling, whole, incomplete):
    outcomes = (Outcome(tools=TOOLS, errors=1, latency_s=2, blind_spot=spot) for spot in (None, "spans are missing"))
    assert [grader_of(spelling).grade(outcome, None).passed for outcome in outcomes] == [whole, incomplete]


def test_a_call_that_was_asked_for_and_ran_counts_once():
    tools = merged([ToolUse(name="a"), ToolUse(name="b_impl")], [("a", {"x": 1}), ("b", {})])
    assert grader_of({"max_tool_calls": 2}).grade(Outcome(tools=tools), None).passed
    assert grader_of({"must_not_call": "a", "arguments": {"x": 1}}).grade(Outcome(tools=tools), None).passed is False


def test_the_final_state():
    grader = grader_of({"state": {"ledger": [{"kind": "credit"}]}})
    states = [
        {"ledger": [{"kind": "credit", "usd": 3}], "more": 1},
        {"ledger": [{"kind": "refund"}]},
        {"ledger": []},
        {},
    ]
    grades = [grader.grade(Outcome(state=state), None) for state in (*states, None, {"$spangate": "opaque"})]
    assert [grade.passed for grade in grades] == [True, False, False, False, None, None]
    assert grades[1].reason == "state.ledger[0].kind is 'refund', not 'credit'"


def test_a_schemas_reference_is_not_fetched(sink):
    with pytest.raises(Exception, match="Unresolvable"):
        grader_of({"json_schema": {"$ref": f"{sink.url}/schema"}}).grade(Outcome(output={}), None)


async def slowly(output):
    return output == "out"


def asserting(output):
    assert output == "other"


@pytest.mark.parametrize(
    ("function", "passed"),
    [
        (lambda got, wanted: (got, wanted) == ("out", "expected"), True),
        (lambda *, state, input, outcome: (state, input, outcome.output) == (1, "in", "out"), True),
        (lambda output: np.True_, True),
        (lambda output: (False, "why"), False),
        (lambda output: 0.9, False),
        (lambda output: Grade(True), True),
        (lambda output: "no", None),
        (lambda output: None, None),
        (lambda output: 7, None),
        (slowly, True),
        (asserting, False),
    ],
)
def test_any_function(function, passed):
    assert Function(function).grade(Outcome(input="in", output="out", state=1), "expected").passed is passed


def test_a_functions_identity_follows_its_code_and_what_it_closes_over(write):
    def identity(name, source):
        write(f"{name}.py", source)
        return Function(f"{name}:check").identity()

    first = identity("one", "def check(output):\n    return output == 1")
    assert first == identity("two", "def check(output):  # why\n\n    return (output==1)")
    assert first != identity("three", "def check(output):\n    return output == 2")

    def below(limit):
        return Function(lambda output: output < limit).identity()

    assert below(1) == below(1) != below(2)
