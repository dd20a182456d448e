"""The one import, the settings, and living beside the application's own OpenTelemetry."""

import json
import signal
import subprocess

import pytest

import spangate
from spangate._identity import default_release
from tests.support.processes import run_program
from tests.support.sink import Sink

CALLS = """
    from tests.support.providers import *
    first, second = claude(message()), gpt(completion())
    {after}
    first.messages.create(**CLAUDE)
    second.chat.completions.create(**GPT)
"""
A_STEP = "import spangate.auto; spangate.tool(lambda: 1)()"


def test_the_one_import_works_after_the_clients_are_made(sink, tmp_path):
    result = run_program(tmp_path, CALLS.format(after="import spangate.auto"), SPANGATE_URL=sink.url)
    assert (sink.names, result.stderr) == (["chat claude-opus-5", "chat gpt-5-mini"], "")
    assert sink.spans[0].resource["service.name"] == "program"


def test_importing_first_and_initialising_again_still_gives_one_span_a_call(sink, tmp_path):
    after = "spangate.init(service='chosen'); spangate.init(service='chosen')"
    program = "\n    import spangate.auto" + CALLS.format(after=after)
    assert run_program(tmp_path, program, SPANGATE_URL=sink.url).stderr == ""
    assert [span.resource["service.name"] for span in sink.spans] == ["chosen"] * 2


def test_the_import_keeps_settings_that_were_chosen_before_it(sink, tmp_path):
    run_program(tmp_path, f"import spangate; spangate.init(capture_content=False); {A_STEP}", SPANGATE_URL=sink.url)
    assert [span.attributes["spangate.content"] for span in sink.spans] == ["off"]


def test_the_import_loads_no_provider_and_nothing_heavy(sink, tmp_path):
    program = "import spangate.auto, sys, json; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(run_program(tmp_path, program, SPANGATE_URL=sink.url).stdout)
    assert not {"anthropic", "openai", "pydantic", "genai_prices", "httpx2", "opentelemetry.trace"} & set(loaded)


@pytest.mark.parametrize(
    ("variable", "value", "complaint"),
    [
        ("SPANGATE_DISABLED", "1", ""),
        ("SPANGATE_CAPTURE_CONTENT", "flase", "SPANGATE_CAPTURE_CONTENT must be true or false"),
        ("SPANGATE_URL", "localhost:7318", "should look like http://127.0.0.1:7318"),
    ],
)
def test_disabled_or_mistaken_settings_send_nothing_and_break_nothing(sink, tmp_path, variable, value, complaint):
    result = run_program(tmp_path, A_STEP, **{"SPANGATE_URL": sink.url, variable: value})
    assert complaint in result.stderr
    assert sink.wire == b""


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"url": "ftp://127.0.0.1"}, "should look like"),
        ({"url": "http://me:secret@127.0.0.1"}, "no password"),
        ({"token": "a\r\nX-Evil: 1"}, "printable"),
        ({"capture_content": "false"}, "True or False"),
        ({"redact": "("}, "not a regular expression"),
        ({"redact": 3}, "takes a function"),
    ],
)
def test_init_says_what_is_wrong(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        spangate.init(**settings)


@pytest.mark.parametrize("base_client", ["class SyncAPIClient: ...", None])
def test_a_provider_version_without_our_hooks_is_named_once_and_left_alone(sink, tmp_path, base_client):
    (tmp_path / "openai").mkdir()
    (tmp_path / "openai" / "__init__.py").write_text("from . import _base_client" if base_client else "")
    if base_client:
        (tmp_path / "openai" / "_base_client.py").write_text(base_client)
    result = run_program(tmp_path, "import spangate.auto, openai; print('ran')", SPANGATE_URL=sink.url)
    assert (result.stdout, result.stderr.count("version of openai is not supported")) == ("ran\n", 1)


VENDOR = """
    import json
    import spangate.auto, spangate
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from tests.support.providers import *

    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    fake = Provider(message())
    client = fake.client(anthropic.Anthropic, api_key="test")
    for _ in range(40):
        with trace.get_tracer("app").start_as_current_span("request") as theirs, spangate.agent("run"):
            assert trace.get_current_span() is theirs
            client.messages.create(**{**CLAUDE, "messages": [{"role": "user", "content": "our private prompt"}]})
    assert trace.get_tracer_provider() is provider
    print(json.dumps([dict(request.headers) for request in fake.requests]))
"""


@pytest.mark.parametrize("disabled", ["false", "true"])
def test_with_another_vendors_settings_nothing_crosses_either_way(sink, tmp_path, disabled):
    with Sink() as vendor:
        result = run_program(
            tmp_path,
            VENDOR,
            SPANGATE_URL=sink.url,
            SPANGATE_TOKEN="our-token",
            OTEL_EXPORTER_OTLP_ENDPOINT=vendor.url,
            OTEL_EXPORTER_OTLP_HEADERS="x-vendor-key=vendor-secret",
            OTEL_SERVICE_NAME="vendor-service",
            OTEL_RESOURCE_ATTRIBUTES="team=vendor-attribute",
            OTEL_TRACES_SAMPLER="traceidratio",
            OTEL_TRACES_SAMPLER_ARG="0.5",
            OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT="64",
            OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT="30",
            OTEL_SDK_DISABLED=disabled,
        )
    calls = [span for span in sink.spans if span.proto.name == "chat claude-opus-5"]
    assert (len(sink.spans), len(calls)) == (80, 40)
    assert all("our private prompt" in span.attributes["gen_ai.input.messages"] for span in calls)
    assert b"vendor" not in sink.wire

    for ours in (b"our private prompt", b"our-token", b"spangate", *(span.proto.trace_id for span in calls)):
        assert ours not in vendor.wire
    assert not any(span.proto.trace_id.hex() in result.stdout for span in calls)
    if disabled == "false":
        requests = {span.proto.span_id for span in vendor.spans if span.proto.name == "request"}
        assert 0 < len(requests) == vendor.names.count("anthropic.messages.create") < 40
        assert requests < {span.proto.links[0].span_id for span in calls}
        assert vendor.accepted[0].headers["x-vendor-key"] == "vendor-secret"


def test_uvicorn_which_runs_no_exit_handler_loses_no_span(sink, tmp_path):
    program = """
        import asyncio, signal, spangate.auto, uvicorn

        async def app(scope, receive, send):
            await receive()
            await send({"type": "lifespan.startup.complete"})
            asyncio.get_running_loop().call_later(0.05, signal.raise_signal, signal.SIGTERM)
            await receive()
            spangate.tool("last")(lambda: None)()
            await send({"type": "lifespan.shutdown.complete"})

        uvicorn.run(app, port=0)
    """
    assert run_program(tmp_path, program, check=False, SPANGATE_URL=sink.url).returncode == -signal.SIGTERM
    assert sink.names == ["execute_tool last"]


@pytest.mark.parametrize(("source", "complaints"), [("", 0), ("RunContextWrapper = None", 1)])
def test_a_package_named_agents_is_complained_of_only_if_it_is_openais(sink, tmp_path, source, complaints):
    (tmp_path / "agents.py").write_text(source)
    result = run_program(tmp_path, "import spangate.auto, agents", SPANGATE_URL=sink.url)
    assert result.stderr.count("not supported") == complaints


@pytest.mark.parametrize("layout", ["branch", "packed", "detached", "worktree"])
def test_the_release_defaults_to_the_checked_out_commit(tmp_path, monkeypatch, layout):
    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    monkeypatch.setattr("spangate._identity._RELEASE_VARIABLES", ())
    git("init")
    git("commit", "--allow-empty", "-m", "first")
    git(
        *{
            "branch": ["status"],
            "packed": ["gc"],
            "detached": ["checkout", "--detach"],
            "worktree": ["worktree", "add", "app"],
        }[layout]
    )
    (tmp_path / "app").mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / "app")
    assert default_release() == git("rev-parse", "HEAD")[:12]


def test_the_public_names():
    assert spangate.__all__ == [
        *("Client", "ClientError", "__version__", "agent", "assign", "context", "current_trace_id", "feedback"),
        *("flush", "handoff", "init", "retrieval", "span_processor", "stats", "tool"),
    ]
    assert all(hasattr(spangate, name) for name in spangate.__all__)
