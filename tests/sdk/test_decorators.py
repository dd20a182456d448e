import asyncio
import dataclasses
import datetime
import decimal
import enum
import functools
import inspect
import threading
import types
from collections.abc import Iterable, Mapping

import anthropic
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spangate
from spangate._tracing.snapshot import snapshot
from spangate.jsontext import loads
from tests.support.providers import CLAUDE, claude, message, message_stream


def tree(spans):
    names = {span.span_id: span.name.split()[-1] for span in spans}
    return {names[span.span_id]: names.get(span.parent_span_id) for span in spans}


@spangate.tool
def inner():
    return "done"


def test_an_agent_has_its_arguments_by_name_and_its_result(ingested):
    @spangate.agent
    def answer(question, *, style="short"):
        """Answers."""
        return {"answer": 42}

    assert answer("Why?") == {"answer": 42}
    assert (answer.__name__, answer.__doc__) == ("answer", "Answers.")
    span = ingested.span()
    assert (span.kind, span.name, span.finish) == ("agent", "invoke_agent answer", "complete")
    assert (span.arguments, span.result) == ({"question": "Why?", "style": "short"}, {"answer": 42})
    assert answer(**span.arguments) == span.result


def test_a_tool_has_its_result_size_and_error(ingested):
    @spangate.tool(read_only=True)
    def divide(a, b):
        return a / b

    divide(1, 4)
    with pytest.raises(ZeroDivisionError):
        divide(1, b=0)
    with pytest.raises(TypeError, match="missing 1 required"):
        divide(1)
    good, bad, wrong = ingested.spans()
    assert (good.result, good.result_bytes, good.attributes["spangate.tool.read_only"]) == (0.25, 4, True)
    assert (bad.finish, bad.error_type, bad.error_message) == ("error", "ZeroDivisionError", "division by zero")
    assert (bad.arguments, bad.result_bytes, wrong.error_type) == ({"a": 1, "b": 0}, None, "TypeError")


@dataclasses.dataclass
class Hit:
    doc_id: str
    score: float


class Plain:
    def __init__(self, id, score):
        self.id, self.score = id, score


class Document(pydantic.BaseModel):
    page_content: str
    metadata: dict


@pytest.mark.parametrize(
    "result",
    [
        [{"id": "a", "score": 0.9}, {"id": "b", "score": 0.5}],
        [("a", 0.9), ("b", 0.5)],
        [Hit("a", 0.9), Hit("b", 0.5)],
        [(Document(page_content="x", metadata={"id": name}), score) for name, score in (("a", 0.9), ("b", 0.5))],
        {"matches": [{"id": "a", "score": 0.9}, {"id": "b", "score": 0.5}]},
        {"hits": {"hits": [{"_id": "a", "_score": 0.9}, {"_id": "b", "_score": 0.5}]}},
        {"ids": [["a", "b"]], "distances": [[0.9, 0.5]]},
        {"a": 0.9, "b": 0.5},
        (["a", "b"], [0.9, 0.5]),
        [types.SimpleNamespace(id="a", score=0.9), Plain("b", 0.5)],
    ],
)
def test_a_retrieval_has_its_query_ids_scores_and_index(ingested, result):
    @spangate.retrieval(index_version="v7")
    def search(collection, query):
        return result

    assert search("docs", "refunds") is result
    span = ingested.span()
    assert (span.kind, span.query, span.stamps.index) == ("retrieval", "refunds", "v7")
    assert span.documents == [{"id": "a", "score": 0.9}, {"id": "b", "score": 0.5}]


def test_context_managers(ingested):
    async def main():
        async with spangate.agent("run", arguments={"question": "Why?"}) as run:
            with spangate.retrieval("docs", query="why", index_version=lambda: "v2") as search:
                search.set_result(["a", "b"])
            with pytest.raises(KeyError), spangate.tool(name="lookup"):
                raise KeyError("x")
            run.set_result("Because.")
            assert spangate.current_trace_id() == run.trace_id
        assert spangate.current_trace_id() is None

    asyncio.run(main())
    run, search, tool = spans = ingested.spans()
    assert tree(spans) == {"run": None, "docs": "run", "lookup": "run"}
    assert (run.arguments, run.result, tool.finish) == ({"question": "Why?"}, "Because.", "error")
    assert (search.query, search.stamps.index, [found["id"] for found in search.documents]) == ("why", "v2", ["a", "b"])


def test_one_context_manager_may_be_open_in_several_threads(stored):
    shared, all_inside = spangate.agent("shared"), threading.Barrier(4)

    def work():
        with shared:
            all_inside.wait()
            inner()
        assert spangate.current_trace_id() is None

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [tree(trace.spans) for trace in stored.traces()] == [{"shared": None, "inner": "shared"}] * 4


def test_a_generator_is_the_parent_of_its_own_work_and_not_of_its_consumers(ingested):
    @spangate.agent
    def produce():
        received = yield inner()
        try:
            yield received
        except KeyError:
            yield "caught"
        return "end"

    assert inspect.isgeneratorfunction(produce)
    generator = produce()
    assert next(generator) == "done"
    with spangate.tool("consumer"):
        pass
    assert (generator.send("sent"), generator.throw(KeyError())) == ("sent", "caught")
    with pytest.raises(StopIteration, match="end"):
        next(generator)
    spans = ingested.spans()
    assert tree(spans) == {"produce": None, "inner": "produce", "consumer": None}
    assert (spans[0].result, spans[0].finish) == (["done", "sent", "caught"], "complete")


def test_a_closed_generator_is_cleaned_up_and_abandoned(ingested):
    @spangate.tool
    def produce():
        try:
            yield from range(9)
        finally:
            inner()

    generator = produce()
    next(generator)
    generator.close()
    spans = ingested.spans()
    assert tree(spans) == {"produce": None, "inner": "produce"}
    assert (spans[0].finish, spans[0].result) == ("abandoned", [0])


def test_coroutines_and_async_generators(ingested):
    @spangate.tool
    async def words():
        yield (yield inner())

    @spangate.agent
    async def run():
        generator = words()
        return [await anext(generator), await generator.asend("sent"), await anext(generator, "end")]

    assert inspect.iscoroutinefunction(run)
    assert inspect.isasyncgenfunction(words)
    assert asyncio.run(run()) == ["done", "sent", "end"]
    assert tree(ingested.spans()) == {"run": None, "words": "run", "inner": "words"}


@pytest.mark.parametrize("form", ["decorator", "block"])
@pytest.mark.parametrize("closer", ["another task", "the loop's shutdown"])
def test_an_async_generator_closed_from_elsewhere(ingested, caplog, form, closer):
    async def body():
        try:
            yield 1
            yield 2
        finally:
            await asyncio.sleep(0)

    async def block():
        with spangate.context(user_id="u"), spangate.agent("body"):
            yield 1
            yield 2

    generator = spangate.agent(body)() if form == "decorator" else block()

    async def main():
        await anext(generator)
        if closer == "another task":
            await asyncio.create_task(generator.aclose())
            assert spangate.current_trace_id() is None

    asyncio.run(main())
    assert ingested.span().finish == "abandoned"
    assert caplog.text == ""


def test_methods_partials_callables_and_hidden_coroutines(ingested):
    def passthrough(function):
        return functools.wraps(function)(lambda *args: function(*args))

    class Tools:
        @spangate.tool
        def method(self, x):
            return x

        @spangate.tool
        @classmethod
        def factory(cls, x):
            return x

        async def __call__(self, x):
            return x

        @spangate.tool
        @passthrough
        async def hidden(self, x):
            return x

    assert Tools().method(1) == Tools.factory(1) == spangate.tool(functools.partial(lambda x, y: x, y=2))(1) == 1
    assert asyncio.run(spangate.tool(Tools())(1)) == asyncio.run(Tools().hidden(1)) == 1
    assert [(span.arguments["x"], "self" in span.arguments, span.result) for span in ingested.spans()] == [
        (1, False, 1)
    ] * 5


def test_labels_reach_every_span_and_nest(ingested):
    with spangate.context(session_id="s", user_id=7, tags=["a"]), spangate.agent("run"):
        with spangate.context(variant="b", tags="beta"):
            stream = claude(message_stream()).messages.create(**CLAUDE, stream=True)
        list(stream)
    run, call = ingested.spans()
    assert (run.session_id, run.user_id, run.variant, run.tags) == ("s", "7", None, ["a"])
    assert (call.session_id, call.user_id, call.variant, call.tags, call.agent) == ("s", "7", "b", ["a", "beta"], "run")


def test_a_call_outside_any_agent_is_a_run_of_its_own(stored):
    with spangate.context(session_id=stored.service):
        for _ in range(2):
            claude(message()).messages.create(**CLAUDE)
    assert len(stored.traces()) == stored.api.session(stored.service).run_count == 2


def test_arguments_are_recorded_as_they_were_at_the_call(ingested):
    class Colour(enum.Enum):
        RED = "red"

    @spangate.tool
    def change(items, values):
        items.append("later")

    values = [Hit("a", 1), Colour.RED, datetime.date(2027, 1, 4), decimal.Decimal("1.10"), {1}, b"\xff", {2: (3,)}]
    change(["first"], values)
    plain = [{"doc_id": "a", "score": 1}, "red", "2027-01-04", "1.10", [1], {"base64": "/w=="}, {"2": [3]}]
    span = ingested.span()
    assert (span.arguments, span.content_state) == ({"items": ["first"], "values": plain}, "whole")


def test_what_cannot_be_serialised_is_marked_and_the_rest_survives(ingested):
    class Hostile:
        def __repr__(self):
            raise AssertionError

        def __getattr__(self, name):
            raise RuntimeError

    cycle = []
    cycle.append(cycle)
    generator = (number for number in range(3))
    spangate.tool(lambda **arguments: 10**30)(a=Hostile(), b=cycle, c=generator, d="\ud800\0", e=threading.Lock())
    assert list(generator) == [0, 1, 2]
    span = ingested.span()
    arguments = span.arguments["arguments"]
    assert (span.content_state, span.result, arguments["d"]) == ("cut", str(10**30), "\ufffd\0")
    assert arguments["c"] == {"$spangate": "opaque", "type": "builtins.generator"}


ANYTHING = st.recursive(
    st.one_of(st.none(), st.integers(), st.floats(), st.text(st.characters()), st.binary(), st.complex_numbers()),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(st.characters()) | st.tuples(), inner),
)


@given(ANYTHING)
def test_any_value_snapshots_to_json(value):
    assert len(loads(snapshot([value, "kept"]))) == 2


def test_with_tracing_off_the_decorators_only_call_through():
    @spangate.agent
    def produce():
        with spangate.tool("block") as step:
            step.set_result(1)
        yield inner()

    assert list(produce()) == ["done"]
    assert spangate.flush()
    assert spangate.stats().sent == 0


def test_a_snapshot_neither_crashes_nor_reads_nor_uses_up_what_it_is_given(ingested):
    @dataclasses.dataclass(slots=True)
    class Half:
        _id: int
        later: int = dataclasses.field(init=False)

    @dataclasses.dataclass
    class Peer:
        peers: list

    class Numbers(pydantic.BaseModel):
        values: Iterable[int]
        key: pydantic.SecretStr

    class Remote(Mapping):
        __getitem__ = __iter__ = __len__ = lambda *arguments: pytest.fail("it was read")

    peers = [Peer([]) for _ in range(30)]
    for peer in peers:
        peer.peers += peers
    total = spangate.tool(lambda half, numbers, *others: sum(numbers.values))
    assert total(Half(1), Numbers(values=iter([1, 2, 3]), key="hidden"), Remote(), peers) == 6
    arguments = ingested.span().arguments
    assert (arguments["half"], arguments["numbers"]["key"]) == ({"_id": 1, "later": None}, "**********")


def test_a_decorated_object_is_still_that_object(ingested):
    @spangate.tool
    @anthropic.beta_tool
    def weather(city: str) -> str:
        """Gives the weather."""
        return f"Rain in {city}"

    cached = spangate.tool("cached")(functools.lru_cache(lambda x: x))
    assert (cached(1), cached.cache_info().misses) == (1, 1)
    call = {"type": "tool_use", "id": "t1", "name": "weather", "input": {"city": "Oslo"}}
    client = claude(message(content=[call], stop_reason="tool_use"), message())
    client.beta.messages.tool_runner(**CLAUDE, tools=[weather]).until_done()
    assert [(span.name, span.result) for span in ingested.spans() if span.kind == "tool"] == [
        ("execute_tool cached", 1),
        ("execute_tool weather", "Rain in Oslo"),
    ]
    with pytest.raises(TypeError, match="not on the class"):
        spangate.agent(Plain)


def test_a_generator_belongs_to_the_run_that_made_it_wherever_it_is_read(ingested):
    class Service:
        @spangate.tool
        def words(self):
            yield inner()

    with spangate.context(user_id="u"), spangate.agent("run"):
        generator = Service().words()
    assert list(generator) == ["done"]
    spans = ingested.spans()
    assert (tree(spans), {span.user_id for span in spans}) == ({"run": None, "words": "run", "inner": "words"}, {"u"})


def test_an_agent_that_returns_a_generator_that_nobody_reads_still_ends(ingested):
    spangate.agent("run")(lambda: (letter for letter in inner()))()
    assert tree(ingested.spans()) == {"run": None, "inner": "run"}
