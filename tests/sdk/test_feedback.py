import pytest

import spangate
from spangate._delivery import active


def scores_of(stored):
    return [(span.name, score.name, score.value, score.label) for span in stored.spans() for score in span.scores]


def test_a_score_lands_on_the_top_span_during_the_run_or_after_it(stored):
    with spangate.agent("support") as run, spangate.tool("lookup"):
        assert spangate.feedback("escalated", True)
    before = stored.traces()[0]
    assert spangate.feedback("thumbs", "down", trace_id=run.trace_id.upper())
    assert spangate.feedback(value=0.5, trace_id=run.trace_id, explanation="my key is sk-ant-api03-" + "aB3" * 20)
    top = "invoke_agent support"
    assert scores_of(stored) == [
        (top, "escalated", 1, None),
        (top, "thumbs", None, "down"),
        (top, "success", 0.5, None),
    ]
    (after,) = stored.traces()
    assert (after.duration_s, after.totals) == (before.duration_s, before.totals)
    assert "aB3" not in after.spans[0].scores[2].explanation


def test_a_score_may_name_its_span_and_keeps_to_content_off(stored):
    stored.init(capture_content=False)
    with spangate.agent("support"), spangate.tool("lookup") as tool:
        pass
    spangate.feedback("useful", 1, trace_id=tool.trace_id, span_id=tool.span_id, explanation="private")
    assert scores_of(stored) == [("execute_tool lookup", "useful", 1, None)]
    assert stored.spans()[1].scores[0].explanation is None


@pytest.mark.parametrize(
    ("arguments", "trace_id", "said"),
    [
        (("success", 2), "a" * 32, "from 0 to 1"),
        (("success", "yes"), "a" * 32, "from 0 to 1"),
        (("cost", float("nan")), "a" * 32, "finite"),
        (("thumbs", None), "a" * 32, "needs a value"),
        ((1,), "a" * 32, "the score's name"),
        (("thumbs", object()), "a" * 32, "not recorded"),
        (("thumbs", 1), "abc", "32 hex digits"),
        (("thumbs", 1), None, "needs a trace_id"),
    ],
)
def test_a_mistake_is_logged_and_never_raised(sink, caplog, arguments, trace_id, said):
    spangate.init(sink.url)
    assert spangate.feedback(*arguments, trace_id=trace_id) is False
    assert spangate.flush() and not sink.accepted and said in caplog.text


def test_a_process_that_never_started_tracing_is_told(caplog):
    assert spangate.feedback("thumbs", 1, trace_id="a" * 32) is False
    assert "tracing is off" in caplog.text


def test_scores_wait_in_the_spool_beside_spans(sink):
    sink.answer_with(503)
    spangate.init(sink.url)
    for _ in range(2):
        with spangate.agent("support"):
            spangate.feedback("thumbs", 1)
        assert not spangate.flush(0.1)
    active.pipeline.retire()
    sink.answer_with(200)
    active.pipeline = None
    spangate.init(sink.url)
    assert spangate.flush(10)
    carried = {(request.path, b"thumbs" in request.body, b"support" in request.body) for request in sink.accepted}
    assert carried == {("/v1/traces", False, True), ("/v1/logs", True, False)}


def test_a_receiver_that_takes_no_logs_still_gets_spans(sink):
    sink.answer = lambda request: (404 if request.path.endswith("logs") else 200, {}, b"")
    spangate.init(sink.url)
    with spangate.agent("first"):
        spangate.feedback("thumbs", 1)
    assert not spangate.flush()
    with spangate.agent("second"):
        pass
    assert spangate.flush() and sink.names == ["invoke_agent first", "invoke_agent second"]
