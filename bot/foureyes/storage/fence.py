"""Keeping a replica that was given up for dead from writing when it wakes."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from sqlalchemy import Connection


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
    """Inside a job, confirm in this transaction that the job is still ours."""
    claim = current_claim.get()
    if claim and not connection.exec_driver_sql(claim.still_held, (claim.job, claim.token)).first():
        raise LostClaim(claim.job)
