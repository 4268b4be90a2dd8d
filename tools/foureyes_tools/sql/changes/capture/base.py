"""What capture does on every server: follow the rows that the caller names, and keep within its limits."""

import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import ClassVar, Self

from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.capture.captured import Captured, Change, Counted, net_changes
from foureyes_tools.sql.changes.capture.reach import Reach
from foureyes_tools.sql.changes.session import ChangeSession, second
from foureyes_tools.sql.tables import Event, Image, Table, Values

MAX_ROWS = 50_000
"""Changed rows, in all tables together."""
MAX_CHARACTERS = 100_000_000
"""Of their values before and after. An exact preview's rows always fit, even as hexadecimal text."""
SCAN_ROWS = 2_000_000
"""The largest table that is searched for rows which nobody named."""
_BEYOND_ROLLBACK = re.compile(
    r"(?i)\b(dblink|http|setval|lo_export|pg_(terminate|cancel|background)_|sys_e(xec|val))\w*[\"`]?\s*\("
    r"|\b(TO|FROM)\s+PROGRAM\b|\bINTO\s+(OUT|DUMP)FILE\b"
)
"""Looked for in strings too, since a trigger may build its SQL."""

Sides = tuple[Collection[Image], Collection[Image]]
"""Rows as they were, and rows as they are. Both may hold unchanged ones."""


class NotKept(Exception):
    """A table's changed rows cannot be had. The message follows its name in a sentence."""


def too_many() -> NotKept:
    return NotKept(f"has more changed rows than foureyes keeps ({MAX_ROWS:,} in all)")


class Capture(ABC):
    needs_names: ClassVar[bool] = True
    """Finding rows that nobody named takes a search of their table."""

    def __init__(self, session: ChangeSession) -> None:
        self.session = session
        self.reach = Reach(session, self)
        self.sent: Counter[Event] = Counter()
        """Optional: how many rows the caller's own statements have written, without cascades."""
        self.matched = 0
        """Optional: how many rows its updates have matched, whether they changed them or not."""
        self.doubted: set[Table] = set()
        """Where another writer may have changed which rows match, after they were named."""
        self._named: defaultdict[Table, dict[Values, Image | None]] = defaultdict(dict)
        self._moves: defaultdict[Table, dict[Values, Values]] = defaultdict(dict)
        self._cascaded: set[tuple[Table, Values]] = set()
        self._observed: dict[Table, set[Event]] = {}
        """What the server's counts say was done to tables that no readable code leads to."""
        self._large: dict[Table, bool] = {}
        self._resources = ExitStack()
        self._started = False
        self._reset()

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self._resources)
            self._started = True
            self._start()
            on_failure.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._resources:
            if kind is None:
                self._finish()

    def name(self, table: Table, keys: Iterable[Values], *, cascade: bool = False) -> None:
        """Before the write: lock and read the rows that have these keys, if there are any."""
        new = [key for key in keys if key not in self._named[table]]
        self.know(table, rows.fetch(self.session, table, new, lock=True).values(), cascade=cascade)
        self.expect(table, new)

    def know(self, table: Table, images: Iterable[Image], *, cascade: bool = False) -> None:
        """Like `name`, for rows that the caller has locked and read already."""
        for image in images:
            self._named[table].setdefault(table.key_of(image), image)
            if cascade:
                self._cascaded.add((table, table.key_of(image)))

    def expect(self, table: Table, keys: Iterable[Values]) -> None:
        """Before or after the write: keys that no row had, unless it was named."""
        for key in keys:
            self._named[table].setdefault(key, None)

    def move(self, table: Table, old: Values, new: Values) -> None:
        """A named row gets another key, so that it is one update and not a delete and an insert."""
        self.expect(table, [new])
        self._moves[table][old] = new

    def difference(self, *, final: bool = True) -> Captured:
        """Everything since the capture began. `final` first runs the triggers and checks that wait for the commit."""
        if final:
            self._run_deferred()
        self._reset()
        self._look()
        by_triggers = frozenset(table for table in (*self._rows, *self._counted) if self._is_by_triggers(table))
        place = {table: number for number, table in enumerate(self.reach.events)}
        found = dict(sorted(self._rows.items(), key=lambda each: place.get(each[0], len(place))))
        followed = self.reach.own.intersection(self.reach.unnamed) - self.reach.direct if self.reach.direct else ()
        cascaded = {*self._cascaded, *((table, None) for table in followed if not self._named[table])}
        return Captured(found, self._counted, by_triggers, cascaded, self._unseen, self._unseen_additions)

    def explained(self) -> None:  # noqa: B027
        """The caller has named every row of the last difference, so the writes so far need no further search."""

    def named_changes(self, table: Table) -> list[Change]:
        """Of the named rows alone, for a table whose other rows were only counted."""
        return net_changes(table, *self._named_rows(table), self._moves[table], self._events(table))

    def keys_added(self, table: Table, condition: str) -> list[Values]:
        """Of the rows that meet the condition, those that we added. For a server without RETURNING."""
        raise NotImplementedError

    def can_roll_back(self) -> bool:
        """Whether a rollback is known to take back every write."""
        outside = any(map(_BEYOND_ROLLBACK.search, [*self.reach.texts, *self.reach.bodies]))
        return not outside and not self.reach.hidden_routine and all(each.transactional for each in self.reach.events)

    def foreseen_gaps(self) -> dict[Table, Counted]:
        """Before anything runs: the tables whose rows may only be counted."""
        found = {table: self.obstacle(table) for table in self.reach.unnamed}
        return {table: Counted(why, None, self._only_grows(table)) for table, why in found.items() if why}

    def obstacle(self, table: Table) -> str | None:
        """Why rows that nobody names cannot be found in this table, to follow its name in a sentence."""
        if not self._can_read(table):
            return "cannot be read by this account"
        if not table.transactional:
            return "has no transactions"
        if self._is_large(table):
            return f"has over {SCAN_ROWS:,} rows, too many to search for those that change"
        return None

    @cached_property
    def second(self) -> ChangeSession:
        """Another connection. It sees each row that the first has changed as it was, for that row is locked."""
        return self._resources.enter_context(second(self.session))

    def _reset(self) -> None:
        self._rows: dict[Table, list[Change]] = {}
        self._counted: dict[Table, Counted] = {}
        self._unseen: str | None = None
        self._unseen_additions = False
        self._characters = 0

    def _record(self, table: Table, find: Callable[[Table], Sides], otherwise: Counted | None = None) -> None:
        """`otherwise` has the counts to fall back on."""
        characters = self._characters
        self._rows.pop(table, None)
        try:
            changes = net_changes(table, *find(table), self._moves[table], self._events(table))
            # A preview's limit may have been set higher than ours.
            if len(changes) > self._room + len(self._named[table]):
                raise too_many()
        except NotKept as reason:
            self._characters = characters
            counts = otherwise or Counted("", None, self._only_grows(table))
            self._counted[table] = counts._replace(why=str(reason))
            return
        if changes:
            self._rows[table] = changes

    @property
    def _room(self) -> int:
        return max(0, MAX_ROWS - sum(map(len, self._rows.values())))

    def _in_order(self, tables: Iterable[Table]) -> list[Table]:
        """Logs last, since they are what can be done without."""
        return sorted(dict.fromkeys(tables), key=lambda table: (self.reach.is_log(table), table not in self.reach.own))

    def _named_rows(self, table: Table) -> Sides:
        named = self._named[table]
        return list(filter(None, named.values())), rows.fetch(self.session, table, named).values()

    def _image(self, table: Table, row: Iterable[object]) -> Image:
        image = rows.image_of(self.session, table, row)
        self._characters += sum(len(value or "") for value in image.values())
        if self._characters > MAX_CHARACTERS:
            raise NotKept("has changed rows that are too large to keep")
        return image

    def _among(self, table: Table, keys: Iterable[Values]) -> list[str]:
        return [rows.among(self.session, table, table.key, batch) for batch in rows.batches(keys)]

    def _is_large(self, table: Table) -> bool:
        if table not in self._large:
            # An estimate may be far too low, and only counting tells.
            beyond = f"SELECT 1 FROM {table.sql} LIMIT 1 OFFSET {SCAN_ROWS}"
            self._large[table] = (self.session.estimate(table) or 0) > SCAN_ROWS or bool(self.unlocked(beyond))
        return self._large[table]

    def unlocked(self, sql: str) -> Sequence[Sequence[object]]:
        return self.session.rows(sql)

    def _can_read(self, table: Table) -> bool:
        return table.readable

    def _only_grows(self, table: Table) -> bool:
        return self._events(table) == {"insert"}

    def _events(self, table: Table) -> set[Event]:
        return self.reach.events.get(table) or self._observed.get(table, set())

    def _is_by_triggers(self, table: Table) -> bool:
        return table not in self.reach.own and (table in self.reach.unnamed or not self.reach.hidden_routine)

    def trigger_bodies(self, table: Table) -> Sequence[tuple[Collection[str], str | None]]:
        return [(trigger.events, trigger.body) for trigger in self.session.triggers(table) or ()]

    def may_hide_routines(self, names: Collection[str]) -> bool:
        return False

    def _start(self) -> None:  # noqa: B027
        """Note whatever the difference will be measured against."""

    def _run_deferred(self) -> None:  # noqa: B027
        """Only PostgreSQL has triggers that wait for the commit."""

    def _finish(self) -> None:  # noqa: B027
        """Leave nothing behind that would outlast the commit."""

    @abstractmethod
    def _look(self) -> None:
        """`_record` each table that may have changed."""

    @abstractmethod
    def routine_bodies(self, names: Collection[str]) -> Mapping[str, Sequence[str | None]]: ...

    @abstractmethod
    def view_body(self, view: Table) -> str | None: ...
