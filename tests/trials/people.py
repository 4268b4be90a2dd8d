"""The trial's people and its model. People ask, wait, decide, and try again when Slack or the bot tells them to."""

import re
import time
from bisect import bisect
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import inf

from foureyes.approvals.lifecycle import OPEN
from foureyes.playground.standin import NotAcked
from tests.support.model import call
from tests.support.processes import eventually
from tests.trials.accounts import IN_BATCHES
from tests.trials.cards import Card, card_of, cards_in, is_error, is_last_word, is_refusal, statement

EXPIRES_SECONDS = 5
LATER_SECONDS = 6
FATES = {"later": 12, "rollout": 12, "approve": 30, "race": 20, "edit": 15, "reject": 10, "expire": 7, "undo": 18}
FATES |= {"batches": 10, "batches_undone": 6}
_TABLES = {"expire": "lapsing", "batches": IN_BATCHES, "batches_undone": IN_BATCHES}
_LOOK_EVERY = 0.15


def scripted_model(request):
    last = request["messages"][-1]
    if last["role"] == "tool":
        return "Finished with that account."
    amount, account, table, database = re.findall(r"Add (\d+) to (\d+) of (\w+) in (\w+)", last["content"])[-1]
    sql, later = statement(table, account, amount), dict(re.findall(r" (run_at) (\S+)", last["content"]))
    tool = "change_in_batches" if table == IN_BATCHES else "change_database"
    return call(tool, database=database, sql=sql, reason="As asked.", **later)


@dataclass
class Ask:
    """A mention or a slash command, as Slack saw it."""

    user: str
    channel: str
    account: int
    at: float
    thread: str | None = None
    acked: bool = True
    until: float = inf
    """When sending it was over."""


@dataclass
class Click:
    """A button, or for Edit and Reject the submit of its modal, as Slack saw it."""

    user: str
    label: str
    card: Card
    at: float
    acked: bool = False
    until: float = inf


@dataclass
class Record:
    asks: list = field(default_factory=list)
    clicks: list = field(default_factory=list)
    glimpses: list = field(default_factory=list)
    """An account's change while its first card was still undecided, or before its time."""
    scheduled: set = field(default_factory=set)
    """The requests that were seen to wait for their time."""
    counts: Counter = field(default_factory=Counter)


class GaveUp(Exception):
    """What they waited for never came. The checker will say why that is wrong."""


class Team:
    """A requester and two approvers in a channel of their own, who work on one request at a time."""

    def __init__(self, number, slack, accounts, record, patience):
        self._slack, self._accounts, self._record, self._patience = slack, accounts, record, patience
        self.channel = slack.add_channel(f"C0TEAM{number}", f"team-{number}")
        self.requester = slack.add_person(f"U0REQUESTER{number}", f"Requester {number}")
        self.approvers = [slack.add_person(f"U0APPROVER{number}{each}", f"Approver {number}{each}") for each in "AB"]
        self._thread, self._last_click_at = None, 0

    def make_request(self, dice, fates=FATES):
        """Returns whether it reached a card."""
        self._dice = dice
        (fate,) = dice.choices(list(fates), list(fates.values()))
        try:
            card = self._ask(_TABLES.get(fate, "accounts"), fate)
            if card is None:
                return False
            self._record.counts[fate] += 1
            self._record.glimpses.append((card.account, self._accounts.change_of(card.account)))
            getattr(self, f"_{fate}")(card)
            self._wait(lambda: any(map(is_last_word, self._since(card.message.ts, self._thread))))
        except GaveUp:
            self._thread = None
        return True

    def _ask(self, table, fate):
        dice, by_model = self._dice, self._dice.random() < 0.5
        database, account = self._accounts.take(dice, table, everywhere=fate == "rollout")
        amount = dice.randint(1, 49)
        words = f"Add {amount} to {account} of {table} in {database}"
        command = "batch" if table == IN_BATCHES else "sql"
        words = words if by_model else f"{command} {database} {statement(table, account, amount)}"
        if fate == "later":
            self._run_at = int(time.time()) + LATER_SECONDS
            run_at, sql = (
                f"{datetime.fromtimestamp(self._run_at, UTC):%Y%m%dT%H%M%SZ}",
                statement(table, account, amount),
            )
            words = (
                f"{words} run_at {run_at}"
                if by_model
                else f"call change_database database={database} run_at={run_at} sql={sql}"
            )
        ask = Ask(self.requester.id, self.channel, account, time.time())
        self._record.asks.append(ask)
        # Most threads go on for several requests, so that a checkpoint written too late has something to damage.
        if dice.random() < 0.2:
            self._thread = None
        ask.thread = self._thread = (
            self._command(ask, words) if not self._thread and dice.random() < 0.5 else self._mention(words)
        )
        ask.until = time.time()
        if not ask.thread:
            return None
        found = self._wait(lambda: self._first_reply(ask))
        self._record.counts["model" if by_model else "command"] += 1
        if isinstance(found, Card):
            return found
        self._thread = None
        return None

    def _first_reply(self, ask):
        replies = self._since(ask.at, ask.thread)
        ours = [card for card in cards_in(replies) if card.account == ask.account]
        return ours[0] if ours else any(map(is_error, replies)) or self._told(self.requester, ask.at)

    def _mention(self, words):
        copies, delay = self._dice.choice([1, 1, 2, 3]), self._dice.choice([0, 0, 0, 0, 0.7])
        self._record.counts.update({"duplicated event": copies > 1, "delayed event": delay > 0})
        with self._slack.delivering(copies=copies, only_as_retry=delay > 0, delay=delay):
            message = self.requester.mention(self.channel, words, self._thread)
        return self._thread or message.ts

    def _command(self, ask, words):
        try:
            self.requester.command(self.channel, words)
        except NotAcked:
            ask.acked = False
            time.sleep(0.5)
            return None

        def roots():
            return [each.ts for each in self._since(ask.at) if not each.thread_ts and f" {ask.account}" in each.text]

        self._wait(lambda: roots() or self._told(self.requester, ask.at))
        return next(iter(roots()), None)

    def _approve(self, card, by=None):
        return self._decide(card, lambda shown: self._click(by or self._dice.choice(self.approvers), "Approve", shown))

    def _later(self, card):
        approver = self._dice.choice(self.approvers)
        if (
            self._decide(card, lambda shown: self._click(approver, "Approve", shown), until="scheduled").state
            == "scheduled"
        ):
            self._record.scheduled.add(card.request)
            self._record.counts["waited for its time"] += 1
        time.sleep(max(self._run_at - 0.5 - time.time(), 0))
        change = self._accounts.change_of(card.account)
        if time.time() < self._run_at:
            self._record.glimpses.append((card.account, change))
        self._approve(card)

    def _rollout(self, card):
        """A database that is down for long stops it, and its requester then presses Resume."""
        deadline = time.monotonic() + self._patience
        while (shown := self._approve(card)).state == "partly applied" and time.monotonic() < deadline:
            self._record.counts["Resume"] += 1
            with suppress(NotAcked):
                self.requester.click(shown.message, "Resume")
            time.sleep(1)

    def _reject(self, card):
        self._decide(card, lambda shown: self._submit(self.approvers[0], "Reject", shown, {}))

    def _race(self, card):
        first, second = self.approvers
        other = self._dice.choice(["Approve", "Reject"])

        def together(shown):
            with ThreadPoolExecutor() as pool:
                rivals = [pool.submit(self._click, each, "Approve", shown) for each in (first, self.requester)]
                if other == "Approve":
                    self._click(second, other, shown)
                else:
                    self._submit(second, other, shown, {})
            return rivals[0].result()

        self._decide(card, together)

    def _edit(self, card):
        editor, other = self.approvers
        sql = statement("accounts", card.account, self._dice.randint(50, 99))
        for _ in range(20):
            asked_at = time.time()
            if self._submit(editor, "Edit", card, {"sql": sql}):
                self._wait(lambda at=asked_at: self._now(card).revision > 1 or self._told(editor, at))
            if self._now(card).revision > 1:
                # Its first revision, still on someone's screen, must approve nothing now.
                self._click(editor, "Approve", card)
                break
            time.sleep(0.5)
        self._approve(card, other)

    def _expire(self, card):
        if self._dice.random() < 0.5:
            time.sleep(max(float(card.message.ts) + EXPIRES_SECONDS - self._dice.random() / 2 - time.time(), 0))
            self._click(self.approvers[0], "Approve", card)
        self._wait(lambda: self._now(card).state in ("expired", "applied"))

    def _undo(self, card):
        done = self._approve(card)
        if done.state != "applied":
            return
        asked_at = time.time()
        if self._click(self.requester, "Undo", done):

            def undo_cards():
                return [each for each in cards_in(self._since(asked_at)) if each.undoes == card.request]

            def refused():
                return any(map(is_error, self._since(asked_at))) or self._told(self.requester, asked_at)

            self._wait(lambda: undo_cards() or refused())
            for undo in undo_cards()[:1]:
                self._approve(undo)

    _batches, _batches_undone = _approve, _undo

    def _decide(self, card, act, until=None):
        """Act on the card whenever it asks, until it has ended."""
        deadline, acted_on = time.monotonic() + self._patience, None
        while (shown := self._now(card)).state in OPEN and shown.state != until:
            if time.monotonic() > deadline:
                raise GaveUp
            if shown.state == "pending" and shown.revision != acted_on:
                if act(shown):
                    acted_on = shown.revision
                else:
                    time.sleep(0.4)
            time.sleep(_LOOK_EVERY)
            if acted_on and self._is_asked_to_retry():
                acted_on = None
        return shown

    def _is_asked_to_retry(self):
        told = self._since(self._last_click_at)
        return any(each.only_for and "Try again" in each.text for each in told)

    def _click(self, person, label, card):
        return self._send(person, label, card, lambda: person.click(card.message, label))

    def _submit(self, person, label, card, values):
        try:
            if person.modal:
                person.close_modal()
            person.click(card.message, label)
        except NotAcked:
            return False
        # A click that timed out can open its modal late, for another card.
        if not person.modal or not person.modal.title.endswith(f" {card.request}"):
            return False
        return self._send(person, label, card, lambda: person.submit(values))

    def _send(self, person, label, card, send):
        click = Click(person.id, label, card, time.time())
        self._record.clicks.append(click)
        self._last_click_at = click.at
        try:
            errors = send()
        except NotAcked:
            return False
        finally:
            click.until = time.time()
        click.acked = not errors
        return click.acked

    def _now(self, card):
        return card_of(self._slack.current(card.message))

    def _since(self, moment, thread=None):
        messages = self._slack.messages(self.channel, thread)
        return messages[bisect(messages, float(moment), key=lambda each: float(each.ts)) :]

    def _told(self, person, moment):
        return any(each.only_for == person.id and is_refusal(each) for each in self._since(moment))

    def _wait(self, condition):
        if found := eventually(condition, self._patience, _LOOK_EVERY):
            return found
        raise GaveUp
