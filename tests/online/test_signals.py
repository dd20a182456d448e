"""Escalation, repeated questions and abandonment."""

import json
import time

from spangate.models import TraceQuery
from tests.online.conftest import run, score
from tests.support.otlp import SECOND, call, span


def scores(live, name, *runs):
    """Each run's latest."""
    sql = """
        SELECT trace_id, argMax(score_value, (time, ingested_at)) AS value FROM events
        WHERE score_name = {name:String} GROUP BY trace_id
    """
    found = {row["trace_id"]: row["value"] for row in live.collector.database.rows(sql, {"name": name})}
    return [found.get(one.trace_id) for one in runs]


def session(name, *questions, step=10, **last):
    start = time.time_ns() - 3600 * SECOND
    attributes = {"gen_ai.conversation.id": name}
    return [
        run(
            attributes=attributes,
            ask=ask,
            start=start + int(at * step * SECOND),
            **last if at == len(questions) - 1 else {},
        )
        for at, ask in enumerate(questions)
    ]


def test_escalation_by_a_tool_or_by_feedback_that_comes_later(live):
    live.open(signals={"escalation_tools": "transfer", "escalation_feedback": ["ticket"]})
    sent = ran, asked, ticketed, plain = [run() for _ in range(4)]
    tool = span("t", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "transfer"}, parent=ran)
    live.send(*sent, tool, call({"spangate.response.tool_calls": ["transfer"]}, parent=asked))
    live.step()
    assert scores(live, "escalated", *sent) == [1, 1, 0, 0]
    live.feedback(score(ticketed, "ticket", "opened"))
    live.step()
    assert scores(live, "escalated", *sent) == [1, 1, 1, 0]
    poor = live.collector.queries.traces(TraceQuery(service=live.name, poor_score=True)).traces
    assert (len(poor), plain.trace_id.hex() in {one.trace_id for one in poor}) == (3, False)


def test_a_question_is_repeated_only_by_the_same_words_in_the_same_session(live):
    live.open(signals={"session_gap_s": 60})
    long = "Here is my whole story. " * 20
    chat = session("a", "Where is my order?", "yes", "yes", "where is  my ORDER!!", long + "One?", long + "Two?")
    other = session("b", "Where is my order?", "Where is my order?", step=600)
    parallel = session("c", "Where is my order?", "Where is my order?", step=0.1)
    result = json.dumps([{"role": "user", "parts": [{"type": "tool_call_response", "response": "no such order"}]}])
    unasked = [run(), call({"gen_ai.conversation.id": "d", "gen_ai.input.messages": result})]
    live.send(*chat[:2])
    live.step()
    live.send(*chat[2:], *other, *parallel, *unasked)
    live.step()
    assert scores(live, "repeated_question", *chat) == [0, 0, 0, 1, 0, 0]
    assert scores(live, "repeated_question", *other, *parallel, *unasked) == [0, 0, 0, 0, None, None]
    assert scores(live, "escalated", *chat[:1]) == [None]


def test_a_session_is_abandoned_when_it_ends_on_a_run_that_went_badly(live):
    live.open(signals={"session_gap_s": 1, "escalation_feedback": "ticket"})
    failing = {"status": {"code": 2}}
    content, crashed = session("e", "One?", "Two?", step=1.5), session("f", "One?", "Two?", step=1.5, **failing)
    retried = session("g", "One?", "Two?", step=1.5)
    retried[0].status.code = 2
    asked_again = session("h", "Where is my order?", "Where is my order?", step=1.5)
    (disliked,), (escalated,) = session("i", "One?"), session("j", "One?", **failing)
    sent = [*content, *crashed, *retried, *asked_again, disliked, escalated, run(**failing)]
    live.feedback(score(disliked, "thumbs", 0), score(escalated, "ticket", 1))
    live.send(*sent)
    live.step(1.05)
    assert scores(live, "abandoned", *sent) == [0, 0, 0, 1, 0, 0, 0, 1, 1, 0, None]
