"""Runs one example's agent in each way that its framework offers. Each way is a session."""

import asyncio
import contextlib
import importlib
import inspect
import sys

import spangate

example = importlib.import_module(f"with_{sys.argv[1]}")
agent, QUESTION = example.agent, "Where is A-1001?"


async def drain(items):
    async for _ in items:
        pass


def pydantic_ai():
    from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests

    async def streamed():
        async with agent.run_stream(QUESTION) as run:
            await run.get_output()

    async def events():
        async with agent.run_stream_events(QUESTION) as stream:
            await drain(stream)

    async def stepped():
        async with agent.iter(QUESTION) as run:
            await drain(run)

    def with_tool(function, **options):
        from pydantic_ai import Tool

        return Agent(agent.model, name="outer", tools=[Tool(function, name="look_up")], **options)

    async def delegate(order: str):
        return (await agent.run(QUESTION)).output

    def wait(order: str):
        raise ApprovalRequired

    async def unnamed():
        variable = Agent(agent.model)
        async with variable.iter("Hello") as run:
            await drain(run)
        assert variable.name == "variable"

    return agent.run, {
        "streamed": streamed,
        "streamed sync": lambda: agent.run_stream_sync(QUESTION).get_output(),
        "events": events,
        "stepped": stepped,
        "delegated": lambda: with_tool(delegate).run(QUESTION),
        "paused": lambda: with_tool(wait, output_type=[str, DeferredToolRequests]).run(QUESTION),
        "marked": lambda: with_tool(marked_tool()).run(QUESTION),
        "unnamed": unnamed,
    }


def langgraph():
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition
    from langgraph.types import interrupt

    given = {"messages": [("user", QUESTION)]}

    def with_tool(function):
        graph = StateGraph(MessagesState).add_node(example.think)
        graph.add_node("tools", ToolNode([tool("look_up", description="Where an order is.")(function)]))
        graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
        return graph.compile(InMemorySaver(), name="outer").invoke(given, {"configurable": {"thread_id": "1"}})

    def delegate(order: str, runtime: ToolRuntime):
        return agent.invoke(given)["messages"][-1].content

    def wait(order: str):
        return interrupt("May I?")

    return lambda question: agent.ainvoke({"messages": [("user", question)]}), {
        "streamed": lambda: drain(agent.astream(given, stream_mode="messages")),
        "streamed sync": lambda: list(agent.stream(given, stream_mode="messages")),
        "events": lambda: drain(agent.astream_events(given)),
        "delegated": lambda: with_tool(delegate),
        "paused": lambda: with_tool(wait),
        "marked": lambda: with_tool(marked_tool()),
    }


def openai_agents():
    from agents import Runner, function_tool

    def with_tool(function):
        return Runner.run(agent.clone(name="outer", tools=[function_tool(function, name_override="look_up")]), QUESTION)

    async def streamed():
        await drain(Runner.run_streamed(agent, QUESTION).stream_events())

    async def delegate(order: str):
        return (await Runner.run(agent, QUESTION)).final_output

    return lambda question: Runner.run(agent, question), {
        "streamed": streamed,
        "delegated": lambda: with_tool(delegate),
        "marked": lambda: with_tool(marked_tool()),
    }


def marked_tool():
    @spangate.tool
    def look_up(order: str) -> str:
        return "It left today."

    return look_up


ask, ways = globals()[sys.argv[1]]()


async def together():
    await asyncio.gather(*(ask(QUESTION) for _ in range(3)))


async def failing():
    with contextlib.suppress(KeyError):
        await ask("Where is B-2?")


@spangate.agent
async def enclosed():
    await ask(QUESTION)


# A mark holds for its name from then on, so that way comes last.
ways = {"async": lambda: ask(QUESTION), "together": together, "failing": failing, "enclosed": enclosed, **ways}
asyncio.set_event_loop(loop := asyncio.new_event_loop())
for name, way in ways.items():
    with spangate.context(session_id=name):
        if inspect.isawaitable(result := way()):
            loop.run_until_complete(result)
    assert spangate.current_trace_id() is None
    print(name)
