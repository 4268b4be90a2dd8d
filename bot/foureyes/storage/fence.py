"""Keeping a replica that was given up for dead from writing when it wakes."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import psycopg
from sqlalchemy import Connection


@dataclass(frozen=True)
class Claim:
    """One replica's hold on one job. DBOS writes a new token each time it hands the job out."""

    job: str
    token: str
    drawn: set[int] = field(default_factory=set, compare=False)
    """The requests whose cards it has drawn. Slack has no fence, so these are drawn again if the claim was lost."""


class LostClaim(BaseException):
    """Another replica has the job now. Not an `Exception`, so that no handler reports it as the job's failure."""


current_claim: ContextVar[Claim | None] = ContextVar("claim", default=None)

# The share lock makes a takeover wait for this transaction, which closes the gap between checking and writing.
_HELD = {
    "postgresql": "SELECT 1 FROM dbos.workflow_status WHERE workflow_uuid = %s AND owner_xid = %s FOR SHARE",
    "sqlite": "SELECT 1 FROM workflow_status WHERE workflow_uuid = ? AND owner_xid = ?",
}


def note_drawn(request_id: int) -> None:
    if claim := current_claim.get():
        claim.drawn.add(request_id)


def check(connection: Connection) -> None:
    """Inside a job, confirm in this transaction that the job is still ours."""
    claim = current_claim.get()
    if claim and not connection.exec_driver_sql(_HELD[connection.dialect.name], (claim.job, claim.token)).first():
        raise LostClaim(claim.job)


class Batch:
    """Stands in for a PostgreSQL cursor, to send independent writes and the check as one statement."""

    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self._writes: list[str] = []
        self._values: list[Any] = []

    def execute(self, statement: str, values: Sequence[Any]) -> None:
        self._writes.append(f"write_{len(self._writes)} AS ({statement.strip().removesuffix(';')})")
        self._values += values

    def executemany(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        for values in rows:
            self.execute(statement, values)

    def send(self, cursor: psycopg.Cursor[Any]) -> None:
        # Plain SQL cannot raise an error, so a lost claim divides by zero, which undoes the writes.
        statement = f"WITH {', '.join(self._writes)} SELECT 1 / count(*) FROM ({_HELD['postgresql']}) AS held"
        try:
            cursor.execute(statement, [*self._values, self._claim.job, self._claim.token])
        except psycopg.errors.DivisionByZero:
            raise LostClaim(self._claim.job) from None
