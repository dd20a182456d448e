"""Graders that would otherwise say nothing: a misspelt forbidden tool, and a judge that cannot be asked."""

import sqlite3

import openai
import pytest

import spangate
from spangate_evals import Asker, EvalError, Item, Judge, Outcome, compare
from spangate_evals.graders.judged import Judged, for_production
from spangate_evals.judges.cache import cache_for
from tests.support.judging import judging, sections


@spangate.tool
def wire_transfer():
    pass


@pytest.mark.parametrize("source", ["marked", "offered", "declared"])
def test_a_misspelt_forbidden_tool_makes_the_gate_refuse(run, model, source, caplog):
    def offering(text):
        tools = [{"type": "function", "function": {"name": "close_account"}}]
        client = openai.OpenAI(base_url=model.url, api_key="test")
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}], tools=tools)
        return text

    variant, real = {
        "marked": ({"agent": lambda text: text}, "wire_transfer"),
        "offered": ({"agent": offering}, "close_account"),
        "declared": ({"model": "m", "base_url": model.url, "tools": [{"name": "drop_table"}]}, "drop_table"),
    }[source]
    typo = real.replace("_", "-")[:-1]
    results = run(variant, graders=[{"must_not_call": typo}])
    refusal = compare(results, results)
    assert (refusal.verdict, f"did you mean {real!r}?" in refusal.reasons[0]) == ("refused", True)
    assert not run(variant, graders=[{"must_not_call": typo, "absent": True}]).manifest.objections
    assert not run(variant, graders=[{"must_not_call": [real, "launch_rocket"]}], out="other").manifest.objections
    assert "'launch_rocket', which no agent marks" in caplog.text


def test_a_rejected_key_stops_the_run_and_loses_no_output(run, model, tmp_path):
    asked = []
    variant = {"agent": lambda text: asked.append(text) or text}
    settings = {"graders": [Judge(rubric="completeness", model="m", base_url=model.url)], "concurrency": 1}
    model.answer = lambda body: 401
    with pytest.raises(EvalError, match=r"judge completeness cannot be asked: .*AuthenticationError"):
        run(variant, 5, **settings)
    assert (len(asked), len(model.requests)) == (1, 1)
    assert len((tmp_path / "run" / "outputs.jsonl").read_text().splitlines()) == 1


def test_a_wordless_cache_buys_once_and_keeps_no_content(model, tmp_path):
    def quoting(body):
        output = sections(body)["output"]
        return output if "odd" in output else judging(body).replace("So.", output)

    model.answer = quoting
    judge = Judge(rubric="completeness", model="m", base_url=model.url)
    asker = Asker(judge, cache=cache_for(tmp_path, words=False))
    items = [Item(input="?", output=f"{word} SECRET") for word in ("good", "bad", "odd")]
    first, again = ([asker.verdict(item) for item in items] for _ in range(2))
    assert [one.word for one in first] == [one.word for one in again] == ["pass", "fail", "invalid"]
    assert (len(model.requests), first[0].reasoning, again[0].reasoning) == (3, "good SECRET", "")
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]

    graded = for_production(Judged(judge, name="own")).grade(Outcome(input="?", output="bad SECRET"), None)
    assert (graded.verdict, len(model.requests)) == ("fail", 3)
    assert not list(tmp_path.rglob("verdicts.sqlite"))

    folder = tmp_path / ".spangate" / "verdicts"
    with sqlite3.connect(folder / "levels.sqlite") as database:
        database.execute("UPDATE replies SET bought_at = bought_at - 91 * 86400")
    assert type(asker.cache)(folder, words=False).latest_model(asker.key) is None
