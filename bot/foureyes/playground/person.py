"""Someone using Slack."""

from collections.abc import Mapping
from typing import Any

from foureyes.playground import payloads
from foureyes.playground.blockkit import checked_view
from foureyes.playground.content import respond
from foureyes.playground.delivery import Delivery
from foureyes.playground.errors import Breach
from foureyes.playground.forms import fill
from foureyes.playground.markup import escape, mangle
from foureyes.playground.reading import Json, buttons_of
from foureyes.playground.snapshots import File, Message, View
from foureyes.playground.workspace import SLACKBOT, Channel, Member, Ticket, Workspace, new_id

Files = Mapping[str, bytes | str]


class Person:
    """Commands, clicks and submits return after the bot's ack, or raise `NotAcked`. Messages return at once."""

    def __init__(self, space: Workspace, delivery: Delivery, member: Member) -> None:
        self._space = space
        self._delivery = delivery
        self._member = member
        self.id = member.id
        self.name = member.name
        self.dm_channel = space.dm_channel(member.id)

    def __repr__(self) -> str:
        return f"Person({self.id}, {self.name!r})"

    def command(self, channel: str, text: str) -> Json:
        """Type the slash command followed by `text`. Returns the ack's body."""
        payload = payloads.command(self._space, self._member, self._channel(channel), escape(text.strip()))
        ack = self._delivery.send("slash_commands", payload)
        show_ack(self._space, payload, ack)
        return ack

    def say(
        self,
        channel: str,
        text: str,
        thread_ts: str | None = None,
        *,
        through_app: bool = False,
        files: Files | None = None,
        snippet: str | None = None,
    ) -> Message:
        """`files` is by name. With `snippet`, they are snippets of that type, such as `sql` or `text`."""
        attached = [
            File(new_id("F"), name, name, content.encode() if isinstance(content, str) else content, snippet)
            for name, content in (files or {}).items()
        ]
        return self._post(self.id, channel, text, thread_ts=thread_ts, through_app=through_app, files=attached)

    def remind(self, channel: str, text: str) -> Message:
        """A `/remind` comes due: Slackbot says the words, with nothing to show whose they are."""
        return self._post(SLACKBOT, channel, f"Reminder: {text}")

    def delete(self, message: Message) -> None:
        """Anyone's message, as an admin can."""
        self._space.revise(message.ts, deleted=True)
        for event in payloads.deletion_events(self._space, self._space.versions(message.ts)[-2]):
            self._delivery.publish(event)

    def mention(self, channel: str, text: str, thread_ts: str | None = None, *, files: Files | None = None) -> Message:
        return self.say(channel, f"<@{self._space.bot_user_id}> {text}".strip(), thread_ts, files=files)

    def dm(self, text: str, thread_ts: str | None = None, *, files: Files | None = None) -> Message:
        return self.say(self.dm_channel, text, thread_ts, files=files)

    def edit(self, message: Message, text: str) -> Message:
        """Replace a message's text. A mention of the bot at its start stays."""
        if message.user != self.id:
            raise LookupError(f"{self.name} did not write {message}.")
        mention = f"<@{self._space.bot_user_id}>"
        if message.fallback.startswith(mention) and mention not in text:
            text = f"{mention} {text}"
        edited = self._space.revise(message.ts, fallback=mangle(text))
        self._announce(edited, self._space.versions(message.ts)[edited.version - 1])
        return edited

    def click(self, message: Message | View, label: str, index: int = 0) -> None:
        """Click the `index`th button with this label, as the snapshot shows it, and confirm if asked."""
        if isinstance(message, Message) and message.only_for not in (None, self.id):
            raise LookupError(f"{self.name} cannot see {message}.")
        matches = [(block, button) for block, button in buttons_of(message.blocks) if button["text"]["text"] == label]
        if not -len(matches) <= index < len(matches):
            raise LookupError(f"There is no button {label!r} (index {index}) in {message}.")
        self._delivery.send("interactive", payloads.click(self._space, self._member, message, *matches[index]))

    @property
    def modal(self) -> View | None:
        return self._space.modals.get(self.id)

    @property
    def home(self) -> View | None:
        return self._space.homes.get(self.id)

    def submit(self, values: Mapping[str, object] | None = None) -> dict[str, str]:
        """Submit the open modal. Returns the errors by block id, whether Slack's client or the bot found them."""
        view = self._open_modal()
        state, errors = fill(view, values or {})
        if errors:
            return errors
        ack = self._send_view("view_submission", view, state, response_urls=[])
        try:
            return self._after_submit(view, ack)
        except Breach as breach:
            self._space.violate(f"the ack of view_submission: {breach}")
            raise

    def close_modal(self) -> None:
        view = self._open_modal()
        self._dismiss(view)
        if view.body.get("notify_on_close"):
            self._send_view("view_closed", view, {}, is_cleared=False)

    def visit_home(self, tab: str = "home") -> None:
        """Open the Home tab, or `messages` beside it, without waiting for the bot to draw it."""
        event = {"type": "app_home_opened", "user": self.id, "channel": self.dm_channel, "tab": tab}
        self._delivery.publish(payloads.event(self._space, {**event, "event_ts": self._space.next_ts()}))

    def open_home(self, timeout: float = 20) -> View:
        before = self.home
        self.visit_home()
        view = self._space.wait(lambda: self.home if self.home is not before else None, timeout)
        if view is None:
            raise TimeoutError(f"The bot published no Home tab for {self.name} within {timeout} s.")
        return view

    def _channel(self, channel_id: str) -> Channel:
        channel = self._space.channels.get(channel_id)
        if channel is None or not channel.has(self.id):
            raise LookupError(f"{self.name} is not in a channel {channel_id}.")
        return channel

    def _post(self, user: str, channel: str, text: str, **rest: Any) -> Message:
        message = self._space.post(self._channel(channel).id, user, fallback=mangle(text), **rest)
        self._announce(message)
        return message

    def _announce(self, message: Message, previous: Message | None = None) -> None:
        for event in payloads.message_events(self._space, message, previous):
            self._delivery.publish(event)

    def _open_modal(self) -> View:
        if (view := self.modal) is None:
            raise LookupError(f"{self.name} has no modal open.")
        return view

    def _send_view(self, kind: str, view: View, state: Json, **rest: object) -> Json:
        body = payloads.view_json(self._space, view, state)
        return self._delivery.send(
            "interactive", payloads.interaction(self._space, self._member, kind, view=body, **rest)
        )

    def _after_submit(self, view: View, ack: Json) -> dict[str, str]:
        match ack:
            case {"response_action": "errors", "errors": dict(errors)} if errors and set(errors) <= set(view.inputs):
                return errors
            case {"response_action": "update", "view": body}:
                self._space.show(self._space.modals, self.id, checked_view(body, "modal"), view.id)
            case _ if not ack or ack.get("response_action") == "clear":
                self._dismiss(view)
            case _:
                raise Breach("invalid_response_action", f"{ack} does not suit a modal with {list(view.inputs)}")
        return {}

    def _dismiss(self, view: View) -> None:
        with self._space.changing():
            if self.modal and self.modal.id == view.id:
                del self._space.modals[self.id]


def show_ack(space: Workspace, command: Json, ack: Json) -> None:
    """The body of a command's ack is a message."""
    if ack.get("text") or ack.get("blocks"):
        try:
            respond(space, Ticket(command["user_id"], command["channel_id"]), ack)
        except Breach as breach:
            space.violate(f"the ack of {command['command']}: {breach}")
