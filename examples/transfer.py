"""A money transfer between two account rows, as a tool of one's own.

It expects BANK_URL in the environment, and these tables:

    CREATE TABLE accounts (name VARCHAR(40) PRIMARY KEY, cents BIGINT NOT NULL);
    CREATE TABLE transfers (request_key VARCHAR(64) PRIMARY KEY, memo VARCHAR(200));
"""

import os
from decimal import Decimal
from typing import Annotated

from pydantic import Field
from sqlalchemy import create_engine, text
from sqlalchemy.exc import IntegrityError

from foureyes_tools import Applied, Approved, Drifted, Preview, ToolError, guarded

bank = create_engine(os.environ["BANK_URL"])
Amount = Annotated[Decimal, Field(gt=0, decimal_places=2)]


@guarded(risk="high", honours_key=True)
def transfer(sender: str, recipient: str, amount: Amount, memo: str = "") -> Preview:
    """Move money from one account to another."""
    before = {name: balance(name) for name in (sender, recipient)}
    if sender == recipient or before[sender] < amount:
        raise ToolError(f"{sender} cannot send {amount} to {recipient}. Nothing was moved.")
    after = {sender: before[sender] - amount, recipient: before[recipient] + amount}
    return Preview(f"Send {amount} from {sender} to {recipient}", before=before, after=after)


@transfer.undo_preview
def send_back(applied: Applied, sender: str, recipient: str, amount: Decimal, memo: str) -> Preview:
    return transfer(recipient, sender, amount, memo)


@transfer.apply
@transfer.undo
def move(approved: Approved, sender: str, recipient: str, amount: Decimal, memo: str) -> str:
    """Set the balances that the card showed, whichever way the money goes."""
    shown = approved.preview
    with bank.begin() as connection:
        try:
            connection.execute(text("INSERT INTO transfers VALUES (:key, :memo)"), {"key": approved.key, "memo": memo})
        except IntegrityError:
            connection.rollback()
            return "The balances are as shown."
        for name in shown.after:
            change = {"name": name, "old": cents(shown.before[name]), "new": cents(shown.after[name])}
            update = text("UPDATE accounts SET cents = :new WHERE name = :name AND cents = :old")
            if connection.execute(update, change).rowcount != 1:
                raise Drifted(f"The balance of {name} has changed.")
        approved.confirm()
    return "The balances are as shown."


def balance(name: str) -> Decimal:
    with bank.connect() as connection:
        found = connection.execute(text("SELECT cents FROM accounts WHERE name = :name"), {"name": name}).scalar()
    if found is None:
        raise ToolError(f"There is no account {name}. Nothing was moved.")
    return Decimal(found).scaleb(-2)


def cents(amount: str) -> int:
    return int(Decimal(amount) * 100)
