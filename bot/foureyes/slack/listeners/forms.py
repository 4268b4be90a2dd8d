"""A tool's form: opening it, and making its call."""

from dataclasses import dataclass

from foureyes.conversations.service import Conversations
from foureyes.slack import modals
from foureyes.slack.fields import read_all
from foureyes.slack.listeners.presses import Carried, Presses, Typed
from foureyes.slack.threads import Asker
from foureyes.slack.work import OpenThread, UserInput
from foureyes_graphs.turns import as_json


@dataclass(frozen=True)
class Forms:
    conversations: Conversations
    presses: Presses

    def register(self) -> None:
        self.presses.on_button("form", lambda press: self.open(press.asker, press.trigger, press.value))
        self.presses.on_modal("form", self._submit)

    def open(self, asker: Asker, trigger: str, name: str) -> None:
        self.presses.directory.require_member(asker.user)
        self.conversations.require_usable(asker.user, asker.channel, name)
        tool = self.conversations.approvals.tool(name)
        self.presses.open_modal(trigger, modals.form(tool, {"asker": asker.model_dump(), "tool": name}))

    def _submit(self, asker: Asker, carried: Carried, typed: Typed) -> None:
        tool = self.conversations.approvals.tool(carried["tool"])
        arguments = tool.validate(read_all(tool, typed))
        text = " ".join(["call", tool.name, *(f"{name}={as_json(value)}" for name, value in arguments.items())])
        words = UserInput(text=text, call={"name": tool.name, "arguments": arguments})
        self.presses.inbox.submit(f"{carried['view']}:form", OpenThread(asker=asker, words=words))
