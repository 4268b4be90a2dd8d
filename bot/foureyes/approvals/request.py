"""A request: one pause of one conversation, with its current revision, votes and outcome."""

import uuid
from typing import Any, Literal

from pydantic import BaseModel, Field

from foureyes.approvals.policy import Facts, Terms

Status = Literal[
    "pending",  # people are deciding
    "revising",  # edited or drifted, and waiting for its next preview
    "approved",
    "held",  # approved while writes are frozen
    "applying",
    "applied",
    "failed",
    "unknown",
    "rejected",
    "cancelled",
    "expired",
]
Purpose = Literal["call", "question", "step", "result", "draft", "consent", "held"]

OPEN: tuple[Status, ...] = ("pending", "revising", "approved", "held", "applying")


class Place(BaseModel, frozen=True):
    """A Slack thread."""

    team: str
    channel: str
    thread: str

    @property
    def conversation(self) -> str:
        return f"{self.team}:{self.channel}:{self.thread}"

    @property
    def direct(self) -> bool:
        return self.channel.startswith("D")


class Vote(BaseModel, frozen=True):
    by: str
    at: float


class Edit(BaseModel):
    by: str
    arguments: dict[str, Any]
    channel: str
    """Where the editor is."""
    problem: str | None = None
    """Why it made no revision, until the editor has been told."""


class Copy(BaseModel, frozen=True):
    """One Slack message that shows the request."""

    channel: str
    ts: str


class Request(BaseModel):
    """Stored as JSON. A new field needs a default, so that older requests still open."""

    id: int = 0
    key: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """Names the receipt. It is random, because ids start again when a store is replaced."""
    version: int = 0
    """Rises with each change that a card would show."""
    place: Place
    slot: str
    purpose: Purpose
    tool: str
    requester: str
    words: str
    created_at: float
    by_model: bool = False
    rewound: bool = False
    private: bool = False
    """Its card goes to the requester's direct messages."""
    undoes: int | None = None

    status: Status = "pending"
    revision: int = 1
    arguments: dict[str, Any]
    summary: str
    facts: Facts
    terms: Terms = Terms()
    author: str
    edited_by: str | None = None
    superseded: list[dict[str, Any]] = []
    edit: Edit | None = None
    asks_again: str | None = None
    """Why this revision exists, if not for an edit."""
    not_automatic: str | None = None
    """Why people must decide what the rules would have let through."""
    fingerprint: str = ""
    repeats: tuple[int, Status] | None = None
    """An earlier request for the same change, which ran or may have."""
    automatic_rows: int = 0
    votes: list[Vote] = []
    expires_at: float | None = None
    chased: bool = False

    decided_at: float | None = None
    decided_by: str | None = None
    started_at: float | None = None
    stopped_by: str | None = None
    ended_at: float | None = None
    outcome: str = ""
    """What happened, the reason for a rejection, or the answer to a question."""
    answered_in: str | None = None
    receipt: dict[str, Any] = {}
    undoable: bool = False
    undo: tuple[int, Status, Place] | None = None
    """The latest request to undo this one."""
    audit_hash: str | None = None

    away: str | None = None
    """The channel that has the card, when the conversation has only a notice."""
    guarded_rows: bool = False
    """Its preview shows rows that need approval to be read, so the conversation never gets the card."""
    copies: list[Copy] = []
    announced: int = 0
    """The last revision whose approvers were called and whose files were attached."""

    @property
    def database(self) -> str | None:
        return self.facts.database

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def for_requester(self) -> bool:
        """The requester alone decides. Such a pause lets no write through."""
        return self.purpose not in ("call", "held")

    @property
    def editable(self) -> bool:
        return self.purpose in ("call", "step", "result", "draft") and self.undoes is None and bool(self.arguments)
