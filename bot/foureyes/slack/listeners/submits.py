"""Modals coming back. An error beside a field can travel only in the ack."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from slack_bolt import Ack, App

from foureyes.approvals import break_glass, decisions
from foureyes.approvals.people import NotAllowed
from foureyes.common.redaction import without_secrets
from foureyes.conversations import rewinding
from foureyes.conversations.service import Conversations
from foureyes.slack import modals
from foureyes.slack.fields import read_all, read_edit
from foureyes.slack.listeners.inbox import Inbox
from foureyes.slack.threads import Asker, SlackThread
from foureyes.slack.work import OpenThread, Rewind, UserInput
from foureyes_graphs import history
from foureyes_graphs.turns import as_json, held_phrase
from foureyes_tools import ToolError
from foureyes_tools.contract import BadArguments

Typed = Mapping[str, str]
Carried = Mapping[str, Any]


@dataclass(frozen=True)
class Submits:
    conversations: Conversations
    inbox: Inbox

    def register(self, app: App) -> None:
        handlers = {"edit": self._edit, "reject": self._reject, "form": self._form, "branch": self._branch}
        handlers["break_glass"] = self._break_glass

        @app.view(re.compile(f"^({'|'.join(handlers)})$"))
        def on_submit(ack: Ack, body: dict[str, Any], view: dict[str, Any]) -> None:
            carried = {**modals.carried_by(view), "view": view["id"]}
            typed = {name: without_secrets(text) for name, text in modals.typed_in(view).items()}
            asker = Asker(**{**carried["asker"], "user": body["user"]["id"]})
            try:
                handlers[view["callback_id"]](asker, carried, typed)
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

    def _edit(self, asker: Asker, carried: Carried, typed: Typed) -> None:
        approvals, click = self.conversations.approvals, _click(asker, carried)
        if self.conversations.prompts.find(click.request):
            self._edit_prompt(click, typed)
            return
        request = decisions.check(approvals, click, "edit")
        tool = approvals.tool(request.tool)
        changed = modals.changed(typed, modals.prefilled(request, tool))
        decisions.edit(approvals, click, read_edit(tool, changed, request.revision.arguments), asker.channel)

    def _edit_prompt(self, click: decisions.Click, typed: Typed) -> None:
        prompts = self.conversations.prompts
        prompt = prompts.check(click, "edit")
        form = prompts.form_of(prompt)
        prefilled = modals.prefilled(prompt, form)
        changed = modals.changed(typed, prefilled)
        # In step mode the requester's own words would go straight to the model.
        for name, text in changed.items():
            phrase = held_phrase(text, self.conversations.options.held_phrases)
            if phrase and not held_phrase(prefilled.get(name, ""), [phrase]):
                problem = f"“{phrase}” is a held phrase. Send it as a message, for an approver."
                raise BadArguments(form.name, {name: problem})
        prompts.edit(click, read_edit(form, changed, prompt.arguments))

    def _reject(self, asker: Asker, carried: Carried, typed: Typed) -> None:
        decisions.reject(self.conversations.approvals, _click(asker, carried), typed.get("reason", ""))

    def _break_glass(self, asker: Asker, carried: Carried, typed: Typed) -> None:
        break_glass.press(self.conversations.approvals, _click(asker, carried), typed.get("reason", ""))

    def _form(self, asker: Asker, carried: Carried, typed: Typed) -> None:
        tool = self.conversations.approvals.tool(carried["tool"])
        arguments = tool.validate(read_all(tool, typed))
        text = " ".join(["call", tool.name, *(f"{name}={as_json(value)}" for name, value in arguments.items())])
        words = UserInput(text=text, call={"name": tool.name, "arguments": arguments})
        self.inbox.submit(f"{carried['view']}:form", OpenThread(asker=asker, words=words))

    def _branch(self, asker: Asker, carried: Carried, typed: Typed) -> None:
        source = SlackThread(**carried["source"])
        _, turn = rewinding.look_back(self.conversations, source.origin, carried["turn"], asker.user)
        prefilled = {"message": turn["text"], **{f"result:{index}": text for index, _, text in history.results(turn)}}
        changed = modals.changed(typed, prefilled)
        if len(changed) > 1:
            problem = "Change one thing only: all that follows it runs again."
            raise BadArguments("branch", dict.fromkeys(changed, problem))
        rewind = Rewind(source=source, turn=turn["id"])
        words = UserInput(text=turn["text"], call=rewinding.command_of(turn), rewind=rewind)
        for name, text in changed.items():
            result = None if name == "message" else (int(name.partition(":")[2]), text)
            rewind = Rewind(source=source, turn=turn["id"], result=result)
            words = UserInput(text=turn["text"] if result else text.strip(), rewind=rewind)
        self.inbox.submit(f"{carried['view']}:branch", OpenThread(asker=asker, words=words))


def _click(asker: Asker, carried: Carried) -> decisions.Click:
    return decisions.Click(asker.user, carried["request"], carried["revision"], carried.get("key"))
