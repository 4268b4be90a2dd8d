"""The graph's host: its calls go to approvals, and its words to the chat."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from foureyes.approvals import calls, files, proposing, undoing
from foureyes.approvals.lifecycle import MAY_HAVE_RUN
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Origin, Proposal, Request
from foureyes.conversations import cards, effects, outcomes
from foureyes.conversations.chat import Chat
from foureyes.conversations.prompts import Prompt
from foureyes.conversations.service import Conversations
from foureyes.storage import attachments
from foureyes_graphs.host import Briefing, Card, Checked
from foureyes_graphs.model import ModelError, Reply
from foureyes_graphs.prompts import ask_human
from foureyes_graphs.state import Message, Pause, Turn
from foureyes_tools import Result, Tool, ToolError
from foureyes_tools.sql.schema import describe_all

NO_MODEL = (
    "No model is configured (`DEEPSEEK_API_KEY`), so I cannot take plain language. "
    "Commands still work: `help`, `weather`, `sql`, `call`, `pending`, `cancel` and `undo`."
)


class GraphHost:
    def __init__(self, conversations: Conversations, origin: Origin, chat: Chat) -> None:
        self._conversations = conversations
        self._approvals = conversations.approvals
        self._origin = origin
        self._chat = chat
        self.with_tools = True
        self.effects = effects.Effects(self._approvals, origin)
        self.proposed: dict[int, Request] = {}
        """As they were opened, which spares the conversation a look-up."""
        self.masking = conversations.masking
        self.options = replace(conversations.options, draft=origin.channel in conversations.draft_channels)

    @cached_property
    def _attached(self) -> list[attachments.Attachment]:
        """Read once, since a conversation's files are added before its graph runs."""
        return attachments.of(self._approvals.requests.store, self._origin.id)

    def briefing(self, user: str, questions: Sequence[str]) -> Briefing:
        self._chat.working_on("Thinking…")
        conversations, channel = self._conversations, self._origin.channel
        tools = [tool for tool in conversations.usable_tools(user, channel) if self._is_offered(tool)]
        described = describe_all(
            [conversations.targets[name] for name in conversations.usable_databases(user, channel)], questions
        )
        schemas = {
            name: f"Database {name} could not be reached just now." if isinstance(found, ToolError) else found
            for name, found in described.items()
        }
        return Briefing(tools, schemas | files.for_model(self._attached) if schemas else {})

    def complete(self, user: str, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> Reply:
        if self._conversations.model is None:
            raise ModelError(NO_MODEL)
        return self._conversations.model.complete(user, messages, tools)

    def check(self, turn: Turn, tool: str, arguments: Mapping[str, Any]) -> Checked:
        if tool == undoing.TOOL and turn["command"]:
            return Checked(dict(arguments), needs_request=True)
        valid = self._approvals.tool(tool).validate(arguments)
        attached = files.current(self._attached)
        with files.offered(self._approvals, attached):
            needs_request = calls.needs_request(self._approvals, self._origin, turn["user"], tool, valid)
        return Checked(valid, needs_request, self._approvals.tool(tool).sends_out, bool(attached))

    def read(self, key: str, turn: Turn, tool: str, arguments: Mapping[str, Any]) -> str:
        self._chat.working_on(f"Running {tool}…")
        with files.offered(self._approvals, files.current(self._attached)):
            result = calls.read(self._approvals, self._origin, turn["user"], tool, arguments)
        self.show_result(key, turn, result)
        return result.text

    def show_result(self, key: str, turn: Turn, result: Result) -> None:
        self._chat.result(key, result, with_text=turn["command"], only_for=self._private_to(turn))

    def propose(self, key: str, turn: Turn, pause: Pause) -> int:
        purpose, tool, user = pause["purpose"], pause["tool"], turn["user"]
        self._chat.working_on(f"Previewing {tool}…" if purpose == "call" else "Working…")
        if purpose == "call" or purpose == "held":
            proposal = Proposal(
                origin=self._origin,
                call_id=key,
                requester=user,
                tool=tool,
                purpose=purpose,
                words=turn["text"],
                by_model=not turn["command"],
                sources=turn.get("sources"),
                rewound=turn["rewound"],
                files=files.current(self._attached, pause["arguments"]),
            )
            superseded = turn["calls"][0].get("superseded", []) if purpose == "call" else []
            request = proposing.propose(self._approvals, proposal, pause["arguments"], pause["author"], superseded)
            self.proposed[request.id] = request
            return request.id
        arguments, lines = pause["arguments"], []
        if words := {"question": "question", "draft": "answer"}.get(purpose):
            lines = self.effects.under(turn, arguments[words], is_answer=purpose == "draft")
            arguments = {**arguments, words: effects.as_the_models(arguments[words])}
        prompt = Prompt(
            created_at=self._approvals.requests.clock(),
            origin=self._origin,
            call_id=key,
            purpose=purpose,
            tool=tool,
            requester=user,
            private=self.options.draft and purpose in ("draft", "step", "search", "result"),
            arguments=arguments,
            effects=lines,
        )
        return self._conversations.prompts.open(prompt).id

    def ended(self, key: str, request: int) -> None:
        found = self._chat.show_request(request)
        # How one ends in the background is told with its card.
        if not found.revision.terms.automatic and (found.is_open or not found.progress.in_background):
            self._chat.tell_ended(key, found)

    def news(self, request: int) -> str | None:
        found = self._approvals.requests.find(request)
        return outcomes.news_of(found) if found else None

    def cards(self, turn: Turn, consented: Sequence[str]) -> list[Card]:
        numbers = turn.get("cards", ())
        found = (cards.for_model(self._conversations, self._origin, each, turn["user"], consented) for each in numbers)
        return [card for card in found if card]

    def say(self, key: str, turn: Turn, text: str) -> None:
        lines = self.effects.under(turn, text, is_answer=False)
        self._chat.answer(key, effects.as_the_models(text), lines, with_call=True, only_for=self._private_to(turn))

    def answer(self, key: str, turn: Turn, text: str) -> None:
        lines = self.effects.under(turn, text, is_answer=True)
        only_for = self._private_to(turn) if self.options.aside else None
        self._chat.answer(key, effects.as_the_models(text), lines, with_call=False, only_for=only_for)

    def problem(self, key: str, turn: Turn, error: Exception) -> None:
        who_can = error.who_can if isinstance(error, NotAllowed) else ()
        minor = bool(turn["calls"]) and not turn["command"] and not isinstance(error, NotAllowed)
        self._chat.problem(key, str(error), who_can, minor=minor, only_for=self._private_to(turn))

    def fail(self, key: str, turn: Turn, text: str) -> None:
        changed = [each["request"] for each in turn["ran"] if each["outcome"] in MAY_HAVE_RUN]
        effect = (
            f"Request {', '.join(map(str, changed))} stands, as shown above." if changed else "Nothing was changed."
        )
        effect += " Commands, approvals and undo work without the model: see `help`."
        self._chat.failure(key, f"{text} {effect}", retry=None if self.options.aside else turn["id"])

    def _private_to(self, turn: Turn) -> str | None:
        """Under draft review, what the agent finds on the way to its answer is as private as the answer."""
        return turn["user"] if self.options.draft and not turn["command"] else None

    def _is_offered(self, tool: Tool) -> bool:
        return self.with_tools and not (self.options.aside and (tool.risk != "read" or tool is ask_human))
