"""Driving one conversation's graph. It reads the store first, so any step can be repeated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, Interrupt

from foureyes.approvals import decisions, runner
from foureyes.approvals.decisions import Click
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Origin, Request
from foureyes.conversations import cards, outcomes
from foureyes.conversations.chat import Chat
from foureyes.conversations.host import GraphHost
from foureyes.conversations.prompts import Prompt
from foureyes.conversations.service import Conversations
from foureyes.storage.checkpoints import Bookmark
from foureyes_graphs import history, turns
from foureyes_graphs.host import Context
from foureyes_graphs.state import Incoming, Pause, Resolution, State, Turn
from foureyes_tools import Result

# Turns are bounded by model.max_steps. This only has to be out of their way.
_NODE_LIMIT = 10_000
FORGOTTEN = (
    "I have forgotten this conversation, because its saved history is gone. Its requests are not affected: "
    "their cards can still be approved and undone. Step mode is off. If you were waiting for an answer, ask again."
)


@dataclass
class _Position:
    state: State
    interrupt: Interrupt | None
    unfinished: bool


class Conversation:
    def __init__(self, conversations: Conversations, origin: Origin, chat: Chat) -> None:
        self._conversations = conversations
        self._approvals = conversations.approvals
        self._origin = origin
        self._chat = chat
        self._host = GraphHost(conversations, origin, chat)
        self._bookmark = Bookmark(conversations.checkpoints, origin.id)
        # One node runs at a time, and LangGraph would start several threads for each run.
        self._config: RunnableConfig = {**self._bookmark.config, "recursion_limit": _NODE_LIMIT, "max_concurrency": 1}

    @cached_property
    def _position(self) -> _Position:
        """Read when first needed, because a request runs whether or not its checkpoint can be read."""
        if lost := self._bookmark.lost:
            self._start_afresh(lost)
        if self._bookmark.is_empty:
            return _Position({}, None, unfinished=False)
        snapshot = self._conversations.graph.get_state(self._config)
        state: State = snapshot.values  # type: ignore[assignment]
        return _Position(state, next(iter(snapshot.interrupts), None), bool(snapshot.next) and not snapshot.interrupts)

    @property
    def state(self) -> State:
        return self._position.state

    @property
    def pause(self) -> Pause | None:
        turn = self.state.get("turn")
        return turn["pause"] if turn else None

    def resume(self, subject: Request | Prompt) -> Request | Prompt:
        """Let the runner take a request on, and then the graph, if it was waiting for that."""
        subject = self._advance(subject)
        if isinstance(subject, Request) and not (
            subject.is_open or self._awaited == subject.id or self._knows(subject)
        ):
            self._tell_without_graph(subject)
        elif (
            isinstance(subject, Prompt) and (subject.purpose, subject.state) == ("draft", "accepted") and not self.state
        ):
            # Its card says that it was sent.
            self._chat.answer(f"draft/{subject.id}", subject.arguments["answer"], subject.effects, only_for=None)
        self.settle(subject)
        return subject

    def settle(self, advanced: Request | Prompt | None = None) -> Request | Prompt | None:
        """Run as far as decisions allow. Returns what people still have to decide."""
        if self._position.unfinished:
            self._run(None)
        while interrupt := self._position.interrupt:
            number = interrupt.value["request"]
            if advanced and advanced.id == number:
                subject = advanced
            else:
                proposed = self._host.proposed.pop(number, None)
                subject = self._advance(proposed or self._conversations.numbered(number))
            if subject.is_open and not (isinstance(subject, Request) and subject.progress.in_background):
                return subject
            self._run(Command(resume={interrupt.id: self._resolution(subject)}))
        return None

    def start(self, incoming: Incoming) -> None:
        """Only once `settle` has returned None, because new input would drop a pending interrupt."""
        if forgotten := self._request_of_lost_turn(incoming["event"]):
            # Asked a second time, the model could make the same change under another key.
            if not forgotten.is_open:
                self.resume(forgotten)
            return
        self._run({"incoming": incoming})
        self.settle()

    def reply(self, waiting: Request | Prompt, text: str, event: str) -> None:
        """Its requester's words answer a question, ask for another draft, or correct a held message."""
        click = Click(waiting.requester, waiting.id)
        if isinstance(waiting, Request):
            if not (self._chat.repeat and waiting.revision.arguments["message"].endswith(f"\n{text}")):
                decisions.correct(self._approvals, click, text)
        elif waiting.purpose == "question":
            self._conversations.prompts.answer(click, text, event)
        elif phrase := turns.held_phrase(text, self._host.options.held_phrases):
            # An approver's card would show in the thread what may have been said in private.
            raise NotAllowed(f"“{phrase}” is a held phrase, so the draft stays as it is. Put it another way.")
        else:
            self._conversations.prompts.send_back(click, text, event)
        self.settle()

    def ask_aside(self, incoming: Incoming) -> Turn | None:
        """Returns what to remember of it."""
        host, awaited = self._host, self._awaited
        memory = history.while_waiting(
            self.state, self._card(awaited) if awaited else "", host.options.history_characters
        )
        # Step mode promises a pause before every call, and an aside cannot pause.
        host.with_tools = not memory["stepping"]
        host.options = replace(host.options, aside=True)
        aside: State = {"incoming": {**incoming, "memory": memory}}
        ended = self._conversations.aside_graph.invoke(aside, {"recursion_limit": _NODE_LIMIT}, context=Context(host))
        return history.as_aside(ended["turn"], memory)

    def remember(self, aside: Turn) -> None:
        if self._position.unfinished:
            self.settle()
        if interrupt := self._position.interrupt:
            self._run(Command(resume={interrupt.id: {"aside": aside}}))
        else:
            self._run({"incoming": Incoming(kind="aside", event=aside["id"], user=aside["user"], aside=aside)})

    def cards_above(self, root: Request | None) -> list[int]:
        """The one that starts this thread, and the thread's own latest."""
        with self._approvals.requests.read() as queries:
            return [each.id for each in (root, queries.last_of_calls(self._origin)) if each]

    def after_draft(self, incoming: Incoming) -> Incoming:
        """A new direct message stands right under the person's open draft, and may or may not be about it."""
        conversations = self._conversations
        drafts = [each for each in conversations.prompts.open_by(incoming["user"]) if each.purpose == "draft"]
        state = conversations.state_of(drafts[0].origin) if drafts else {}
        if not (drafted := state.get("turn")):
            return incoming
        asked = {"role": "user", "content": drafted["text"]}
        draft = {"role": "assistant", "content": drafts[0].text}
        _, turn = conversations.masking.apply(state["memory"], {**drafted, "messages": [asked, draft]})
        messages = [*turn["messages"], {"role": "user", "content": incoming["text"]}]
        return {**incoming, "messages": messages, "sources": turn["sources"]}

    def abandon(self, event: str) -> None:
        """After a fault, close what was under way, so that the thread stays usable. An open card stays open."""
        with self._approvals.requests.read() as queries:
            requests = queries.open_from(self._origin)
        subjects: list[Request | Prompt] = [*requests, *self._conversations.prompts.open_from(self._origin)]
        left_open = set()
        for subject in subjects:
            under_way = isinstance(subject, Request) and subject.has_work
            if _has_a_job_waiting(subject) or (not under_way and self._chat.has_shown(subject.id)):
                left_open.add(subject.id)
            elif isinstance(subject, Request):
                runner.abandon(self._approvals, subject.id)
            else:
                self._conversations.prompts.abandon(subject.id)
        if self._position.unfinished or self._awaited not in (None, *left_open):
            self._run({"incoming": {"kind": "abandon", "event": event, "user": ""}})

    @property
    def _awaited(self) -> int | None:
        interrupt = self._position.interrupt
        return interrupt.value["request"] if interrupt else None

    def _start_afresh(self, lost: str) -> None:
        """A prompt is of no use without the turn that waited for it. A request runs by itself."""
        self._chat.problem(f"forgotten/{lost}", FORGOTTEN, (), minor=False, only_for=None)
        for prompt in self._conversations.prompts.open_from(self._origin):
            self._conversations.prompts.abandon(prompt.id)
            self._chat.show_prompt(prompt.id)
        with self._approvals.requests.read() as queries:
            requests = queries.open_from(self._origin)
        for request in requests:
            # Its turn was cut short before it ran or had a card, and only the checkpoint would have led back to it.
            unfinished = request.has_work or not self._chat.has_shown(request.id)
            if unfinished and not _has_a_job_waiting(request):
                with self._approvals.requests.change() as transaction:
                    transaction.resume(self._origin, request.id)
        self._bookmark.start_afresh()

    def _request_of_lost_turn(self, event: str) -> Request | None:
        """The last that an earlier attempt at this event opened, if the checkpoint has been lost since."""
        if self.state or not self._chat.repeat:
            return None
        with self._approvals.requests.read() as queries:
            return queries.last_of_calls(self._origin, f"{event}/")

    def _advance(self, subject: Request | Prompt) -> Request | Prompt:
        if isinstance(subject, Prompt):
            return self._chat.show_prompt(subject.id)
        request = subject
        while True:
            if request.has_work:
                with self._chat.watching(request.id):
                    runner.advance(self._approvals, request.id)
            # Before the graph goes on, because the model's summary may be long in coming.
            request = self._chat.show_request(request.id)
            if not request.has_work:
                return request

    def _knows(self, request: Request) -> bool:
        # How one ends in the background is told with its card.
        if request.progress.in_background:
            return True
        told = (request.id, outcomes.ending_of(request))
        return any(
            (ran["request"], ran["outcome"]) == told for turn in history.all_turns(self.state) for ran in turn["ran"]
        )

    def _tell_without_graph(self, request: Request) -> None:
        """The checkpoint is lost or has moved on, or a receipt has settled what was unknown."""
        if result := self._result_of(request):
            only_for = request.requester if self._host.options.draft else None
            self._chat.result(f"{request.key}/result", result, with_text=True, only_for=only_for)
        if request.is_call:
            self._chat.tell_ended(f"{request.key}/{request.status}", request)

    def _result_of(self, request: Request) -> Result | None:
        if request.is_write or request.status != "applied":
            return None
        with self._approvals.requests.read() as queries:
            return queries.result(request.id)

    def _resolution(self, subject: Request | Prompt) -> Resolution:
        ending: Any
        if isinstance(subject, Prompt):
            ending = "applied" if subject.state == "accepted" else subject.state
            arguments, superseded = subject.arguments, subject.superseded
            by, text, event = subject.decided_by, subject.answer, subject.answered_in
        else:
            ending, self._host.effects.ended[subject.id] = outcomes.ending_of(subject), subject
            arguments, superseded = subject.revision.arguments, subject.revision.superseded
            by, text, event = subject.progress.decided_by, outcomes.outcome_of(subject), None
            if (result := self._result_of(subject)) and (turn := self.state.get("turn")):
                self._host.show_result(f"{subject.key}/result", turn, result)
                text = result.text
        return Resolution(
            request=subject.id, ending=ending, arguments=arguments, superseded=superseded, by=by, text=text, event=event
        )

    def _card(self, number: int) -> str:
        found = self._approvals.requests.find(number)
        if not found or not found.is_call:
            return ""
        request, preview = self._approvals.requests.with_preview(number)
        rows = "unknown" if preview.rows is None else preview.rows
        call = request.revision.arguments if not cards.has_held_phrase(request, self._host.options) else "(left out)"
        return f"{request.revision.summary}\nRows: {rows}\nCall: {request.tool} {call}"

    def _run(self, command: Any) -> None:
        graph = self._conversations.graph
        with self._bookmark.running():
            result: Any = graph.invoke(command, self._config, context=Context(self._host), durability="sync")
        interrupt = next(iter(result.pop("__interrupt__", ())), None)
        self._position = _Position(result, interrupt, unfinished=False)


def takes_replies(subject: Request | Prompt, user: str) -> bool:
    """Whether this person's words under it belong to its turn. Any others are a side question."""
    fits = subject.purpose in ("question", "draft") if isinstance(subject, Prompt) else not subject.is_call
    return fits and subject.requester == user


def _has_a_job_waiting(subject: Request | Prompt) -> bool:
    """A vote or an edit is stored with a job of its own, which runs next and had no part in the fault."""
    if not isinstance(subject, Request):
        return False
    approved = subject.status == "approved" and bool(subject.revision.votes or subject.broken_glass)
    return approved or (subject.status == "revising" and subject.open_amendment is not None)
