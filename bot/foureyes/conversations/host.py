"""The graph's host: its calls go to approvals and the tools, and its words go to a Slack thread."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from foureyes.approvals import applying, gate, undoing
from foureyes.approvals.office import running
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Place, Request
from foureyes.conversations.services import Services
from foureyes.slack import replies
from foureyes.slack.blocks import Post
from foureyes.slack.drawing import Drawer
from foureyes.slack.posting import Poster
from foureyes.slack.progress import Progress
from foureyes_graphs.host import Briefing, Checked, Options
from foureyes_graphs.model import ModelError, Reply
from foureyes_graphs.prompts import ask_human
from foureyes_graphs.state import Decision, Message, Pause, Turn
from foureyes_tools import ReadOnlyTool, Tool, ToolError
from foureyes_tools.sql.schema import describe_for_model

NO_MODEL = (
    "No model is configured (`DEEPSEEK_API_KEY`), so I cannot take plain language. "
    "Commands still work: `help`, `weather`, `sql`, `call`, `pending`, `cancel` and `undo`."
)
_SQL_TOOLS = ("query_database", "change_database")


class SlackHost:
    def __init__(self, services: Services, place: Place, poster: Poster, progress: Progress) -> None:
        self._services = services
        self._office = services.office
        self._place = place
        self._poster = poster
        self._progress = progress
        self.drawer = Drawer(services.office, poster)
        self.with_tools = True
        model, review = services.settings.model, services.settings.review
        self.options = Options(
            max_steps=model.max_steps,
            history_characters=model.history_characters,
            reply_language=model.reply_language,
            held_phrases=review.held_phrases,
            consent=review.consent,
            draft=place.channel in review.draft_channels,
        )

    def briefing(self, user: str) -> Briefing:
        self._progress.step = "Thinking…"
        tools = [tool for tool in usable_tools(self._services, user, self._place.channel) if self._is_offered(tool)]
        schemas = {}
        for name in usable_databases(self._services, user, self._place.channel):
            try:
                schemas[name] = describe_for_model(self._services.catalog.targets[name])
            except ToolError:
                schemas[name] = f"Database {name} could not be reached just now."
        return Briefing(tools, schemas)

    def complete(self, user: str, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> Reply:
        if self._services.model is None:
            raise ModelError(NO_MODEL)
        return self._services.model.complete(user, messages, tools)

    def check(self, turn: Turn, tool: str, arguments: Mapping[str, Any]) -> Checked:
        if tool == undoing.TOOL and turn["command"]:
            return Checked(dict(arguments), needs_request=True)
        found = self._office.tool(tool)
        valid = found.validate(arguments)
        with self._audited(turn, found, valid):
            self._office.access.require(turn["user"], self._place.channel, found, found.database_of(valid))
            return Checked(valid, gate.needs_request(self._office, found, valid))

    def read(self, key: str, turn: Turn, tool: str, arguments: Mapping[str, Any]) -> str:
        found = self._office.tool(tool)
        assert isinstance(found, ReadOnlyTool)
        self._progress.step = f"Running {tool}…"
        # Before it runs, so that no read goes unrecorded.
        about = self._about(found, arguments)
        if "sql" not in arguments and found.database:
            about["statement"] = self._office.preview(found, arguments, None).statement
        self._office.ledger.record("query", turn["user"], **about)
        with self._audited(turn, found, arguments), running(found):
            result = found.run(arguments)
        if post := replies.result(result, with_text=turn["command"]):
            self._show(key, turn, post)
        return result.text

    def preview(self, turn: Turn, pause: Pause) -> int:
        self._progress.step = f"Previewing {pause['tool']}…" if pause["purpose"] == "call" else "Working…"
        if "request" in pause:
            gate.revise(self._office, pause["request"])
            return pause["request"]
        asking = gate.Asking(
            self._place,
            **pause,  # type: ignore[misc]
            requester=turn["user"],
            words=turn["text"],
            by_model=not turn["command"],
            rewound=turn["rewound"],
            private=self.options.draft and pause["purpose"] in ("draft", "step", "result"),
        )
        with self._audited(turn, self._office.tools.get(pause["tool"]), pause["arguments"], pause["tool"]):
            return gate.open_request(self._office, asking).id

    def apply(self, turn: Turn, request: int) -> Decision:
        def read(approved: Request) -> str:
            return self.read(f"{approved.key}/result", turn, approved.tool, approved.arguments)

        self._progress.redraw = partial(self.drawer.draw, request, again=True)
        try:
            applied = applying.apply(self._office, request, read)
        finally:
            self._progress.redraw = None
        # Now, because the model's summary may be long in coming. A drifted one is drawn with its new preview.
        return decision_of(applied if applied.status == "revising" else self.drawer.draw(request))

    def ended(self, key: str, turn: Turn, request: int) -> None:
        found = self.drawer.draw(request)
        if not found.terms.automatic:
            self.say(key, replies.ended(found))

    def answer(self, key: str, turn: Turn, text: str) -> None:
        for number, post in enumerate(replies.answer(text)):
            if self.options.aside:
                self._show(f"{key}/{number}", turn, post)
            else:
                self.say(f"{key}/{number}", post)

    def problem(self, key: str, turn: Turn, error: Exception) -> None:
        refused = isinstance(error, NotAllowed)
        passing = bool(turn["calls"]) and not turn["command"] and not refused
        post = replies.problem(str(error), error.who_can if isinstance(error, NotAllowed) else (), passing=passing)
        self._show(key, turn, post)

    def fail(self, key: str, turn: Turn, text: str) -> None:
        changed = [each["request"] for each in turn["ran"] if each["outcome"] in ("applied", "unknown")]
        effect = (
            f"Request {', '.join(map(str, changed))} stands, as shown above." if changed else "Nothing was changed."
        )
        effect += " Commands, approvals and undo work without the model: see `help`."
        self.say(key, replies.failure(f"{text} {effect}", None if self.options.aside else turn["id"]))

    def say(self, key: str, post: Post) -> None:
        self._poster.post(self._place.channel, self._place.thread, key, post)
        self._poster.attach(self._place.channel, self._place.thread, key, post)

    def _show(self, key: str, turn: Turn, post: Post) -> None:
        """Under draft review, what the agent finds on the way to its answer is as private as the answer."""
        if not self.options.draft or turn["command"]:
            self.say(key, post)
            return
        channel = self._poster.directory.dm(turn["user"])
        self._poster.attach(channel, self._poster.post(channel, None, key, post), key, post)

    def _is_offered(self, tool: Tool) -> bool:
        return self.with_tools and not (self.options.aside and (tool.risk != "read" or tool is ask_human))

    def _about(self, tool: Tool | None, arguments: Mapping[str, Any], name: str | None = None) -> dict[str, Any]:
        return {
            "tool": tool.name if tool else name,
            "database": tool.database_of(arguments) if tool else None,
            "conversation": self._place.conversation,
            "arguments": arguments,
        }

    @contextmanager
    def _audited(
        self, turn: Turn, tool: Tool | None, arguments: Mapping[str, Any], name: str | None = None
    ) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            # A database's own message can quote rows, and the log is kept for ever.
            reason = str(error) if isinstance(error, NotAllowed) else "The tool refused or failed."
            self._office.ledger.record("refusal", turn["user"], **self._about(tool, arguments, name), reason=reason)
            raise


def decision_of(request: Request) -> Decision:
    return Decision(
        request=request.id,
        status=request.status,
        arguments=request.arguments,
        superseded=request.superseded,
        by=request.decided_by,
        text=request.outcome,
        event=request.answered_in,
    )


def usable_tools(services: Services, user: str, channel: str | None) -> list[Tool]:
    def databases(tool: Tool) -> Sequence[str | None]:
        return (list(services.catalog.targets) or [None]) if callable(tool.database) else [tool.database]

    access = services.office.access
    return [
        tool
        for tool in services.office.tools.values()
        if any(access.allows(user, channel, tool, name) for name in databases(tool))
    ]


def usable_databases(services: Services, user: str, channel: str | None) -> list[str]:
    """Those on which the person may run SQL of their own."""
    tools = [services.office.tools[name] for name in _SQL_TOOLS if name in services.office.tools]
    allows = services.office.access.allows
    return [name for name in services.catalog.targets if any(allows(user, channel, tool, name) for tool in tools)]
