"""Whether a conversation has read anything private, which the model could then put in a web search."""

from collections.abc import Sequence

from foureyes_graphs import turns
from foureyes_graphs.state import Turn

# Any other tool counts, whatever became of its call: a preview, an error and a reason for rejection can quote rows.
_PUBLIC_TOOLS = ("search_web", "get_weather", "ask_human")


def has_read(history: Sequence[Turn]) -> bool:
    return any(
        turn.get("has_read")
        or turn.get("sources")
        or any(call["name"] not in _PUBLIC_TOOLS for _, call in turns.answered_calls(turn))
        for turn in history
    )
