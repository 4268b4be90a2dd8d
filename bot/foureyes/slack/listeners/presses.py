"""What all buttons and modals share: reading a press or a submit, and answering a refusal."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from slack_bolt import Ack, App

from foureyes.approvals import decisions
from foureyes.approvals.people import NotAllowed
from foureyes.common.redaction import without_secrets
from foureyes.slack import modals
from foureyes.slack.api import SlackRefused, SlackUnavailable
from foureyes.slack.directory import Directory
from foureyes.slack.listeners.inbox import Inbox
from foureyes.slack.threads import Asker
from foureyes_tools import ToolError
from foureyes_tools.contract import BadArguments

Typed = Mapping[str, str]
"""The text in each of a modal's inputs."""
Carried = Mapping[str, Any]
"""What a modal was opened with, and its id as `view`."""


@dataclass(frozen=True)
class Press:
    asker: Asker
    action: str
    value: str
    at: str
    trigger: str
    block: str

    @property
    def job(self) -> str:
        return f"{self.at}:{self.asker.user}:{self.action}"

    @property
    def click(self) -> decisions.Click:
        found = re.fullmatch(r"(\d{1,18}):(\d{1,9})", self.value)
        if not found:
            raise NotAllowed("That button belongs to no request, so nothing was done.")
        key = re.fullmatch(r"([0-9a-f]{32}):\d+", self.block)
        return decisions.Click(self.asker.user, int(found[1]), int(found[2]), key[1] if key else None)


@dataclass(frozen=True)
class Presses:
    app: App
    directory: Directory
    inbox: Inbox

    def on_button(self, pattern: str, follow: Callable[[Press], None]) -> None:
        @self.app.action(re.compile(f"^({pattern})$"))
        def on_press(ack: Ack, body: dict[str, Any], action: dict[str, Any]) -> None:
            pressed = action["action_id"], action.get("value", ""), action["action_ts"]
            press = Press(self._asker(body), *pressed, body["trigger_id"], action.get("block_id", ""))
            try:
                follow(press)
            except NotAllowed as refusal:
                self.inbox.refuse(press.asker, refusal)
            ack()

    def on_modal(self, name: str, follow: Callable[[Asker, Carried, Typed], None]) -> None:
        """An error beside a field can travel only in the ack."""

        @self.app.view(name)
        def on_submit(ack: Ack, body: dict[str, Any], view: dict[str, Any]) -> None:
            carried = {**modals.carried_by(view), "view": view["id"]}
            typed = {name: without_secrets(text) for name, text in modals.typed_in(view).items()}
            asker = Asker(**{**carried["asker"], "user": body["user"]["id"]})
            try:
                follow(asker, carried, typed)
            except BadArguments as error:
                ack(modals.errors(error.problems, typed))
            except NotAllowed as refusal:
                # The modal stays open, so that what was typed is not lost.
                self.inbox.refuse(asker, refusal)
                ack(modals.errors({"": str(refusal)}, typed))
            except ToolError as error:
                ack(modals.errors({"": str(error)}, typed))
            else:
                ack()

    def open_modal(self, trigger: str, view: modals.View) -> None:
        try:
            self.directory.api.call("views.open", repeatable=False, trigger_id=trigger, view=view)
        except (SlackRefused, SlackUnavailable) as error:
            message = f"The form did not open ({error}), and nothing was changed. Press the button again."
            raise NotAllowed(message) from None

    def _asker(self, body: Mapping[str, Any]) -> Asker:
        """The Home tab is in no channel, so a press there is answered in direct messages."""
        if (body.get("container") or {}).get("type") != "view":
            return asker_of(body)
        return Asker(user=body["user"]["id"], channel=self.directory.dm(body["user"]["id"]), thread=None)


def asker_of(body: Mapping[str, Any]) -> Asker:
    container, message = body.get("container") or {}, body.get("message") or {}
    thread = container.get("thread_ts") or message.get("thread_ts")
    # A root with replies names itself, and an answer in its thread would go unseen.
    if thread == (container.get("message_ts") or message.get("ts")):
        thread = None
    return Asker(user=body["user"]["id"], channel=container.get("channel_id") or body["channel"]["id"], thread=thread)
