"""What the upgrade adds to the fault trials' people and checker."""

import json
import random
import time

from tests.trials.cards import is_last_word
from tests.trials.checker import Checker
from tests.trials.people import Ask, GaveUp, Team


class ReturningTeam(Team):
    """Leaves an open card and a finished change with the old release, and comes back to them with the new one."""

    def leave(self):
        self._dice = random.Random(0)
        self._first_words, card = self._ask_the_model(None)
        self._done = self._approve(card)
        self._wait(lambda: any(map(is_last_word, self._since(card.message.ts, self._thread))))
        self._database, _ = self._accounts.place_of(card.account)
        _, self._open = self._ask_the_model(None)

    def come_back(self, model):
        """Yields what went wrong."""
        try:
            # The message as the old release drew it, whatever has been drawn since.
            self._click(self.approvers[0], "Approve", self._open)
            self._wait(lambda: self._now(self._open).state == "applied")
            words, card = self._ask_the_model(self._done.message.thread_ts)
            self._approve(card)
            sent = [json.dumps(each["messages"]) for each in model.requests]
            if not any(self._first_words in each and words in each for each in sent):
                yield "the conversation forgot its turn from before the upgrade"
            if f"balance + {self._done.amount} WHERE id = {self._done.account}" not in self._changes():
                yield f"`changes` does not list request {self._done.request}"
            self._undo(self._done)
            if self._accounts.change_of(self._done.account):
                yield f"request {self._done.request} was not undone"
        except GaveUp:
            yield f"those who came back to their old cards in {self.channel} waited in vain"

    def _ask_the_model(self, thread):
        database, account = self._accounts.take(self._dice, "accounts")
        words, ask = (
            f"Add 7 to {account} of accounts in {database}",
            Ask(self.requester.id, self.channel, account, time.time()),
        )
        self._thread = thread
        ask.thread = self._thread = self._mention(words)
        self._record.asks.append(ask)
        return words, self._wait(lambda: self._first_reply(ask))

    def _changes(self):
        asked = self.requester.mention(self.channel, f"changes {self._database} accounts {self._done.account}")

        def answers():
            return [each.text for each in self._since(asked.ts, asked.ts) if each.from_bot and "⏳" not in each.text]

        return "\n".join(self._wait(answers))


class UnmarkedChecker(Checker):
    """For a bot as it is released, whose private replies do not say which event they answer. Each counts once."""

    def _was_refused(self, event):
        if isinstance(event, Ask) or self._shows(event):
            return False
        replies = self._private[event.user]
        reply = next((each for each in replies if float(each.ts) >= event.at), None)
        if reply:
            replies.remove(reply)
        return bool(reply)
