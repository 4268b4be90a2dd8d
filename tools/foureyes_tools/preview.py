"""What a call would do, as the card shows it and policy judges it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Self

from pydantic import TypeAdapter

Kind = Literal["read", "insert", "update", "delete", "schema", "admin"]


@dataclass(frozen=True)
class Note:
    """Stands in a cell for a value that is not shown, so that no stored text can be mistaken for it."""

    note: str


MASKED = Note("masked")
SET_WHEN_APPLIED = Note("set when applied")
NO_UNDO_OF_UNDO = "An undo is not undone. Ask for the change again instead."

Cell = str | Note | None
"""A value as text, a note in its place, or NULL."""


@dataclass(frozen=True)
class RowChange:
    """One row. An update lists the changed columns only; an insert has no `before`, and a delete no `after`."""

    key: Mapping[str, Cell]
    before: Mapping[str, Cell] = field(default_factory=dict)
    after: Mapping[str, Cell] = field(default_factory=dict)


@dataclass(frozen=True)
class TableChange:
    """Every row of one table that is changed in one way."""

    table: str
    kind: Literal["insert", "update", "delete"]
    rows: Sequence[RowChange]
    cascade: bool = False
    by_trigger: bool = False
    schema: str = ""
    """Only where the change also reaches a table of the same name in another schema."""


@dataclass(frozen=True)
class Touch:
    """What policy needs to know about one table."""

    table: str | None
    kinds: Sequence[Kind]
    rows: int | None = None
    """The exact number of rows; None when it is unknown or only estimated."""


NO_ROWS = "A schema change has no rows to show."
"""The `inexact` of schema statements alone. Stored previews hold these words, so they cannot change."""
NOT_OF_ROWS = "A schema or admin statement has no preview of rows."
"""The `inexact` of the other statements that are no row change. It is stored too."""


@dataclass(frozen=True)
class Preview:
    """What a call would do. A simple tool fills in `summary`, `before` and `after`."""

    summary: str
    before: Mapping[str, Any] = field(default_factory=dict)
    after: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    statement: str | None = None
    database: str | None = None
    location: str | None = None
    """Where the database is, such as `db.internal:3306/shop`."""
    changes: Sequence[TableChange] = ()
    touches: Sequence[Touch] = ()
    warnings: Sequence[str] = ()
    fires_triggers: bool = False
    """Code that the preview cannot follow is known to run, so the request is never approved automatically."""
    inexact: str | None = None
    """Why the rows cannot be shown exactly, as a sentence; None for an exact preview."""
    estimate: int | None = None
    no_undo: str | None = None
    """Why this cannot be undone exactly, as a sentence; None if it can."""
    exactly_once: bool = False
    """Apply may be called again with the same key, and takes effect once."""
    stoppable: bool = False
    """Apply may take long, and watches `Approved.stop_requested`."""
    plan: Mapping[str, Any] = field(default_factory=dict)
    """JSON that the tool needs at apply. It is stored with the request and never shown."""
    bound: int | None = None
    """The most rows that an inexact change may touch, without its triggers'. Past it, apply raises `Drifted`."""
    rehearsable: bool = False
    """A rehearsal would show more than this does, and is safe."""
    rehearsed: bool = False
    """`changes` and `touches` are what a rehearsal really did."""
    steps: Sequence["Preview"] = ()
    """What cannot be one transaction. Apply is called for each in turn, with that preview and a key of its own."""
    resumable: bool = False
    """Apply works for some seconds, commits as it goes and raises `Unfinished`. The tool must keep receipts."""
    sampled: bool = False
    """`changes` has only a few of the rows that `touches` counts."""
    too_large: bool = False
    """It has more rows than a preview shows, and is a kind of statement that could run in batches."""

    @property
    def exact(self) -> bool:
        return self.inexact is None

    @property
    def rows(self) -> int | None:
        """How many rows are touched in all, or None when any count is unknown."""
        counts = [touch.rows for touch in self.touches]
        return sum(count or 0 for count in counts) if counts and None not in counts else None

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = _JSON.dump_python(self, mode="json", fallback=str)
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        preview: Self = _JSON.validate_python(stored)
        return preview


def is_described_schema_change(preview: Preview) -> bool:
    """It hides no row change, and its warnings say what it will do."""
    reasons = {step.inexact for step in preview.steps or [preview]} - {None}
    return reasons == {NO_ROWS} and bool(preview.warnings)


def hides_rows(preview: Preview) -> bool:
    """Whether it may change rows that it does not show. VACUUM and GRANT have no exact preview, and hide none."""
    steps = [step for step in preview.steps or [preview] if step.inexact and step.inexact != NO_ROWS]
    kinds = {kind for step in steps for touch in step.touches for kind in touch.kinds}
    return any(step.inexact != NOT_OF_ROWS for step in steps) or not kinds <= {"admin", "read"}


_JSON: TypeAdapter[Any] = TypeAdapter(Preview)
