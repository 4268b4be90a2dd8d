"""What the API takes and answers, over HTTP and MCP alike. The docstrings of fields go into its schemas."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from foureyes.approvals.lifecycle import Status


class _Described(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Call(_Described, extra="forbid"):
    tool: str
    arguments: dict[str, Any] = {}


class ErrorReply(_Described):
    error: str
    """A code that does not change."""
    message: str
    """The cause, and what to do next."""


class Rows(_Described):
    columns: list[str]
    rows: list[list[str | dict[str, bool] | None]] | None
    """Values as text, with {"masked": true} for a masked one. Null where the database shares no rows."""
    row_count: int
    cut: str | None = None
    """Which limit cut the rows short."""


class ReadResult(_Described):
    text: str
    """What a model is told."""
    columns: list[str] | None = None
    rows: list[list[str | dict[str, bool] | None]] | None = None
    """Values as text, with {"masked": true} for a masked one. Null where the database shares no rows."""
    row_count: int | None = None
    cut: str | None = None
    """Which limit cut the rows short."""
    credit: str | None = None
    """What the data's provider requires to be shown beside it."""


class ReadReply(_Described):
    result: ReadResult


class BrokenGlass(_Described):
    by: str
    at: str | None
    revision: int
    """The revision that it let run."""
    reason: str
    reviewed_by: str | None
    reviewed_at: str | None


class RequestReply(_Described):
    id: int
    status: Status
    done: bool
    """It has ended, and waiting longer changes nothing."""
    next: str
    """What to do now."""
    tool: str
    database: str | None
    summary: str
    statement: str | None
    """As it now stands."""
    arguments: dict[str, Any]
    """As they now stand."""
    rows: int | None
    """How many rows its preview touches, where that is known."""
    revision: int
    edited_by: str | None
    """The Slack member who changed its arguments."""
    approved_by: list[str]
    decided_by: str | None
    break_glass: BrokenGlass | None = None
    """The last time that its requester chose, in Slack, to run it with no approval."""
    expires_at: str | None
    runs_at: str | None
    """While it is scheduled."""
    outcome: str | None
    """What happened, or the reason for a rejection."""
    undone_by: int | None = None
    """The request that has since reversed some or all of it, or may have."""
    result: ReadResult | None = None
    """Of a read that needed approval."""
    checks: list[Rows] = []
    """What a script's checking queries returned."""
    repeated: bool = False
    """The call had been made before, so this is the request that it made then."""


class StillPreviewing(_Described):
    status: Literal["previewing"] = "previewing"
    next: str = (
        "The preview is taking long, and goes on. Make the very same call again to get the request's id. "
        "That makes no second request."
    )


class ToolDescription(_Described):
    name: str
    description: str
    risk: Literal["read", "low", "high"]
    """A read runs at once unless a rule says otherwise. Any other call becomes a request."""
    parameters: dict[str, Any]
    """A JSON Schema."""


class ToolsReply(_Described):
    tools: list[ToolDescription]
