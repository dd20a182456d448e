"""What a candidate is given, and what is made of its run."""

import json
import os
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import spangate
from spangate_evals.errors import EvalError
from spangate_evals.pricing import Pricer
from spangate_evals.shadow.agent.inputs import check_callable
from spangate_evals.shadow.agent.recorded import agents_part
from spangate_evals.shadow.agent.shadow import AgentShadow
from spangate_evals.stored_runs import outcome_of
from tests.support import shop, tau_bench
from tests.support.data import DATA, needs_data
from tests.support.shadowing import staged, with_arguments

ASK = "import openai; ask = lambda: openai.OpenAI().chat.completions.create(model='gpt-5-mini', messages=[{'role': 'user', 'content': 'Hi'}])\n"  # noqa: E501


@pytest.fixture(scope="module")
def shared(tmp_path_factory, embedded_collector):
    with staged(tmp_path_factory.mktemp("shop"), embedded_collector.client) as stage:
        yield stage


@pytest.fixture
def stage(shared):
    shared.reset()
    return shared


def test_equal_calls_match_however_they_are_written_and_in_their_order(stage):
    recorded = stage.record("""
        refund('A1'), refund('B2', 5, tags={'x', 'y', 'z', 'w'}, why='late'), refund('A1'), Till().pay('A1')
        with spangate.tool('refund', arguments={'order': 'C3', 'why': 'torn'}) as block: block.set_result('123')
    """)
    lines = """
        answer = [
            Till().pay(order='A1'), refund(why='late', tags={'w', 'z', 'y', 'x'}, amount=5.0, order='B2'),
            refund('A1', 10), refund(order='A1'), refund('C3', why='torn'),
        ]
    """
    assert stage.play(lines, recorded).outcome.output == [4, "refund 2", "refund 1", "refund 3", "123"]
    assert stage.play("refund('A1'), refund('A1'), refund('A1')", recorded).status == "diverged"
    result = stage.play("refund('A1', 11)", recorded)
    assert result.attempted.arguments == {"order": "A1", "amount": 11, "more": {}}
    assert result.reason == 'refund(order="A1", amount=11, more={}) has no match in the recorded run, at play.py:1'


def test_results_come_back_as_production_had_them(stage):
    lines = """
        async def main(): return [await refund_later('A1'), [one async for one in refund_each_later('A1', 'B2')]]
        given = [asyncio.run(main()), list(refund_each('A1')), list(refund_each()), orders()]
        given += [do(what) for what in ('ORDER', '[ORDER]', '(1, 2)', 'None', '"null"', '"[1]"', '{"b": 1, "a": 5.0}')]
        given += [do(what) for what in ('(1, ORDER)', '[(ORDER, 0.5), None]', '{"at": ORDER.placed, "by": {1: "a"}}')]
        given += [do('[{"at": None}, {"at": ORDER.placed}, {"at": "2026-01-02"}]'), do('[State.paid] * 1001'), totals()]
        answer = repr(given)
    """
    recorded = stage.record(lines)
    assert "Line(sku='hat', price=Decimal('9.90'))" in recorded.spans[0].result
    assert stage.play(lines, recorded).outcome.output == recorded.spans[0].result


def test_errors_come_back_with_their_class_and_message(stage):
    lines = """
        answer = []
        for what, kind in [
            ('fail(Declined("A1", code=7))', Declined), ('{}["k"]', KeyError), ('open("/none")', FileNotFoundError),
            ('__import__("json").loads("x")', __import__("json").JSONDecodeError),
            ('b"\\\\xff".decode()', UnicodeError),
            ('fail(TimeoutError())', TimeoutError),
            ('fail(urllib.error.HTTPError("u", 404, "gone", {}, None))', urllib.error.HTTPError),
            ('fail(__import__("httpx2").HTTPError("gone"))', __import__("httpx2").HTTPError),
        ]:
            try: do(what)
            except kind as error: answer.append([type(error).__name__, str(error), getattr(error, 'errno', None)])
    """
    recorded = stage.record(lines)
    assert len(recorded.spans[0].result) == 8
    assert stage.play(lines, recorded).outcome.output == recorded.spans[0].result
    result = stage.play("try: do('fail(Declined(\"A1\", code=7))')\nexcept Declined as error: error.code", recorded)
    assert result.reason == "a tool's error was not captured whole: Declined.code"
    gone = """do('fail(urllib.error.HTTPError("u", 404, "gone", {}, None))')"""
    assert stage.play(f"try: {gone}\nexcept OSError as error: error.code", recorded).status == "skipped"
    assert stage.play(gone, recorded).cause == "a crash: HTTPError"


def test_an_object_matches_by_its_class_though_production_ran_as_a_script(stage):
    lines = "answer = refund(type('{}', (), {{'__module__': '{}'}})())"
    recorded = stage.record(lines.format("Cart", "__main__"))
    assert stage.play(lines.format("Cart", "support_v2"), recorded).outcome.output == "refund 1"
    assert stage.play(lines.format("Till", "__main__"), recorded).status == "diverged"


def test_an_agent_that_returns_nothing_answers_with_its_models_last_words_on_both_sides(stage):
    silent, spoken = stage.record(ASK + "ask()"), stage.record("answer = 'Hello'")
    assert stage.play(ASK + "ask()", silent, model_calls=1).outcome.output == outcome_of(silent).output == "Hi"
    assert stage.play(ASK + "ask()", spoken, model_calls=1).outcome.output is None


def test_productions_streamed_answer_is_joined_and_a_list_that_it_returned_is_not(stored):
    list(spangate.agent("streams")(lambda: (yield from ("Re", "funded")))())
    spangate.agent("lists")(lambda: ["Re", "funded"])()
    answers = [outcome_of(run).output for run in stored.traces()]
    assert answers == ["Refunded", ["Re", "funded"]]


def test_only_the_services_agent_is_replaced_and_not_what_called_it(stage):
    with spangate.context(parent=f"00-{uuid.uuid4().hex}-{'ab' * 8}-01"):  # A gateway that sends its spans elsewhere.
        recorded = stage.record("refund('front'), agent('answer = refund(1)')")
    front, before, worker, inside = recorded.spans
    moved = [one.model_copy(update={"service": "worker"}) for one in (worker, inside)]
    recorded = recorded.model_copy(update={"spans": [front, before, *moved]})
    assert stage.shadow.run(agents_part(recorded, front.service)).status == "completed"
    part = agents_part(recorded, "worker")
    assert (stage.shadow.run(part).outcome.output, outcome_of(part).output, len(part.spans)) == ("refund 2",) * 2 + (2,)
    holed = recorded.model_copy(update={"spans": [front, before, inside]})
    assert stage.shadow.run(agents_part(holed, front.service)).reason == "some of the run's spans have not arrived"


def test_a_retry_gets_what_productions_retry_got(stage):
    lines = """
        for tries in range(3):
            with contextlib.suppress(ZeroDivisionError):
                answer = [tries, do("1 / (len(place('ledger').read_text().splitlines()) - 1)")]
                break
    """
    assert stage.play(lines, stage.record(lines)).outcome.output == [1, 1.0]


def test_reads_are_replayed_when_they_match_and_run_when_they_do_not(stage):
    recorded = stage.record("search('hats'), read('object()')")
    (stage.folder / "index").write_text("new\n")
    lines = (
        "answer = [search(query)[0]['text'] for query in ('hats', 'hats', 'caps')] + [type(read('object()')).__name__]"
    )
    assert stage.play(lines, recorded).outcome.output == ["old\n", "new\n", "new\n", "object"]


def test_a_replayed_tool_stands_for_the_calls_and_the_spend_inside_it(stage):
    inner = "[refund('A1'), __import__('openai').OpenAI().chat.completions.create(model='gpt-5-mini', messages=[{'content': 'x'}]).id]"  # noqa: E501
    recorded = stage.record(f"do({inner!r})")
    result = stage.play(f"answer = do({inner!r})", recorded)
    call = next(span for span in recorded.spans if span.kind == "model")
    assert [use.name for use in result.outcome.tools] == ["do", "refund"]
    assert (result.outcome.calls, result.replayed_cost_usd, result.model_s) == ([], call.cost_usd, call.duration_s)
    assert call.cost_usd > 0
    assert stage.play("answer = refund('A1')", recorded).outcome.output == "refund 2"
    assert stage.play(f"do({inner!r}), refund('A1')", recorded).attempted.name == "refund"
    assert stage.play(f"refund('A1'), do({inner!r})", recorded).attempted.name == "do"


def test_a_run_is_skipped_only_for_what_it_needs_and_lacks(stage):
    lines = """
        do('object()'), do('"sec" + "ret"'), refund('B2', why='sec' + 'ret'), next(refund_each('A1', 'B2'))
        with spangate.tool('orders', arguments={}): pass
        answer = refund('A1') and 'sec' + 'ret'
    """
    recorded = stage.record(lines, settings={"redact": "secret"})
    causes = {
        "refund('A1'), next(refund_each('A1', 'B2'))": None,
        "do('object()')": "a tool's result was not captured whole",
        'do(\'"sec" + "ret"\')': "a tool's result was redacted",
        "refund('B2', why='other')": "a tool's input was redacted",
        "refund('C3', why='other')": "refund has no match in the recorded run",
        "list(refund_each('A1', 'B2'))": "a tool's result was not read to its end",
        "orders()": "a tool's result was not recorded",
    }
    assert {lines: stage.play(lines, recorded).cause for lines in causes} == causes
    partial = recorded.model_copy(update={"spans": recorded.spans[1:]})
    assert stage.shadow.run(partial).reason == "some of the run's spans have not arrived"


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"capture_content": False}, "the input was not captured"),
        ({"redact": "secret"}, "the input was redacted"),
        ({"redact": lambda text: text.replace("secret", "public")}, "the input was redacted"),
    ],
)
def test_an_input_that_is_not_the_real_one_is_not_run(stage, settings, reason):
    result = stage.shadow.run(stage.record("'secret'", settings=settings))
    assert (result.status, result.reason, result.outcome.trace_id) == ("skipped", reason, None)


def test_spans_are_a_shadows_and_the_users_and_production_is_as_it_was(stage):
    recorded = stage.record(ASK + "ask(), refund('A1')", user_id="ann", session_id="s1", variant="live")
    before = stage.api.usage(service=recorded.service).totals
    lines = f"""{ASK}
spangate.init('{stage.api.url}', service='{recorded.service}', redact='hid+en')
spangate.feedback('success', False, trace_id='{recorded.trace_id}'), spangate.feedback('success', False)
parent = '00-{recorded.trace_id}-{recorded.spans[0].span_id}-01'
with spangate.context(parent=parent, user_id='bob', variant='live'): refund('A1')
done = queue.Queue(); WORK.put(lambda: done.put(ask())); done.get()
answer = [search('hats'), 'hid' + 'den'][1]
"""
    result = stage.play(lines, recorded, model_calls=1, variant="candidate", marks={"spangate.shadow.id": "x"})
    assert spangate.flush(30)
    spans = stage.api.trace(result.outcome.trace_id).spans
    assert [span.kind for span in spans] == ["agent", "agent", "tool", "model", "retrieval"]
    assert [span.attributes.get("spangate.shadow.handling") for span in spans[2::2]] == ["replayed", "live"]
    assert {(one.user_id, one.session_id, one.variant, one.attributes["spangate.shadow.id"]) for one in spans} == {
        ("ann", "s1", "candidate", "x")
    }
    assert result.outcome.output == spans[0].result == "[REDACTED]"
    assert stage.api.trace(recorded.trace_id) == recorded
    assert stage.api.usage(service=recorded.service).totals == before
    shadowed = stage.api.trace(result.outcome.trace_id).totals
    assert (shadowed.spans, shadowed.cost_usd) == (5, Pricer().bill(result.outcome.calls).cost_usd)
    assert (result.model_s, result.finishes) == (pytest.approx(spans[3].duration_s, abs=1e-5), {"complete"})


def test_a_crash_is_the_candidates_failure_and_an_outage_is_not(stage):
    recorded = stage.record("pass")
    result = stage.play("\nx = 1\nsys.exit(3)", recorded)
    assert (result.status, result.reason) == ("failed", "SystemExit: 3 (play.py, line 2)")
    stage.server.answer = lambda body: 503
    result = stage.play(ASK + "ask()", recorded, model_calls=1)
    assert (result.status, result.outcome.provider_error) == ("missing", "InternalServerError")
    result = stage.play("os._exit(9)", recorded)
    assert (result.status, result.reason) == ("failed", "the candidate's process ended with exit code 9")
    assert Pricer().bill(result.outcome.calls).cost_usd is None


def test_runs_at_once_are_kept_apart(stage):
    runs = [stage.record(f"answer = refund('A{number}')") for number in range(2)] * 4
    with ThreadPoolExecutor(2) as pool:
        assert [one.outcome.output for one in pool.map(stage.shadow.run, runs)] == ["refund 1", "refund 2"] * 4


def test_a_candidate_that_never_ends_is_ended(stage):
    recorded = stage.record("pass")
    stubborn = "while True:\n  with contextlib.suppress(BaseException): refund('A1')"
    with AgentShadow("tests.support.shop:agent", env=["SHOP"], timeout_s=1, linger_s=0.05) as shadow:
        assert stage.play(stubborn, recorded, shadow=shadow).status == "diverged"
        late = stage.play("threading.Timer(60, refund, ['A1']).start(); answer = os.getpid()", recorded, shadow=shadow)
        assert late.status == "completed"
        with pytest.raises(ProcessLookupError):
            os.kill(late.outcome.output, 0)
        result = stage.play("time.sleep(60)", recorded, shadow=shadow)
    assert (result.status, result.outcome.status) == ("failed", "timeout")


def test_the_input_is_restored_and_the_candidates_defaults_and_late_files_are_its_own(stored, write):
    @spangate.agent
    def support(order, day, model="dear", tone="warm"):
        pass

    stored.init()
    support({"id": 1}, "2026-01-02", tone="cold")
    write(
        "candidate.py",
        """
        import datetime, pathlib, pydantic, spangate

        class Order(pydantic.BaseModel):
            id: int

        async def support(bought: Order, day: datetime.date, model="cheap", tone="warm"):
            import late
            pathlib.Path("prompt.md").read_text(), spangate.retrieval(lambda: pathlib.Path("stock.txt").read_text())()
            for piece in (repr(bought), day.strftime(" %d "), model, " ", tone):
                yield piece
        """,
    )
    for name in ("late.py", "prompt.md", "stock.txt"):
        write(name, "")
    with AgentShadow("candidate:support") as shadow:
        result = shadow.run(stored.traces()[0])
    assert result.outcome.output == "Order(id=1) 02 cheap cold"
    assert [Path(name).name for name in result.sources] == ["late.py", "prompt.md"]


def test_importing_the_candidate_is_guarded_too(stage, write, tmp_path):
    write("candidate.py", "import pathlib\npathlib.Path('started').write_text('x')\ndef agent(lines): pass")
    with AgentShadow("candidate:agent") as shadow:
        result = shadow.run(stage.record("pass"))
    assert result.reason == "at import, a file write (open started), at candidate.py:2"
    assert not (tmp_path / "started").exists()


def test_a_dotenv_file_gives_only_the_providers_keys_and_what_is_named(stage, write, caplog):
    write(".env", "ANTHROPIC_API_KEY=key\nSEARCH_URL=search\nSTRIPE_KEY=secret")
    source = """
        import dotenv, os
        dotenv.load_dotenv()
        def agent(lines):
            return [sorted(dotenv.dotenv_values()), os.environ["SEARCH_URL"], os.environ.get("STRIPE_KEY")]
    """
    write("candidate.py", source)
    with AgentShadow("candidate:agent", env=["SEARCH_URL"]) as shadow:
        output = shadow.run(stage.record("pass")).outcome.output
    assert output == [["ANTHROPIC_API_KEY", "SEARCH_URL"], "search", None]
    assert "does not get STRIPE_KEY from its .env" in caplog.text


def test_mistakes_are_named(stage, write):
    write("candidate.py", "import os\nos.environ['DATABASE_URL']")
    with pytest.raises(EvalError, match=r"cannot import candidate.*--env DATABASE_URL"), AgentShadow("candidate:agent"):
        pass
    recorded = stage.record("pass")
    assert stage.play("os.environ['DATABASE_URL']", recorded).fault.endswith("give --env DATABASE_URL")
    assert stage.play("os.environ['SET_NOWHERE']", recorded).fault is None
    with pytest.raises(ValueError, match=r"needs an instance.*shop:instance\.pay"):
        check_callable(shop.Till.pay, "shop:Till.pay")
    check_callable(shop.Till().pay, "shop:till.pay")
    with pytest.raises(EvalError, match="UNSET is not set"), AgentShadow("json:dumps", env=["UNSET"]):
        pass
    with pytest.raises(EvalError, match=r"^pass KEY by its name alone[^=]*$"):
        AgentShadow("a:b", env=["KEY=secret"])


def steps_of(messages):
    calls = [call["function"] for message in messages for call in message.get("tool_calls") or ()]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    return [(call["name"], json.loads(call["arguments"]), result) for call, result in zip(calls, results, strict=True)]


@needs_data
def test_tau_bench_completes_on_its_own_steps_and_diverges_at_the_first_of_anothers(stored, write):
    lines = (DATA / "agent-runs" / "tau-bench-airline-trajectories.jsonl").read_text().splitlines()
    tasks, steps = [json.loads(line)["task"] for line in lines], list(map(steps_of, tau_bench.conversations()))
    others = [next(n for n, task in enumerate(tasks) if task == tasks[own] and n != own) for own in range(len(steps))]
    write("steps.json", json.dumps({"own": steps, "other": [steps[other] for other in others]}))
    write(
        "candidate.py",
        """
        import json, spangate

        STEPS = json.load(open("steps.json"))

        def never(**arguments):
            raise SystemExit("a tool ran")

        def repeat(number, whose="own"):
            return [spangate.tool(name)(never)(**arguments) for name, arguments, _ in STEPS[whose][number]]
        """,
    )
    for number, made in enumerate(steps):
        with spangate.agent("airline", arguments={"number": number}):
            for name, arguments, result in made:
                with spangate.tool(name, arguments=arguments) as tool:
                    tool.set_result(result)
    runs = stored.traces()
    assert len(runs) == 60
    with AgentShadow("candidate:repeat") as shadow:
        results = [(shadow.run(run), shadow.run(with_arguments(run, whose="other"))) for run in runs]
    for number, (same, changed) in enumerate(results):
        assert (same.status, same.outcome.output) == ("completed", [result for *_, result in steps[number]])
        left, theirs = [step[:2] for step in steps[number]], [step[:2] for step in steps[others[number]]]
        first = next((n for n, step in enumerate(theirs) if step not in left or left.remove(step)), None)
        if first is None:
            assert changed.status == "completed"
        else:
            assert (changed.status, len(changed.outcome.tools)) == ("diverged", first + 1)
            assert (changed.attempted.name, changed.attempted.arguments["arguments"]) == theirs[first]
    assert Counter(changed.status for _, changed in results) == {"diverged": 50, "completed": 10}
