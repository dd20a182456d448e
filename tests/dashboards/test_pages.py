"""The pages, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

import spangate
from spangate_dashboards import figures
from tests.support import otlp, tau_bench
from tests.support.data import needs_data
from tests.support.processes import TOKENS, Server
from tests.support.providers import CLAUDE, claude, message

LOOKUP = {"type": "tool_use", "id": "t1", "name": "lookup", "input": {"order": "A-1"}}
CACHED = {"input_tokens": 1000, "cache_read_input_tokens": 12_000, "output_tokens": 300}


def converse(question, answer="It is on its way.", *, run_tool=None, **reply):
    client = claude(message(content=[LOOKUP], stop_reason="tool_use"), message(answer, usage=CACHED, **reply))
    messages = [{"role": "user", "content": question}]
    first = client.messages.create(**{**CLAUDE, "messages": messages}, system="You track parcels.")
    result = {"type": "tool_result", "tool_use_id": "t1", "content": run_tool("A-1") if run_tool else "shipped"}
    messages += [{"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    return client.messages.create(**{**CLAUDE, "messages": messages}, system="You track parcels.").content[0].text


@spangate.tool
def lookup(order):
    return "shipped"


@spangate.agent
def support(question, answer="It is on its way.", **reply):
    spangate.retrieval("manual", index_version="v3")(lambda query: [("delivery-times", 0.87)])(question)
    return converse(question, answer, run_tool=lookup, **reply)


def test_with_no_data_the_page_shows_how_to_connect_and_then_the_first_trace(page, tmp_path):
    with Server(tmp_path / "store") as server:
        page.goto(server.url)
        expect(page.locator("main")).to_contain_text("import spangate.auto")
        expect(page.locator("main")).to_contain_text(f"SPANGATE_URL={server.url} ")
        otlp.send(server.url, "shop", otlp.call(ask="First!"))
        expect(page.locator("tbody tr")).to_contain_text("First!", timeout=20_000)


def test_the_list_filters_searches_and_opens_a_trace(page, stored):
    with spangate.context(user_id="ann", tags=["vip"], session_id="chat/1?"):
        support("Where is my parcel?")
    support("Tell me everything", "Once upon a", stop_reason="max_tokens")
    stored.traces()
    page.goto("/")
    rows = page.locator("tbody tr")
    page.get_by_label("Service").select_option(stored.service)
    expect(rows).to_have_count(2)
    expect(rows.first).to_contain_text(re.compile("truncated.*Tell me everything.*Once upon a", re.DOTALL))

    page.get_by_label("Finish").select_option("truncated")
    expect(rows).to_have_count(1)
    page.get_by_label("Finish").select_option("")
    expect(rows).to_have_count(2)
    page.get_by_label("Time").select_option("1h")
    page.wait_for_url(re.compile("period=1h"))
    page.get_by_text("More filters").click()
    page.get_by_label("Tag").fill("vip")
    page.get_by_label("User").fill("ann")
    page.get_by_label("Search").fill("no such words")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No traces match")).to_be_visible()
    page.get_by_label("Search").fill("MY PARCEL")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(1)

    rows.get_by_role("link", name="chat/1?").click()
    expect(page.locator("h1")).to_contain_text("chat/1?")
    page.go_back()
    rows.click()
    expect(page.locator("h1")).to_have_text("support")


def test_the_list_pages(page, collector, service):
    otlp.send(collector.url, service, *(otlp.call(ask=f"question {number}") for number in range(52)))
    page.goto(f"/?service={service}")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody tr")).to_contain_text(["question 1", "question 0"])
    page.get_by_role("link", name="Newest").click()
    expect(page.locator("tbody tr")).to_have_count(50)


def test_the_trace_view(page, stored):
    support("Where is my parcel?", "It is **on its way**", stop_reason="max_tokens")
    (trace,) = stored.traces()
    page.goto(f"/traces/{trace.trace_id}")
    rows, panel = page.locator("a.row"), page.locator("#span")
    expect(rows.locator(".name")).to_have_text(["support", "manual", "claude-opus-5", "lookup", "claude-opus-5"])
    expect(rows.last).to_contain_text(re.compile(r"truncated\s*13,000 → 300\s*92%\s*\$0.0185"))
    expect(panel.locator(".role")).to_have_text(["system", "user", "assistant", "tool", "assistant"])
    expect(panel.locator("strong")).to_have_text("on its way")

    prompt = panel.locator(".parts").get_by_text("You track parcels.")
    expect(prompt).to_be_hidden()
    panel.locator("summary").first.click()
    expect(prompt).to_be_visible()

    page.keyboard.press("j")
    expect(panel.locator(".documents")).to_contain_text(re.compile(r"delivery-times\s*0.87"))
    expect(panel.locator(".stamps")).to_contain_text("indexv3")
    rows.nth(3).click()
    expect(panel.locator(".block")).to_have_text([re.compile('"order": "A-1"'), "shipped"])
    rows.last.click()
    expect(panel.locator(".notice")).to_contain_text("cut off (max_tokens)")
    page.reload()
    expect(panel.locator(".notice")).to_be_visible()

    rows.first.locator(".twist").click()
    expect(page.locator("a.row:visible")).to_have_count(1)
    panel.get_by_role("link", name=trace.spans[-1].stamps.prompt).click()
    expect(page.locator("tbody tr").first).to_contain_text(stored.service)


def test_an_agent_with_no_decorators_shows_its_tool_calls(page, stored):
    converse("Where is my parcel?")
    first, second = stored.traces()
    page.goto(f"/traces/{first.trace_id}")
    expect(page.locator("a.untraced")).to_contain_text("lookup")
    expect(page.locator("#span .call")).to_contain_text('"order": "A-1"')
    page.goto(f"/traces/{second.trace_id}")
    expect(page.locator("#span [data-role=tool] .part")).to_contain_text(re.compile(r"Result of lookup\s*shipped"))


def test_html_stays_text_everywhere(page, stored):
    html = '"><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}'
    stored.service = html
    stored.init(release=html)
    answer = f"{html} ![a](http://127.0.0.1:1/a.png) [b](javascript:alert(3))"
    with spangate.context(session_id=html, user_id=html, tags=[html], variant=html), spangate.agent(html):
        with pytest.raises(ValueError, match="img"), spangate.tool(html, arguments={html: html}):
            raise ValueError(html)
        support(html, answer, model=html)
    (trace,) = stored.traces()

    def check():
        expect(page.locator("main")).to_contain_text(html)
        assert page.locator("main :is(img, script, [onerror], a[href^=javascript])").count() == 0

    page.goto("/")
    page.get_by_label("Search").fill(html)
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    check()
    page.locator("tbody .words a").click()
    expect(page.locator(".markdown").last).to_have_text(answer)
    check()
    for span in trace.spans:
        page.goto(f"/traces/{trace.trace_id}?span={span.span_id}")
        check()


def test_unknown_figures_say_so(page, stored):
    stored.init(capture_content=False)
    support("Where is my parcel?", model="claude-mythos-5")
    (trace,) = stored.traces()
    page.goto(f"/traces/{trace.trace_id}?span={trace.spans[-1].span_id}")
    expect(page.locator(".heading")).to_contain_text("+ 1 unpriced")
    expect(page.locator("#span")).to_contain_text("Unpriced: the model is not in the price table")
    expect(page.locator("#span")).to_contain_text("Content capture was off")
    page.get_by_text("Set a price").click()
    expect(page.locator("#unpriced")).to_contain_text("claude-mythos-5")


def test_spans_whose_parents_form_a_loop_are_all_shown(page, collector, service):
    first = otlp.span("first")
    second = otlp.span("second", parent=first)
    first.parent_span_id = second.span_id
    otlp.send(collector.url, service, first, second)
    page.goto(f"/traces/{first.trace_id.hex()}")
    expect(page.locator("a.row")).to_have_count(2)


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    def is_dark():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 100

    page.goto("/docs")
    expect(page.locator("h2")).to_contain_text(["/api/traces", "/api/usage"])
    page.goto("/judges")
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    assert not is_dark()
    page.emulate_media(color_scheme="light")


def test_mistakes_in_the_address_get_a_page_that_says_so(page, collector, service):
    otlp.send(collector.url, service, otlp.call())
    assert page.goto("/traces/nonsense").status == page.goto("/session?id=nobody").status == 404
    assert page.goto("/no/such").status == 404
    expect(page.locator("h1")).to_have_text("There is no such page")
    assert page.goto("/?since=yesterday").status == 400
    expect(page.get_by_role("alert")).to_contain_text("since")


@needs_data
def test_tau_bench_conversations_read_from_start_to_end(page, stored):
    conversations = tau_bench.conversations()[:3]
    for number, messages in enumerate(conversations):
        tau_bench.replay(messages, f"{stored.service}-{number}")
    assert spangate.flush(60)
    for number, messages in enumerate(conversations):
        page.goto(f"/session?id={stored.service}-{number}")
        # A result that ends a conversation was never sent to the model, so it is only on its tool's span.
        shown = messages[:-1] if messages[-1]["role"] == "tool" else messages
        roles = [role.replace("input", "user") for role in page.locator(".role").all_text_contents()]
        assert roles == [turn["role"] for turn in shown]
        assert page.locator("summary code").all_text_contents() == [
            turn["name"] for turn in shown if turn["role"] == "tool"
        ]


@pytest.mark.parametrize(
    ("show", "value", "text"),
    [
        (figures.dollars, None, "unpriced"),
        (figures.dollars, 0, "$0.00"),
        (figures.dollars, 2e-8, "<$0.000001"),
        (figures.dollars, 1234.5, "$1,234.50"),
        (figures.percent, 0.999, ">99%"),
        (figures.count, None, "unknown"),
        (figures.duration, 59.99, "1 min 0 s"),
    ],
)
def test_figures_never_round_to_a_different_claim(show, value, text):
    assert show(value) == text


def test_people_sign_in_and_out(page, guarded):
    page.goto(f"{guarded.url}/traces/{'0' * 32}?span=1")
    page.get_by_label("Token").fill(TOKENS["ingest"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot read")
    page.get_by_label("Token").fill(TOKENS["read"])
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{guarded.url}/traces/{'0' * 32}?span=1")
    page.get_by_role("button", name="Sign out").click()
    page.goto(f"{guarded.url}/status")
    expect(page.locator("h1")).to_have_text("Sign in")


def test_the_status_page(page, collector, service):
    otlp.send(collector.url, service, otlp.call({"gen_ai.response.model": f"<b>{service}"}), otlp.span(start=0))
    page.goto("/")
    page.get_by_role("link", name="Status").click()
    expect(page.locator("#intake")).to_contain_text("times must be nanoseconds")
    page.locator("#unpriced").get_by_role("link", name=f"<b>{service}").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert page.goto("/?cursor=bad").status == 400
    expect(page.locator("h1")).to_have_text("This page cannot be shown")
