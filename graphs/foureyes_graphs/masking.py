"""Keeping rows that were read earlier from the model, once the settings hide more of their database."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from foureyes_graphs import prompts, turns
from foureyes_graphs.state import Memory, Message, Turn

ALL_ROWS = "*"


@dataclass(frozen=True)
class Masking:
    """Nobody can tell which words of a result or an answer came from which column, so they are withheld whole."""

    hidden: Mapping[str, Sequence[str]]
    """For each database, the columns that the model may not see now, or `ALL_ROWS`."""
    database_of: Callable[[str, Mapping[str, Any]], str | None]

    def note_result(self, turn: Turn) -> None:
        """The first call that is still waiting is about to get a result."""
        call = turn["calls"][0]
        self.note_source(turn, self.database_of(call["name"], call["arguments"] or {}))

    def note_source(self, turn: Turn, database: str | None) -> None:
        if database and database in self.hidden and "sources" in turn and not self.is_outdated(turn["sources"]):
            turn["sources"][database] = list(self.hidden[database])

    def apply(self, memory: Memory, turn: Turn) -> tuple[Memory, Turn]:
        """Both as the model may see them now. The turn takes on its history's sources, which the model may quote."""
        *earlier, current = (self._masked(each) for each in self._with_sources([*memory["turns"], turn]))
        quotable = [*earlier[len(earlier) - memory["window"] :], current]
        sources = {name: list(self.hidden[name]) for each in quotable for name in each["sources"]}
        return {**memory, "turns": earlier}, {**current, "sources": sources}

    def is_outdated(self, sources: Mapping[str, Sequence[str]]) -> bool:
        return any(
            name not in self.hidden or (ALL_ROWS not in then and not set(self.hidden[name]) <= set(then))
            for name, then in sources.items()
        )

    def _masked(self, turn: Turn) -> Turn:
        if not self.is_outdated(turn["sources"]):
            return turn
        return {**turn, "sources": {}, "messages": [_withheld(each, turn) for each in turn["messages"]]}

    def _with_sources(self, history: Sequence[Turn]) -> Iterator[Turn]:
        """Format 1 did not record what was hidden, so its turns count as having seen everything."""
        reached: dict[str, list[str]] = {}
        for turn in history:
            if "sources" not in turn:
                for _, call in turns.answered_calls(turn):
                    database = self.database_of(call["name"], json.loads(call["arguments"]))
                    if database and database in self.hidden:
                        reached[database] = []
            yield {**turn, "sources": turn.get("sources", dict(reached))}


def is_withheld(result: Message) -> bool:
    """If so, the calls of its turn have lost their arguments too."""
    return bool(result["content"].startswith(prompts.RESULT_MASKED.partition("{")[0]))


def _withheld(message: Message, turn: Turn) -> Message:
    if message["role"] == "tool":
        ran = "; ".join(f"{each['tool']}: {each['outcome']}" for each in turn["ran"])
        return {**message, "content": prompts.RESULT_MASKED.format(ran=ran or "none ran")}
    if message["role"] == "user" or turn["command"]:
        return message
    if "tool_calls" not in message:
        return {**message, "content": prompts.ANSWER_MASKED}
    return {**message, "content": "", "tool_calls": [_without_values(call) for call in message["tool_calls"]]}


def _without_values(call: Message) -> Message:
    """Its database stays, because that decides who may rewind the turn."""
    kept = {name: value for name, value in json.loads(call["function"]["arguments"]).items() if name == "database"}
    return {**call, "function": {**call["function"], "arguments": turns.as_json(kept)}}
