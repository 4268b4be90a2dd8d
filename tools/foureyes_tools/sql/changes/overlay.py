"""The database as the statements so far would have left it: real rows, with the changed ones held here instead."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.shadows import Shadow
from foureyes_tools.sql.dialects.changing import ROW_NUMBER
from foureyes_tools.sql.tables import Event, Image, Inexact, Table, Values, differing, values_of

MAX_BYTES = 20_000_000
MAX_ROW_BYTES = 4_000_000
"""As hexadecimal text, a row has to fit into one of MariaDB's packets."""
MAX_VALUES = 1_000_000
"""Rows times columns. Each value takes about a hundred bytes of memory, however short it is."""
_BULKY = 0.1
"""The share of these limits past which it pays to leave out columns, and previews take turns."""
FETCHED_BYTES = 1_000_000


class Bulky(Exception):
    """The rows are large enough to start again with fewer columns."""


@dataclass(eq=False)
class TrackedRow:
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
    number: int = 0
    """Its place among the overlay's rows of its table."""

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
    def __init__(self, session: ChangeSession, *, locking: bool, narrowed: Iterable[Table] = ()) -> None:
        self.session = session
        self.locking = locking
        self.rows: defaultdict[Table, list[TrackedRow]] = defaultdict(list)
        self.narrowed = {table: table for table in narrowed}
        self.may_narrow: Callable[[], bool] = lambda: False
        self._by_key: dict[tuple[Table, Values], TrackedRow] = {}
        self._bytes = 0
        self._values = 0
        self._shadows: dict[tuple[Table, int | None], Shadow] = {}

    def add(self, row: TrackedRow) -> TrackedRow:
        row.number = len(self.rows[row.table])
        self.rows[row.table].append(row)
        if row.original:
            self._by_key[row.table, row.table.key_of(row.original)] = row
        return row

    def all_rows(self) -> list[TrackedRow]:
        return [row for each in self.rows.values() for row in each]

    def is_changed(self, table: Table) -> bool:
        return any(row.touched for row in self.rows.get(table, ()))

    def live(self, table: Table) -> list[TrackedRow]:
        """The rows that exist here in another form than in the real table."""
        return [row for row in self.rows.get(table, ()) if row.touched and row.current]

    def at(self, table: Table, key: Values) -> TrackedRow | None:
        """The row that has this key in the real table, if it has been read."""
        return self._by_key.get((table, key))

    def find(self, table: Table, search: Search) -> list[TrackedRow]:
        stored, live = self.stored(table, search), self.live(table)
        if not live:
            return stored
        # With a limit, changed and real rows compete for the same places.
        candidates, certain = (live, stored) if search.limit is None else (live + stored, [])
        shadow = self.shadow(table, 0).hold(images_by_number(candidates))
        numbers = self.session.rows(search.select(f"{search.alias}.{ROW_NUMBER}", shadow))
        return certain + [self.rows[table][number] for (number,) in numbers if number is not None]

    def stored(self, table: Table, search: Search) -> list[TrackedRow]:
        """The real rows that match and that no statement has changed yet."""
        table = self.narrowed.get(table, table)
        most = min(self.limit + 1, self.limit + 1 if search.limit is None else search.limit)
        found = self._sizes(table, search)
        changed = {key for key in found if (row := self.at(table, key)) and row.touched}
        if changed and len(found) == most:  # They may have taken the places of others.
            found = self._sizes(table, search, self._unchanged(table, search.alias))
        found = {key: size for key, size in found.items() if key not in changed}
        self.require_within_limit(len(found))
        if any(None in key for key in found) and not search.joined:
            raise Inexact(f"A row of {table.name} has NULL in its key, so it cannot be told from others.")
        new = {key: size for key, size in found.items() if not self.at(table, key) and None not in key}
        self.reserve(sum(new.values()), max(new.values(), default=0), len(new) * len(table.columns))
        for keys in rows.batches(new, size=new.__getitem__, most=FETCHED_BYTES):
            for image in rows.fetch(self.session, table, keys, lock=self.locking).values():
                self.add(TrackedRow(table, image, image))
        return [row for key in found if (row := self.at(table, key))]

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

    def shadow(self, table: Table, copy: int | None = None) -> Shadow:
        """The one on which statements run, or a copy to read from. MySQL cannot open one twice in a statement."""
        if (table, copy) not in self._shadows:
            self._shadows[table, copy] = Shadow(self.session, self.narrowed.get(table, table), constrained=copy is None)
        return self._shadows[table, copy]

    def view(self, table: Table, copy: int) -> str:
        """A subquery that stands for the table."""
        columns = self.session.listed(self.narrowed.get(table, table).columns)
        real = search_for(table, self._unchanged(table, "t")).select(columns, None)
        shadow = self.shadow(table, copy).hold(images_by_number(self.live(table)))
        return f"({real} UNION ALL SELECT {columns} FROM {shadow})"

    def drop_shadows(self) -> None:
        while self._shadows:
            self._shadows.popitem()[1].drop()

    @property
    def limit(self) -> int:
        return self.session.target.limits.preview_rows

    def require_within_limit(self, row_count: int) -> None:
        if row_count > self.limit:
            raise Inexact(f"It touches more than {self.limit:,} rows, the most that a preview shows.")

    def reserve(self, size: int, largest: int, values: int) -> None:
        """Before rows are fetched: their bytes in all and in the largest, and how many values they have."""
        self._bytes += size
        self._values += values
        bulky = max(self._bytes / MAX_BYTES, self._values / MAX_VALUES) > _BULKY
        if bulky and self.may_narrow():
            raise Bulky
        if self._bytes > MAX_BYTES or largest > MAX_ROW_BYTES or self._values > MAX_VALUES:
            raise Inexact(
                f"Its rows are too large to preview: the limit is {MAX_BYTES // 10**6} MB or {MAX_VALUES:,} values "
                f"in all, and {MAX_ROW_BYTES // 10**6} MB for one row."
            )
        if bulky and not self.locking:  # With locks held, waiting would hold up the application.
            self.session.wait_for_memory()

    def _sizes(self, table: Table, search: Search, also: str = "") -> dict[Values, int]:
        """By key. Sizes come first, so that huge values are never fetched."""
        session, alias = self.session, search.alias
        sizes = rows.large_size_of(session, table, table.columns, alias)
        columns = f"{sizes}, {rows.reading(session, table, table.key, alias)}"
        sql = search.select(columns, None, limit=self.limit + 1, also=also)
        # PostgreSQL cannot lock in a SELECT DISTINCT.
        lock = session.lock(alias) if self.locking and session.locks_while_searching else ""
        return {rows.decoded(session, key): int(size) for size, *key in session.rows(f"{sql} {lock}")}

    def _unchanged(self, table: Table, alias: str) -> str:
        keys = [table.key_of(row.original) for row in self.rows.get(table, ()) if row.touched and row.original]
        return f"NOT {rows.among(self.session, table, table.key, keys, alias)}" if keys else ""


def images_by_number(content: Iterable[TrackedRow]) -> Mapping[int, Image]:
    return {row.number: row.current for row in content if row.current}
