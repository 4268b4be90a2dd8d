"""What the simulation says that one statement will do, row by row."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from foureyes_tools.sql.changes.overlay import TrackedRow
from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.tables import Event, Image, Table


@dataclass(frozen=True)
class Effect:
    row: TrackedRow
    before: Image | None
    after: Image | None
    unknown: frozenset[str] = frozenset()
    """The columns that it sets to values which only apply can know."""
    written: frozenset[str] = frozenset()
    """The columns that an update assigns. Any other that changes is the server's doing."""
    cascade: bool = False
    replaced: bool = False
    """REPLACE deleted the row and inserted another with its key."""

    @property
    def event(self) -> Event:
        return "insert" if self.before is None else "delete" if self.after is None else "update"


@dataclass
class Prediction:
    write: Write
    affected: int | None = None
    """The most rows that the server may report, or None where its count says nothing."""
    numbered: Collection[str] = ()
    effects: dict[TrackedRow, Effect] = field(default_factory=dict)
    spared: list[Effect] = field(default_factory=list)
    """Rows that it matches and leaves as they are."""
    matched: list[TrackedRow] = field(default_factory=list)
    """The rows that an UPDATE or DELETE picks itself."""
    condition: str = ""
    """What its WHERE is narrowed by."""

    @property
    def text(self) -> str:
        """What runs."""
        write = self.write
        return write.without_returning(write.also_where(self.condition)) if self.condition else write.text

    def record(self, effect: Effect) -> Effect:
        """Take one more change to a row. A cascade can reach a row that the statement has changed already."""
        row = effect.row
        row.current, row.touched = effect.after, True
        row.cascade &= effect.cascade
        row.unknown |= effect.unknown
        merged = effect
        if first := self.effects.get(row):
            merged = replace(
                merged,
                before=first.before,
                unknown=first.unknown | effect.unknown,
                written=first.written | effect.written,
                cascade=first.cascade,
            )
        self.effects[row] = merged
        return effect

    def spare(self, row: TrackedRow) -> None:
        self.spared.append(Effect(row, row.current, row.current))


def by_table(effects: Iterable[Effect]) -> dict[Table, list[Effect]]:
    grouped = defaultdict(list)
    for effect in effects:
        grouped[effect.row.table].append(effect)
    return grouped
