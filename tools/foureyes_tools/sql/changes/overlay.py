"""The database as the statements so far would have left it: real rows, with the changed ones held here instead."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.dialects.changing import ROW_NUMBER
from foureyes_tools.sql.tables import Event, Image, Inexact, Table, Values, differing, values_of

MAX_BYTES = 20_000_000
MAX_ROW_BYTES = 4_000_000
"""As hexadecimal text, a row has to fit into one of MariaDB's packets."""


@dataclass(eq=False)
class Row:
    """One row, followed through a request. An image is None where the row does not exist."""

    table: Table
    original: Image | None
    current: Image | None
    touched: bool = False
    cascade: bool = True
    """No statement changed it directly."""
    unknown: set[str] = field(default_factory=set)
    """The columns that are set when applied."""
    watched: set[str] = field(default_factory=set)
    """The columns that a statement which matched it reads or writes."""

    @property
    def changed_columns(self) -> list[str]:
        if self.original is None or self.current is None:
            return list(self.table.columns) if self.original or self.current else []
        changed = differing(self.original, self.current) | self.unknown
        return [name for name in self.table.columns if name in changed]

    @property
    def event(self) -> Event:
        return "insert" if self.original is None else "delete" if self.current is None else "update"


@dataclass(frozen=True)
class Search:
    """A SELECT for rows of one table."""

    sources: Callable[[str | None], str]
    """The FROM list, reading the given shadow in the table's place, or the real table."""
    alias: str
    where: str = ""
    order: str = ""
    limit: int | None = None
    prefix: str = ""
    joined: bool = False

    def select(self, columns: str, shadow: str | None, *, limit: int | None = None, also: str = "") -> str:
        where = " AND ".join(f"({each})" for each in (self.where, also) if each)
        limits = [each for each in (limit, self.limit) if each is not None]
        return (
            f"{self.prefix}SELECT {'DISTINCT ' if self.joined else ''}{columns} FROM {self.sources(shadow)} "
            f"{where and f'WHERE {where}'} {self.order} {f'LIMIT {min(limits)}' if limits else ''}"
        )


def search_for(table: Table, where: str, order: str = "", limit: int | None = None) -> Search:
    return Search(lambda shadow: f"{shadow or table.sql} AS t", "t", where, order, limit)


class Overlay:
    def __init__(self, session: ChangeSession, *, locking: bool) -> None:
        self.session = session
        self.locking = locking
        self.rows: defaultdict[Table, list[Row]] = defaultdict(list)
        self._by_key: dict[tuple[Table, Values], Row] = {}
        self._bytes = 0
        self._shadows = count(1)

    def add(self, row: Row) -> Row:
        self.rows[row.table].append(row)
        if row.original:
            self._by_key[row.table, row.table.key_of(row.original)] = row
        return row

    def all_rows(self) -> list[Row]:
        return [row for each in self.rows.values() for row in each]

    def is_changed(self, table: Table) -> bool:
        return any(row.touched for row in self.rows.get(table, ()))

    def live(self, table: Table) -> list[Row]:
        """The rows that exist here in another form than in the real table."""
        return [row for row in self.rows.get(table, ()) if row.touched and row.current]

    def find(self, table: Table, search: Search) -> list[Row]:
        stored, live = self.stored(table, search), self.live(table)
        if not live:
            return stored
        # With a limit, changed and real rows compete for the same places.
        candidates, certain = (live, stored) if search.limit is None else (live + stored, [])
        with self.shadow(table, candidates) as shadow:
            numbers = self.session.rows(search.select(f"{search.alias}.{ROW_NUMBER}", shadow))
        return certain + [candidates[number] for (number,) in numbers if number is not None]

    def stored(self, table: Table, search: Search) -> list[Row]:
        """The real rows that match and that no statement has changed yet."""
        session, alias = self.session, search.alias
        large = [session.quote(name) for name, column in table.columns.items() if column.large]
        size = " + ".join([f"COALESCE({session.size(f'{alias}.{name}')}, 0)" for name in large] or ["0"])
        columns = f"{size}, {rows.reading(session, table, table.key, alias)}"
        sql = search.select(columns, None, limit=self.limit + 1, also=self._unchanged(table, alias))
        # Sizes come first, so that huge values are never fetched. PostgreSQL cannot lock in a SELECT DISTINCT.
        locks_now = self.locking and session.locks_while_searching
        found = {
            rows.decoded(session, key): size for size, *key in session.rows(f"{sql} {session.lock(alias) * locks_now}")
        }
        self.require_within_limit(len(found))
        if any(None in key for key in found) and not search.joined:
            raise Inexact(f"A row of {table.name} has NULL in its key, so it cannot be told from others.")
        new = [key for key in found if (table, key) not in self._by_key and None not in key]
        self._count_bytes([int(found[key]) for key in new])
        for image in rows.fetch(session, table, new, lock=self.locking).values():
            self.add(Row(table, image, image))
        return [self._by_key[table, key] for key in found if (table, key) in self._by_key]

    def holding(self, table: Table, columns: Sequence[str], values: Collection[Values]) -> set[Values]:
        """Which values these columns hold, of those given. It works for a table without a key too."""
        found = {values_of(row.current, columns) for row in self.live(table) if row.current} & set(values)
        return found | self.stored_values(table, columns, [each for each in values if each not in found])

    def stored_values(self, table: Table, columns: Sequence[str], values: Collection[Values]) -> set[Values]:
        found = set()
        unchanged = self._unchanged(table, "t")
        for batch in rows.batches(values):
            search = search_for(table, rows.among(self.session, table, columns, batch))
            sql = search.select(f"DISTINCT {rows.reading(self.session, table, columns)}", None, also=unchanged)
            found |= {rows.decoded(self.session, row) for row in self.session.rows(sql)}
        return found

    @contextmanager
    def shadow(self, table: Table, content: Sequence[Row], *, constrained: bool = False) -> Iterator[str]:
        """A temporary table that holds these rows, numbered by their place. After an error it goes with the session."""
        session, name = self.session, f"foureyes_shadow_{next(self._shadows)}"
        with session.writable():
            session.create_shadow(table, name, constrained=constrained)
        if content:
            columns = table.stored_columns
            literals = (
                [*(rows.literal(session, table, each, row.current[each]) for each in columns), str(number)]
                for number, row in enumerate(content)
                if row.current
            )
            with session.verbatim():
                rows.insert(session, name, [*columns, ROW_NUMBER], literals)
        yield name
        with session.writable():
            session.drop_shadow(name)

    @contextmanager
    def view(self, table: Table) -> Iterator[str]:
        """A subquery that stands for the table. MySQL cannot open one temporary table twice, so use it once."""
        columns = self.session.listed(table.columns)
        real = search_for(table, self._unchanged(table, "t")).select(columns, None)
        with self.shadow(table, self.live(table)) as shadow:
            yield f"({real} UNION ALL SELECT {columns} FROM {shadow})"

    @property
    def limit(self) -> int:
        return self.session.target.limits.preview_rows

    def require_within_limit(self, row_count: int) -> None:
        if row_count > self.limit:
            raise Inexact(f"It touches more than {self.limit:,} rows, the most that a preview shows.")

    def _count_bytes(self, sizes: Sequence[int]) -> None:
        self._bytes += sum(sizes)
        if self._bytes > MAX_BYTES or max(sizes, default=0) > MAX_ROW_BYTES:
            raise Inexact(
                f"Its rows are too large to preview: the limit is {MAX_BYTES // 10**6} MB in all "
                f"and {MAX_ROW_BYTES // 10**6} MB for one row."
            )

    def _unchanged(self, table: Table, alias: str) -> str:
        keys = [table.key_of(row.original) for row in self.rows.get(table, ()) if row.touched and row.original]
        return f"NOT {rows.among(self.session, table, table.key, keys, alias)}" if keys else ""
