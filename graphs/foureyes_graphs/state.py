"""What a checkpoint holds. It is plain JSON, so that any later release can read it."""

from typing import Any, Literal, NotRequired, TypedDict

Message = dict[str, Any]
"""One chat message, in the format of the OpenAI API."""

Purpose = Literal["call", "question", "step", "search", "result", "draft", "consent", "held"]
"""Why the graph pauses. `call` and `held` wait for a request, and the rest for a prompt to the requester."""


class Call(TypedDict):
    id: str
    name: str
    arguments: dict[str, Any] | None
    author: str
    """The requester, or the person whose feedback led to this call."""
    stepped: NotRequired[bool]
    may_leave: NotRequired[bool]
    """The requester has seen its arguments and pressed Continue, so they may leave the company."""
    superseded: NotRequired[list[dict[str, Any]]]
    """The arguments that the requester replaced in step mode."""
    remark: NotRequired[str]
    """What the model is told before this call's result."""


class Pause(TypedDict):
    purpose: Purpose
    tool: str
    arguments: dict[str, Any]
    author: str
    request: NotRequired[int]
    """The number of its request or prompt."""


class Resolution(TypedDict):
    """How a request or prompt ended. The graph is resumed with this once, and knows nothing of the stages before."""

    request: int
    ending: Literal[
        "applied", "partly applied", "failed", "unknown", "rejected", "cancelled", "expired", "scheduled", "running"
    ]
    """The last two have not ended: they go on without their conversation."""
    arguments: dict[str, Any]
    superseded: list[dict[str, Any]]
    """The arguments that edits replaced."""
    by: str | None
    text: str
    """The outcome, the reason for a rejection, the answer to a question, or feedback on a draft."""
    event: str | None
    """The message that answered a question, or gave feedback on a draft."""


class Ran(TypedDict):
    """One line of `history`."""

    tool: str
    outcome: str
    request: int | None
    message: NotRequired[int]
    """Where the request may yet go on: the index of the tool message that told the model of it."""


class Turn(TypedDict):
    """One message from a person, and all that followed from it."""

    id: str
    user: str
    text: str
    command: bool
    rewound: bool
    private: bool
    """Its latest words may not go to the model yet: they may be held, or their author may not have consented."""
    unscreened: str | None
    """Words that have not yet been checked for held phrases."""
    messages: list[Message]
    calls: list[Call]
    """The calls that have no result yet, in the model's order."""
    pause: Pause | None
    ran: list[Ran]
    declined: list[str]
    author: str
    steps: int
    serial: int
    """Counts posts and pauses, to give each a name that a restart repeats."""
    failed: bool
    sources: NotRequired[dict[str, list[str]]]
    """The databases whose rows its messages may quote, each with what was hidden from the model at the time."""
    has_read: NotRequired[bool]
    """Something private came before it that its own calls may not show, such as a turn that is no longer kept."""
    cards: NotRequired[list[int]]
    """The requests under whose cards it was asked."""
    retried: NotRequired[bool]
    """A fault may have cut it short, so `ran` may lack a request."""
    erasure: NotRequired[Literal["unfinished", "applied"]]
    """How the last change that was to keep nothing stands. See `keeping.py`."""
    is_aside: NotRequired[bool]
    asides: NotRequired[list["Turn"]]
    """The side questions that were asked since it began. They follow it into memory."""


class Memory(TypedDict):
    """What lasts from turn to turn."""

    turns: list[Turn]
    window: int
    """How many of the last turns the model is sent."""
    stepping: bool
    consented: list[str]


class Incoming(TypedDict):
    """What starts a run."""

    kind: Literal["message", "retry", "step", "abandon", "aside"]
    event: str
    user: str
    text: NotRequired[str]
    call: NotRequired[dict[str, Any] | None]
    """A command's tool `name` and `arguments`."""
    memory: NotRequired[Memory]
    """Seeds a rewound conversation, or a question under an open card."""
    messages: NotRequired[list[Message]]
    """The start of a turn that is rewound to one of its results."""
    calls: NotRequired[list[Call]]
    """What to call after those, before the model is asked."""
    sources: NotRequired[dict[str, list[str]]]
    unscreened: NotRequired[str]
    rewound: NotRequired[bool]
    stepping: NotRequired[bool]
    cards: NotRequired[list[int]]
    aside: NotRequired[Turn]
    """A side question that has been answered, and is now to be remembered."""


class State(TypedDict, total=False):
    incoming: Incoming | None
    event: str
    """The last event taken in. Events come one at a time, so this is enough to spot a repeat."""
    memory: Memory
    turn: Turn | None
