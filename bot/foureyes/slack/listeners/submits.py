"""Modals coming back. An error beside a field can travel only in the ack."""

import re
from collections.abc import Mapping
from typing import Any

from slack_bolt import Ack, App

from foureyes.approvals import decisions
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Place
from foureyes.conversations import rewinding
from foureyes.conversations.services import Services
from foureyes.runtime.work import Asker, Open, Rewind, Words
from foureyes.slack import modals
from foureyes.slack.fields import fields_of, read_all
from foureyes.slack.listeners.queueing import refuse, submit
from foureyes.slack.typed import without_passwords
from foureyes_graphs import history
from foureyes_graphs.turns import as_json, held_phrase
from foureyes_tools.contract import BadArguments

Typed = Mapping[str, str]
Carried = Mapping[str, Any]


def register(app: App, services: Services) -> None:
    handlers = {"edit": _edit, "reject": _reject, "form": _form, "branch": _branch}

    @app.view(re.compile(f"^({'|'.join(handlers)})$"))
    def on_submit(ack: Ack, body: dict[str, Any], view: dict[str, Any]) -> None:
        carried = {**modals.carried_by(view), "view": view["id"]}
        typed = {name: without_passwords(text) for name, text in modals.typed_in(view).items()}
        asker = Asker(**{**carried["asker"], "user": body["user"]["id"]})
        try:
            handlers[view["callback_id"]](services, asker, carried, typed)
        except BadArguments as error:
            ack(modals.errors(error.problems, typed))
        except NotAllowed as refusal:
            # The modal stays open, so that what was typed is not lost.
            refuse(services, asker, refusal)
            ack(modals.errors({"": str(refusal)}, typed))
        else:
            ack()


def _click(asker: Asker, carried: Carried) -> decisions.Click:
    return decisions.Click(asker.user, carried["request"], carried["revision"])


def _edit(services: Services, asker: Asker, carried: Carried, typed: Typed) -> None:
    request = decisions.check(services.office, _click(asker, carried), "edit")
    form = services.office.form_of(request)
    prefilled = {name: field.written(request.arguments.get(name)) for name, field in fields_of(form).items()}
    changed = modals.changed(typed, prefilled)
    # In step mode the requester's own words would go straight to the model.
    for name, text in changed.items() if request.for_requester else ():
        phrase = held_phrase(text, services.settings.review.held_phrases)
        if phrase and not held_phrase(prefilled.get(name, ""), [phrase]):
            raise BadArguments(
                form.name, {name: f"“{phrase}” is a held phrase. Send it as a message, for an approver."}
            )
    decisions.edit(services.office, _click(asker, carried), read_all(form, changed), asker.channel)


def _reject(services: Services, asker: Asker, carried: Carried, typed: Typed) -> None:
    decisions.reject(services.office, _click(asker, carried), typed.get("reason", ""))


def _form(services: Services, asker: Asker, carried: Carried, typed: Typed) -> None:
    tool = services.office.tool(carried["tool"])
    arguments = tool.validate(read_all(tool, typed))
    text = " ".join(["call", tool.name, *(f"{name}={as_json(value)}" for name, value in arguments.items())])
    words = Words(text=text, call={"name": tool.name, "arguments": arguments})
    submit(services, f"{carried['view']}:form", Open(asker=asker, words=words))


def _branch(services: Services, asker: Asker, carried: Carried, typed: Typed) -> None:
    source = Place(**carried["source"])
    _, turn = rewinding.look_back(services, source, carried["turn"], asker.user)
    prefilled = {"message": turn["text"], **{f"result:{index}": text for index, _, text in history.results(turn)}}
    changed = modals.changed(typed, prefilled)
    if len(changed) > 1:
        raise BadArguments("branch", dict.fromkeys(changed, "Change one thing only: all that follows it runs again."))
    words = rewinding.replay(source, turn)
    for name, text in changed.items():
        result = None if name == "message" else (int(name.partition(":")[2]), text)
        rewind = Rewind(source=source, turn=turn["id"], result=result)
        words = Words(text=turn["text"] if result else text.strip(), rewind=rewind)
    submit(services, f"{carried['view']}:branch", Open(asker=asker, words=words))
