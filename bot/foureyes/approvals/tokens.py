"""Tokens, with which a program acts as the person who made one. The store holds only their hashes."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, bindparam, select

from foureyes.approvals.lifecycle import TRANSITIONS
from foureyes.approvals.people import NotAllowed, Unconfirmed
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Origin
from foureyes.approvals.service import Approvals
from foureyes.common.redaction import TOKEN
from foureyes.storage.tables import tokens

CHANNEL = "api"
"""Where a token is taken to be. No `channels` setting can name it."""
_NAME = re.compile(r"\w[\w .-]{0,39}")
_MOST_FOR_A_PERSON = 25
_NO_API = "The API is off, so there are no tokens. Whoever runs foureyes can set `[api] users` to turn it on."
_TOKENS = select(*(each for each in tokens.c if each.name != "hash")).order_by(tokens.c.owner, tokens.c.name)
_BY_HASH = _TOKENS.where(tokens.c.hash == bindparam("wanted"))


class InvalidToken(Exception):
    """The message says why, and never quotes the token."""


@dataclass(frozen=True)
class Token:
    owner: str
    name: str
    created_at: float
    expires_at: float
    made_by: str
    """The job that made it."""

    @property
    def origin(self) -> Origin:
        """One for all of a person's tokens, so that a key or a request outlives the token that it came with."""
        return Origin(kind="token", id=f"api:{self.owner}", channel=CHANNEL, private=True, token=self.name)


@dataclass(frozen=True)
class Tokens:
    approvals: Approvals
    users: Sequence[str]
    lifetime: timedelta

    def make(self, owner: str, name: str, job: str) -> tuple[Token, str]:
        """Returns the secret too, this once. The same job again replaces it, since nobody may have seen the first."""
        self._require_api()
        roster = self.approvals.people.roster(self.users, fresh=True)
        roster.require(self.users, owner, "You may not make tokens, so none was made.")
        if not _NAME.fullmatch(name):
            raise NotAllowed("A token's name is up to 40 letters, digits, spaces, dots and dashes. None was made.")
        secret = f"fe_{secrets.token_hex(24)}"
        with self.approvals.requests.change() as transaction:
            theirs = _found(transaction.connection, tokens.c.owner == owner)
            alive = [each for each in theirs if each.expires_at > transaction.now and each.made_by != job]
            if any(_is_called(each, name) for each in alive):
                raise NotAllowed(f"You already have a token `{name}`. Revoke it first, or choose another name.")
            if len(alive) >= _MOST_FOR_A_PERSON:
                raise NotAllowed(f"You have reached the limit of {_MOST_FOR_A_PERSON} tokens. Revoke one first.")
            for gone in (each for each in theirs if each not in alive):
                _delete(transaction, gone)
            token = Token(owner, name, transaction.now, transaction.now + self.lifetime.total_seconds(), job)
            transaction.connection.execute(tokens.insert().values(hash=_hash(secret), **vars(token)))
            transaction.record("token", owner, action="new", token=name, requester=owner)
        return token, secret

    def seen_by(self, user: str) -> list[Token]:
        """An approver sees everyone's."""
        self._require_api()
        approvers = self.approvals.policy.approvers
        sees_all = self.approvals.people.roster(approvers, fresh=True).covers(approvers, user)
        with self.approvals.requests.store.read() as connection:
            found = _found(connection) if sees_all else _found(connection, tokens.c.owner == user)
        return sorted(found, key=lambda each: each.owner != user)

    def called(self, name: str, user: str) -> list[Token]:
        """The tokens of that name which this person may revoke."""
        return [each for each in self.seen_by(user) if _is_called(each, name)]

    def revoke(self, token: Token, by: str) -> list[int]:
        """For one of `called`. It may have leaked, so its waiting requests are cancelled. Returns their ids."""
        with self.approvals.requests.change() as transaction:
            _delete(transaction, token)
            transaction.record("token", by, action="revoke", token=token.name, requester=token.owner)
            made = [each for each in transaction.open_from(token.origin) if each.origin.token == token.name]
            for request in made:
                # One that is under way cannot be cancelled, so this keeps it from going further.
                request.progress.token_revoked_by = by
                transaction.save(request, visible=False)
            waiting = [
                each for each in made if each.status != "unconfirmed" and "cancelled" in TRANSITIONS[each.status]
            ]
            for request in waiting:
                transaction.decide(request, by)
                transaction.end(request, "cancelled", by, "Its token was revoked.")
                transaction.resume(request.origin, request.id)
        return sorted(each.id for each in waiting)

    def authenticate(self, secret: str) -> Token:
        """Raises `InvalidToken`, or `Unconfirmed` while its owner cannot be looked up."""
        found: list[Token] = []
        if TOKEN.fullmatch(secret):
            with self.approvals.requests.store.read() as connection:
                found = [Token(**row._asdict()) for row in connection.execute(_BY_HASH, {"wanted": _hash(secret)})]
        if not found:
            raise InvalidToken("This token is unknown, or was revoked.")
        token, people = found[0], self.approvals.people
        if token.expires_at <= self.approvals.requests.clock():
            raise InvalidToken("This token has expired.")
        try:
            people.require_member(token.owner)
            people.roster(self.users).require(self.users, token.owner, "")
        except Unconfirmed:
            raise
        except NotAllowed:
            raise InvalidToken("This token's owner has left the workspace, or `[api] users`.") from None
        return token

    def _require_api(self) -> None:
        if not self.users:
            raise NotAllowed(_NO_API)


def require_unrevoked(transaction: Transaction, token: Token) -> None:
    """In the transaction that opens a request, so that a revocation either comes first or finds that request."""
    if token not in _found(transaction.connection, tokens.c.owner == token.owner):
        raise InvalidToken("This token was revoked, so no request was made.")


def _hash(secret: str) -> str:
    """A secret is 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _is_called(token: Token, name: str) -> bool:
    return token.name.casefold() == name.casefold()


def _found(connection: Connection, *conditions: ColumnElement[bool]) -> list[Token]:
    return [Token(**row._asdict()) for row in connection.execute(_TOKENS.where(*conditions))]


def _delete(transaction: Transaction, token: Token) -> None:
    transaction.connection.execute(tokens.delete().filter_by(owner=token.owner, name=token.name))
