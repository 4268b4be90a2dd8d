"""Retry, Replay and Branch: the buttons that run a turn again."""

from dataclasses import dataclass

from foureyes.approvals.people import NotAllowed
from foureyes.conversations import rewinding
from foureyes.conversations.service import Conversations
from foureyes.slack import modals
from foureyes.slack.listeners.presses import Carried, Press, Presses, Typed
from foureyes.slack.threads import Asker, SlackThread
from foureyes.slack.work import OpenThread, RetryTurn, Rewind, UserInput
from foureyes_graphs import history
from foureyes_tools.contract import BadArguments


@dataclass(frozen=True)
class TurnButtons:
    conversations: Conversations
    presses: Presses

    def register(self) -> None:
        self.presses.on_button("retry", self._retry)
        self.presses.on_button("replay|replay_step|branch", self._rewind)
        self.presses.on_modal("branch", self._branch)

    def _retry(self, press: Press) -> None:
        place = self._place(press.asker, press.asker.thread or "")
        self.presses.inbox.submit(
            press.job, RetryTurn(place=place, asker=press.asker, turn=press.value, event=press.job)
        )

    def _rewind(self, press: Press) -> None:
        thread, _, turn_id = press.value.partition(" ")
        source = self._place(press.asker, thread)
        self.presses.directory.require_member(press.asker.user)
        _, turn = rewinding.look_back(self.conversations, source.origin, turn_id, press.asker.user)
        if press.action != "branch":
            index = history.before_last_step(turn) if press.action == "replay_step" else None
            if press.action == "replay_step" and index is None:
                raise NotAllowed("That turn's steps are no longer kept, so nothing was done. Replay runs all of it.")
            rewind = Rewind(source=source, turn=turn_id, result=(index, None) if index else None)
            words = UserInput(text=turn["text"], call=rewinding.command_of(turn), rewind=rewind)
            self.presses.inbox.submit(press.job, OpenThread(asker=press.asker, words=words))
            return
        carried = {"asker": press.asker.model_dump(), "source": source.model_dump(), "turn": turn_id}
        self.presses.open_modal(press.trigger, modals.branch(turn["text"], history.results(turn), carried))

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
        self.presses.inbox.submit(f"{carried['view']}:branch", OpenThread(asker=asker, words=words))

    def _place(self, asker: Asker, thread: str) -> SlackThread:
        return SlackThread(team=self.presses.directory.workspace.team, channel=asker.channel, thread=thread)
