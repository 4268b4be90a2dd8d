"""Replay and Branch: starting a new conversation from an earlier turn of another."""

import json
from typing import Any

from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Origin
from foureyes.conversations.service import Conversations
from foureyes.storage.checkpoints import CheckpointsUnavailable
from foureyes_graphs import history, masking, turns
from foureyes_graphs.state import Call, Incoming, Memory, Message, Turn

_ONLY_THEY = "Only they can rewind it, so nothing was done."


def look_back(conversations: Conversations, source: Origin, turn_id: str, user: str) -> tuple[Memory, Turn]:
    """The turn and what came before it, if this person may see them. Raises `NotAllowed`."""
    try:
        state = conversations.state_of(source)
    except CheckpointsUnavailable:
        raise NotAllowed("That conversation's history is out of reach, so nothing was done. Try again later.") from None
    found = history.before(state, turn_id, conversations.options.history_characters)
    if found is None:
        raise NotAllowed("That turn is no longer kept, so nothing was done. Say `history` again.")
    turn, approvals = found[1], conversations.approvals
    if turn["user"] != user:
        asker = [turn["user"]]
        if source.channel in conversations.draft_channels:
            raise NotAllowed("Answers here are reviewed as drafts, so only a turn's own asker can rewind it.", asker)
        if conversations.options.consent and turn["user"] not in state["memory"]["consented"]:
            raise NotAllowed(f"Its asker has not given consent to send this thread to the model. {_ONLY_THEY}", asker)
        if not turn["command"] and not turns.has_reached_model(turn):
            raise NotAllowed(
                f"That message was kept from the model, for want of consent or approval. {_ONLY_THEY}", asker
            )
        for call in (call["function"] for message in turn["messages"] for call in message.get("tool_calls", ())):
            if tool := approvals.tools.get(call["name"]):
                approvals.access.require(user, source.channel, tool, tool.database_of(json.loads(call["arguments"])))
    return found[0], conversations.masking.apply(*found)[1]


def command_of(turn: Turn) -> dict[str, Any] | None:
    """The tool's `name` and `arguments`, if the turn was a command."""
    if not turn["command"]:
        return None
    function = turn["messages"][1]["tool_calls"][0]["function"]
    return {"name": function["name"], "arguments": json.loads(function["arguments"])}


def seeded(
    conversations: Conversations,
    incoming: Incoming,
    source: Origin,
    turn_id: str,
    result: tuple[int, str | None] | None,
) -> Incoming:
    """`result` is the index of the tool message from which to go on, and its new text if it has one."""
    memory, turn = look_back(conversations, source, turn_id, incoming["user"])
    incoming = {**incoming, "memory": memory, "rewound": True}
    if result is None:
        return incoming
    index, changed = result
    text = changed or ""
    # A turn that was held back is screened again as a whole.
    unscreened = f"{turn['text']}\n{turn['unscreened'] or ''}\n{text}" if turn["private"] else text
    messages = history.with_result(turn, index, turn["messages"][index]["content"] if changed is None else changed)
    incoming = {**incoming, "call": None, "messages": messages, "sources": turn["sources"], "unscreened": unscreened}
    if changed is None and not masking.is_withheld(messages[index]):
        # Asked what comes next, the model might start over.
        incoming["calls"] = _calls_in(turn["messages"][len(messages)], incoming["user"])
    return incoming


def _calls_in(message: Message, author: str) -> list[Call]:
    made = ((each["id"], each["function"]) for each in message.get("tool_calls", ()))
    return [Call(id=id, name=call["name"], arguments=json.loads(call["arguments"]), author=author) for id, call in made]
