"""What happens to a person's input: a control is answered, and anything else enters a conversation."""

import re
from dataclasses import dataclass
from decimal import Decimal

from foureyes.approvals import undoing
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Request
from foureyes.conversations import rewinding
from foureyes.conversations.conversation import Conversation, takes_replies
from foureyes.conversations.host import NO_MODEL
from foureyes.conversations.prompts import Prompt
from foureyes.conversations.service import Conversations
from foureyes.runtime.jobs import Jobs
from foureyes.slack import blocks, lists, replies
from foureyes.slack.api import SlackRefused
from foureyes.slack.attaching import Attaching
from foureyes.slack.blocks import Block, Post
from foureyes.slack.cards.messages import CardMessages
from foureyes.slack.chat import Chats, ThreadChat
from foureyes.slack.commands import Command, Control, Invocation, Parser
from foureyes.slack.controls import Controls
from foureyes.slack.posting import SHARED, Poster
from foureyes.slack.threads import Asker, SlackThread, thread_of
from foureyes.slack.work import OpenThread, RememberAside, RetryTurn, ThreadMessage, UserInput
from foureyes.storage import attachments
from foureyes_graphs import history
from foureyes_graphs.state import Incoming

_RETURNED = ":own"
_CANCEL_IN_TURN = re.compile(r"(?P<ts>[\d.]+):\w+:(?P<user>\w+):in-turn")


@dataclass(frozen=True)
class Intake:
    """For one attempt at one job."""

    conversations: Conversations
    chats: Chats
    controls: Controls
    parser: Parser
    jobs: Jobs
    poster: Poster
    job: str
    was_kept: bool = False
    """It has waited out an outage of the checkpoints' server."""

    def open(self, work: OpenThread) -> None:
        """Post a root for the input, and queue it as a message in that thread."""
        asker = work.asker
        self._admit(asker)
        command = self._command(work.words)
        if command is not None and not isinstance(command, Invocation):
            self._respond(asker, None, command)
        elif command is None and self.conversations.model is None:
            raise NotAllowed(NO_MODEL)
        else:
            self._start_thread(asker, work.words, command)

    def take(self, message: ThreadMessage) -> None:
        asker, place = message.asker, message.place
        self._admit(asker)
        if message.words.files:
            self._take_files(message)
            return
        command = self._command(message.words)
        if command == Control("undo"):
            command = self.controls.undo_of_last(place) or command
        if isinstance(command, Invocation) and command.name == undoing.TOOL and asker.thread:
            self._start_thread(asker, UserInput(text=f"undo {command.arguments['request']}"), command)
        elif (command is None or isinstance(command, Invocation)) and self._cannot_reply_to(message):
            self._start_thread(asker, message.words, command)
        elif command is None or isinstance(command, Invocation):
            with self.chats.enter(place, self.poster, self.job) as (conversation, chat):
                self._converse(conversation, chat, message, command)
        elif isinstance(command, Control) and command.word in ("history", "step on", "step off"):
            with self.chats.enter(place, self.poster, self.job) as (conversation, chat):
                chat.say(self.job, self._steer(conversation, message, command.word))
        elif command == Control("cancel") and message.urgent and asker.thread and not self.controls.open_in(place):
            # What it means to cancel may still be on its way to a card.
            self.jobs.add(f"{message.event}:{asker.user}:in-turn", message.model_copy(update={"urgent": False}))
        elif command == Control("cancel") and not message.urgent:
            # During an outage this puts it behind the messages that are kept, which find it there.
            self.conversations.checkpoints.read(place.origin.id)
            if not self.was_kept or self.controls.open_in(place):
                self._respond(asker, place, command)
        else:
            self._respond(asker, place, command)

    def retry(self, work: RetryTurn) -> None:
        self.poster.directory.require_member(work.asker.user)
        with self.chats.enter(work.place, self.poster, self.job) as (conversation, _):
            waiting = conversation.settle()
            turn = conversation.state.get("turn")
            if conversation.state.get("event") == work.event:
                return
            if waiting or not turn or turn["id"] != work.turn or not turn["failed"]:
                message = "This conversation has moved on since, so nothing was retried. Ask again if you need to."
                raise NotAllowed(message)
            if turn["user"] != work.asker.user:
                raise NotAllowed("Only the person who asked can retry.", [turn["user"]])
            conversation.start(Incoming(kind="retry", event=work.event, user=work.asker.user))

    def _take_files(self, message: ThreadMessage) -> None:
        if self._cannot_reply_to(message):
            self._start_thread(message.asker, message.words, None)
        elif rest := Attaching(self.conversations, self.parser, self.poster, self.job).take(message):
            self.take(rest)

    def _command(self, words: UserInput) -> Command | None:
        if words.literal or (words.rewind and words.rewind.result):
            return None
        return Invocation(**words.call) if words.call else self.parser.parse(words.text)

    def _admit(self, asker: Asker) -> None:
        self.poster.directory.require_member(asker.user)
        try:
            shared = self.poster.directory.is_shared(asker.channel)
        except SlackRefused:
            # Every post checks again, and a slash command then moves to a direct message.
            shared = False
        if shared:
            raise NotAllowed(SHARED)

    def _cannot_reply_to(self, message: ThreadMessage) -> bool:
        try:
            return not message.asker.thread and self.poster.directory.forbids_replies(message.place.channel)
        except SlackRefused:
            return False

    def _respond(self, asker: Asker, place: SlackThread | None, command: Command) -> None:
        assert not isinstance(command, Invocation)
        post = self.controls.respond(self.poster, self.job, asker, place, command)
        if post is None:
            return
        # What one person may see is not for the whole channel.
        if place and (place.direct or command != Control("pending")):
            self.poster.post(place.channel, place.thread, f"{self.job}/reply", post)
        else:
            self.poster.tell(asker, f"{self.job}/reply", post)

    def _start_thread(self, asker: Asker, words: UserInput, command: Invocation | None) -> None:
        directory, channel = self.poster.directory, asker.channel
        root = replies.root(asker.user, words.text, *self._led_here(words, command))
        ts, obstacle = None, "I cannot start a thread here"
        try:
            if not directory.forbids_replies(channel):
                ts = self.poster.post(channel, None, f"{self.job}/root", root)
        except SlackRefused as refusal:
            if not refusal.is_about_the_place:
                raise
            if not refusal.code.startswith("restricted_action"):
                obstacle = "I cannot post here until I am invited"
        if ts is None:
            channel = directory.dm(asker.user)
            ts = self.poster.post(channel, None, f"{self.job}/root", root)
        place, event = SlackThread(team=directory.workspace.team, channel=channel, thread=ts), f"{ts}:{channel}"
        message = ThreadMessage(place=place, asker=Asker(user=asker.user, channel=channel), words=words, event=event)
        if channel == asker.channel and not asker.thread:
            self.jobs.add_next(f"{event}:message", message, asker.user)
            return
        self.jobs.add(f"{event}:message", message, asker.user)
        why = f"{obstacle}, so this" if channel != asker.channel else "This"
        moved = f"{why} continues in {self._link(place, 'a new thread')}"
        moved += " in our direct messages." if channel != asker.channel else "."
        self.poster.tell(asker, f"{self.job}/moved", Post(moved, [blocks.section(moved)]))

    def _led_here(self, words: UserInput, command: Invocation | None) -> list[Block]:
        if rewind := words.rewind:
            source, how = self._link(rewind.source, "this conversation"), ""
            if rewind.result:
                how = "to its last step, " if rewind.result[1] is None else "with a changed result, "
            return [blocks.context(f"⏪ Rewound {how}from {source}. Rewinding never undoes data.")]
        if command and command.name == undoing.TOOL:
            undone = self.conversations.numbered(command.arguments["request"])
            if place := thread_of(undone.origin):
                return [blocks.context(self._link(place, f"Request {undone.id}"))]
        return []

    def _converse(
        self, conversation: Conversation, chat: ThreadChat, message: ThreadMessage, command: Invocation | None
    ) -> None:
        user, text = message.asker.user, message.words.text
        incoming = Incoming(kind="message", event=message.event, user=user, text=text)
        incoming["call"] = {"name": command.name, "arguments": command.arguments} if command else None
        if message.asker.thread and not (command or conversation.state.get("turn")) and self._pass_to_origin(message):
            return
        # A card from a direct message has a thread of its own, whose readers must not learn that conversation.
        above = None
        if message.asker.thread and not command:
            above = self.controls.card_above(message.place)
            incoming["cards"] = conversation.cards_above(above)
        if message.aside or (above and above.is_open and not conversation.pause):
            if aside := conversation.ask_aside(incoming):
                self.jobs.add(f"{message.event}:remember", RememberAside(place=message.place, turn=dict(aside)))
            return
        waiting = conversation.settle()
        if conversation.state.get("event") == message.event:
            return
        if self.was_kept and self._is_withdrawn(message):
            chat.say(f"{self.job}/withdrawn", blocks.notice("A message that was kept is withdrawn by `cancel`."))
        elif waiting and not command and self._is_reply(message, waiting):
            self._point_to(waiting, message)
            conversation.reply(waiting, text, message.event)
        elif (typed_in := _typed_in(message)) != message.place:
            # It was brought here as a reply to something that is no longer waiting.
            self.jobs.add(f"{message.event}{_RETURNED}", message.model_copy(update={"place": typed_in}), user)
        elif command is None and self.conversations.model is None:
            chat.say(self.job, blocks.notice(NO_MODEL))
        elif waiting:
            self.jobs.add(f"{message.event}:aside", message.model_copy(update={"aside": True}), user)
        elif rewind := message.words.rewind:
            source = rewind.source.origin
            seeded = rewinding.seeded(self.conversations, incoming, source, rewind.turn, rewind.result)
            attachments.copy(self.conversations.approvals.requests.store, source.id, message.place.origin.id)
            conversation.start(seeded)
        elif message.place.direct and not (command or message.asker.thread):
            conversation.start(conversation.after_draft(incoming))
        else:
            conversation.start(incoming)

    def _is_withdrawn(self, message: ThreadMessage) -> bool:
        cancels = filter(None, map(_CANCEL_IN_TURN.search, self.jobs.unfinished(message.place.origin.id)))
        return any(each["user"] == message.asker.user and Decimal(each["ts"]) > Decimal(message.ts) for each in cancels)

    def _pass_to_origin(self, message: ThreadMessage) -> bool:
        """A draft, or a held message from a direct message, is shown outside its conversation. A reply goes there."""
        number = self._card_messages.number_shown_by(message.place.channel, message.place.thread)
        if number is None or self.job.endswith(_RETURNED):
            return False
        above = self.conversations.numbered(number)
        # A draft that was sent back has a successor, which the reply is then about.
        if not takes_replies(above, message.asker.user) or not (above.is_open or isinstance(above, Prompt)):
            return False
        passed = message.model_copy(update={"place": SlackThread.of(above.origin)})
        self.jobs.add(f"{message.event}:passed", passed, message.asker.user)
        return True

    def _is_reply(self, message: ThreadMessage, waiting: Request | Prompt) -> bool:
        if not takes_replies(waiting, message.asker.user):
            return False
        # Both times are Slack's own.
        typed_at, shown = Decimal(message.ts), self._card_messages.of([waiting.id])
        here = [each for each in shown if each.channel == message.asker.channel]
        if isinstance(waiting, Prompt) and waiting.purpose == "question":
            return any(Decimal(each.ts) < typed_at for each in here)
        return bool(here)

    def _point_to(self, waiting: Request | Prompt, message: ThreadMessage) -> None:
        if _typed_in(message) != message.place and isinstance(waiting, Prompt) and waiting.purpose == "question":
            text = f"Taken as your answer to {self._link(message.place, 'my question')}."
            self.poster.tell(message.asker, f"{self.job}/taken", Post(text, [blocks.context(text)]))

    @property
    def _card_messages(self) -> CardMessages:
        return CardMessages(self.conversations.approvals.requests.store)

    def _steer(self, conversation: Conversation, message: ThreadMessage, word: str) -> Post:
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

    def _link(self, place: SlackThread, label: str) -> str:
        return blocks.link(self.poster.directory.workspace.link(place.channel, place.thread), label)


def _typed_in(message: ThreadMessage) -> SlackThread:
    asker = message.asker
    return SlackThread(team=message.place.team, channel=asker.channel, thread=asker.thread or message.ts)
