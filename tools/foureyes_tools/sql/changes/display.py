"""Rows and counts as people see them. Masked values stop here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from foureyes_tools.preview import MASKED, SET_WHEN_APPLIED, Cell, Note, RowChange, TableChange
from foureyes_tools.sql.changes.overlay import Row
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.tables import Event, Image, Table, Values

_PHRASES = {"insert": "insert {} into {}", "update": "update {} in {}", "delete": "delete {} from {}"}
_DONE = {"insert": "inserted {} into {}", "update": "updated {} in {}", "delete": "deleted {} from {}"}
_LISTED = 5
_LONGEST_VALUE = 60


def count_of(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def masked_columns(session: ChangeSession, table: Table) -> set[str]:
    """Those that a read would mask. A parent that the account cannot see is missing from its catalog."""
    is_masked, traced = session.target.is_masked, session.masked()
    masked = {n for n in table.columns if is_masked(table.name, n) or (table.name.casefold(), n.casefold()) in traced}
    for key in table.parents:
        pairs = zip(key.columns, key.referenced, strict=False)
        masked |= {name for name, referenced in pairs if is_masked(key.parent.name, referenced)}
    return table.derived_from(masked)


class Cells:
    """Shows the values of one table."""

    def __init__(self, session: ChangeSession, table: Table) -> None:
        self._session = session
        self._table = table
        self._masked = masked_columns(session, table)

    def of(self, image: Image | None, columns: Iterable[str], unknown: Iterable[str] = ()) -> dict[str, Cell]:
        if image is None:
            return {}
        return {name: SET_WHEN_APPLIED if name in unknown else self._cell(name, image[name]) for name in columns}

    def key_of(self, row: Row) -> dict[str, Cell]:
        return self.of(row.original or row.current, self._table.key, () if row.original else row.unknown)

    def change_of(self, row: Row) -> RowChange:
        columns = row.changed_columns
        return RowChange(self.key_of(row), self.of(row.original, columns), self.of(row.current, columns, row.unknown))

    def _cell(self, name: str, value: str | None) -> Cell:
        if name in self._masked:
            return MASKED
        return None if value is None else self._session.show(self._table.columns[name], value)


def changes_of(session: ChangeSession, rows: Iterable[Row]) -> list[TableChange]:
    groups: defaultdict[tuple[Table, Event, bool], list[Row]] = defaultdict(list)
    for row in dict.fromkeys(rows):
        if row.changed_columns:
            groups[row.table, row.event, row.cascade].append(row)
    changes = []
    for (table, event, cascade), members in groups.items():
        shown = map(Cells(session, table).change_of, members)
        changes.append(TableChange(table.name, event, sorted(shown, key=_place), cascade))
    return changes


def summary_of(changes: Sequence[TableChange], *, done: bool = False) -> str:
    def phrase(change: TableChange) -> str:
        return (_DONE if done else _PHRASES)[change.kind].format(count_of(len(change.rows)), change.table)

    direct = listing([phrase(change) for change in changes if not change.cascade])
    cascaded = listing([phrase(change) for change in changes if change.cascade])
    text = "; ".join(part for part in (direct, cascaded and f"by cascade, {cascaded}") if part)
    return text[:1].upper() + text[1:]


def listing(items: Sequence[str], separator: str = ", ") -> str:
    more = [f"and {len(items) - _LISTED:,} more"] if len(items) > _LISTED else []
    return separator.join([*items[:_LISTED], *more])


def text_of(cell: Cell) -> str:
    if isinstance(cell, Note):
        return f"({cell.note})"
    if cell is None:
        return "NULL"
    shortened = cell if len(cell) <= _LONGEST_VALUE else f"{cell[:_LONGEST_VALUE]}…"
    return shortened if cell.isdecimal() else repr(shortened)


def label_of(cells: Mapping[str, Cell]) -> str:
    return ", ".join(f"{name} = {text_of(cell)}" for name, cell in cells.items())


def mention(session: ChangeSession, table: Table, columns: Sequence[str], values: Values) -> str:
    """For a message, which the model reads too."""
    if not session.target.share_rows:
        return ", ".join(columns)
    return label_of(Cells(session, table).of(dict(zip(columns, values, strict=True)), columns))


def _place(change: RowChange) -> list[tuple[int, str]]:
    """By key, with whole numbers in their order."""
    texts = [cell if isinstance(cell, str) else "" for cell in change.key.values()]
    return [(len(text) if text.isdecimal() else 0, text) for text in texts]
