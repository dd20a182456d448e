"""The examples in examples/frameworks, against a scripted model: a tiny real one cannot call tools."""

import json
import os
import subprocess
import uuid
from collections import defaultdict

import pytest

from tests.live.environments import EXAMPLES, TROUBLE, on_loopback, program
from tests.support.model_server import ModelServer
from tests.support.processes import ROOT
from tests.support.providers import CHAT_USAGE, chat_chunk, completion, sse

FRAMEWORKS = ["pydantic_ai", "langgraph", "openai_agents"]
A_CALL = (10 * 0.25 + 15 * 2) / 1e6
"""On gpt-5-mini."""
CALL, TOOL = "chat gpt-5-mini", "execute_tool look_up"
RUN = {"invoke_agent support": [CALL, TOOL, CALL]}


def script(body):
    """Asks for the tool, if there is one, and then says what the tool said."""
    last, reason = body["messages"][-1], "stop"
    said = {"role": "assistant", "content": last["content"]}
    if last["role"] == "user" and body.get("tools"):
        function = {"name": "look_up", "arguments": json.dumps({"order": last["content"].split()[-1].strip("?")})}
        call = {"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}
        said, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    reply_id = uuid.uuid4().hex
    if not body.get("stream"):
        return completion(said=said, finish_reason=reason, id=reply_id)
    chunks = [chat_chunk(said), chat_chunk(finish_reason=reason)]
    chunks += [chat_chunk(choices=[], usage=CHAT_USAGE)] * body.get("stream_options", {}).get("include_usage", False)
    return [*sse([chunk | {"id": reply_id} for chunk in chunks]), b"data: [DONE]\n\n"]


@pytest.fixture
def run(stored):
    def run(*arguments):
        with ModelServer(script) as model:
            variables = on_loopback(
                SPANGATE_URL=stored.api.url,
                SPANGATE_SERVICE=stored.service,
                OPENAI_BASE_URL=model.url,
                OPENAI_API_KEY="test",
                MODEL="gpt-5-mini",
                PYDANTIC_AI_NO_VERSION_CHECK="1",
            )
            command = [program("frameworks", "python"), *arguments]
            result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=200)
        assert result.returncode == 0, result.stderr
        assert not TROUBLE.search(result.stderr), result.stderr
        totals = stored.totals()
        assert totals.model_calls == len(model.requests)
        assert totals.cost_usd == pytest.approx(len(model.requests) * A_CALL)
        return result.stdout, stored.traces()

    return run


def tree(trace):
    def below(parent):
        spans = sorted((one for one in trace.spans if one.parent_span_id == parent), key=lambda one: one.start_time)
        return [{one.name: inner} if (inner := below(one.span_id)) else one.name for one in spans]

    assert {span.parent_span_id for span in trace.spans} <= {None, *(span.span_id for span in trace.spans)}
    (top,) = below(None)
    return top


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_example_is_one_trace_that_is_billed_once(run, framework):
    printed, (trace,) = run(EXAMPLES / f"with_{framework}.py", "Where is A-1001?")
    assert printed == "It left today.\n"
    assert tree(trace) == RUN
    assert trace.finish == "complete"
    assert (trace.input_preview, trace.output_preview) == ("Where is A-1001?", "It left today.")
    (tool,) = [span for span in trace.spans if span.kind == "tool"]
    assert (tool.arguments, tool.result, tool.agent) == ({"order": "A-1001"}, "It left today.", "support")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_way_to_run_an_agent(run, framework):
    printed, traces = run(ROOT / "tests/live/programs/ways.py", framework)
    by_way = defaultdict(list)
    for trace in traces:
        by_way[trace.session_id].append(trace)
    # Only the Agents SDK tells the model of a tool's error by default. The others raise it.
    goes_on = framework == "openai_agents"
    unusual = {
        "together": [RUN] * 3,
        "failing": [RUN if goes_on else {"invoke_agent support": [CALL, TOOL]}],
        "enclosed": [{"invoke_agent enclosed": [CALL, TOOL, CALL]}],
        "delegated": [{"invoke_agent outer": [CALL, {TOOL: [RUN]}, CALL]}],
        "paused": [{"invoke_agent outer": [CALL, TOOL]}],
        "marked": [{"invoke_agent outer": [CALL, TOOL, CALL]}],
        "unnamed": [{"invoke_agent agent": [CALL]}],
    }
    assert {way: list(map(tree, found)) for way, found in by_way.items()} == {
        way: unusual.get(way, [RUN]) for way in printed.splitlines()
    }
    spans = [span for trace in traces for span in trace.spans]
    unclean = [span for span in spans if span.finish in ("error", "abandoned")]
    assert {(span.session_id, span.kind, span.error_type) for span in unclean} == {
        ("failing", kind, "KeyError") for kind in (["tool"] if goes_on else ["tool", "agent"])
    }
    assert {tuple(span.arguments) for span in spans if span.kind == "tool"} == {("order",)}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_shadow_pays_nothing_again(stored, tmp_path, framework):
    python, programs = program("frameworks", "python"), ROOT / "tests/live/programs"
    with ModelServer(script) as model:
        own = {"FRAMEWORK": framework, "LEDGER": str(tmp_path / "ledger"), "PYDANTIC_AI_NO_VERSION_CHECK": "1"}
        keys = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test"}
        variables = on_loopback(SPANGATE_URL=stored.api.url, SPANGATE_SERVICE=stored.service, **keys, **own)
        variables["PYTHONPATH"] += f"{os.pathsep}{programs}"
        subprocess.run([python, programs / "refunding.py", "A-1", "A-2"], env=variables, check=True)
        command = [python, "-m", "spangate_cli", "shadow", "--service", stored.service, "--agent", "refunding:mistaken"]
        command += ["--settle", "0", "--json", *(f"--env={name}" for name in own)]
        result = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert [report[name] for name in ("runs", "completed", "diverged")] == [2, 1, 1], (report, result.stderr)
    assert (tmp_path / "ledger").read_text() == "A-1\nA-2\n"
