import json
import random
from datetime import UTC, datetime

import pytest

import spangate
from spangate_collector.queries.trace_list import _FIRST_WINDOW_SPANS
from tests.support.otlp import SECOND, call, http, send, span

NOON = int(datetime(2026, 6, 1, 12, tzinfo=UTC).timestamp()) * SECOND


def every_page(api, **filters):
    found, cursor = [], None
    while True:
        page = api.traces(**filters, cursor=cursor)
        found += [trace.trace_id for trace in page.traces]
        if not (cursor := page.next_cursor):
            return found


@pytest.mark.any_store
def test_the_fixed_names_are_in_the_json(collector, service):
    one = call()
    send(collector.url, service, one)
    page = http.get(f"{collector.url}/api/traces", params={"service": service, "limit": 1, "cursor": ""}).json()
    assert ([trace["trace_id"] for trace in page["traces"]], page["next_cursor"]) == ([one.trace_id.hex()], None)
    trace = http.get(f"{collector.url}/api/traces/{one.trace_id.hex().upper()}").json()
    assert trace["spans"][0].items() >= {"parent_span_id": None, "kind": "model", "cache_write_tokens": None}.items()
    assert trace["spans"][0]["stamps"] == {
        "prompt": None,
        "tools": None,
        "model": "gpt-5-mini",
        "index": None,
        "release": None,
    }
    usage = http.get(f"{collector.url}/api/usage?service={service}&since=&until=&group_by=").json()
    assert usage["totals"] == trace["totals"]
    assert usage["totals"] == {
        "spans": 1,
        "model_calls": 1,
        "input_tokens": 13_000,
        "cache_read_tokens": 12_000,
        "cache_write_tokens": None,
        "output_tokens": 300,
        "cost_usd": 0.00115,
        "unpriced_calls": 0,
        "calls_without_usage": 0,
        "cache_hit_rate": 12 / 13,
    }


def test_paging_gives_every_run_once_by_its_start_however_long_runs_overlap(collector, api, service):
    draw, spans, runs = random.Random(0), [], []
    for number in range(120):
        # Few distinct starts, so that ties fall on page boundaries.
        top = span(start=NOON + draw.randrange(40) * SECOND)
        late = span(attributes={"user.id": f"u{number % 3}"}, parent=top, start=NOON + draw.randrange(40, 900) * SECOND)
        spans += [top, late]
        runs.append((top.start_time_unix_nano, top.trace_id.hex(), number % 3))
    # More than one window of other spans lies between the runs' starts and their later spans, and among the starts.
    noise = span(start=NOON + 20 * SECOND + 1)
    others = [span(parent=noise, start=NOON + draw.randrange(20, 60) * SECOND) for _ in range(3 * _FIRST_WINDOW_SPANS)]
    send(collector.url, f"{service}-other", noise, *others)
    send(collector.url, service, *spans)
    runs.sort(reverse=True)
    for limit in (7, 1000):
        assert every_page(api, service=service, limit=limit) == [trace_id for _, trace_id, _ in runs]
    assert every_page(api, service=service, user_id="u1", limit=9) == [run[1] for run in runs if run[2] == 1]
    since, until = (datetime.fromtimestamp(NOON / SECOND + seconds, UTC) for seconds in (10, 30))
    inside = [run[1] for run in runs if NOON + 10 * SECOND <= run[0] < NOON + 30 * SECOND]
    assert every_page(api, service=service, since=since, until=until, limit=25) == inside


AWKWARD = 'it\'s \\ "100%_" {x:String} $1 \n\t\0 Ünï'


@pytest.mark.parametrize(
    "filters",
    [
        {"model": "asked-for"},
        {"model": "served"},
        {"finish": "refused"},
        {"session_id": AWKWARD},
        {"user_id": AWKWARD, "model": "served"},
        {"tag": AWKWARD},
        {"variant": "b"},
        {"stamp": "abc123"},
        {"search": "NEEDLE"},
        {"search": AWKWARD.replace("Ünï", "üNÏ")},
        {"search": "planner"},
    ],
    ids=lambda filters: "+".join(filters),
)
@pytest.mark.any_store
def test_filters_match_any_span_of_a_run(collector, api, service, filters):
    labels = {
        "gen_ai.conversation.id": AWKWARD,
        "user.id": AWKWARD,
        "spangate.tags": [AWKWARD],
        "spangate.variant": "b",
    }
    top = span("invoke_agent planner", labels)
    models = {"gen_ai.request.model": "asked-for", "gen_ai.response.model": "served", "spangate.stamp.prompt": "abc123"}
    child = call(
        {**models, "gen_ai.response.finish_reasons": ["content_filter"]}, ask=f"a needle {AWKWARD}", parent=top
    )
    send(collector.url, service, top, child, call())
    assert every_page(api, service=service, **filters) == [top.trace_id.hex()]


def test_search_finds_a_trace_by_its_id(collector, api, service):
    one = call()
    send(collector.url, service, one, call())
    assert every_page(api, search=one.trace_id.hex()) == [one.trace_id.hex()]


def test_a_run_whose_top_span_never_arrives_is_listed(collector, stored):
    send(collector.url, stored.service, call(parent=span(), ask="Anyone there?"))
    (trace,) = stored.traces()
    assert (trace.name, trace.input_preview) == ("chat gpt-5-mini", "Anyone there?")


@pytest.mark.any_store
def test_usage_by_period_and_group(collector, api, service):
    day = 86_400 * SECOND
    unknown = call({"gen_ai.response.model": "mystery"}, start=NOON + day)
    offline = call({"spangate.source": "suite"}, start=NOON)
    # 18:30 UTC is already the next day where the collector runs.
    send(
        collector.url, service, call(start=NOON), call(start=NOON + 23_400 * SECOND), unknown, offline, span(start=NOON)
    )
    by_model = api.usage(service=service, group_by="model")
    assert [(group.key, group.cost_usd, group.unpriced_calls) for group in by_model.groups] == [
        ("gpt-5-mini", 0.0023, 0),
        ("mystery", None, 1),
    ]
    assert by_model.totals == api.usage(service=service).totals
    assert (by_model.totals.spans, by_model.totals.cost_usd, by_model.omitted_groups) == (4, 0.0023, 0)
    by_day = api.usage(service=service, group_by="day").groups
    assert [(group.key, group.model_calls) for group in by_day] == [("2026-06-01", 2), ("2026-06-02", 1)]
    assert api.usage(service=service, group_by="hour").groups[1].key == "2026-06-01T18:00:00Z"
    assert [group.key for group in api.usage(service=service, group_by="user_id").groups] == [None]
    noon = datetime.fromtimestamp(NOON / SECOND, UTC)
    assert api.usage(service=service, since=noon.replace(tzinfo=None)).totals.model_calls == 3
    for group_by in (None, "service"):
        nothing = api.usage(service=service, until=noon, group_by=group_by)
        assert (nothing.totals.spans, nothing.totals.cost_usd, nothing.totals.cache_hit_rate) == (0, 0, None)
        assert nothing.groups == []


@pytest.mark.any_store
def test_a_session_shows_each_run_once_with_what_it_added(collector, api, service):
    def turn(role, text):
        return {"role": role, "parts": [{"type": "text", "content": text}]}

    history, calls = [turn("system", "Be brief.")], []
    for number in range(53):
        history.append(turn("user", f"question {number}"))
        answer = turn("assistant", f"answer {number}")
        content = {"gen_ai.input.messages": json.dumps(history), "gen_ai.output.messages": [answer]}
        calls.append(call({"gen_ai.conversation.id": service, **content}, start=NOON + number * SECOND))
        history.append(answer)
    send(collector.url, service, *reversed(calls))
    first = api.session(service)
    second = api.session(service, cursor=first.next_cursor)
    assert (len(first.runs), second.next_cursor, second.run_count, second.totals.model_calls) == (50, None, 53, 53)
    assert [message for run in first.runs + second.runs for message in run.messages] == history


def test_a_tool_call_id_that_is_used_twice_is_matched_by_position(collector, api, service):
    def asks(name):
        return {"role": "assistant", "parts": [{"type": "tool_call", "id": "same", "name": name, "arguments": "{}"}]}

    def answers(text):
        return {"role": "tool", "parts": [{"type": "tool_call_response", "id": "same", "response": text}]}

    top, history = span(start=NOON), [asks("first"), answers("one"), asks("second"), answers("two")]
    calls = [
        call(
            {"gen_ai.input.messages": history[:turn], "gen_ai.output.messages": history[turn : turn + 1]},
            parent=top,
            start=NOON + turn + 1,
        )
        for turn in (0, 2, 4)
    ]
    send(collector.url, service, top, *calls)
    spans = api.trace(top.trace_id.hex()).spans
    assert [(c.name, c.result) for found in spans for c in found.tool_calls] == [("first", "one"), ("second", "two")]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/traces/" + "0" * 32, 404),
        ("/api/traces/' OR 1", 404),
        ("/api/traces/" + "0" * 32 + "/spans/" + "0" * 16, 404),
        ("/api/session?id=nobody", 404),
        ("/api/traces?cursor=x", 400),
        ("/api/traces?limit=0", 422),
        ("/api/traces?servce=a", 422),
        ("/api/usage?group_by=1;DROP", 422),
        ("/api/usage?since=9999-01-01", 422),
    ],
)
def test_bad_questions_get_a_reason(collector, path, status):
    response = http.get(collector.url + path)
    assert (response.status_code, bool(response.json()["detail"])) == (status, True)


def test_the_client_says_what_went_wrong(api, sink):
    with pytest.raises(spangate.ClientError, match="no trace with that id") as raised:
        api.trace("0" * 32)
    assert raised.value.status == 404
    sink.__exit__()
    with spangate.Client(sink.url) as client, pytest.raises(spangate.ClientError, match="is `spangate serve` running"):
        client.usage()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:7318", "origin": "http://localhost:7318"}, 200),
        ({"host": "[::1]:7318"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_other_web_sites_can_neither_read_nor_write(collector, headers, status):
    assert http.get(f"{collector.url}/api/traces", headers=headers).status_code == status
    assert http.post(f"{collector.url}/v1/traces", json={}, headers=headers).status_code == status


def test_health_and_openapi(collector):
    assert http.get(f"{collector.url}/healthz").status_code == 200
    spec = http.get(f"{collector.url}/openapi.json").json()
    assert {"/v1/traces", "/api/traces", "/api/traces/{trace_id}", "/api/usage"} <= spec["paths"].keys()
    assert "cost_usd" in spec["components"]["schemas"]["Span"]["properties"]
