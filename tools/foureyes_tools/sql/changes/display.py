"""Rows and counts as people see them. Masked values stop here."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from foureyes_tools.preview import MASKED, SET_WHEN_APPLIED, Cell, Note, RowChange, TableChange
from foureyes_tools.sql.changes import erasing
from foureyes_tools.sql.changes.capture import Captured
from foureyes_tools.sql.changes.overlay import TrackedRow
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.tables import Event, Image, Table, Values

_PHRASES = {"insert": "insert {} into {}", "update": "update {} in {}", "delete": "delete {} from {}"}
DONE = {"insert": "inserted {} into {}", "update": "updated {} in {}", "delete": "deleted {} from {}"}
_LISTED = 5
_LONGEST_VALUE = 60


def count_of(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def masked_columns(session: ChangeSession, table: Table) -> set[str]:
    """Those that the settings mask. A parent that the account cannot see is missing from its catalog."""
    is_masked, traced = session.target.is_masked, session.masked()
    masked = {n for n in table.columns if is_masked(table.name, n) or (table.name.casefold(), n.casefold()) in traced}
    for key in table.parents:
        pairs = zip(key.columns, key.referenced, strict=False)
        masked |= {name for name, referenced in pairs if is_masked(key.parent.name, referenced)}
    return table.derived_from(masked)


def hidden_columns(session: ChangeSession, table: Table) -> set[str]:
    """With those that are masked for their names."""
    secrets = session.secret_columns(table)
    return masked_columns(session, table) | (table.derived_from(secrets) if secrets else set())


class Cells:
    """Shows the values of one table."""

    def __init__(self, session: ChangeSession, table: Table, also_masked: Collection[str] = ()) -> None:
        self._session = session
        self._table = table
        self._masked = hidden_columns(session, table).union(also_masked)
        self._keys_only = session.target.keeps_nothing

    def of(self, image: Image | None, columns: Iterable[str], unknown: Iterable[str] = ()) -> dict[str, Cell]:
        if image is None:
            return {}
        return {name: SET_WHEN_APPLIED if name in unknown else self._cell(name, image[name]) for name in columns}

    def key_of(self, row: TrackedRow) -> dict[str, Cell]:
        return self.of(row.original or row.current, self._table.key, () if row.original else row.unknown)

    def change_of(self, row: TrackedRow) -> RowChange:
        columns, key = row.changed_columns, self.key_of(row)
        if self._keys_only:
            return RowChange(key)
        if not self._table.key and row.event == "update":
            key = self.of(row.original, (name for name in self._table.columns if name not in columns))
        return RowChange(key, self.of(row.original, columns), self.of(row.current, columns, row.unknown))

    def _cell(self, name: str, value: str | None) -> Cell:
        if name in self._masked:
            return MASKED
        cell = None if value is None else self._session.show(self._table.columns[name], value)
        if self._keys_only and not (isinstance(cell, str) and erasing.may_show(self._table, name, cell)):
            return MASKED
        return cell


def changes_of(session: ChangeSession, rows: Iterable[TrackedRow]) -> list[TableChange]:
    groups: defaultdict[tuple[Table, Event, bool], list[TrackedRow]] = defaultdict(list)
    for row in dict.fromkeys(rows):
        if row.changed_columns:
            groups[row.table, row.event, row.cascade].append(row)
    changes, schemas = [], namesakes(table for table, _, _ in groups)
    for (table, event, cascade), members in groups.items():
        shown = map(Cells(session, table).change_of, members)
        changes.append(
            TableChange(table.name, event, sorted(shown, key=_place), cascade, schema=schemas.get(table, ""))
        )
    return changes


def captured_changes(
    session: ChangeSession,
    captured: Captured,
    also_masked: Callable[[Table, Event], Collection[str]] = lambda table, event: (),
) -> list[TableChange]:
    groups: defaultdict[tuple[Table, Event, bool], list[TrackedRow]] = defaultdict(list)
    for table, members in captured.rows.items():
        for change in members:
            key = change.before and table.key_of(change.before)
            cascade = bool(change.before) and ((table, key) in captured.cascaded or (table, None) in captured.cascaded)
            groups[table, change.event, cascade].append(TrackedRow(table, *change))
    changes, schemas = [], namesakes(captured.rows)
    for (table, event, cascade), found in groups.items():
        shown = map(Cells(session, table, also_masked(table, event)).change_of, found)
        by_trigger, schema = table in captured.by_triggers, schemas.get(table, "")
        changes.append(TableChange(table.name, event, sorted(shown, key=_place), cascade, by_trigger, schema))
    return sorted(changes, key=lambda change: (change.by_trigger, change.cascade))


def namesakes(tables: Iterable[Table]) -> dict[Table, str]:
    """The schemas of those that share their name with another."""
    distinct = set(tables)
    named = Counter(table.name for table in distinct)
    return {table: table.id.schema for table in distinct if named[table.name] > 1}


def notes_on(captured: Captured) -> Iterator[str]:
    """What the rows of a capture leave out."""
    for table, counted in captured.counted.items():
        number = "Rows" if counted.rows is None else count_of(counted.rows)
        verb = "added to" if counted.only_added else "written in"
        yield f"{number} {verb} {table.name}, not listed: it {counted.why}."
    if captured.unseen:
        yield captured.unseen
    elif captured.unseen_additions:
        yield "Triggers that this account cannot see may have written to tables that could not be searched."


def cut(changes: Sequence[TableChange], most: int, characters: int = 20_000_000) -> tuple[list[TableChange], list[str]]:
    """The first rows of each table, within these limits, and a sentence if some are left out."""
    kept: dict[int, TableChange] = {}
    for number, change in sorted(enumerate(changes), key=lambda each: len(each[1].rows)):
        sharing = len(changes) - len(kept)
        members: list[RowChange] = []
        room = characters // sharing
        for row in change.rows[: max(1, most // sharing)]:
            short = RowChange(*(_shortened(cells, room) for cells in (row.key, row.before, row.after)))
            size = len(repr(short))
            if members and size > room:
                break
            room, characters = room - size, characters - size
            members.append(short)
        most -= len(members)
        kept[number] = replace(change, rows=members)
    listed, total = (sum(len(change.rows) for change in each) for each in (kept.values(), changes))
    note = [f"Only {listed:,} of the {total:,} changed rows are listed."] if listed < total else []
    return [kept[number] for number in sorted(kept)], note


def cut_for_outcome(changes: Sequence[TableChange]) -> tuple[list[TableChange], list[str]]:
    """To what a receipt and a finished card keep."""
    return cut(changes, 1000, characters=200_000)


def _shortened(cells: Mapping[str, Cell], room: int) -> dict[str, Cell]:
    longest = max(1000, room // (2 * len(cells) or 1))
    return {
        name: f"{cell[:longest]}…" if isinstance(cell, str) and cell[longest:] else cell for name, cell in cells.items()
    }


def phrase_of(event: Event, rows: int, table: str, *, done: bool) -> str:
    return (DONE if done else _PHRASES)[event].format(count_of(rows), table)


def summary_of(changes: Sequence[TableChange], *, done: bool = False) -> str:
    parts: dict[str, list[str]] = {"": [], "by cascade, ": [], "by trigger, ": []}
    for change in changes:
        phrase = phrase_of(change.kind, len(change.rows), change.table, done=done)
        parts["by trigger, " if change.by_trigger else "by cascade, " if change.cascade else ""].append(phrase)
    text = "; ".join(cause + listing(phrases) for cause, phrases in parts.items() if phrases)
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
