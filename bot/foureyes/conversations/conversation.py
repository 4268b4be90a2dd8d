"""Driving one conversation's graph. It reads the checkpoint and the request first, so any step can be repeated."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, Interrupt

from foureyes.approvals import applying
from foureyes.approvals.request import OPEN, Place, Request
from foureyes.conversations.host import SlackHost, decision_of
from foureyes.conversations.services import Services
from foureyes.slack.posting import Poster
from foureyes.slack.progress import Progress
from foureyes.storage import checkpoints
from foureyes.storage.tables import requests
from foureyes_graphs import history, prompts
from foureyes_graphs.host import Context
from foureyes_graphs.state import Incoming, Message, Pause, State

_WAITING = ("pending", "held")
# Turns are bounded by model.max_steps. This only has to be out of their way.
_NODE_LIMIT = 10_000


class Conversation:
    def __init__(self, services: Services, place: Place, host: SlackHost) -> None:
        self.host = host
        self._services = services
        self._place = place
        self._config: RunnableConfig = {
            "configurable": {"thread_id": place.conversation},
            "recursion_limit": _NODE_LIMIT,
        }
        snapshot = services.graph.get_state(self._config)
        self.state: State = snapshot.values  # type: ignore[assignment]
        self._interrupt: Interrupt | None = next(iter(snapshot.interrupts), None)
        self._unfinished = bool(snapshot.next) and not snapshot.interrupts
        self.moved = False

    @property
    def pause(self) -> Pause | None:
        turn = self.state.get("turn")
        return turn["pause"] if turn else None

    def settle(self) -> Request | None:
        """Run as far as decisions allow. Returns the request that people still have to decide."""
        if self._unfinished:
            self._run(None)
        while self._interrupt:
            request = self._services.office.ledger.get(self._interrupt.value["request"])
            if request.status in _WAITING or not request.is_open:
                request = self.host.drawer.draw(request.id)
            if request.status in _WAITING:
                return request
            self._run(Command(resume={self._interrupt.id: decision_of(request)}))
        return None

    def start(self, incoming: Incoming) -> None:
        """Only once `settle` has returned None, because new input would drop a pending interrupt."""
        self._run({"incoming": incoming})
        self.settle()

    def ask_aside(self, incoming: Incoming) -> None:
        card = self._card(self._interrupt.value["request"]) if self._interrupt else ""
        memory = history.while_waiting(self.state, card, self.host.options.history_characters)
        # Step mode promises a pause before every call, and an aside cannot pause.
        self.host.with_tools = not memory["stepping"]
        self.host.options = replace(self.host.options, aside=True)
        aside: State = {"incoming": {**incoming, "memory": memory}}
        self._services.aside_graph.invoke(aside, {"recursion_limit": _NODE_LIMIT}, context=Context(self.host))

    def about_card(self, request_id: int, question: str) -> list[Message]:
        return [{"role": "user", "content": prompts.UNDER_CARD.format(card=self._card(request_id), question=question)}]

    def _card(self, request_id: int) -> str:
        request, preview = self._services.office.ledger.with_preview(request_id)
        if request.purpose != "call":
            return ""
        rows = "unknown" if preview.rows is None else preview.rows
        return f"{request.summary}\nRows: {rows}\nCall: {request.tool} {request.arguments}"

    def abandon(self, event: str) -> None:
        """After a fault, close what was under way, so that the thread stays usable. An open card stays open."""
        office = self._services.office
        for request in office.ledger.find(
            requests.c.conversation == self._place.conversation, requests.c.status.in_(OPEN)
        ):
            if self._interrupt and request.status in _WAITING and request.copies:
                return
            applying.abandon(office, request.id)
        if self._interrupt or self._unfinished:
            self._run({"incoming": {"kind": "abandon", "event": event, "user": ""}})

    def _run(self, command: Any) -> None:
        self.moved = True
        result: Any = self._services.graph.invoke(command, self._config, context=Context(self.host), durability="sync")
        self._interrupt, self._unfinished = next(iter(result.pop("__interrupt__", ())), None), False
        self.state = result


@contextmanager
def entered(services: Services, place: Place, poster: Poster, job: str) -> Iterator[Conversation]:
    with Progress(poster, place, job, services.allowance) as progress:
        conversation = Conversation(services, place, SlackHost(services, place, poster, progress))
        yield conversation
    # After a turn rather than at each pause, which keeps it out of the way of a click.
    if (conversation.moved or poster.repeat) and not conversation.pause:
        checkpoints.prune(services.office.ledger.store, place.conversation)
