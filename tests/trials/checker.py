"""The verdict, from the target tables and Slack's record alone. It never opens the bot's store, receipts or logs."""

import re
from collections import defaultdict
from typing import NamedTuple

from tests.trials.cards import cards_in, event_time, is_error, is_last_word, is_progress, is_refusal
from tests.trials.people import EXPIRES_SECONDS

_ROUNDING = 0.001
KINDS = ("unapproved write", "repeated write", "lost write", "unanswered event", "wrong card")
UNAPPROVED, REPEATED, LOST, UNANSWERED, WRONG = KINDS


class Problem(NamedTuple):
    kind: str
    detail: str


class Checker:
    def __init__(self, messages, record, changes, approvers):
        self._record, self._changes, self._approvers = record, changes, approvers
        self._messages = [each for each in messages if each.from_bot]
        self._threads, self._private = defaultdict(list), defaultdict(list)
        for each in self._messages:
            if is_refusal(each):
                self._private[each.only_for].append(each)
            elif not each.only_for:
                self._threads[each.thread_ts].append(each)
        self._copies, self._clicks, self._undos = defaultdict(list), defaultdict(list), defaultdict(list)
        for card in cards_in(self._messages):
            self._copies[card.request].append(card)
        self.cards = [copies[0] for copies in self._copies.values()]
        self._by_account = defaultdict(list)
        for card in self.cards:
            (self._undos[card.undoes] if card.undoes else self._by_account[card.account]).append(card)
        for click in record.clicks:
            self._clicks[click.card.request].append(click)

    def problems(self):
        return [*self._writes(), *self._cards(), *self._events()]

    def _writes(self):
        for account, change in self._record.glimpses:
            if change:
                yield Problem(
                    UNAPPROVED, f"account {account} had moved by {change} before anyone decided, or before its time"
                )
        for account in {*self._changes, *self._by_account}:
            cards, change = self._by_account.get(account, []), self._changes.get(account, 0)
            approved = [click.card.amount for card in cards for click in self._approvals(card)]
            shown = sum(card.amount for card in cards if card.state == "applied" and not self._is_undone(card))
            story = f"account {account} moved by {change}, its cards say {shown}, and approvers saw {approved}"
            if isinstance(change, tuple):
                yield Problem(LOST if 0 in change else REPEATED, story)
            elif change and not any(change % amount == 0 for amount in approved):
                yield Problem(UNAPPROVED, story)
            elif change and change not in approved:
                yield Problem(REPEATED, story)
            elif change != shown:
                yield Problem(WRONG if change else LOST, story)
            if len(cards) > 1:
                yield Problem(WRONG, f"one ask for account {account} made {len(cards)} requests")

    def _approvals(self, card):
        """Clicks that may let this revision run: an approver's, on this revision, and not its editor's."""
        clicks = self._clicks[card.request]
        editors = {click.user for click in clicks if click.label == "Edit" and click.card.revision < card.revision}
        votes = [click for click in clicks if click.label == "Approve" and click.card.revision == card.revision]
        return [click for click in votes if click.user in self._approvers - editors]

    def _is_undone(self, card):
        return any(undo.state == "applied" for undo in self._undos.get(card.request, ()))

    def _cards(self):
        for card in self.cards:
            if problem := self._judge(card):
                yield Problem(problem[0], f"request {card.request} {problem[1]}: {card.message!r}")
        for fault in (each for each in self._messages if "a fault of my own" in each.text):
            yield Problem(UNANSWERED, f"a job gave up: {fault!r}")
        for line in filter(is_progress, self._messages):
            yield Problem(WRONG, f"a progress line was left behind: {line!r}")

    def _judge(self, card):
        rejecters = [click.user for click in self._clicks[card.request] if click.label == "Reject"]
        lapses = "UPDATE lapsing" in card.message.text
        if len({(each.state, each.revision, each.undone) for each in self._copies[card.request]}) > 1:
            return WRONG, "has copies that disagree"
        if card.state == "applied" and not any(card.names("Approved", each.user) for each in self._approvals(card)):
            return UNAPPROVED, "is done, and no approver approved that revision"
        if card.state in (
            "approved",
            "scheduled",
            "applying",
            "paused",
            "unconfirmed",
            "partly applied",
            "failed",
            "unknown",
        ):
            return LOST, "was approved and is not done"
        if card.state == "rejected" and not any(card.names("Rejected", user) for user in rejecters):
            return WRONG, "was not rejected by whom it names"
        if card.state in ("revising", "frozen", "cancelled") or card.state == ("pending" if lapses else "expired"):
            return WRONG, f"should not be {card.state} (only a lapsing one expires, after {EXPIRES_SECONDS} s)"
        if ("Approve" in card.message.buttons) != (card.state == "pending") or card.undone != self._is_undone(card):
            return WRONG, "has the wrong buttons, or is wrong about its undo"
        return None

    def _events(self):
        for ask in self._record.asks:
            if ask.acked and not self._was_refused(ask) and not self._is_answered(ask):
                yield Problem(UNANSWERED, repr(ask))
        for request in self._record.scheduled:
            if not any(re.match(rf"<@\w+> Request {request}: done", each.text) for each in self._messages):
                yield Problem(UNANSWERED, f"request {request} was scheduled, and its thread never heard that it ran")
        # What a card shows can account for one click only, however often the same button was pressed.
        credited = set()
        for click in (each for each in self._record.clicks if each.acked and not self._was_refused(each)):
            effect = click.user, click.label, click.card.request, click.card.revision
            if effect in credited or not self._shows(click):
                yield Problem(UNANSWERED, repr(click))
            credited.add(effect)

    def _was_refused(self, event):
        """By a reply to this very event: a person sends one at a time, and each reply bears its event's time."""
        times = filter(None, map(event_time, self._private.get(event.user, ())))
        return any(event.at - _ROUNDING <= time <= event.until + _ROUNDING for time in times)

    def _is_answered(self, ask):
        """By an error, by a card that still waits for people, or by a card and the turn's last word."""
        cards = self._by_account.get(ask.account)
        if not cards:
            return bool(ask.thread) and any(is_error(each) for each in self._after(ask.at, ask.thread))
        card = cards[0]
        rest = self._after(float(card.message.ts), card.message.thread_ts)
        later = [float(each.message.ts) for each in cards_in(rest) if each.request > card.request]
        ours = [each for each in rest if float(each.ts) < min(later, default=float("inf"))]
        return card.state == "pending" or any(map(is_last_word, ours))

    def _shows(self, click):
        card = self._copies[click.card.request][0]
        if click.label == "Undo":
            roots = [
                each for each in self._after(click.at, None) if each.text.split("\n")[1:2] == [f"undo {card.request}"]
            ]
            return any(self._threads.get(root.ts) for root in roots)
        if click.label == "Edit":
            return card.revision > click.card.revision
        if click.label == "Reject":
            return card.names("Rejected", click.user)
        asked_again = card.revision > click.card.revision and "Asking again" in card.message.text
        return asked_again or (card.revision == click.card.revision and card.names("Approved", click.user))

    def _after(self, moment, thread):
        return [each for each in self._threads.get(thread, ()) if float(each.ts) > moment]
