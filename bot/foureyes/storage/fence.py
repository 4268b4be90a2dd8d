"""Keeping a replica that was given up for dead from writing when it wakes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from psycopg.errors import DivisionByZero
from sqlalchemy import Connection
from sqlalchemy.exc import DataError

from foureyes.storage.pipelining import send_later


@dataclass(frozen=True)
class Claim:
    """One replica's hold on one job. DBOS writes a new token each time it hands the job out."""

    job: str
    token: str
    still_held: str
    """A query that takes the job and the token, and finds a row only while the claim holds."""
    drawn: set[int] = field(default_factory=set, compare=False)
    """The requests whose cards it has drawn. Slack has no fence, so these are drawn again if the claim was lost."""


class LostClaim(BaseException):
    """Another replica has the job now. Not an `Exception`, so that no handler reports it as the job's failure."""


current_claim: ContextVar[Claim | None] = ContextVar("claim", default=None)


def note_drawn(request_id: int) -> None:
    if claim := current_claim.get():
        claim.drawn.add(request_id)


def check(connection: Connection) -> None:
    """Inside a job, let this transaction go on only if the job is still ours. Call it within `as_lost_claim`."""
    if (claim := current_claim.get()) is None:
        return
    if connection.dialect.name != "sqlite":
        # The server refuses, so nobody need wait for its answer. Plain SQL cannot raise an error, but it can divide.
        refusing = f"SELECT 1 / count(*) FROM ({claim.still_held}) AS held"
        send_later(connection, refusing, (claim.job, claim.token))
    elif not connection.exec_driver_sql(claim.still_held, (claim.job, claim.token)).first():
        raise LostClaim(claim.job)


@contextmanager
def as_lost_claim() -> Iterator[None]:
    try:
        yield
    except (DataError, DivisionByZero) as error:
        claim = current_claim.get()
        if claim and isinstance(getattr(error, "orig", error), DivisionByZero):
            raise LostClaim(claim.job) from None
        raise
