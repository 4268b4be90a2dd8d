"""The two baselines' agents. They pause and resume with the same values, so one Slack app serves both."""

from langchain_core.messages import SystemMessage, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from tests.benchmarks.bots.baselines.tools import PROMPT, RISKY


def plain(model, tools, saver):
    bound = model.bind_tools(tools)

    def think(state):
        return {"messages": [bound.invoke([SystemMessage(PROMPT), *state["messages"]])]}

    def route(state):
        calls = state["messages"][-1].tool_calls
        if not calls:
            return END
        return "review" if any(call["name"] in RISKY for call in calls) else "tools"

    def review(state):
        calls = state["messages"][-1].tool_calls
        decisions = interrupt({"action_requests": [call for call in calls if call["name"] in RISKY]})["decisions"]
        if all(decision["type"] == "approve" for decision in decisions):
            return Command(goto="tools")
        refusals = [ToolMessage("A person rejected this.", tool_call_id=call["id"]) for call in calls]
        return Command(goto="think", update={"messages": refusals})

    graph = StateGraph(MessagesState)
    graph.add_node(think).add_node(review).add_node("tools", ToolNode(tools))
    graph.add_edge(START, "think").add_conditional_edges("think", route).add_edge("tools", "think")
    return graph.compile(saver)


def agent(model, tools, saver):
    # Imported here, so that the plain bot's memory does not include it.
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    review = HumanInTheLoopMiddleware({name: {"allowed_decisions": ["approve", "reject"]} for name in RISKY})
    return create_agent(model, tools, system_prompt=PROMPT, middleware=[review], checkpointer=saver)


GRAPHS = {"plain": plain, "agent": agent}
