"""One connection for one preview, apply or undo, and what each dialect has to supply for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple

from foureyes_tools.errors import ToolError
from foureyes_tools.preview import Cell, Note
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.errors import explain
from foureyes_tools.sql.masking import masked_in_previews
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Column, Event, ForeignKey, Table, TableId, Trigger, Value
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.watchdog import Watchdog

RECEIPTS = "foureyes_receipts"
ROW_NUMBER = "foureyes_row"
"""A shadow's extra column, which follows a row even when its key changes."""
_LONGEST_HEX = 128


class Reply(NamedTuple):
    rows: Sequence[Sequence[Any]]
    affected: int
    first_id: int | None


class Problem(NamedTuple):
    problem: str
    fix: str


NO_TEMPORARY_TABLES = "The write account cannot create temporary tables, so inserts and updates are inexact."
NO_RECEIPTS = f"The write account cannot use {RECEIPTS}, so changes run at most once and have no undo."
NO_WRITES = "The write account cannot insert, update or delete in any table, so every row change is refused."


class Interrupted(ToolError):
    """The watchdog ended the work."""


class ChangeSession(ABC):
    driver_error: ClassVar[type[Exception]]
    begin_sql: ClassVar[str]
    receipt_types: ClassVar[tuple[str, str]] = ("TEXT", "")
    """The type that holds undo images, and what follows the receipt table's column list."""
    has_returning: ClassVar[bool] = True
    transactional_ddl: ClassVar[bool] = True
    aliases_inserts: ClassVar[bool] = True
    cascades_fire_triggers: ClassVar[bool] = True
    checks_keys_by_row: ClassVar[bool] = False
    """NO ACTION is checked for each row, like RESTRICT, and not at the end of the statement."""
    numbers_from_rows: ClassVar[bool] = False
    """A new id is one more than the largest in the table."""
    needs_column_list: ClassVar[bool] = False
    """An INSERT without a column list would trip over the shadow's extra column."""
    assigns_in_order: ClassVar[bool] = False
    """In `SET a = 1, b = a`, b gets the new a."""
    locks_while_searching: ClassVar[bool] = False
    """Every read in the transaction takes a shared lock, and making that exclusive later could deadlock."""
    qualifies_returning: ClassVar[bool] = False
    overriding: ClassVar[str] = ""

    def __init__(self, target: Target, connection: Any) -> None:
        self.target = target
        self.dialect = DIALECTS[target.dialect]
        self.connection = connection
        self.read_only = False
        self.watchdog: Watchdog | None = None
        self._tables: dict[TableId, Table | None] = {}
        self.children = cache(self._children)
        self.triggers = cache(self._triggers)
        self.masked = cache(partial(masked_in_previews, target))

    def run(self, sql: str) -> Reply:
        if self.watchdog and self.watchdog.fired:
            raise self._interruption(self.watchdog)
        return self._execute(sql)

    def rows(self, sql: str) -> Sequence[Sequence[Any]]:
        return self.run(sql).rows

    def run_original(self, sql: str) -> Reply:
        """Run a statement that someone wrote."""
        return self.run(sql)

    def begin(self) -> None:
        self.masked()  # It takes another connection, which must not be waited for with locks held.
        self.run(self.begin_sql)

    def rollback(self) -> None:
        # If this fails the connection is gone, and the server rolls back by itself.
        with suppress(self.driver_error):
            self._execute("ROLLBACK")

    def disarm(self) -> None:
        """Before a commit, which must not be cancelled half way."""
        if self.watchdog:
            self.watchdog.close()
            if self.watchdog.fired:
                raise self._interruption(self.watchdog)

    def forbid_writes(self) -> None:
        self._set_read_only(True)
        self.read_only = True

    @contextmanager
    def writable(self) -> Iterator[None]:
        """For temporary tables, which a read-only session may fill but not create."""
        if not self.read_only:
            yield
            return
        self._set_read_only(False)
        try:
            yield
        finally:
            self._set_read_only(True)

    @contextmanager
    def verbatim(self) -> Iterator[None]:
        """While stored values are written back, the server must take them as they are."""
        yield

    def table(self, table_id: TableId) -> Table | None:
        if table_id not in self._tables:
            found = self._tables[table_id] = self._table(table_id)
            if found:
                self._tables[found.id] = found
        return self._tables[table_id]

    def require_table(self, table_id: TableId) -> Table:
        if table := self.table(table_id):
            return table
        raise ToolError(f"{self.target.name} has no table {table_id.name}. Nothing was changed.")

    def trouble(self, error: BaseException) -> str:
        return self.dialect.failure(error).trouble

    def explain(self, error: BaseException) -> ToolError:
        if self.watchdog and self.watchdog.fired:
            return self._interruption(self.watchdog)
        said = explain(self.target, error)
        return Interrupted(str(said)) if self.trouble(error) == "timeout" else said

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def listed(self, names: Collection[str]) -> str:
        return ", ".join(map(self.quote, names))

    def text(self, value: str) -> str:
        return self.dialect.text_literal(value)

    def decode(self, raw: Any) -> Value:
        return None if raw is None else str(raw)

    def lock(self, alias: str) -> str:
        """What makes a SELECT lock the rows of `alias`."""
        return ""

    def blind_spots(self, table: Table) -> list[str]:
        """Warnings about cascades that the account might not see."""
        return []

    def start_numbering(self, table: Table, shadow: str) -> None:  # noqa: B027
        """Make a filled shadow give ids that no real row has."""

    def run_joined(self, sql: str, *, plain: bool) -> Reply:
        """Run an UPDATE that joins a shadow to real tables. `plain`: it names no view or stored function."""
        return self.run(sql)

    def defer_constraints(self) -> None:  # noqa: B027
        """Put off until the commit the checks that can wait."""

    def is_violation(self, error: BaseException) -> bool:
        """Whether a constraint refused a row."""
        return isinstance(error, self.connection.IntegrityError)

    def fails_whole(self, statement: Statement, shape: str, error: BaseException) -> bool:
        """Whether a statement that failed outside a transaction has certainly left nothing behind."""
        return True

    def estimate(self, table: Table) -> int | None:
        """The server's own idea of how many rows there are."""
        return None

    def lossy(self, column: Column, reference: str) -> str | None:
        """The condition that a stored value has types inside it that its text leaves out, if it can have any."""
        return None

    def may(self, event: Event, table: Table) -> bool:
        """Whether the account has the grant, on some of the columns at least."""
        return True

    def stored_functions(self, names: Collection[str]) -> dict[str, bool]:
        """Those of these names that are the user's own functions, and whether each is declared repeatable."""
        return {}

    def _execute(self, sql: str) -> Reply:
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return Reply(cursor.fetchall() if cursor.description else (), cursor.rowcount, cursor.lastrowid)

    @staticmethod
    def _interruption(watchdog: Watchdog) -> Interrupted:
        if watchdog.stopped:
            return Interrupted("It was stopped on request. Nothing was changed.")
        return Interrupted(f"It was stopped at its time limit of {watchdog.seconds:g} s. Nothing was changed.")

    @abstractmethod
    def configure(self, seconds: float) -> None:
        """Leave autocommit on, and set the server's own limits."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop the running statement. Called from another thread."""

    @abstractmethod
    def check(self, statement: Statement, *, plain: bool) -> None:
        """Have the server check syntax, names and grants without running anything."""

    @abstractmethod
    def read(self, column: Column, reference: str) -> str:
        """The expression that `decode` turns into a column's `Value`."""

    @abstractmethod
    def literal(self, column: Column, value: str) -> str: ...

    @abstractmethod
    def show(self, column: Column, value: str) -> Cell: ...

    @abstractmethod
    def size(self, reference: str) -> str:
        """The expression for a value's size in bytes."""

    @abstractmethod
    def create_shadow(self, table: Table, name: str, *, constrained: bool) -> None:
        """An empty temporary table like `table`, with `ROW_NUMBER`, and without foreign keys or triggers."""

    @abstractmethod
    def drop_shadow(self, name: str) -> None: ...

    @abstractmethod
    def is_obstacle(self, error: BaseException) -> bool:
        """Whether an error comes from how the preview works, and says nothing about the statement itself."""

    @abstractmethod
    def is_missing_table(self, error: BaseException) -> bool: ...

    @abstractmethod
    def can_keep_receipts(self) -> bool:
        """Whether the receipt table can be used, or is missing and can be created."""

    @abstractmethod
    def missing_grants(self, receipts_ddl: Callable[[str], str]) -> list[Problem]: ...

    @abstractmethod
    def _set_read_only(self, read_only: bool) -> None: ...

    @abstractmethod
    def _table(self, table_id: TableId) -> Table | None: ...

    @abstractmethod
    def _children(self, table: Table) -> Sequence[ForeignKey]: ...

    @abstractmethod
    def _triggers(self, table: Table) -> Sequence[Trigger] | None:
        """None when the account cannot see them."""


def show_bytes(hexadecimal: str) -> Cell:
    if len(hexadecimal) > _LONGEST_HEX:
        return Note(f"{len(hexadecimal) // 2:,} bytes starting 0x{hexadecimal[:16].upper()}")
    return f"0x{hexadecimal.upper()}"
