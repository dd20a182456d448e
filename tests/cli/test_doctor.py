"""`spangate doctor`, against each thing that keeps traces away."""

import json
import socket
import sys
from types import ModuleType

import pytest

from spangate._delivery.otlp import compress
from spangate._delivery.spool import Spool
from spangate._delivery.tally import Stats
from tests.support.otlp import call, send, span
from tests.support.processes import TOKENS


@pytest.fixture
def doctor(cli):
    """Gives the exit code, and a line for each check."""

    def doctor(url, *words, **variables):
        result = cli("doctor", "--json", *words, SPANGATE_URL=url, **variables)
        checks = json.loads(result.stdout)["checks"]
        return result.exit_code, "\n".join(" ".join(filter(None, check.values())) for check in checks)

    return doctor


@pytest.fixture
def closed():
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{taken.getsockname()[1]}"


def test_a_healthy_setup_passes_and_nothing_is_stored_or_counted(doctor, cli, collector, api, service):
    send(collector.url, service, call())
    before = api.status().intake
    code, said = doctor(collector.url, "--service", service)
    assert code == 0 and f"traces ok The newest run of {service}" in said and said.count("provider ok") == 2, said
    assert api.status().intake == before
    assert "ok       collector  A spangate collector answers" in cli("doctor", "--url", collector.url).stdout


def test_another_name_and_rejected_spans(doctor, collector, service):
    send(collector.url, service, call(), span(trace_id=b"short"))
    code, said = doctor(collector.url, SPANGATE_SERVICE="misnamed")
    assert code == 1 and "Nothing has arrived from misnamed, but spans have from" in said
    assert "losses warning Spans or log records rejected" in said


def test_the_address(doctor, collector, sink, closed):
    cases = {
        "Nothing listens": closed,
        "is a gRPC port": f"http://{collector.grpc}",
        "does not speak TLS": collector.url.replace("http", "https"),
        f"Set SPANGATE_URL={collector.url}\n": f"{collector.url}/traces",
        "should look like": collector.url.removeprefix("http://"),
        "is not a spangate collector (it answered with a web page)": sink.url,
    }
    sink.answer_with(200, {"Content-Type": "text/html"})
    for words, url in cases.items():
        code, said = doctor(url)
        assert (code, words in said) == (1, True), said
    sink.answer_with(200)
    assert "collector warning" in doctor(sink.url)[1] and sink.spans == []


@pytest.mark.parametrize(
    ("token", "words"),
    [
        ("", "token problem The collector needs a token"),
        ("a-token-of-another-collector", "token problem The collector does not know"),
        (TOKENS["read"], "token problem SPANGATE_TOKEN is for reading"),
        (TOKENS["ingest"], "traces skipped"),
        (TOKENS["admin"], "token ok"),
    ],
)
def test_the_token(doctor, guarded, token, words):
    said = doctor(guarded.url, SPANGATE_TOKEN=token)[1]
    assert words in said and (not token or token not in said), said


def test_the_variables(doctor, closed):
    proxy = closed.replace("//", "//me:secret@")
    said = doctor(closed, SPANGATE_DISABLED="1", SPANGATE_API_KEY="secret", http_proxy=proxy, no_proxy="")[1]
    assert "SPANGATE_DISABLED turns tracing off" in said and "set SPANGATE_TOKEN" in said and "secret" not in said
    assert "proxy warning HTTP_PROXY is set" in said
    assert "must be true or false" in doctor(closed, SPANGATE_CAPTURE_CONTENT="maybe")[1]


def test_the_spool(doctor, closed, tmp_path):
    for url in (closed, f"{closed}/other"):
        Spool(tmp_path / "spool", url, Stats()).put(compress([b""], 1))
    said = doctor(closed)[1]
    assert "spool problem Batches that have not been delivered: 1" in said and "wait for another URL" in said
    (tmp_path / "file").touch()
    assert "cannot be written" in doctor(closed, SPANGATE_SPOOL_DIR=str(tmp_path / "file"))[1]


def test_providers_that_are_missing_or_cannot_be_hooked(doctor, closed, monkeypatch):
    doctor(closed)
    monkeypatch.setitem(sys.modules, "openai._base_client", ModuleType("other"))
    assert "lacks the methods that spangate hooks" in doctor(closed)[1]
    for name in ("anthropic", "openai"):
        monkeypatch.setitem(sys.modules, name, None)
    assert "Neither anthropic nor openai is installed" in doctor(closed)[1]
