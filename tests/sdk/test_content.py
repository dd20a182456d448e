"""What leaves the process: redaction, content off, size limits and stamps."""

import json
import re

import anthropic
import httpx2
import pytest

import spangate
from spangate._content.secrets import Secrets
from spangate._delivery.otlp import Batch, decompress
from spangate.replay import request_of
from tests.support.providers import (
    CLAUDE,
    GPT,
    RESPONSE,
    claude,
    completion,
    gpt,
    message,
    message_stream,
    response,
    said,
)

# Built from pieces, so that no scanner takes this file for a leak.
RANDOM = "Zq7Lm2Xv9Rt4Bn6Kc1Wd8Hs3Jf5Gy0PaUe4Ti7Ok"
KEY = f"sk-ant-api03-{RANDOM}"
PEM = "-----{} RSA PRIVATE KEY-----"
SECRETS = [
    KEY,
    f"sk-proj-{RANDOM}",
    "AKIA" + RANDOM[:16].upper(),
    f"ghp_{RANDOM}",
    f"github_pat_{RANDOM}",
    f"xoxb-1234-{RANDOM}",
    f"AIza{RANDOM[:35]}",
    f"sk_live_{RANDOM}",
    f"hf_{RANDOM}",
    f"gsk_{RANDOM}",
    f"eyJhbGciOiJIUzI1NiJ9.eyJ{RANDOM}.{RANDOM}",
    f"Bearer {RANDOM}",
    f"Authorization: Basic {RANDOM}==",
    f"postgres://admin:{RANDOM}@db/main",
    f"api_key={RANDOM}",
    f'os.environ["X_API_KEY"] = "{RANDOM}"',
    f'api_key: str = "{RANDOM}"',
    f'API_KEY       = "{RANDOM}"',
    f"run --api-key {RANDOM}",
    f"AZURE_OPENAI_KEY={RANDOM}",
    f"API key: {RANDOM}",
    f"Authorization: {RANDOM}",
    f"Cookie: sessionid={RANDOM}",
    f"AWS_SECRET_ACCESS_KEY = {RANDOM}",
    f'{{"password": "{RANDOM}"}}',
    f"https://example.com/?token={RANDOM}",
    f"{PEM.format('BEGIN')}\n{RANDOM}\n{RANDOM}\n{PEM.format('END')}",
    f"{PEM.format('BEGIN')}\n{RANDOM}",
]


def ask(text):
    return {**CLAUDE, "messages": [{"role": "user", "content": text}]}


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("nested", [False, True])
def test_secrets_are_redacted(secret, nested):
    text = f"before\n{secret}"
    text = json.dumps({"note": text}) if nested else text
    secrets = Secrets(None)
    assert secrets.suspect(json.dumps(text))
    assert "before" in secrets.redact(text)
    assert RANDOM[4:16].lower() not in secrets.redact(text).lower()


@pytest.mark.parametrize(
    "text",
    [
        "A risk-assessment-of-the-whole-portfolio for the task-management-system-rewrite",
        "Enter your password: it must be long. The bearer of this letter may pass.",
        "max_tokens: 100000, token = get_token(user), api_key = os.environ['NAME']",
        "next_page_token=Zq7Lm2Xv9Rt4Bn6Kc1Wd8Hs3 https://example.com:8080/a@b",
        "The secret: 10-minute walks, sk-learn-compatible-estimators, http://localhost:8080?email=a@b.com",
        "prior_authorization: approved, PRIMARY_KEY = id, API_KEY=$API_KEY",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, order 550e8400-e29b-41d4-a716-446655440000",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Secrets(None).redact(text) == text


def use_everywhere(text):
    """Puts `text` in every place where an application's words can go."""
    tools = [{"name": "look", "description": text, "input_schema": {"type": "object", "description": text}}]
    call = {"type": "tool_use", "id": "t", "name": "look", "input": {"q": text, text: 1}}
    request = {**ask(text), "system": text, "tools": tools, "stop_sequences": [text], "metadata": {"user_id": text}}

    @spangate.agent
    def run(question):
        reply = message(content=[{"type": "text", "text": text}, call], stop_sequence=text)
        claude(reply).messages.create(**request)
        list(claude(message_stream(words=[text[:9], text[9:]])).messages.create(**request, stream=True))
        gpt(completion(text)).chat.completions.create(**{**GPT, "messages": request["messages"]}, user=text)
        gpt(response(text, instructions=text)).responses.create(**{**RESPONSE, "input": text}, instructions=text)
        with pytest.raises(anthropic.BadRequestError):
            claude(httpx2.Response(400, json={"error": {"message": text}})).messages.create(**request)
        spangate.retrieval(lambda query: [text, {"id": "doc", "text": text, "score": 0.5}])(text)
        spangate.retrieval(lambda: {text: 0.5})()
        with pytest.raises(ValueError, match=re.escape(text)), spangate.tool("fail", arguments={"a": text}):
            raise ValueError(text)
        return text

    run(text)


def test_no_secret_reaches_the_wire(sink):
    spangate.init(sink.url)
    with spangate.context(user_id=KEY, tags=[KEY]):
        use_everywhere(f"my key is {KEY}")
    assert spangate.flush()
    assert len(sink.spans) == 9
    assert b"my key is [REDACTED]" in sink.wire
    assert RANDOM[:12].encode() not in sink.wire


def test_no_secret_or_token_reaches_the_spool(sink, tmp_path):
    sink.answer_with(503)
    spangate.init(sink.url, token="collector-token")
    use_everywhere(f"my key is {KEY}")
    assert not spangate.flush(1)
    files = [path for path in (tmp_path / "spool").rglob("*") if path.is_file()]
    spooled = b"".join(decompress(Batch(path.read_bytes(), 0)) for path in files)
    assert b"my key is [REDACTED]" in spooled
    assert RANDOM[:12].encode() not in spooled
    assert b"collector-token" not in spooled
    assert {path.stat().st_mode & 0o077 for path in [*files, files[0].parent]} == {0}


def test_headers_are_never_recorded_and_the_clients_own_key_is_redacted(sink, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_TOKEN", "warehouse0123456789")
    spangate.init(sink.url)
    key = "a-key-in-no-known-format"
    refusal = httpx2.Response(401, json={"error": {"message": f"bad key {key}"}}, headers={"x-in": "reply-header"})
    client = claude(refusal, api_key=key, default_headers={"x-out": "request-header"})
    with pytest.raises(anthropic.AuthenticationError):
        client.messages.create(**ask(f"{key} warehouse0123456789"), extra_query={"q": "query-value"})
    assert spangate.flush()
    assert b"bad key [REDACTED]" in sink.wire
    assert not re.search(rb"no-known-format|-header|query-value|warehouse0", sink.wire)


def test_a_field_is_redacted_by_its_name(ingested):
    spangate.tool(lambda user, password, page_token: None)("ann", "correct horse", "p2")
    span = ingested.span()
    assert span.arguments == {"user": "ann", "password": "[REDACTED]", "page_token": "p2"}
    assert span.content_state == "redacted"


@pytest.mark.parametrize("redact", [r"ann@\S+", re.compile(r"ann@\S+"), [lambda text: text.replace("ann@", "")]])
def test_a_users_redactor_adds_to_ours(sink, redact):
    spangate.init(sink.url, redact=redact)
    use_everywhere(f"write to ann@example.com with {KEY}")
    assert spangate.flush()
    assert b"write to" in sink.wire
    assert not re.search(b"ann@|" + RANDOM[:12].encode(), sink.wire)


def test_a_redactor_that_replaces_everything_leaves_the_shape_and_the_figures(ingested):
    ingested.init(redact=lambda text: "***")
    claude(message()).messages.create(**CLAUDE)
    span = ingested.span()
    assert span.input == [{"role": "user", "parts": [{"type": "text", "content": "***"}]}]
    assert (span.model, span.output_tokens) == ("claude-opus-5", 15)


@pytest.mark.parametrize("redact", [lambda text: int(text), lambda text: None])
def test_a_redactor_that_fails_withholds_the_text(sink, caplog, redact):
    spangate.init(sink.url, redact=redact)
    use_everywhere("confidential words")
    assert spangate.flush()
    assert len(sink.spans) == 9
    assert b"confidential" not in sink.wire
    assert "a redactor failed" in caplog.text
    assert "confidential" not in caplog.text


@pytest.mark.parametrize("text", ["confidential words", "confidential"])
def test_with_content_off_no_text_is_on_the_wire(sink, monkeypatch, text):
    monkeypatch.setenv("SPANGATE_CAPTURE_CONTENT", "False")
    spangate.init(sink.url)
    use_everywhere(text)
    assert spangate.flush()
    assert len(sink.spans) == 9
    assert b"confiden" not in sink.wire


def test_content_off_keeps_every_figure_and_stamp(stored):
    for capture in (True, False):
        stored.init(capture_content=capture)
        use_everywhere("some words")

    def figures(span):
        usage = (span.input_tokens, span.output_tokens, span.cost_usd, span.result_bytes)
        tools = [call.name for call in span.tool_calls]
        return (
            span.name,
            span.finish,
            span.error_type,
            span.stamps,
            usage,
            tools,
            len(span.documents or ()),
            span.attributes,
        )

    on, off = stored.traces()
    assert list(map(figures, on.spans)) == list(map(figures, off.spans))
    with pytest.raises(ValueError, match="content: off"):
        request_of(off.spans[1])


def test_two_hundred_messages_are_all_kept(ingested):
    messages = [{"role": ("user", "assistant")[number % 2], "content": f"turn {number}"} for number in range(200)]
    claude(message()).messages.create(**{**CLAUDE, "messages": messages})
    span = ingested.span()
    assert (request_of(span)["messages"], span.output_tokens) == (messages, 15)


def test_a_30_mb_image_is_cut_and_marked(ingested):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 7_500_000}}
    claude(message()).messages.create(**ask([image, {"type": "text", "text": "What is this?"}]))
    span = ingested.span()
    blob, question = span.input[0]["parts"]
    assert blob["content"] == "[spangate cut 30,000,000 characters of base64]"
    assert (question["content"], span.content_state, span.output_tokens) == ("What is this?", "cut", 15)
    with pytest.raises(ValueError, match="content: cut"):
        request_of(span)


def test_a_huge_history_keeps_its_newest_messages(ingested):
    messages = [{"role": "user", "content": f"{number} " + "word " * 200_000} for number in range(20)]
    claude(message()).messages.create(**{**CLAUDE, "messages": messages})
    span = ingested.span()
    assert span.content_state == "cut"
    assert span.input[0]["parts"][0]["content"] == "[spangate cut older messages]"
    assert span.input[-1]["parts"][0]["content"] == messages[-1]["content"]


def test_a_secret_that_straddles_a_cut_is_not_left_in_half(sink):
    spangate.init(sink.url)
    spangate.tool(lambda: " " * (2**20 - 20) + KEY + " " * 50_000)()
    assert spangate.flush()
    assert b"spangate cut" in sink.wire
    assert b"sk-ant" not in sink.wire


def test_a_lone_surrogate_and_nul(ingested):
    claude(message("a\ud83d\0b")).messages.create(**ask("x\0y"))
    list(claude(message_stream(words=["a\ud83d", "\0b"])).messages.create(**ask("x\0y"), stream=True))
    with spangate.context(session_id="s\ud83d\0"), pytest.raises(UnicodeEncodeError):
        claude(message()).messages.create(**ask("\ud83d"))
    plain, streamed, unsendable = ingested.spans()
    for span in (plain, streamed):
        assert (said(span), span.input[0]["parts"][0]["content"], span.output_tokens) == ("a\ufffd\0b", "x\0y", 15)
    assert (unsendable.finish, unsendable.session_id) == ("error", "s\ufffd\0")


def test_stamps_follow_the_prompt_and_tools_and_nothing_else(ingested):
    ingested.init(release="2027.1")
    tool = {"name": "look", "input_schema": {"type": "object"}}
    marker = {"cache_control": {"type": "ephemeral"}}
    client = claude(message(model="claude-opus-5-20261101"))
    client.messages.create(**ask("one"), system="Be brief.", tools=[tool])
    client.messages.create(
        **ask("two"), system=[{"type": "text", "text": "Be brief.", **marker}], tools=[tool | marker]
    )
    client.messages.create(**ask("one"), system="Be terse.", tools=[{**tool, "description": "Looks."}])
    client.messages.create(**ask("one"))
    gpt(completion()).chat.completions.create(**{**GPT, "messages": [{"role": "system", "content": "Be brief."}]})
    first, marked, changed, bare, chat = (span.stamps for span in ingested.spans())
    assert first == marked
    assert (first.model, first.release, first.prompt) == ("claude-opus-5-20261101", "2027.1", chat.prompt)
    assert first.prompt != changed.prompt
    assert first.tools != changed.tools
    assert (bare.prompt, bare.tools) == (None, None)


def test_prefix_hashes_grow_with_a_conversation_and_ignore_moving_markers(ingested):
    def marked(text):
        return {"role": "user", "content": [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]}

    history = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "ok"}]
    client = claude(message())
    client.messages.create(**{**CLAUDE, "messages": [marked("one")]}, system="Be brief.")
    client.messages.create(**{**CLAUDE, "messages": [*history, marked("two")]}, system="Be brief.")
    first, second = (span.attributes for span in ingested.spans())
    assert second["spangate.prefix.hashes"].startswith(first["spangate.prefix.hashes"])
    assert (first["spangate.cache.markers"], second["spangate.cache.markers"]) == ("1:default", "3:default")


def test_secrets_that_are_not_one_string_and_names_that_only_resemble_one(ingested):
    lines = [PEM.format("BEGIN"), RANDOM, PEM.format("END"), "after"]
    harmless = {"prior_authorization": "approved", "favourite_cookie": "oatmeal"}
    result = {"api_key": [RANDOM], "password": 12345678, "file": lines, "call": '{"password": 123456}', **harmless}
    spangate.tool(lambda: result)()
    assert ingested.span().result == {
        "api_key": "[REDACTED]",
        "password": "[REDACTED]",
        "file": ["[REDACTED]", "after"],
        "call": '{"password": "[REDACTED]"}',
        **harmless,
    }
