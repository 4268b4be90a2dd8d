"""The agent's graph. Its edges are the destinations that each node's return type names."""

from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from foureyes_graphs import nodes
from foureyes_graphs.host import Context
from foureyes_graphs.state import State

Graph = CompiledStateGraph[State, Context, State, State]


def build(checkpointer: BaseCheckpointSaver[Any] | None = None) -> Graph:
    graph = StateGraph(State, context_schema=Context)
    for node in (nodes.begin, nodes.model, nodes.call, nodes.preview, nodes.review, nodes.apply, nodes.answer):
        graph.add_node(node.__name__, node)
    graph.add_edge(START, "begin")
    graph.add_edge("answer", END)
    return graph.compile(checkpointer)


def mermaid() -> str:
    return build().get_graph().draw_mermaid(with_styles=False)
