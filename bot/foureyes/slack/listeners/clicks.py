"""A card's buttons. A decision commits here, with its audit entry and the job that resumes the conversation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from foureyes.approvals import break_glass, decisions, undoing
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.service import Approvals
from foureyes.conversations.prompts import Prompt, Prompts
from foureyes.slack import modals
from foureyes.slack.cards import timing
from foureyes.slack.listeners.presses import Press, Presses
from foureyes.slack.work import OpenThread, UserInput

_ACTIONS = (
    r"approve|edit|rehearse|reject|cancel|stop|pause|resume|batch|recheck|close|go_on|answer:\d+|undo|"
    r"break_glass|reviewed"
)


@dataclass(frozen=True)
class Clicks:
    approvals: Approvals
    prompts: Prompts
    presses: Presses

    def register(self) -> None:
        self.presses.on_button(_ACTIONS, self._follow)

    def _follow(self, press: Press) -> None:
        if prompt := self.prompts.find(press.click.request):
            self._on_prompt(press, prompt)
        else:
            self._on_request(press)

    def _on_request(self, press: Press) -> None:
        approvals, click, open_modal = self.approvals, press.click, partial(self.presses.open_modal, press.trigger)
        at_once: dict[str, Callable[[Approvals, decisions.Click], object]] = {
            "approve": decisions.approve,
            "cancel": decisions.cancel,
            "rehearse": partial(decisions.rehearse, channel=press.asker.channel),
            "batch": partial(decisions.run_in_batches, channel=press.asker.channel),
            "pause": decisions.pause,
            "resume": decisions.resume,
            "stop": decisions.stop,
            "go_on": decisions.go_on,
            "recheck": decisions.recheck,
            "close": decisions.close,
            "reviewed": break_glass.review,
        }
        match press.action:
            case action if action in at_once:
                at_once[action](approvals, click)
            case "edit":
                request = decisions.check(approvals, click, "edit")
                open_modal(modals.edit(request, approvals.tool(request.tool), _carried(press)))
            case "reject":
                open_modal(modals.reject(decisions.check(approvals, click, "reject"), _carried(press)))
            case "break_glass":
                break_glass.check(approvals, click)
                request, preview = approvals.requests.with_preview(click.request)
                later = timing.Outlook.of(approvals, request, approvals.requests.clock())
                when = timing.lines(request, later) if later.start else []
                open_modal(modals.break_glass(request, preview, when, _carried(press)))
            case "undo":
                with decisions.audited(approvals, click, "undo"):
                    decisions.look_up(approvals, click)
                    undoing.undoable(approvals, click.request, click.user, press.asker.channel)
                words = UserInput(text=f"undo {click.request}")
                self.presses.inbox.submit(press.job, OpenThread(asker=press.asker, words=words))
            case _:
                decisions.look_up(approvals, click)
                raise NotAllowed(f"That cannot be done to request {click.request}.")

    def _on_prompt(self, press: Press, prompt: Prompt) -> None:
        prompts, click = self.prompts, press.click
        match press.action.split(":"):
            case ["approve"]:
                prompts.accept(click)
            case ["cancel"]:
                prompts.cancel(click)
            case ["answer", index]:
                prompts.answer(click, prompts.check(click, "answer").arguments["choices"][int(index)])
            case ["edit"]:
                prompt = prompts.check(click, "edit")
                self.presses.open_modal(press.trigger, modals.edit(prompt, prompts.form_of(prompt), _carried(press)))
            case _:
                click.require_key(prompt.key)
                raise NotAllowed(f"That cannot be done to request {click.request}.")


def _carried(press: Press) -> dict[str, Any]:
    click = press.click
    return {"asker": press.asker.model_dump(), "request": click.request, "revision": click.revision, "key": click.key}
