"""Replay and Branch: starting a new conversation from an earlier turn of another."""

import json

from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Place
from foureyes.conversations.services import Services
from foureyes.runtime.work import Rewind, Words
from foureyes_graphs import history
from foureyes_graphs.state import Incoming, Memory, Turn


def look_back(services: Services, source: Place, turn_id: str, user: str) -> tuple[Memory, Turn]:
    """The turn and what came before it, if this person may see them. Raises `NotAllowed`."""
    found = history.before(services.state_of(source.conversation), turn_id, services.settings.model.history_characters)
    if found is None:
        raise NotAllowed("That turn is no longer kept, so nothing was done. Say `history` again.")
    turn = found[1]
    if turn["user"] != user:
        if source.channel in services.settings.review.draft_channels:
            raise NotAllowed(
                "Answers here are reviewed as drafts, so only a turn's own asker can rewind it.", [turn["user"]]
            )
        for call in (call["function"] for message in turn["messages"] for call in message.get("tool_calls", ())):
            if tool := services.office.tools.get(call["name"]):
                services.office.access.require(
                    user, source.channel, tool, tool.database_of(json.loads(call["arguments"]))
                )
    return found


def replay(source: Place, turn: Turn) -> Words:
    call = None
    if turn["command"]:
        function = turn["messages"][1]["tool_calls"][0]["function"]
        call = {"name": function["name"], "arguments": json.loads(function["arguments"])}
    return Words(text=turn["text"], call=call, rewind=Rewind(source=source, turn=turn["id"]))


def seeded(services: Services, incoming: Incoming, rewind: Rewind) -> Incoming:
    memory, turn = look_back(services, rewind.source, rewind.turn, incoming["user"])
    incoming = {**incoming, "memory": memory, "rewound": True}
    if rewind.result is None:
        return incoming
    index, text = rewind.result
    # A turn that was held back is screened again as a whole.
    unscreened = f"{turn['text']}\n{turn['unscreened'] or ''}\n{text}" if turn["private"] else text
    return {**incoming, "call": None, "messages": history.with_result(turn, index, text), "unscreened": unscreened}
