"""Recorded requests on their way to a candidate model, and what is made of its answers."""

import functools
import json

import anthropic
import pytest

import spangate
from spangate.formats import standard_message
from spangate_evals.graders import Contains
from spangate_evals.pricing import Pricer
from spangate_evals.shadow.grading import Grading
from spangate_evals.shadow.model.candidate import ModelCandidate
from spangate_evals.shadow.model.conversation import conversation_of
from spangate_evals.shadow.model.parameters import Parameters
from spangate_evals.shadow.model.shadow import ModelShadow
from spangate_evals.shadow.model.to_anthropic import messages_request
from tests.support import otlp, tau_bench
from tests.support.data import needs_data
from tests.support.model_server import ModelServer
from tests.support.providers import (
    CLAUDE,
    GPT,
    RESPONSE,
    Provider,
    claude,
    completion,
    gpt,
    message,
    message_stream,
    response,
)

MARKER = {"cache_control": {"type": "ephemeral"}}
ORDER = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"], "additionalProperties": False}
PNG, ARGUMENTS = "data:image/png;base64,AAAA", '{"id":"A"}'
CACHED = {
    "input_tokens": 1000,
    "cache_read_input_tokens": 12_000,
    "cache_creation_input_tokens": 0,
    "output_tokens": 300,
}


def text(words, kind="text"):
    return {"type": kind, "text": words}


# One conversation, as each API spells it.
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
USE = {"type": "tool_use", "id": "c1", "name": "look", "input": {"id": "A"}}
ON_MESSAGES = {
    "max_tokens": 500,
    "system": [text("Be kind.")],
    "messages": [
        {"role": "user", "content": [text("What is this?"), IMAGE]},
        {"role": "assistant", "content": [text("Looking."), USE]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "a tent"}, text("Well?")]},
    ],
    "tools": [{"name": "look", "description": "Finds it.", "input_schema": ORDER}],
    "tool_choice": {"type": "tool", "name": "look", "disable_parallel_tool_use": True},
    "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": ORDER}},
}
FUNCTION = {"name": "look", "description": "Finds it.", "parameters": ORDER}
CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": ARGUMENTS}}
ON_CHAT = {
    "max_completion_tokens": 500,
    "messages": [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": [text("What is this?"), {"type": "image_url", "image_url": {"url": PNG}}]},
        {"role": "assistant", "content": "Looking.", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "a tent"},
        {"role": "user", "content": "Well?"},
    ],
    "tools": [{"type": "function", "function": FUNCTION}],
    "tool_choice": {"type": "function", "function": {"name": "look"}},
    "parallel_tool_calls": False,
    "reasoning_effort": "low",
    "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": ORDER}},
}
SEEN = {"type": "input_image", "image_url": PNG, "detail": "auto"}
ON_RESPONSES = {
    "max_output_tokens": 500,
    "instructions": "Be kind.",
    "input": [
        {"role": "user", "content": [text("What is this?", "input_text"), SEEN]},
        {"role": "assistant", "content": "Looking."},
        {"type": "function_call", "call_id": "c1", "name": "look", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "c1", "output": "a tent"},
        {"role": "user", "content": "Well?"},
    ],
    "tools": [{"type": "function", "strict": False, **FUNCTION}],
    "tool_choice": {"type": "function", "name": "look"},
    "parallel_tool_calls": False,
    "reasoning": {"effort": "low"},
    "text": {"format": {"type": "json_schema", "name": "reply", "strict": True, "schema": ORDER}},
    "store": False,
}
SPELLINGS = {"messages": ON_MESSAGES, "chat": ON_CHAT, "responses": ON_RESPONSES}
CANDIDATES = {
    "messages": {"model": "claude-haiku-4-5"},
    "chat": {"model": "gpt-5-nano", "openai_api": "chat"},
    "responses": {"model": "gpt-5-nano", "openai_api": "responses"},
}


def call(api, reply=None, **body):
    """Production's call."""
    if api == "messages":
        betas = {"betas": body.pop("betas")} if "betas" in body else {}
        return claude(reply or message()).beta.messages.create(**CLAUDE, **betas, extra_body=body)
    if api == "chat":
        return gpt(reply or completion()).chat.completions.create(**GPT, extra_body=body)
    return gpt(reply or response()).responses.create(**RESPONSE, extra_body=body)


@pytest.fixture(scope="module")
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(server):
    server.answer = lambda body: "Hi  there"
    for seen in (server.requests, server.headers, server.paths):
        seen.clear()
    return server


@pytest.fixture
def shadow(stored, model):
    """The candidate's attempt at each of the runs that the test made before it first asked."""
    runs = functools.cache(stored.traces)

    def shadow(to="messages", **changes):
        fields = {"base_url": model.url, **CANDIDATES[to], **changes}
        candidate = ModelShadow(ModelCandidate(**fields), Pricer())
        return [candidate.attempt(run, {"spangate.source": "shadow"}) for run in runs()]

    return shadow


@pytest.mark.parametrize("to", SPELLINGS)
def test_a_request_from_any_api_is_the_same_conversation_on_any_other(shadow, model, to):
    for api, body in SPELLINGS.items():
        call(api, **body)
    attempts = shadow(to)
    assert model.requests == [{**SPELLINGS[to], "model": CANDIDATES[to]["model"]}] * 3
    assert all("none" in one.get("x-api-key", one.get("authorization")) for one in model.headers)
    assert set(model.paths) == {{"messages": "/v1/messages", "chat": "/chat/completions"}.get(to, "/responses")}
    assert [(one.pair.status, one.pair.steps[0].same_answer) for one in attempts] == [("completed", True)] * 3


def test_another_prompt_and_effort_replace_productions_and_keep_its_cache_marker(shadow, model):
    call("messages", **ON_MESSAGES | {"system": [text("Be") | MARKER, text("kind.")]}, betas=["some-beta"])
    call("chat", completion(usage={"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 5}}), **ON_CHAT)
    call("responses", **ON_RESPONSES)
    changes = {"system": "Be brief.", "effort": "high", "max_tokens": 77}
    shadow(**changes)
    assert [body["system"] for body in model.requests] == [[text("Be brief.") | MARKER]] * 2 + [[text("Be brief.")]]
    assert model.requests[1]["messages"][-1]["content"][-1] == text("Well?") | MARKER
    assert {(body["output_config"]["effort"], body["max_tokens"]) for body in model.requests} == {("high", 77)}
    assert (model.headers[0]["anthropic-beta"], "betas" in model.requests[0]) == ("some-beta", False)
    shadow("chat", **changes)
    shadow("responses", **changes)
    brief = [{"role": "system", "content": "Be brief."}, *ON_CHAT["messages"][1:]]
    for body in model.requests[3:6]:
        assert (body["messages"], body["reasoning_effort"], body["max_completion_tokens"]) == (brief, "high", 77)
    for body in model.requests[6:]:
        assert (body["instructions"], body["reasoning"], body["max_output_tokens"]) == (
            "Be brief.",
            {"effort": "high"},
            77,
        )


def test_one_prompt_does_not_replace_those_of_several_agents(shadow, model):
    with spangate.agent("desk"):
        call("messages", system="Answer.")
        with spangate.agent("router"):
            call("messages", system="Route.")
        gpt({"data": [], "usage": {"prompt_tokens": 1}}).embeddings.create(
            model="e", input="x", encoding_format="float"
        )
    (both,), (one,) = shadow(system="New."), shadow(system="New.", only_agent="desk")
    assert "several prompts" in both.pair.reason
    assert (len(one.pair.steps), [body["system"] for body in model.requests]) == (1, ["New."])


def test_nothing_that_could_act_or_that_the_provider_holds_is_sent(shadow, model):
    call("messages", tools=[{"type": "code_execution_20250825", "name": "code_execution"}])
    call("messages", mcp_servers=[{"type": "url", "url": "https://tools.example", "name": "pay"}])
    call("messages", thread={"type": "continue", "previous_message_id": "msg_0"})
    call("responses", tools=[{"type": "mcp", "server_label": "pay", "server_url": "https://tools.example"}])
    call("responses", tools=[{"type": "tomorrows_tool"}])
    call("responses", conversation="conv_1")
    call("responses", prompt={"id": "pmpt_1"})
    call("responses", previous_response_id="resp_0")
    call("responses", input=[{"type": "item_reference", "id": "msg_0"}])
    call("chat", api_base="https://elsewhere.example")
    for to in SPELLINGS:
        assert {(one.pair.status, *one.pair.skipped_steps.values()) for one in shadow(to)} == {("skipped", 1)}
    assert not model.requests


def test_nothing_is_stored_at_the_provider_or_billed_to_a_customer(shadow, model):
    call("messages", thread={"type": "create"}, billing_policy={"bill_to": "user_profile"}, fallbacks="default")
    call("responses", store=True, background=False)
    call("chat", store=True, metadata={"ticket": "1"})
    assert [one.pair.status for to in SPELLINGS for one in shadow(to)] == ["completed"] * 9
    for body in model.requests:
        assert not (body.get("store") or body.keys() & {"thread", "billing_policy", "fallbacks", "background"})


def test_an_option_cannot_add_a_tool_that_acts(shadow, model):
    call("responses")
    (attempt,) = shadow("responses", options={"tools": [{"type": "code_interpreter"}]})
    assert ("through code_interpreter" in attempt.pair.reason, model.requests) == (True, [])


def test_history_that_the_provider_held_is_rebuilt_from_the_same_run(shadow, model):
    asked = response(output=[{"type": "reasoning", "id": "rs", "summary": []}, ON_RESPONSES["input"][2]])
    with spangate.agent("desk"):
        call("responses", asked)
        call("responses", input=[ON_RESPONSES["input"][3]], previous_response_id="resp_1")
    shadow("responses")
    history = [{"role": "user", "content": "Hello"}, *ON_RESPONSES["input"][2:4]]
    assert model.requests[1] == {"model": "gpt-5-nano", "input": history, "store": False}


def test_a_tool_runners_thread_is_sent_whole_and_is_not_continued(shadow, model):
    @anthropic.beta_tool
    def look(id: str) -> str:
        """Finds it."""
        return "a tent"

    replies = [message(id=f"msg_{n}", content=[{**USE, "id": f"c{n}"}], stop_reason="tool_use") for n in range(2)]
    production = Provider(*replies, message(id="msg_2"))
    with spangate.agent("desk"):
        runner = production.client(anthropic.Anthropic, api_key="test").beta.messages.tool_runner
        runner(**CLAUDE, system="Be kind.", tools=[look]).until_done()
    assert production.sent[2]["thread"] == {"type": "continue", "previous_message_id": "msg_1"}
    assert [len(shadow(to)[0].pair.steps) for to in ("messages", "chat")] == [3, 3]
    first, _, last, *_, crossed = model.requests
    assert (last.keys(), last["tools"], last["system"]) == (first.keys() - {"thread"}, first["tools"], "Be kind.")
    assert [turn["role"] for turn in last["messages"]] == ["user", "assistant"] * 2 + ["user"]
    assert last["messages"][3]["content"] == replies[1]["content"]
    assert [turn["role"] for turn in crossed["messages"]] == ["system", "user"] + ["assistant", "tool"] * 2
    assert crossed["tools"][0]["function"]["name"] == "look"


def test_content_that_is_not_whole_is_skipped_and_counted(shadow, stored, model):
    with spangate.agent("desk"):
        call("messages", system="Plain.")
        call("messages", system="x " * 600_000)
        call("messages", system="The key is sk-ant-api03-" + "aB3" * 30)
    assert spangate.flush(30)
    stored.init(capture_content=False)
    call("messages")
    partly, off = shadow()
    assert (partly.pair.status, len(model.requests)) == ("completed", 1)
    assert partly.pair.skipped_steps == {"its content was cut": 1, "its content was redacted": 1}
    assert partly.pair.production.cost_usd == pytest.approx((10 * 5 + 15 * 25) / 1e6)  # Only what was compared.
    Grading([Contains("Hi")], [], Pricer()).grade(partly.pair, partly.outcomes, {})
    assert partly.pair.production.grades == partly.pair.candidate.grades == {}  # Its last step is not its answer.
    assert (off.pair.status, off.pair.reason) == ("skipped", "its content was not captured")


def test_what_another_api_lacks_is_skipped_by_cause(shadow, model):
    with_image = {"type": "tool_result", "tool_use_id": "c1", "content": [text("Here."), IMAGE], "is_error": True}
    call("messages", messages=[*CLAUDE["messages"], {"role": "assistant", "content": "Well,"}])
    call("messages", messages=[*ON_MESSAGES["messages"][:2], {"role": "user", "content": [with_image]}])
    call("messages", stop_sequences=["END"], top_k=3)
    call("messages", tools=[{"type": "web_search_20250305", "name": "web_search"}])
    call("chat", n=2)
    call("chat", response_format={"type": "json_object"})

    def reasons(to):
        return [(one.pair.reason or "").split(",")[0] for one in shadow(to)]

    prefill, search = "it ends with the assistant's own words", "it offers a tool of type web_search_20250305"
    assert reasons("messages") == ["", "", "", "", "it sets n", "it asks for JSON with no schema"]
    assert reasons("chat") == [prefill, "a tool's result has an image or a document", "", search, "", ""]
    assert (model.requests[4]["stop"], "top_k" in model.requests[4]) == (["END"], False)
    assert reasons("responses") == [prefill, "", "it has stop sequences", search, "it sets n", ""]
    said = [text("Error:", "input_text"), text("Here.", "input_text"), SEEN]
    assert model.requests[-2]["input"][-1]["output"] == said
    assert shadow(options={"n": None})[4].pair.status == "completed"


def test_reasoning_goes_only_to_the_model_that_wrote_it(shadow, model):
    thought = {"type": "thinking", "thinking": "Hmm.", "signature": "sig"}
    turns = [*CLAUDE["messages"], {"role": "assistant", "content": [thought, USE]}, ON_MESSAGES["messages"][2]]
    call("messages", messages=turns)
    items = [{"type": "reasoning", "id": "rs", "summary": []}, {**ON_RESPONSES["input"][2], "id": "fc"}]
    call("responses", input=[*CLAUDE["messages"], *items, ON_RESPONSES["input"][3]])
    other, _ = shadow()
    shadow(model="claude-opus-5", effort="low")
    shadow("responses")
    assert [body["messages"][1]["content"] for body in model.requests[0:4:2]] == [[USE], [thought, USE]]
    assert "reasoning" in other.pair.notes[0]
    assert model.requests[-1]["input"][1:] == ON_RESPONSES["input"][2:4]


def test_a_setting_that_the_candidate_rejects_is_left_out_and_remembered(shadow, model):
    errors = {
        "max_tokens": "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0.2 with this model.",
        "reasoning_effort": "Unrecognized request argument supplied: reasoning_effort",
        "stop": "Unsupported parameter: 'stop' is not supported with this model.",
    }
    model.answer = lambda body: next(((400, words) for name, words in errors.items() if name in body), "Hi")
    for stop in ({}, {}, {"stop": "END"}):
        call("chat", max_tokens=50, temperature=0.2, **stop)
    first, second, stopped = shadow("chat")
    assert model.requests[2:4] == [{**GPT, "model": "gpt-5-nano", "max_completion_tokens": 50}] * 2
    notes = ["sent max_tokens as max_completion_tokens", "left out temperature, which the candidate rejects"]
    assert first.pair.notes == second.pair.notes == notes
    assert first.spent == second.spent
    assert (stopped.pair.reason, stopped.pair.detail.message) == ("the candidate rejected it", errors["stop"])
    assert {one.pair.status for one in shadow("chat", effort="low")} == {"skipped"}


@pytest.mark.parametrize(
    ("answer", "status", "is_fault"),
    [
        ((400, "prompt is too long: 300000 tokens > 200000 maximum"), "failed", False),
        ((400, "Your credit balance is too low"), "missing", True),
        (401, "missing", True),
        (404, "missing", True),
        ((404, "File not found: file_011"), "skipped", False),
        ((429, "Rate limit reached; add a payment method at /billing"), "missing", False),
        (529, "missing", False),
        (message_stream()[:3], "missing", False),
        (message_stream(), "completed", False),
    ],
)
def test_a_candidates_failure_is_told_from_an_outage_and_from_a_mistake(shadow, model, answer, status, is_fault):
    list(claude(message_stream()).messages.create(**CLAUDE, stream=True))
    model.answer = lambda body: answer
    (attempt,) = shadow()
    assert (attempt.pair.status, bool(attempt.fault), model.requests[0]["stream"]) == (status, is_fault, True)


def test_a_page_that_is_no_reply_is_not_an_empty_answer(shadow, model):
    call("messages")
    model.answer = lambda body: {"status": "ok"}
    assert [(one.pair.status, one.pair.reason) for one in shadow()] == [("missing", "an unreadable reply")]


def test_each_step_is_compared(shadow, model):
    def uses(*inputs):
        return message(content=[{**USE, "input": given} for given in inputs], stop_reason="tool_use")

    before = [uses({"a": 1, "b": 2}, {"a": 3}), uses({"a": 1}), uses({"a": 1}), message("Done.")]
    after = [uses({"a": 3}, {"b": 2, "a": 1.0}), uses({"a": True}), "No.", message("Do", stop_reason="max_tokens")]
    with spangate.agent("desk"):
        for reply in before:
            call("messages", reply)
    model.answer = lambda body: after.pop(0)
    (attempt,) = shadow()
    assert [(one.same_tools, one.same_arguments, one.same_answer, one.same_finish) for one in attempt.pair.steps] == [
        (True, True, None, True),
        (True, False, None, True),
        (False, False, False, False),
        (True, True, False, False),
    ]
    assert [(one.output, one.status, len(one.tools)) for one in attempt.outcomes] == [
        ("Done.", "ok", 4),
        ("Do", "truncated", 3),
    ]
    assert (attempt.pair.production.truncated, attempt.pair.candidate.truncated) == (False, True)


def test_cost_is_given_as_measured_and_at_productions_hit_rate(shadow, model):
    call("messages", message(usage=CACHED))
    cold = CACHED | {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 12_000}
    model.answer = lambda body: message(usage=cold)
    (same,) = shadow(model="claude-opus-5")
    costs = same.pair.production.cost_usd, same.pair.candidate.cost_usd, same.pair.candidate.matched_cost_usd
    assert costs == pytest.approx((0.0185, 0.0875, 0.0185))

    model.answer = lambda body: completion(usage={"prompt_tokens": 26_000, "completion_tokens": 100})
    other = shadow("chat")[0].pair.candidate
    assert other.cost_usd == pytest.approx((26_000 * 0.25 + 100 * 2) / 1e6)
    assert other.matched_cost_usd == pytest.approx((2000 * 0.25 + 24_000 * 0.025 + 100 * 2) / 1e6)

    model.answer = lambda body: completion(model="home-made")
    unpriced = shadow("chat")[0].pair.candidate
    assert (unpriced.cost_usd, unpriced.matched_cost_usd) == (None, None)


def test_another_senders_call_is_sent_unless_it_shows_a_gap(shadow, model, api, service):
    def said(*parts):
        return {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}])}

    whole = said({"type": "text", "content": "Hi there"}) | {"gen_ai.usage.input_tokens": 20}
    whole |= {"gen_ai.usage.cache_read.input_tokens": 0, "server.address": "elsewhere.example"}
    spans = [
        otlp.call(whole | {"gen_ai.request.max_tokens": 9}),
        otlp.call(whole, ask="__REDACTED__"),
        otlp.call(whole | said({"type": "tool_call", "id": "1", "name": "look"})),
        otlp.call(whole | {"gen_ai.usage.input_tokens": 9000}),
        otlp.call(),
    ]
    otlp.send(api.url, service, *spans)
    assert [one.pair.reason for one in shadow("chat")] == [
        None,
        "its sender hid or cut some of its content",
        "its sender did not record the tools' definitions",
        "it was billed for more input than its sender recorded",
        "its sender did not record the answer",
    ]
    assert model.requests == [{**GPT, "model": "gpt-5-nano", "max_completion_tokens": 9}]


@needs_data
def test_real_conversations_become_valid_requests_though_they_reuse_call_ids():
    reused = 0
    for recorded in tau_bench.conversations():
        while recorded[-1]["role"] == "assistant":
            recorded.pop()
        talk = conversation_of([], [standard_message(one, "user") for one in recorded], [])
        turns = messages_request(talk, Parameters(), cached=False)["messages"]
        blocks = [block for turn in turns for block in turn["content"]]
        ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
        results = [block for block in blocks if block["type"] == "tool_result"]
        answers = [one for one in recorded if one["role"] == "tool"]
        assert [turn["role"] for turn in turns] == (["user", "assistant"] * len(turns))[: len(turns)]
        assert [one["tool_use_id"] for one in results] == list(dict.fromkeys(ids))
        assert [one.get("content", "") for one in results] == [one["content"] for one in answers]
        reused += len({one["tool_call_id"] for one in answers}) < len(answers)
    assert reused
