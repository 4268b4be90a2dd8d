"""A card's modals coming back: Edit, Reject and Break glass."""

from collections.abc import Sequence
from dataclasses import dataclass

from foureyes.approvals import break_glass, decisions
from foureyes.approvals.service import Approvals
from foureyes.conversations.prompts import Prompts
from foureyes.slack import modals
from foureyes.slack.fields import read_edit
from foureyes.slack.listeners.presses import Carried, Presses, Typed
from foureyes.slack.threads import Asker
from foureyes_graphs.turns import held_phrase
from foureyes_tools.contract import BadArguments


@dataclass(frozen=True)
class Submits:
    approvals: Approvals
    prompts: Prompts
    held_phrases: Sequence[str]

    def register(self, presses: Presses) -> None:
        presses.on_modal("edit", self._edit)
        presses.on_modal("reject", self._reject)
        presses.on_modal("break_glass", self._break_glass)

    def _edit(self, asker: Asker, carried: Carried, typed: Typed) -> None:
        approvals, click = self.approvals, _click(asker, carried)
        if self.prompts.find(click.request):
            self._edit_prompt(click, typed)
            return
        request = decisions.check(approvals, click, "edit")
        tool = approvals.tool(request.tool)
        changed = modals.changed(typed, modals.prefilled(request, tool))
        decisions.edit(approvals, click, read_edit(tool, changed, request.revision.arguments), asker.channel)

    def _edit_prompt(self, click: decisions.Click, typed: Typed) -> None:
        prompts = self.prompts
        prompt = prompts.check(click, "edit")
        form = prompts.form_of(prompt)
        prefilled = modals.prefilled(prompt, form)
        changed = modals.changed(typed, prefilled)
        # In step mode the requester's own words would go straight to the model.
        for name, text in changed.items():
            phrase = held_phrase(text, self.held_phrases)
            if phrase and not held_phrase(prefilled.get(name, ""), [phrase]):
                problem = f"“{phrase}” is a held phrase. Send it as a message, for an approver."
                raise BadArguments(form.name, {name: problem})
        prompts.edit(click, read_edit(form, changed, prompt.arguments))

    def _reject(self, asker: Asker, carried: Carried, typed: Typed) -> None:
        decisions.reject(self.approvals, _click(asker, carried), typed.get("reason", ""))

    def _break_glass(self, asker: Asker, carried: Carried, typed: Typed) -> None:
        break_glass.press(self.approvals, _click(asker, carried), typed.get("reason", ""))


def _click(asker: Asker, carried: Carried) -> decisions.Click:
    return decisions.Click(asker.user, carried["request"], carried["revision"], carried.get("key"))
