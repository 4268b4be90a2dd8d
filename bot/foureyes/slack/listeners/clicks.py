"""Buttons. A decision commits here, with its audit entry and the job that resumes the conversation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from slack_bolt import Ack, App

from foureyes.approvals import decisions, undoing
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Place
from foureyes.conversations import controls, rewinding
from foureyes.conversations.services import Services
from foureyes.runtime.work import Asker, Open, Retry, Words
from foureyes.slack import modals
from foureyes.slack.api import SlackRefused, SlackUnavailable
from foureyes.slack.listeners.queueing import refuse, submit
from foureyes_graphs import history

_ACTIONS = re.compile(r"^(approve|edit|reject|cancel|stop|answer:\d+|undo|retry|replay|branch|form)$")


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


def register(app: App, services: Services) -> None:
    @app.action(_ACTIONS)
    def on_click(ack: Ack, body: dict[str, Any], action: dict[str, Any]) -> None:
        pressed = action["action_id"], action.get("value", ""), action["action_ts"]
        press = Press(_asker(body), *pressed, body["trigger_id"], action.get("block_id", ""))
        try:
            _follow(services, press)
        except NotAllowed as refusal:
            refuse(services, press.asker, refusal)
        ack()


def open_form(services: Services, asker: Asker, trigger: str, tool: str) -> None:
    services.directory.require_member(asker.user)
    controls.require_usable(services, asker, tool)
    _open(services, trigger, modals.form(services.office.tool(tool), {"asker": asker.model_dump(), "tool": tool}))


def _asker(body: Mapping[str, Any]) -> Asker:
    container, message = body.get("container") or {}, body.get("message") or {}
    thread = container.get("thread_ts") or message.get("thread_ts")
    # A root with replies names itself, and an answer in its thread would go unseen.
    if thread == (container.get("message_ts") or message.get("ts")):
        thread = None
    return Asker(user=body["user"]["id"], channel=container.get("channel_id") or body["channel"]["id"], thread=thread)


def _follow(services: Services, press: Press) -> None:
    office = services.office
    match press.action.partition(":")[0]:
        case "approve":
            decisions.approve(office, press.click)
        case "cancel":
            decisions.cancel(office, press.click)
        case "stop":
            decisions.stop(office, press.click)
        case "answer":
            choices = decisions.check(office, press.click, "answer").arguments["choices"]
            decisions.answer(office, press.click, choices[int(press.action.partition(":")[2])])
        case "edit" | "reject":
            _open_decision(services, press)
        case "undo":
            _undo(services, press)
        case "retry":
            place = _place(services, press.asker, press.asker.thread or "")
            submit(services, press.job, Retry(place=place, asker=press.asker, turn=press.value, event=press.job))
        case "replay" | "branch":
            _rewind(services, press)
        case "form":
            open_form(services, press.asker, press.trigger, press.value)


def _open_decision(services: Services, press: Press) -> None:
    request = decisions.check(services.office, press.click, press.action)
    carried = {"asker": press.asker.model_dump(), "request": request.id, "revision": request.revision}
    if press.action == "edit":
        _open(services, press.trigger, modals.edit(request, services.office.form_of(request), carried))
    else:
        _open(services, press.trigger, modals.reject(request, carried))


def _undo(services: Services, press: Press) -> None:
    number, asker = press.click.request, press.asker
    with decisions.audited(services.office, press.click, "undo"):
        decisions.look_up(services.office, press.click)
        undoing.undoable(services.office, number, asker.user, asker.channel)
    submit(services, press.job, Open(asker=asker, words=Words(text=f"undo {number}")))


def _rewind(services: Services, press: Press) -> None:
    thread, _, turn_id = press.value.partition(" ")
    source = _place(services, press.asker, thread)
    services.directory.require_member(press.asker.user)
    _, turn = rewinding.look_back(services, source, turn_id, press.asker.user)
    if press.action == "replay":
        submit(services, press.job, Open(asker=press.asker, words=rewinding.replay(source, turn)))
        return
    carried = {"asker": press.asker.model_dump(), "source": source.model_dump(), "turn": turn_id}
    _open(services, press.trigger, modals.branch(turn["text"], history.results(turn), carried))


def _place(services: Services, asker: Asker, thread: str) -> Place:
    return Place(team=services.directory.workspace.team, channel=asker.channel, thread=thread)


def _open(services: Services, trigger: str, view: modals.View) -> None:
    try:
        services.directory.api.call("views.open", repeatable=False, trigger_id=trigger, view=view)
    except (SlackRefused, SlackUnavailable) as error:
        raise NotAllowed(f"The form did not open ({error}), and nothing was changed. Press the button again.") from None
