"""Reading and writing whole rows by their values."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.tables import Image, Table, Value, Values

Item = TypeVar("Item")

# Within SQLite's limit on the depth of an expression, and far below MySQL's on the size of a packet.
_BATCH_ROWS = 500
_BATCH_CHARACTERS = 1_000_000
_GROUP_TERMS = 40


def _length(item: object) -> int:
    return len(item) if isinstance(item, str) else 0


def batches(
    items: Iterable[Item], *, size: Callable[[Item], int] = _length, most: int = _BATCH_CHARACTERS
) -> Iterator[list[Item]]:
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if len(batch) == _BATCH_ROWS or total > most:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def literal(session: ChangeSession, table: Table, column: str, value: Value) -> str:
    return "NULL" if value is None else session.literal(table.columns[column], value)


def reading(session: ChangeSession, table: Table, columns: Iterable[str], alias: str = "") -> str:
    """The select list for these columns."""
    return ", ".join(session.read(table.columns[name], _qualified(session, name, alias)) for name in columns)


def chained(operator: str, terms: Sequence[str]) -> str:
    """For a term from each of a table's columns. In groups, because servers limit the depth of an expression."""
    groups = (f" {operator} ".join(terms[at : at + _GROUP_TERMS]) for at in range(0, len(terms), _GROUP_TERMS))
    return f" {operator} ".join(f"({group})" for group in groups)


def size_of(session: ChangeSession, columns: Iterable[str], alias: str) -> str:
    """The expression for the bytes in these columns."""
    return chained("+", [f"COALESCE({session.size(_qualified(session, name, alias))}, 0)" for name in columns] or ["0"])


def large_size_of(session: ChangeSession, table: Table, columns: Iterable[str], alias: str) -> str:
    """The same for those of the columns that can be large."""
    return size_of(session, (name for name in columns if table.columns[name].large), alias)


def decoded(session: ChangeSession, row: Iterable[Any]) -> Values:
    return tuple(map(session.decode, row))


def image_of(session: ChangeSession, table: Table, row: Iterable[Any]) -> Image:
    return dict(zip(table.columns, decoded(session, row), strict=True))


def among(
    session: ChangeSession, table: Table, columns: Sequence[str], values: Collection[Values], alias: str = ""
) -> str:
    """The condition that `columns` hold one of `values`."""
    names = [_qualified(session, name, alias) for name in columns]
    groups = []
    for batch in batches(values):
        rows = [[literal(session, table, *pair) for pair in zip(columns, each, strict=True)] for each in batch]
        if len(names) == 1:
            groups.append(f"{names[0]} IN ({', '.join(row[0] for row in rows)})")
        else:
            # Not every server uses an index for (a, b) IN (…).
            groups.append(" OR ".join(" AND ".join(map(" = ".join, zip(names, row, strict=True))) for row in rows))
    return "((" + ") OR (".join(groups) + "))"


def fetch(session: ChangeSession, table: Table, keys: Iterable[Values], *, lock: bool = False) -> dict[Values, Image]:
    """The real rows with these keys, by the key as it is stored."""
    found = {}
    for batch in batches(keys):
        for row in session.rows(
            f"SELECT {reading(session, table, table.columns)} FROM {table.sql} AS t "
            f"WHERE {among(session, table, table.key, batch)} {session.lock('t') if lock else ''}"
        ):
            image = image_of(session, table, row)
            found[table.key_of(image)] = image
    return found


def insert(session: ChangeSession, into: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for batch in batches(f"({', '.join(row)})" for row in rows):
        session.run(f"INSERT INTO {into} ({session.listed(columns)}) {session.overriding} VALUES {', '.join(batch)}")


def _qualified(session: ChangeSession, column: str, alias: str) -> str:
    return f"{alias}.{session.quote(column)}" if alias else session.quote(column)
