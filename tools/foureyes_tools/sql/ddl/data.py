"""What a schema change means for the rows: how many there are, which are lost, and which would make it fail.

Only counts leave this module.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from foureyes_tools.sql.changes.display import count_of, masked_columns
from foureyes_tools.sql.ddl.commands import Action, Command, listed_columns
from foureyes_tools.sql.dialects.ddl import Part, SchemaChanges
from foureyes_tools.sql.tables import TableId

MOST_COUNTED = 200_000
_MOST_BYTES_READ = 500_000_000
_INTEGERS = ["tinyint", "smallint", "mediumint", "int", "integer", "bigint"]
_TEXTS = ["character varying", "varchar", "text", "mediumtext", "longtext"]


@dataclass(frozen=True)
class Size:
    rows: int | None
    bytes: int | None
    counted: bool
    """The number is exact, and the table is small enough to be read for other counts."""

    def __str__(self) -> str:
        rows = None if self.rows is None else f"{'' if self.counted else 'about '}{count_of(self.rows)}"
        return ", ".join(filter(None, [rows, None if self.bytes is None else _in_units(self.bytes)]))


@dataclass(frozen=True)
class Loss:
    """The rows of a table, or with `column` its values."""

    table: TableId
    column: str = ""
    count: int | None = None
    default: str | None = None
    """The column's constant default, if values that equal it were left out of the count."""


def size_of(server: SchemaChanges, table: TableId) -> Size:
    rows = size = None
    with server.attempting():
        rows, size = server.size(table)
        if (size or 0) <= _MOST_BYTES_READ and (rows or 0) <= MOST_COUNTED and server.shows_every_row(table):
            some = f"(SELECT 1 AS one FROM {server.sql(table)} LIMIT {MOST_COUNTED + 1}) AS some_rows"
            if (counted := _count(server, some)) <= MOST_COUNTED:
                return Size(counted, size, counted=True)
            rows = None  # The server's estimate is out of date.
    return Size(rows or None, size, counted=False)


def loss_by(server: SchemaChanges, action: Action, size: Size, *, beyond_default: bool) -> Loss | None:
    table = server.resolve(action.subject)
    if action.kind == "table" and action.verb in ("drop", "empty"):
        return Loss(table, count=size.rows if size.counted else None)
    if (action.verb, action.kind) != ("drop", "column"):
        return None
    column = server.find(server.parts(table), "column", action.name)
    if column is None or column.generated:
        return None
    default = column.constant_default if beyond_default else None
    loss = Loss(table, column.name, default=default)
    return Loss(table, column.name, recounted(server, loss), default) if size.counted else loss


def recounted(server: SchemaChanges, loss: Loss) -> int:
    if not loss.column:
        return _count(server, server.sql(loss.table))
    condition = f"{server.session.quote(loss.column)} IS NOT NULL"
    if loss.default and (column := server.find(server.parts(loss.table), "column", loss.column)):
        condition = server.differs(column, loss.default)
    return _count(server, f"{server.sql(loss.table)} WHERE {condition}")


def obstacles(server: SchemaChanges, command: Command, action: Action, size: Size) -> Iterator[str]:
    """Rows that the statement would fail on. They may be mended before it runs, so they do not refuse it."""
    session, table = server.session, server.resolve(action.subject)
    if not size.counted or not size.rows or command.has("IGNORE"):
        return
    parts, source, known = server.parts(table), server.sql(table), session.table(table)
    masked = {name.casefold() for name in masked_columns(session, known)} if known else set()

    def countable(name: str) -> bool:
        return bool(server.find(parts, "column", name)) and name.casefold() not in masked

    requires = action.verb == "require" or (action.verb == "retype" and action.has("NOT NULL"))
    if requires and countable(action.name) and not action.has("USING|AUTO_INCREMENT"):
        if nulls := _count(server, f"{source} WHERE {session.quote(action.name)} IS NULL"):
            yield f"{action.name} is NULL in {count_of(nulls)}"
    elif action.verb == "add" and action.kind == "column":
        filled = action.has(r"DEFAULT|GENERATED|AS|\w*SERIAL\d?|IF NOT EXISTS")
        if action.has("NOT NULL") and not filled and session.target.dialect != "mysql":
            yield f"{action.name} is NOT NULL with no default, and {table.name} has rows"
    elif action.verb == "add" and action.has("UNIQUE|PRIMARY KEY") and not action.has("WHERE|IF NOT EXISTS"):
        columns = listed_columns(action.tokens, session.dialect)
        if columns and all(map(countable, columns)):
            given = " AND ".join(f"{session.quote(name)} IS NOT NULL" for name in columns)
            groups = f"SELECT 1 AS one FROM {source} WHERE {given} GROUP BY {session.listed(columns)}"
            if repeated := _count(server, f"({groups} HAVING count(*) > 1) AS repeated"):
                yield f"{', '.join(columns)} has duplicates, of {count_of(repeated, 'value')}"


def keeps_values(old: Part, new: Part) -> bool:
    """Whether the new type is known to hold every value of the old one as it is."""
    if old.type == new.type:
        return True
    if old.type.startswith("enum("):
        return new.type.startswith(old.type[:-1] + ",")
    (name, sizes), (new_name, new_sizes) = _type_of(old.type), _type_of(new.type)
    first, new_first = name.removesuffix(" unsigned"), new_name.removesuffix(" unsigned")
    if first in _INTEGERS and new_first in _INTEGERS:
        step = _INTEGERS.index(new_first) - _INTEGERS.index(first)
        return step >= 0 if (first == name) == (new_first == new_name) else step > 0 and new_first == new_name
    if name != new_name:
        return name in _TEXTS and new_name in _TEXTS[_TEXTS.index(name) :] and not new_sizes
    if name in ("numeric", "decimal") and len(sizes) == len(new_sizes) == 2:
        return new_sizes[1] >= sizes[1] and new_sizes[0] - new_sizes[1] >= sizes[0] - sizes[1]
    if not new_sizes:
        return name in ("numeric", "character varying")
    return len(sizes) == 1 and new_sizes >= sizes


def _type_of(text: str) -> tuple[str, list[int]]:
    return re.sub(r"\(.*\)", "", text), [int(number) for number in re.findall(r"(?<=[(,])\d+", text)]


def _count(server: SchemaChanges, source: str) -> int:
    return int(server.session.rows(f"SELECT count(*) FROM {source}")[0][0])


def _in_units(size: float) -> str:
    for unit in ("kB", "MB", "GB"):
        if (size := size / 1000) < 1000:
            return f"{size:.{0 if size >= 10 or unit == 'kB' else 1}f} {unit}"
    return f"{size / 1000:,.1f} TB"
