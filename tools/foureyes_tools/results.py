"""What a tool is handed when it may act, and what it hands back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from foureyes_tools.past import PastChange, Written
from foureyes_tools.preview import Cell, Preview, TableChange

ChartKind = Literal["line", "bar", "pie"]
HIDDEN_ROWS = "Row-level security may hide rows"
"""How a table's `cut` starts where no limit of ours was reached."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    cut: str | None = None
    """Says, as a sentence, which limit cut the rows short; None when they are all there."""


@dataclass(frozen=True)
class Credit:
    """A link that a data provider requires beside its data."""

    label: str
    url: str


@dataclass(frozen=True)
class Source:
    """Where a result was read, and what was masked there at the time."""

    tool: str
    database: str | None
    masked: Sequence[str]


@dataclass(frozen=True)
class Result:
    """A read's answer. The model gets `text` alone; code draws the rest for people."""

    text: str
    _: KW_ONLY
    title: str | None = None
    statement: str | None = None
    table: Table | None = None
    credit: Credit | None = None
    sources: Sequence[Credit] = ()
    """The pages that `text` comes from, which people get as links."""
    chart: ChartKind | None = None
    """Draw the table as a chart too."""
    changes: Sequence[PastChange] = ()
    """The table's rows in their parts, where it lists earlier changes."""
    has_constants: bool = False
    """Private: the numbers that a chart would draw are those of whoever wrote the statement."""
    source: Source | None = None
    """Private: foureyes fills it in."""


@dataclass(frozen=True)
class Progress:
    """How far a long apply has got, for its card."""

    text: str = ""
    """What it is doing or waiting for, as a sentence. It quotes no row."""
    done: int | None = None
    total: int | None = None
    unit: str = "rows"


@dataclass(frozen=True)
class Outcome:
    """What an apply did. People and the model both see `summary`."""

    summary: str
    receipt: Mapping[str, Any] = field(default_factory=dict)
    """Small JSON that an undo needs, such as a digest of images kept elsewhere. Stored, never shown."""
    _: KW_ONLY
    changes: Sequence[TableChange] = ()
    """The rows that really changed, masked like a preview's. Empty where the tool cannot tell."""
    notes: Sequence[str] = ()
    """Sentences for the finished card, such as what was only counted. They quote no row."""
    results: Sequence[Table] = ()
    """What a script's checking queries returned."""
    no_undo: str | None = None
    """Why it cannot be undone after all, as a sentence."""
    undone: bool = False
    """It comes from the receipt of a change that ran earlier and has been undone since."""
    left_alone: Table | None = None
    """The rows that an undo did not restore, because they have changed since."""
    unfinished: Progress | None = None
    """From the receipts of a resumable change that has more to do: how far it has got."""
    written: Sequence[Written] | None = None
    """Every table that it wrote, with more keys than `changes` has room for. None where the tool cannot tell."""


@dataclass(frozen=True)
class Applied:
    """An earlier change, as its undo sees it."""

    key: str
    preview: Preview
    receipt: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Approved:
    """The permission to apply one request."""

    key: str
    """The same on every attempt at this request, and never used for another. At most 64 ASCII characters."""
    preview: Preview
    """What the card showed."""
    _: KW_ONLY
    requester: str = ""
    approvers: Sequence[str] = ()
    undoes: Applied | None = None
    """The change being undone, in an undo step."""
    confirm: Callable[[], None] = lambda: None
    """Call just before the point of no return. It raises if the permission has gone; roll back and let that pass."""
    stop_requested: Callable[[], bool] = lambda: False
    """Whether someone pressed Stop. Ask about once a second, from any thread."""
    report: Callable[[Progress], None] = lambda progress: None
    """Show progress on the card. Call it as often as you like, from any thread."""
