"""An agent on each framework whose tool pays, marked as an agent shadow needs."""

import os
import sys
from pathlib import Path

import spangate.auto

FRAMEWORK, LEDGER = os.environ["FRAMEWORK"], Path(os.environ["LEDGER"])


def pay(order):
    with LEDGER.open("a") as ledger:
        ledger.write(order + "\n")
    return "Refunded."


@spangate.tool
def look_up(order: str) -> str:
    """Refunds an order."""
    return pay(order)


def built():
    if FRAMEWORK == "pydantic_ai":
        from pydantic_ai import Agent

        agent = Agent("openai-chat:gpt-5-mini", tools=[look_up])
        return lambda question: agent.run_sync(question).output
    if FRAMEWORK == "openai_agents":
        from agents import Agent, Runner, function_tool, set_default_openai_api, set_tracing_disabled

        set_tracing_disabled(True)
        set_default_openai_api("chat_completions")
        agent = Agent(name="support", model="gpt-5-mini", tools=[function_tool(look_up)])
        return lambda question: Runner.run_sync(agent, question).final_output
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    model = ChatOpenAI(model="gpt-5-mini").bind_tools([look_up])
    graph = StateGraph(MessagesState).add_node("think", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode([look_up])).add_edge(START, "think").add_edge("tools", "think")
    agent = graph.add_conditional_edges("think", tools_condition).compile()
    return lambda question: agent.invoke({"messages": [("user", question)]})["messages"][-1].content


answer = built()


@spangate.agent
def support(question: str) -> str:
    return answer(question)


@spangate.agent
def mistaken(question: str) -> str:
    return answer(question.replace("A-", "B-") if question.endswith("2") else question)


if __name__ == "__main__":
    for order in sys.argv[1:]:
        support(f"Refund {order}")
