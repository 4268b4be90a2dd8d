"""Reading a card as a person does, from what Slack shows."""

import re
from dataclasses import dataclass
from functools import lru_cache

from foureyes.playground.standin import Message
from foureyes.slack.cards.status import STATES

_STATE = re.compile(rf"^Request (\d+): .*\. ({'|'.join(STATES.values())})\.", re.DOTALL)
_BY_WORDS = {words: state for state, words in STATES.items()}


@dataclass(frozen=True)
class Card:
    message: Message
    request: int
    revision: int
    state: str
    amount: int | None
    account: int | None
    undoes: int | None

    @property
    def undone(self):
        return "Undone by" in self.message.text

    def names(self, decision, user):
        return f"{decision} by <@{user}>" in self.message.text


def statement(table, account, amount):
    return f"UPDATE {table} SET balance = balance + {amount} WHERE id = {account}"


@lru_cache(maxsize=4096)
def card_of(message):
    found = message.from_bot and len(message.blocks) > 1 and _STATE.match(message.fallback)
    if not found:
        return None

    def number(pattern):
        # The last, because the requester's words come before the statement that an edit put in their place.
        numbers = re.findall(pattern, message.text)
        return int(numbers[-1]) if numbers else None

    revision = number(r"Request \d+, revision (\d+)") or 1
    change = number(r"balance \+ (\d+)"), number(r"WHERE id = (\d+)")
    return Card(message, int(found[1]), revision, _BY_WORDS[found[2]], *change, number(r"undoes request (\d+)"))


def cards_in(messages):
    return [card for card in map(card_of, messages) if card]


def is_progress(message):
    return message.from_bot and message.text.startswith("⏳") and not card_of(message)


def is_error(message):
    return message.from_bot and message.text.startswith("⚠️")


def is_refusal(message):
    """Not a private note that an answer is still to come."""
    return bool(message.only_for) and not re.search("^This continues in|I have kept your message", message.text)


def event_time(reply):
    """When the event happened that a private reply answers."""
    found = re.search(r"\d+\.\d+", reply.blocks[0].get("block_id", ""))
    return float(found[0]) if found else None


def is_last_word(message):
    """What ends a turn: the scripted model's answer, a command's closing line, or an error that stopped it."""
    closing = re.match(r"Finished with|<@\w+> Request \d+: ", message.text)
    return message.from_bot and bool(closing or is_error(message))
