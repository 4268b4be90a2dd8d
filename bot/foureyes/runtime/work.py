"""What a job carries, and who does it. Work is stored as JSON, so a new field needs a default."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from foureyes.approvals.request import Origin


def queue_key_of(origin: Origin, number: int) -> str:
    """A conversation does one thing at a time. A token's requests have nothing to do with each other."""
    return origin.id if origin.kind == "thread" else f"request:{number}"


class Work(BaseModel):
    kind: str

    @property
    def queue_key(self) -> str | None:
        """Jobs with the same key run one at a time, in order."""
        return None

    @property
    def is_urgent(self) -> bool:
        """It has a queue of its own, so that no other work can hold it up."""
        return False


class Resume(Work):
    """Something has happened to a request or a prompt."""

    kind: Literal["resume"] = "resume"
    request: int
    check: int | None = None
    """Set when this is the next look for an unconfirmed request's receipt."""


class Timer(Work):
    kind: Literal["timer"] = "timer"
    request: int
    revision: int
    chasing: bool


class NextStretch(Work):
    """Some seconds of a resumable step, on the queue for long work."""

    kind: Literal["stretch"] = "stretch"
    request: int
    number: int


class CallReviewers(Work):
    """The glass was broken on this revision. Call 0 is made at once, and the rest are the daily reminders."""

    kind: Literal["call-reviewers"] = "call-reviewers"
    request: int
    revision: int
    call: int

    @property
    def is_urgent(self) -> bool:
        return self.call == 0


class Redraw(Work):
    kind: Literal["redraw"] = "redraw"
    request: int
    with_copies: bool = False
    """Also look in Slack for copies of its card that the store does not know."""

    @property
    def queue_key(self) -> str:
        return f"redraw:{self.request}"

    @property
    def is_urgent(self) -> bool:
        return True


@dataclass(frozen=True)
class JobAttempt:
    job: str
    stored_at: float
    repeat: bool
    """An earlier attempt may have done part of the work."""
    postponed: bool = False
    """An earlier attempt found its checkpoint out of reach, and has said so."""


class Worker(Protocol):
    kinds: Sequence[type[Work]]
    waits_out: tuple[type[Exception], ...]
    """Failures that are temporary, however long they last."""

    def do(self, work: Any, attempt: JobAttempt) -> None: ...

    def give_up(self, work: Any, attempt: JobAttempt, error: Exception) -> None:
        """End work that has failed for good in a visible error."""
