"""What happens to a person's words: a control is answered, and anything else enters a conversation."""

from foureyes.approvals import decisions, undoing
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Place, Request
from foureyes.conversations import controls, rewinding
from foureyes.conversations.conversation import Conversation, entered
from foureyes.conversations.host import NO_MODEL
from foureyes.conversations.services import Services
from foureyes.runtime.work import Asker, Message, Open, Words
from foureyes.slack import blocks, lists, replies
from foureyes.slack.api import SlackRefused
from foureyes.slack.blocks import Block, Post
from foureyes.slack.commands import Command, Control, Invocation
from foureyes.slack.posting import SHARED, Poster
from foureyes_graphs import history
from foureyes_graphs.state import Incoming

_NOT_THERE = ("not_in_channel", "channel_not_found", "is_archived", "restricted_action", "missing_scope")


class Intake:
    def __init__(self, services: Services, poster: Poster, job: str) -> None:
        self._services = services
        self._poster = poster
        self._job = job

    def open(self, work: Open) -> None:
        """Post a root for the words, and queue them as a message in its thread."""
        asker, command = work.asker, self._command(work.words)
        self._admit(asker)
        if command is not None and not isinstance(command, Invocation):
            self._respond(asker, None, command)
        elif command is None and self._services.model is None:
            raise NotAllowed(NO_MODEL)
        else:
            self._start_thread(asker, work.words, command)

    def take(self, message: Message) -> None:
        asker, place, command = message.asker, message.place, self._command(message.words)
        self._admit(asker)
        if command == Control("undo"):
            command = controls.undo_of_last(self._services, place) or command
        if isinstance(command, Invocation) and command.name == undoing.TOOL and asker.thread:
            self._start_thread(asker, Words(text=f"undo {command.arguments['request']}"), command)
        elif command is None or isinstance(command, Invocation):
            with entered(self._services, place, self._poster, self._job) as conversation:
                self._converse(conversation, message, command)
        elif isinstance(command, Control) and command.word in ("history", "step on", "step off"):
            with entered(self._services, place, self._poster, self._job) as conversation:
                conversation.host.say(self._job, self._steer(conversation, message, command.word))
        else:
            self._respond(asker, place, command)

    def _command(self, words: Words) -> Command | None:
        if words.literal or (words.rewind and words.rewind.result):
            return None
        return Invocation(**words.call) if words.call else self._services.parser.parse(words.text)

    def _admit(self, asker: Asker) -> None:
        self._services.directory.require_member(asker.user)
        if _is_shared(self._services, asker.channel):
            raise NotAllowed(SHARED)

    def _respond(self, asker: Asker, place: Place | None, command: Command) -> None:
        assert not isinstance(command, Invocation)
        post = controls.respond(self._services, self._poster, self._job, asker, place, command)
        if post is None:
            return
        # What one person may see is not for the whole channel.
        if place and (place.direct or command != Control("pending")):
            self._poster.post(place.channel, place.thread, f"{self._job}/reply", post)
        else:
            self._poster.tell(asker, f"{self._job}/reply", post)

    def _start_thread(self, asker: Asker, words: Words, command: Invocation | None) -> None:
        workspace, channel = self._services.directory.workspace, asker.channel
        root = replies.root(asker.user, words.text, *self._origin(words, command))
        try:
            self._services.directory.is_shared(channel)
            ts = self._poster.post(channel, None, f"{self._job}/root", root)
        except SlackRefused as refusal:
            if refusal.code not in _NOT_THERE:
                raise
            channel = self._services.directory.dm(asker.user)
            ts = self._poster.post(channel, None, f"{self._job}/root", root)
        place, event = Place(team=workspace.team, channel=channel, thread=ts), f"{ts}:{channel}"
        message = Message(place=place, asker=Asker(user=asker.user, channel=channel), words=words, event=event)
        self._services.jobs.add(f"{event}:message", message, asker.user)
        if channel != asker.channel or asker.thread:
            why = "I cannot post here until I am invited, so this" if channel != asker.channel else "This"
            moved = f"{why} continues in {blocks.link(workspace.link(channel, ts), 'a new thread')}"
            moved += " in our direct messages." if channel != asker.channel else "."
            self._poster.tell(asker, f"{self._job}/moved", Post(moved, [blocks.section(moved)]))

    def _origin(self, words: Words, command: Invocation | None) -> list[Block]:
        workspace = self._services.directory.workspace
        if rewind := words.rewind:
            source = blocks.link(workspace.link(rewind.source.channel, rewind.source.thread), "this conversation")
            how = "with a changed result, " if rewind.result else ""
            return [blocks.context(f"⏪ Rewound {how}from {source}. Rewinding never undoes data.")]
        if command and command.name == undoing.TOOL:
            undone = self._services.office.ledger.get(command.arguments["request"])
            url = workspace.link(undone.place.channel, undone.place.thread)
            return [blocks.context(blocks.link(url, f"Request {undone.id}"))]
        return []

    def _converse(self, conversation: Conversation, message: Message, command: Invocation | None) -> None:
        incoming = Incoming(kind="message", event=message.event, user=message.asker.user, text=message.words.text)
        incoming["call"] = {"name": command.name, "arguments": command.arguments} if command else None
        # A card from a direct message has a thread of its own, whose readers must not learn that conversation.
        above = None if command else controls.card_above(self._services, message.place)
        if above and above.is_open and not conversation.pause:
            incoming["messages"] = conversation.about_card(above.id, message.words.text)
        if message.aside or "messages" in incoming:
            conversation.ask_aside(incoming)
            return
        waiting = conversation.settle()
        if conversation.state.get("event") == message.event:
            return
        if waiting and _answers(message, waiting) and not command:
            click = decisions.Click(message.asker.user, waiting.id)
            decisions.answer(self._services.office, click, message.words.text, message.event)
            self._point_to_question(message)
            conversation.settle()
        elif message.asker.thread is None and message.event != f"{message.place.thread}:{message.place.channel}":
            self._give_own_thread(message)
        elif command is None and self._services.model is None:
            conversation.host.say(self._job, blocks.notice(NO_MODEL))
        elif waiting:
            self._services.jobs.add(
                f"{message.event}:aside", message.model_copy(update={"aside": True}), incoming["user"]
            )
        else:
            rewind = message.words.rewind
            conversation.start(rewinding.seeded(self._services, incoming, rewind) if rewind else incoming)

    def _give_own_thread(self, message: Message) -> None:
        """A direct message was taken for an answer, but the question has closed since."""
        ts, _, channel = message.event.partition(":")
        place = Place(team=message.place.team, channel=channel, thread=ts)
        self._services.jobs.add(f"{message.event}:own", message.model_copy(update={"place": place}), message.asker.user)

    def _point_to_question(self, message: Message) -> None:
        place = message.place
        if message.asker.channel != place.channel or message.asker.thread != place.thread:
            question = blocks.link(self._services.directory.workspace.link(place.channel, place.thread), "my question")
            text = f"Taken as your answer to {question}."
            self._poster.tell(message.asker, f"{self._job}/taken", Post(text, [blocks.context(text)]))

    def _steer(self, conversation: Conversation, message: Message, word: str) -> Post:
        waiting = conversation.settle()
        if word == "history":
            return lists.history(history.all_turns(conversation.state)[-history.OFFERED_TURNS :], message.place)
        if waiting:
            return blocks.notice(
                f"Request {waiting.id} is still open, so step mode is as it was. Finish or `cancel` it first."
            )
        stepping = word == "step on"
        conversation.start(Incoming(kind="step", event=message.event, user=message.asker.user, stepping=stepping))
        return blocks.notice(
            "Step mode is on in this thread: I pause before each tool call and after its result. `step off` ends it."
            if stepping
            else "Step mode is off in this thread."
        )


def _answers(message: Message, waiting: Request) -> bool:
    return waiting.purpose == "question" and waiting.requester == message.asker.user


def _is_shared(services: Services, channel: str) -> bool:
    try:
        return services.directory.is_shared(channel)
    except SlackRefused:
        # Every post checks again, and a slash command then moves to a direct message.
        return False
