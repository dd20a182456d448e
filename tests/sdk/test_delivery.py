"""Spans reach the collector, or the spool, or are counted as dropped. The application never waits or fails."""

import os
import random
import socket
import threading

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

import spangate
from spangate._delivery import pipeline, sender, spool
from spangate._providers import call
from tests.support.processes import Server, eventually, run_program
from tests.support.providers import CLAUDE, claude, message
from tests.support.sink import Sink

STEP = """
    import sys
    import spangate.auto, spangate

    for name in sys.argv[1:]:
        with spangate.tool(name):
            pass
"""


def step(name="step", result=None):
    with spangate.tool(name) as running:
        running.set_result(result)


def spooled(tmp_path):
    return list((tmp_path / "spool").rglob("*.zst"))


def test_spans_are_sent_with_no_flush_to_the_urls_path_with_the_token(sink):
    spangate.init(sink.url + "/team/a/", token="t0ken", service="shop", release="r1")
    step()
    (request,) = eventually(lambda: sink.accepted)
    assert (request.path, request.headers["Authorization"]) == ("/team/a/v1/traces", "Bearer t0ken")
    assert sink.spans[0].resource.items() >= {"service.name": "shop", "service.version": "r1"}.items()


def test_spans_are_sent_at_exit_even_from_other_exit_handlers_and_after_a_crash(sink, tmp_path):
    program = """
        import atexit
        atexit.register(lambda: spangate.tool("handler")(lambda: None)())
        import spangate.auto, spangate

        with spangate.agent("crash"):
            raise RuntimeError
    """
    assert run_program(tmp_path, program, check=False, SPANGATE_URL=sink.url).returncode == 1
    assert sink.names == ["execute_tool handler", "invoke_agent crash"]


@pytest.mark.parametrize("status", [401, 404, 429, 500, 503])
def test_spans_wait_in_the_spool_until_the_collector_takes_them(sink, tmp_path, status):
    sink.answer_with(status)
    spangate.init(sink.url)
    step("early")
    assert not spangate.flush(0.3)
    assert spooled(tmp_path)
    sink.answer_with(200)
    step("late")
    eventually(lambda: len(sink.spans) == 2)
    assert spangate.flush()
    assert (sink.names, spooled(tmp_path)) == (["execute_tool early", "execute_tool late"], [])
    assert (spangate.stats().sent, spangate.stats().dropped) == (2, 0)


def test_flush_returns_false_while_the_collector_hangs_and_the_spans_are_safe(sink, tmp_path):
    sink.running.clear()
    spangate.init(sink.url)
    step()
    assert not spangate.flush(0.5)
    assert sink.accepted == []
    assert spooled(tmp_path)
    sink.running.set()
    assert spangate.flush(30)
    assert sink.names == ["execute_tool step"]


def test_the_next_process_sends_what_the_last_one_spooled(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    result = run_program(tmp_path, STEP, "first", SPANGATE_URL=url)
    assert "cannot reach the collector" in result.stderr
    with Server(tmp_path / "store", port=port), spangate.Client(url) as client:
        run_program(tmp_path, STEP, SPANGATE_URL=url)
        assert [trace.name for trace in client.traces().traces] == ["execute_tool first"]
    assert spooled(tmp_path) == []


def test_two_applications_that_share_a_spool_each_reach_only_their_own_collector(sink, tmp_path):
    with Sink() as other:
        for name, destination in (("ours", sink), ("theirs", other)):
            destination.answer_with(503)
            run_program(tmp_path, STEP, name, SPANGATE_URL=destination.url)
            destination.answer_with(200)
        assert len(spooled(tmp_path)) == 2
        for destination in (sink, other):
            run_program(tmp_path, STEP, SPANGATE_URL=destination.url)
        assert (sink.names, other.names) == (["execute_tool ours"], ["execute_tool theirs"])
        assert b"theirs" not in sink.wire


def test_a_redirect_or_a_proxy_variable_takes_prompts_nowhere(sink, monkeypatch):
    with Sink() as other:
        monkeypatch.setenv("HTTP_PROXY", other.url)
        monkeypatch.setenv("NO_PROXY", "")
        sink.answer_with(307, {"Location": other.url + "/v1/traces"})
        spangate.init(sink.url)
        step()
        assert not spangate.flush(0.5)
        assert sink.refused
        assert other.wire == b""


def test_a_receiver_without_zstd_gets_gzip(sink):
    sink.answer = lambda request: (200 if request.headers["Content-Encoding"] == "gzip" else 415, {}, b"")
    spangate.init(sink.url)
    for _ in range(2):
        step()
        assert spangate.flush()
    assert (len(sink.spans), len(sink.refused)) == (2, 1)


@pytest.mark.parametrize("partial", [False, True])
def test_rejected_spans_are_counted_and_reported(sink, caplog, partial):
    reply = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})
    sink.answer_with(200 if partial else 400, body=reply.SerializeToString())
    spangate.init(sink.url)
    step()
    assert not spangate.flush()
    assert spangate.stats().dropped == 1
    assert "the collector rejected them" in caplog.text
    sink.answer_with(200)
    step()
    assert spangate.flush()
    assert sink.spans[-1].resource["spangate.dropped_spans"] == 1


def test_a_batch_that_always_fails_does_not_hold_up_the_rest(sink):
    sink.answer_with(503)
    spangate.init(sink.url)
    for name in ("poison", "good"):
        step(name)
        assert not spangate.flush(0.1)
    sink.answer = lambda request: (500 if b"poison" in request.body else 200, {}, b"")
    eventually(lambda: not spangate.flush(0.3) and sink.names == ["execute_tool good"])


def test_a_damaged_spool_file_is_dropped_and_counted(sink, tmp_path):
    sink.answer_with(503)
    run_program(tmp_path, STEP, "first", SPANGATE_URL=sink.url)
    (path,) = spooled(tmp_path)
    path.write_bytes(path.read_bytes()[:-9])
    sink.answer_with(200)
    spangate.init(sink.url)
    assert not spangate.flush()
    assert (spangate.stats().dropped, spooled(tmp_path)) == (1, [])


def test_the_spool_keeps_to_its_size_and_counts_what_it_drops(sink, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MAX_SPOOL_BYTES", 200_000)
    sink.answer_with(503)
    spangate.init(sink.url)
    for number in range(30):
        step(f"{number:02}", os.urandom(15_000).hex())
        spangate.flush(0.02)
    assert not spangate.flush(0.3)
    assert sum(path.stat().st_size for path in spooled(tmp_path)) <= 200_000
    sink.answer_with(200)
    assert not spangate.flush(30)
    assert len(set(sink.names)) + spangate.stats().dropped >= 30 > len(sink.spans)
    assert sink.names[-1] == "execute_tool 29"


def test_with_no_writable_spool_spans_wait_in_bounded_memory(sink, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sender, "MAX_OUTBOX_BYTES", 50_000)
    (tmp_path / "file").touch()
    sink.answer_with(503)
    spangate.init(sink.url, spool_dir=tmp_path / "file" / "spool")
    for _ in range(10):
        step(result=os.urandom(15_000).hex())
        spangate.flush(0.05)
    sink.answer_with(200)
    spangate.flush(30)
    assert 0 < len(sink.spans) == 10 - spangate.stats().dropped < 10
    assert "the spool cannot be written" in caplog.text


def test_a_full_queue_gives_up_content_first_then_counts_drops_and_never_blocks(sink, monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_QUEUE_BYTES", 100_000)
    stuck, release = threading.Event(), threading.Event()

    def slow(text):
        stuck.set()
        release.wait()
        return text

    spangate.init(sink.url, redact=slow)
    step(result="first")
    stuck.wait()
    for _ in range(300):
        step(result="x" * 10_000)
    assert not spangate.flush(0.05)
    release.set()
    assert not spangate.flush(30)
    states = [span.attributes["spangate.content"] for span in sink.spans]
    assert len(states) + spangate.stats().dropped == 301
    assert 0 < states.count("whole") < states.count("cut") < 200
    assert {span.attributes["spangate.result.bytes"] for span in sink.spans[1:]} == {10_002}


def test_a_fault_of_ours_is_logged_once_and_never_raised(sink, monkeypatch, caplog):
    spangate.init(sink.url)
    monkeypatch.setattr(call, "provider_of", None)
    for _ in range(2):
        assert claude(message()).messages.create(**CLAUDE).id == "msg_1"
    assert caplog.text.count("internal error") == 1
    caplog.clear()


def test_seeding_random_does_not_repeat_ids(sink):
    spangate.init(sink.url)
    for _ in range(2):
        random.seed(0)
        step()
    assert spangate.flush()
    assert len({span.proto.trace_id for span in sink.spans}) == 2
