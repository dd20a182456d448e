"""A LangGraph agent. The import of `spangate.auto` is all that traces it."""

import os
import sys

from langchain_core.messages import BaseMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import spangate.auto  # noqa: F401


@tool
def look_up(order: str) -> str:
    """Where an order is."""
    return {"A-1001": "It left today."}[order]


model = ChatOpenAI(model=os.environ["MODEL"]).bind_tools([look_up])


def think(state: MessagesState) -> dict[str, BaseMessage]:
    return {"messages": model.invoke([("system", "Answer questions about orders."), *state["messages"]])}


graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([look_up]))
graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
agent = graph.compile(name="support")

if __name__ == "__main__":
    print(agent.invoke({"messages": [("user", sys.argv[1])]})["messages"][-1].content)
