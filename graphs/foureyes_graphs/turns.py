"""Building a turn's messages. Every call id gets its tool message here, or the model's API refuses the history."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from foureyes_graphs import prompts
from foureyes_graphs.model.replies import storable
from foureyes_graphs.state import Call, Incoming, Message, Purpose, Turn
from foureyes_tools import ToolError

_RESULT_CHARACTERS = 8000
_SQL_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\w+|[^\s`]""")


def start(incoming: Incoming) -> Turn:
    text, command = incoming.get("text", ""), incoming.get("call")
    turn = Turn(
        id=incoming["event"],
        user=incoming["user"],
        text=text,
        command=bool(command),
        rewound=incoming.get("rewound", False),
        private=True,
        unscreened=incoming.get("unscreened", text),
        messages=list(incoming.get("messages") or [{"role": "user", "content": text}]),
        calls=[],
        pause=None,
        ran=[],
        declined=[],
        author=incoming["user"],
        steps=0,
        serial=0,
        failed=False,
        sources=dict(incoming.get("sources", {})),
        # Messages that it is given come from a card, a draft or another conversation.
        has_read=bool(incoming.get("messages") or incoming.get("cards")),
        cards=incoming.get("cards", []),
    )
    if command:
        call_id = "call_" + "".join(filter(str.isalnum, turn["id"]))[:32]
        propose(turn, "", [Call(id=call_id, name=command["name"], arguments=command["arguments"], author=turn["user"])])
    elif calls := incoming.get("calls"):
        propose(turn, "", calls)
    return turn


def propose(turn: Turn, text: str, calls: Sequence[Call]) -> None:
    message: Message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": as_json(call["arguments"] or {})},
            }
            for call in calls
        ]
    turn["messages"].append(message)
    turn["calls"] = list(calls)


def give_result(turn: Turn, text: str) -> None:
    """Answer the first call that is still waiting."""
    call = turn["calls"].pop(0)
    content = f"{call['remark']}\n{text}" if "remark" in call else text
    turn["messages"].append({"role": "tool", "tool_call_id": call["id"], "content": content})


def drop_calls(turn: Turn, why: str) -> None:
    while turn["calls"]:
        give_result(turn, why)
    turn["pause"] = None


def answered_calls(turn: Turn) -> list[tuple[int, Message]]:
    """Each tool message's index, and the `name` and `arguments` of its call."""
    messages = turn["messages"]
    calls = {call["id"]: call["function"] for message in messages for call in message.get("tool_calls", ())}
    return [(index, calls[each["tool_call_id"]]) for index, each in enumerate(messages) if each["role"] == "tool"]


def has_reached_model(turn: Turn) -> bool:
    """A turn is private again after an answer, but the model has seen all that came before its own question."""
    return not turn["private"] or any(each["outcome"] == "answered" for each in turn["ran"])


def without_new_answers(turn: Turn) -> list[Message]:
    """The messages, less what the person has answered since the model last spoke."""
    messages = list(turn["messages"])
    spoke = max((index for index, each in enumerate(messages) if each["role"] == "assistant"), default=0)
    for index, call in answered_calls(turn):
        if index > spoke and call["name"] == prompts.ask_human.name:
            messages[index] = {**messages[index], "content": prompts.ANSWER_WITHHELD}
    return messages


def add_words(turn: Turn, text: str) -> None:
    """More from the person, within the same turn."""
    if len(turn["messages"]) == 1:
        turn["text"] = turn["messages"][0]["content"] = f"{turn['text']}\n{text}"
    else:
        turn["messages"].append({"role": "user", "content": text})


def record(turn: Turn, outcome: str, request: int | None = None) -> None:
    turn["ran"].append({"tool": turn["calls"][0]["name"], "outcome": outcome, "request": request})


def pause(turn: Turn, purpose: Purpose, tool: str, arguments: Mapping[str, Any]) -> None:
    if storable(dict(arguments)) != arguments:
        raise ToolError(f"A whole number for {tool} is too large to keep while people decide, so nothing ran.")
    turn["serial"] += 1
    author = turn["calls"][0]["author"] if purpose == "call" else turn["user"]
    turn["pause"] = {
        "purpose": purpose,
        "tool": tool,
        "arguments": dict(arguments),
        "author": author,
    }


def next_key(turn: Turn) -> str:
    turn["serial"] += 1
    return current_key(turn)


def current_key(turn: Turn) -> str:
    return f"{turn['id']}/{turn['serial']}"


def bounded(result: str) -> str:
    if len(result) <= _RESULT_CHARACTERS:
        return result
    return f"{result[:_RESULT_CHARACTERS]}\n[Cut after {_RESULT_CHARACTERS} of {len(result)} characters.]"


def signature(tool: str, arguments: Mapping[str, Any]) -> str:
    """Equal for two calls that do the same, however the model spells its SQL or words the reason for it."""
    essence = dict(sorted(arguments.items()))
    if isinstance(sql := essence.get("sql"), str):
        tokens = _SQL_TOKEN.findall(sql.strip().rstrip(";"))
        essence["sql"] = [each if each[0] in "'\"" else each.lower() for each in tokens]
        essence.pop("reason", None)
    return as_json([tool, essence])


def held_phrase(text: str, phrases: Sequence[str]) -> str | None:
    folded = fold(text)
    return next((phrase for phrase in phrases if fold(phrase) in folded), None)


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def fold(text: str) -> str:
    """Capitals, full-width letters, line breaks and invisible characters do not get a phrase past the check."""
    visible = (char for char in unicodedata.normalize("NFKC", text) if unicodedata.category(char) != "Cf")
    return " ".join("".join(visible).casefold().split())
