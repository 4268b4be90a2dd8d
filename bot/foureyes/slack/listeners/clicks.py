"""Buttons. A decision commits here, with its audit entry and the job that resumes the conversation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from slack_bolt import Ack, App

from foureyes.approvals import break_glass, decisions, undoing
from foureyes.approvals.people import NotAllowed
from foureyes.conversations import rewinding
from foureyes.conversations.prompts import Prompt
from foureyes.conversations.service import Conversations
from foureyes.slack import controls, modals
from foureyes.slack.api import SlackRefused, SlackUnavailable
from foureyes.slack.cards import timing
from foureyes.slack.directory import Directory
from foureyes.slack.listeners.inbox import Inbox
from foureyes.slack.threads import Asker, SlackThread
from foureyes.slack.work import OpenThread, RetryTurn, Rewind, UserInput
from foureyes_graphs import history

_ON_A_CARD = r"approve|edit|rehearse|reject|cancel|stop|pause|resume|batch|recheck|close|go_on|answer:\d+|undo"
_ACTIONS = re.compile(f"^({_ON_A_CARD}|break_glass|reviewed|retry|replay|replay_step|branch|form)$")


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
class Clicks:
    conversations: Conversations
    directory: Directory
    inbox: Inbox

    def register(self, app: App) -> None:
        @app.action(_ACTIONS)
        def on_click(ack: Ack, body: dict[str, Any], action: dict[str, Any]) -> None:
            pressed = action["action_id"], action.get("value", ""), action["action_ts"]
            press = Press(self._asker(body), *pressed, body["trigger_id"], action.get("block_id", ""))
            try:
                self._follow(press)
            except NotAllowed as refusal:
                self.inbox.refuse(press.asker, refusal)
            ack()

    def open_form(self, asker: Asker, trigger: str, name: str) -> None:
        self.directory.require_member(asker.user)
        controls.require_usable(self.conversations, asker, name)
        tool = self.conversations.approvals.tool(name)
        self._open(trigger, modals.form(tool, {"asker": asker.model_dump(), "tool": name}))

    def _asker(self, body: Mapping[str, Any]) -> Asker:
        """The Home tab is in no channel, so a press there is answered in direct messages."""
        if (body.get("container") or {}).get("type") != "view":
            return asker_of(body)
        return Asker(user=body["user"]["id"], channel=self.directory.dm(body["user"]["id"]), thread=None)

    def _follow(self, press: Press) -> None:
        if press.action == "retry":
            place = self._place(press.asker, press.asker.thread or "")
            self.inbox.submit(press.job, RetryTurn(place=place, asker=press.asker, turn=press.value, event=press.job))
        elif press.action in ("replay", "replay_step", "branch"):
            self._rewind(press)
        elif press.action == "form":
            self.open_form(press.asker, press.trigger, press.value)
        elif prompt := self.conversations.prompts.find(press.click.request):
            self._on_prompt(press, prompt)
        else:
            self._on_request(press)

    def _on_request(self, press: Press) -> None:
        approvals, click = self.conversations.approvals, press.click
        match press.action:
            case "approve":
                decisions.approve(approvals, click)
            case "cancel":
                decisions.cancel(approvals, click)
            case "rehearse":
                decisions.rehearse(approvals, click, press.asker.channel)
            case "batch":
                decisions.run_in_batches(approvals, click, press.asker.channel)
            case "pause":
                decisions.pause(approvals, click)
            case "resume":
                decisions.resume(approvals, click)
            case "stop":
                decisions.stop(approvals, click)
            case "go_on":
                decisions.go_on(approvals, click)
            case "recheck":
                decisions.recheck(approvals, click)
            case "close":
                decisions.close(approvals, click)
            case "edit":
                request = decisions.check(approvals, click, "edit")
                self._open(press.trigger, modals.edit(request, approvals.tool(request.tool), _carried(press)))
            case "reject":
                self._open(press.trigger, modals.reject(decisions.check(approvals, click, "reject"), _carried(press)))
            case "break_glass":
                break_glass.check(approvals, click)
                request, preview = approvals.requests.with_preview(click.request)
                later = timing.Outlook.of(approvals, request, approvals.requests.clock())
                when = timing.lines(request, later) if later.start else []
                self._open(press.trigger, modals.break_glass(request, preview, when, _carried(press)))
            case "reviewed":
                break_glass.review(approvals, click)
            case "undo":
                with decisions.audited(approvals, click, "undo"):
                    decisions.look_up(approvals, click)
                    undoing.undoable(approvals, click.request, click.user, press.asker.channel)
                words = UserInput(text=f"undo {click.request}")
                self.inbox.submit(press.job, OpenThread(asker=press.asker, words=words))
            case _:
                decisions.look_up(approvals, click)
                raise NotAllowed(f"That cannot be done to request {click.request}.")

    def _on_prompt(self, press: Press, prompt: Prompt) -> None:
        prompts, click = self.conversations.prompts, press.click
        match press.action.split(":"):
            case ["approve"]:
                prompts.accept(click)
            case ["cancel"]:
                prompts.cancel(click)
            case ["answer", index]:
                prompts.answer(click, prompts.check(click, "answer").arguments["choices"][int(index)])
            case ["edit"]:
                prompt = prompts.check(click, "edit")
                self._open(press.trigger, modals.edit(prompt, prompts.form_of(prompt), _carried(press)))
            case _:
                click.require_key(prompt.key)
                raise NotAllowed(f"That cannot be done to request {click.request}.")

    def _rewind(self, press: Press) -> None:
        thread, _, turn_id = press.value.partition(" ")
        source = self._place(press.asker, thread)
        self.directory.require_member(press.asker.user)
        _, turn = rewinding.look_back(self.conversations, source.origin, turn_id, press.asker.user)
        if press.action != "branch":
            index = history.before_last_step(turn) if press.action == "replay_step" else None
            if press.action == "replay_step" and index is None:
                raise NotAllowed("That turn's steps are no longer kept, so nothing was done. Replay runs all of it.")
            rewind = Rewind(source=source, turn=turn_id, result=(index, None) if index else None)
            words = UserInput(text=turn["text"], call=rewinding.command_of(turn), rewind=rewind)
            self.inbox.submit(press.job, OpenThread(asker=press.asker, words=words))
            return
        carried = {"asker": press.asker.model_dump(), "source": source.model_dump(), "turn": turn_id}
        self._open(press.trigger, modals.branch(turn["text"], history.results(turn), carried))

    def _place(self, asker: Asker, thread: str) -> SlackThread:
        return SlackThread(team=self.directory.workspace.team, channel=asker.channel, thread=thread)

    def _open(self, trigger: str, view: modals.View) -> None:
        try:
            self.directory.api.call("views.open", repeatable=False, trigger_id=trigger, view=view)
        except (SlackRefused, SlackUnavailable) as error:
            message = f"The form did not open ({error}), and nothing was changed. Press the button again."
            raise NotAllowed(message) from None


def _carried(press: Press) -> dict[str, Any]:
    click = press.click
    return {"asker": press.asker.model_dump(), "request": click.request, "revision": click.revision, "key": click.key}


def asker_of(body: Mapping[str, Any]) -> Asker:
    container, message = body.get("container") or {}, body.get("message") or {}
    thread = container.get("thread_ts") or message.get("thread_ts")
    # A root with replies names itself, and an answer in its thread would go unseen.
    if thread == (container.get("message_ts") or message.get("ts")):
        thread = None
    return Asker(user=body["user"]["id"], channel=container.get("channel_id") or body["channel"]["id"], thread=thread)
