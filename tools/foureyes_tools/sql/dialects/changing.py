"""What each dialect supplies about tables, triggers, values and shadows, for one preview, apply or undo."""

import re
import zlib
from abc import abstractmethod
from collections.abc import Collection, Sequence
from functools import cache
from itertools import count
from typing import Any, ClassVar, Literal

from foureyes_tools.errors import ToolError
from foureyes_tools.preview import Cell, Note
from foureyes_tools.sql import memory
from foureyes_tools.sql.dialects.connection import DriverReply, WriteConnection
from foureyes_tools.sql.lexer import mentions
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Column, ForeignKey, Table, TableId, Trigger, Value
from foureyes_tools.sql.target import Target

ROW_NUMBER = "foureyes_row"
"""A shadow's extra column, which follows a row even when its key changes."""
_LONGEST_HEX = 128
_LONGEST_TEXT = 10_000
_HOLDS_NO_SECRET = re.compile(r"(?i)bool|tinyint|date|time")
_NAME = re.compile(r"'[^']*'|(\w+)")
"""Outside strings."""
Rejection = Literal["duplicate", "value"]


class ChangeSession(WriteConnection):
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
    assigns_in_order: ClassVar[bool] = False
    """In `SET a = 1, b = a`, b gets the new a."""
    locks_while_searching: ClassVar[bool] = False
    """Every read in the transaction takes a shared lock, and making that exclusive later could deadlock."""
    qualifies_returning: ClassVar[bool] = False
    overriding: ClassVar[str] = ""

    @property
    def cascades_as_statements(self) -> bool:
        """MySQL from 9.6 on counts a cascade's rows as written, and may turn a REPLACE into an update, with none."""
        return False

    def __init__(self, target: Target, connection: Any) -> None:
        super().__init__(target, connection)
        self._tables: dict[TableId, Table | None] = {}
        self.children = cache(self._children)
        self.triggers = cache(self._triggers)
        self._has_turn = False
        self.written: set[Table] = set()
        """The tables that the statements are known to write to."""
        self.sent: list[Statement] = []
        self.shadow_names = (f"foureyes_shadow_{number}" for number in count(1))

    def wait_for_memory(self) -> None:
        """Before a preview fetches many rows. Its turn lasts until the session closes."""
        while not self._has_turn:
            self.run("SELECT 1")  # It raises when the time is up, and keeps the server from ending an idle session.
            self._has_turn = memory.take_turn(1)

    def close(self) -> None:
        super().close()
        if self._has_turn:
            self._has_turn = False
            memory.end_turn()

    def table(self, table_id: TableId) -> Table | None:
        if table_id not in self._tables:
            found = self._tables[table_id] = self._table(table_id)
            if found:
                self._tables[found.id] = found
        return self._tables[table_id]

    def secret_columns(self, table: Table) -> set[str]:
        """Those that are masked for their names, or for the name of the column that they refer to."""
        is_secret = self.target.is_secret
        named = {name for name in table.columns if is_secret(table.name, name)}
        for key in table.parents:
            pairs = zip(key.columns, key.referenced, strict=False)
            named |= {name for name, referenced in pairs if is_secret(key.parent.name, referenced)}
        return {
            name for name in named if name in table.columns and not _HOLDS_NO_SECRET.match(table.columns[name].type)
        }

    def tables_with_secrets(self) -> set[Table]:
        """Among those that this session has looked at."""
        return {table for table in self._tables.values() if table and self.secret_columns(table)}

    def may_quote_secrets(self, error: BaseException) -> bool:
        if any(table in self.written or mentions(str(error), table.name) for table in self.tables_with_secrets()):
            return True
        # A schema change or a routine fails on rows of tables that this session has not looked at.
        return any(
            self.target.is_secret(table, name)
            for each in self.sent
            for text in (each.text, *(each.code or ()))
            for name in set(_NAME.findall(text))
            for table in each.tables or [""]
        )

    def require_table(self, table_id: TableId) -> Table:
        if table := self.table(table_id):
            return table
        raise ToolError(f"{self.target.name} has no table {table_id.name}. Nothing was changed.")

    def decode(self, raw: Any) -> Value:
        return None if raw is None else str(raw)

    def lock(self, alias: str) -> str:
        """What makes a SELECT lock the rows of `alias`."""
        return ""

    def read_ahead(self, table: Table) -> None:
        """Its `triggers` and its `children` are about to be asked for, so a dialect may read both at once."""

    def blind_spots(self, table: Table) -> list[str]:
        """Warnings about cascades that the account might not see."""
        return []

    def needs_column_list(self, table: Table) -> bool:
        """Whether an INSERT without a column list would fill a shadow's columns in another way than the table's."""
        return False

    def start_numbering(self, table: Table, shadow: str, taken: int) -> None:
        """Make a shadow give ids that no real row has. `taken` is the largest that the request has used so far."""

    def run_joined(self, sql: str, *, plain: bool) -> DriverReply:
        """Run an UPDATE that joins a shadow to real tables. `plain`: it names no view or stored function."""
        return self.run(sql)

    def fails_whole(self, statement: Statement, shape: str, error: BaseException) -> bool:
        """Whether a statement that failed outside a transaction has certainly left nothing behind."""
        return True

    def estimate(self, table: Table) -> int | None:
        """The server's own idea of how many rows there are."""
        return None

    def has_index(self, table: Table, link: Sequence[str]) -> bool:
        """Whether an index starts with one of these columns, which are a foreign key's. MySQL insists on that."""
        return True

    def lossy(self, column: Column, reference: str) -> str | None:
        """The condition that a stored value has types inside it that its text leaves out, if it can have any."""
        return None

    def stored_functions(self, names: Collection[str]) -> dict[str, bool]:
        """Those of these names that are the user's own functions, and whether each is declared repeatable."""
        return {}

    def function_code(self, names: Collection[str]) -> dict[str, str]:
        """The bodies of these stored functions, by their names in lower case. One that is hidden is empty."""
        return {}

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
    def rejection(self, error: BaseException) -> Rejection | None:
        """Why the server turned a row down. None for any other error, which may come from how the preview works."""

    @abstractmethod
    def is_missing_table(self, error: BaseException) -> bool: ...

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


def show_text(text: str) -> Cell:
    """The checksum tells two long texts apart that begin alike."""
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[:_LONGEST_TEXT]}… (cut: {len(text):,} characters, checksum {zlib.crc32(text.encode()):08x})"
