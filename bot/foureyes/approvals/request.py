"""A request and its parts. They are stored as JSON, so a new field needs a default."""

import uuid
from typing import Any, Literal

from pydantic import BaseModel, Field

from foureyes.approvals.lifecycle import OPEN, WAITING, Status
from foureyes.approvals.policy import Facts, Terms
from foureyes.storage.attachments import Attachment
from foureyes_tools import Progress


class Origin(BaseModel, frozen=True):
    """Where a request came from, and so who is told of its outcome."""

    kind: Literal["thread", "token"] = "thread"
    id: str
    """The conversation or the token."""
    channel: str | None = None
    """What a database's `channels` setting is compared with."""
    private: bool = False
    """Only the requester can see it, so approvers cannot vote there."""
    token: str | None = None
    """The name of the token that was used."""


class Proposal(BaseModel, frozen=True):
    """What stays the same for a request's whole life. Only `Run in batches` changes its tool."""

    origin: Origin
    call_id: str
    """Unique within the origin, so that proposing again after a crash finds the same request."""
    requester: str
    tool: str
    purpose: Literal["call", "held"] = "call"
    """`held` asks to pass a message with a held phrase to the model, and runs no tool."""
    words: str = ""
    by_model: bool = False
    sources: dict[str, list[str]] | None = None
    """The databases that the model could quote in its arguments, each with what was hidden from it at the time."""
    rewound: bool = False
    undoes: int | None = None
    files: tuple[Attachment, ...] = ()
    """The conversation's files when it was made. Every revision reads these, whatever is attached later."""
    digest: str = ""
    """Of a token's call as it was sent, so that its idempotency key cannot be used for another."""


class Vote(BaseModel, frozen=True):
    by: str
    at: float


class Timing(BaseModel, frozen=True):
    written: str | None = None
    """`run_at` as it was given."""
    at: float | None = None
    """What that meant. None also where it had passed when this revision was made."""
    zone: str = "UTC"
    """The requester's."""


class Revision(BaseModel):
    """What people vote on. Its preview holds rows, so it is stored apart, where retention can drop it."""

    number: int = 1
    arguments: dict[str, Any]
    author: str
    edited_by: str | None = None
    superseded: list[dict[str, Any]] = []
    """The arguments that edits replaced."""
    asks_again: str | None = None
    """Why this revision exists, if not for an edit."""

    summary: str = ""
    facts: Facts
    fingerprint: str = ""
    receipt_key: str = ""
    undoable: bool = False
    reverses: list[int] = []
    """In an undo: for each of its steps, the step that it reverses."""
    restricted_rows: bool = False
    """Its preview shows rows that need approval to be read, so its origin never gets it."""
    masked: list[str] = []
    """The columns that were masked when it was previewed."""
    files: list[Attachment] = []
    """Those of the proposal's files that it uses."""
    file_notes: list[str] = []
    repeats: tuple[int, Status] | None = None
    """An earlier request for the same change, which ran or may have."""

    timing: Timing = Timing()
    stages: list[list[str]] = []
    """A rollout's databases. Empty for anything else, like the next two."""
    step_databases: list[str] = []
    differences: dict[str, str] = {}
    """How each database that stands out is unlike the rest."""

    terms: Terms = Terms()
    not_automatic: str | None = None
    """Why people must decide what the rules would have let through."""
    automatic_rows: int = 0
    votes: list[Vote] = []
    expires_at: float | None = None
    chased: bool = False

    @property
    def voters(self) -> list[str]:
        return [vote.by for vote in self.votes]


class Amendment(BaseModel):
    """What a person asked to have as the next revision."""

    kind: Literal["edit", "rehearsal", "batches"]
    by: str
    at: float
    arguments: dict[str, Any]
    channel: str | None = None
    """Where that person is."""
    problem: str | None = None
    """Why it made no revision. It stays until the next amendment or revision."""


UNCHANGED = "It changed nothing."
"""The `no_undo` of a step that a rollout passed over."""


class FinishedStep(BaseModel):
    summary: str
    receipt: dict[str, Any] = {}
    undoable: bool = False
    no_undo: str | None = None
    """Why it cannot be undone, where only running it showed that."""
    notes: list[str] = []
    undone_by: int | None = None
    unfinished: bool = False
    """It is resumable, and has run only in part."""


class Report(BaseModel):
    """What the running step last said of itself."""

    progress: Progress
    at: float
    rate: float | None = None
    """In units a second."""


class Doubt(BaseModel):
    """Finding out whether a step ran, after its commit went unconfirmed."""

    checks: int = 0
    due: bool = False
    closed_by: str | None = None
    """Who asked to wait no longer."""
    asked_at: float | None = None
    """When someone last pressed Check again."""


class Wait(BaseModel, frozen=True):
    """The time for which it was last scheduled."""

    until: float
    number: int
    """Tells this wait's delayed job from those of earlier ones."""


class RequestProgress(BaseModel):
    decided_at: float | None = None
    decided_by: str | None = None
    started_at: float | None = None
    stopped_by: str | None = None
    token_revoked_by: str | None = None
    steps: dict[int, FinishedStep] = {}
    """The steps that ran, by their index in the plan."""
    doubt: Doubt | None = None
    wait: Wait | None = None
    failed_at: float | None = None
    """When a failure that nobody chose stopped a rollout, whose votes may therefore hold for the rest."""
    resumed_step: int | None = None
    """The step from which it went on with the votes that it had."""
    report: Report | None = None
    paused_by: str | None = None
    in_stretches: bool = False
    """The queue for long work has its current step."""
    stretch: int = 0
    """The number of the one job that may go on with that step."""
    in_background: bool = False
    """Its conversation does not wait for it."""
    receipts: Literal["due", "checked", "unreachable"] | None = None
    """Once it is declined, if a restored store may have forgotten that it ran: what came of asking its database."""
    other_runs: dict[str, str] = {}
    """By receipt key, a sentence on each revision that turned out to have run before the store was restored."""
    collected: bool = False
    """A token has fetched how it ended, so the same call again is no retry."""
    ended_at: float | None = None
    outcome: str = ""
    """What happened, or the reason for a rejection."""
    audit_hash: str | None = None


class BreakGlass(BaseModel):
    """The requester's decision to run one revision with no approval, and its review."""

    revision: int
    at: float
    reason: str
    calls: int = 0
    """How often the approvers have been called to review it."""
    reviewed_by: str | None = None
    reviewed_at: float | None = None


class UndoLink(BaseModel, frozen=True):
    request: int
    status: Status
    origin: Origin


class Request(BaseModel):
    id: int = 0
    key: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """Random, because ids start again when a store is replaced."""
    version: int = 0
    """Rises with each change that a card would show."""
    created_at: float
    proposal: Proposal
    status: Status = "pending"
    audience: Literal["origin", "approvers"] = "origin"
    """Whether it is decided where it was asked, or must be taken to the approvers."""
    revision: Revision
    amendment: Amendment | None = None
    progress: RequestProgress = RequestProgress()
    undo: UndoLink | None = None
    """The latest request to undo this one."""
    breaks: list[BreakGlass] = []
    """Each time the glass was broken on it."""

    @property
    def broken_glass(self) -> BreakGlass | None:
        """The break on this very revision. Like a vote, it does not carry over to the next."""
        return next((each for each in self.breaks if each.revision == self.revision.number), None)

    @property
    def unreviewed(self) -> list[BreakGlass]:
        return [each for each in self.breaks if each.reviewed_by is None]

    @property
    def origin(self) -> Origin:
        return self.proposal.origin

    @property
    def requester(self) -> str:
        return self.proposal.requester

    @property
    def tool(self) -> str:
        return self.proposal.tool

    @property
    def undoes(self) -> int | None:
        return self.proposal.undoes

    @property
    def database(self) -> str | None:
        return self.revision.facts.database

    @property
    def is_rollout(self) -> bool:
        return bool(self.revision.stages)

    @property
    def databases(self) -> list[str | None]:
        return [part.database for part in self.revision.facts.parts] or [self.database]

    @property
    def next_database(self) -> str | None:
        """That of the first step still to run."""
        return next(iter(self.revision.step_databases[len(self.steps_done) :]), self.database)

    @property
    def has_begun(self) -> bool:
        return bool(self.progress.steps)

    @property
    def has_changed(self) -> bool:
        return any(step.no_undo != UNCHANGED for step in self.progress.steps.values())

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def has_work(self) -> bool:
        """The runner can take it further now."""
        progress = self.progress
        if self.status == "applying" and progress.in_stretches:
            return False
        if self.status == "unconfirmed":
            return bool(progress.doubt and progress.doubt.due)
        return self.status not in WAITING if self.is_open else progress.receipts == "due"

    @property
    def is_settled(self) -> bool:
        """It has ended, and no look at its receipts is due that could change how."""
        return not self.is_open and not self.has_work

    @property
    def open_amendment(self) -> Amendment | None:
        """The one that is still to become a revision."""
        return self.amendment if self.amendment and not self.amendment.problem else None

    @property
    def is_call(self) -> bool:
        return self.proposal.purpose == "call"

    @property
    def is_write(self) -> bool:
        return self.revision.facts.risk != "read"

    @property
    def editable(self) -> bool:
        return self.is_call and not self.undoes and not self.progress.steps

    @property
    def other_runs(self) -> list[str]:
        return [what for key, what in self.progress.other_runs.items() if key != self.revision.receipt_key]

    def may_be_forgotten(self, store_opened_at: float) -> bool:
        """A store is restored while the bot is stopped, so it has forgotten nothing about a request made since."""
        return self.is_write and self.created_at < store_opened_at

    @property
    def steps_done(self) -> list[int]:
        return [index for index, step in sorted(self.progress.steps.items()) if not step.unfinished]

    @property
    def steps_to_undo(self) -> list[int]:
        """Last first."""
        steps = self.progress.steps
        return [index for index in sorted(steps, reverse=True) if steps[index].undoable and not steps[index].undone_by]
