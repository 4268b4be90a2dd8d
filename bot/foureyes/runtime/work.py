"""The kinds of job, and what each carries. They are stored as JSON, so a new field needs a default."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from foureyes.approvals.request import Place


class Asker(BaseModel, frozen=True):
    """Someone who can be answered privately."""

    user: str
    channel: str
    thread: str | None = None
    response_url: str | None = None


class Rewind(BaseModel, frozen=True):
    source: Place
    turn: str
    result: tuple[int, str] | None = None
    """The index of a tool message, and its new text."""


class Words(BaseModel, frozen=True):
    text: str
    call: dict[str, Any] | None = None
    """A tool's `name` and `arguments`, where a form or a button has settled them."""
    rewind: Rewind | None = None
    literal: bool = False
    """Not a command, however much it looks like one."""


class Open(BaseModel):
    """Words that have no thread yet: a slash command, a form, Undo, Replay or Branch."""

    kind: Literal["open"] = "open"
    asker: Asker
    words: Words


class Message(BaseModel):
    kind: Literal["message"] = "message"
    place: Place
    asker: Asker
    words: Words
    event: str
    aside: bool = False
    """On a queue key of its own: a question under an open card, or a command that must not wait."""


class Retry(BaseModel):
    kind: Literal["retry"] = "retry"
    place: Place
    asker: Asker
    turn: str
    event: str


class Resume(BaseModel):
    kind: Literal["resume"] = "resume"
    place: Place
    request: int


class Timer(BaseModel):
    kind: Literal["timer"] = "timer"
    place: Place
    request: int
    revision: int
    chasing: bool


class Tell(BaseModel):
    kind: Literal["tell"] = "tell"
    asker: Asker
    text: str
    who_can: list[str] = []


class Home(BaseModel):
    kind: Literal["home"] = "home"
    user: str


class Tidy(BaseModel):
    kind: Literal["tidy"] = "tidy"


Work = Open | Message | Retry | Resume | Timer | Tell | Home | Tidy
STORED: TypeAdapter[Work] = TypeAdapter(Annotated[Work, Field(discriminator="kind")])


def queue_key(job: str, work: Work) -> str:
    """Jobs with the same key run one at a time, in order."""
    if isinstance(work, Retry | Resume | Timer) or (isinstance(work, Message) and not work.aside):
        return work.place.conversation
    return job
