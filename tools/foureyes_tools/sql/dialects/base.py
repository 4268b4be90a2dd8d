"""What the rest of the package asks of a dialect."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from foureyes_tools.sql.dialects.scripting import Scripting
from foureyes_tools.sql.drivers.endpoint import Encryption
from foureyes_tools.sql.lexer import Token
from foureyes_tools.sql.target import Target

Category = Literal["read", "write", "schema", "admin", "setting"]
"""A setting is part of a script: it sets something for the session, or a variable."""
Trouble = Literal["connection", "login", "lock", "timeout", "read only", "statement"]


@dataclass(frozen=True)
class Failure:
    """A driver's error, sorted."""

    trouble: Trouble
    message: str
    without_values: str
    """As much of the message as is known to quote no row."""


def withheld(name: str) -> str:
    return f"{name} (the rest of the message is left out, because it can quote a row)"


Row = Sequence[Any]
Stream = tuple[Sequence[str], Iterable[Row]]
"""The names of the columns, and the rows as they arrive."""
KEPT = 1000
"""How much of a long value is shown when its row is too large."""


def kept_of(row_bytes: int, columns: int) -> int:
    """`KEPT`, or less if the row would be too large even so. A character can take four bytes."""
    return max(1, min(KEPT, row_bytes // (8 * max(1, columns))))


class ReadSession(ABC):
    """A connection that only reads, within the target's time limits. It is rolled back and never reused."""

    @abstractmethod
    def stream(self, sql: str, most: int | None = None) -> AbstractContextManager[Stream]:
        """Run one statement unchanged. `most` tells the server that no more rows will be taken."""

    @abstractmethod
    def stream_within(self, sql: str, most: int, row_bytes: int) -> AbstractContextManager[Stream]:
        """Run a query. In a row of over `row_bytes`, long values may come as `Cut`, so that they take no memory."""

    def filtered_tables(self) -> Sequence[str]:
        """Those that this session has read, and of which row-level security may have hidden rows."""
        return ()

    def tables_with_policies(self) -> Sequence[str]:
        """All those of which row-level security may hide rows from this account."""
        return ()

    def encryption(self) -> Encryption | None:
        """None where there is no network."""
        return None

    def rows(self, sql: str) -> list[Row]:
        with self.stream(sql) as (_, rows):
            return list(rows)

    def record(self, sql: str) -> dict[str, Any] | None:
        with self.stream(sql) as (columns, rows):
            found = [dict(zip(columns, row, strict=True)) for row in rows]
        return found[0] if found else None

    @abstractmethod
    def product(self) -> str:
        """Such as `MariaDB 10.11`."""

    @abstractmethod
    def tables(self) -> Iterable[Row]:
        """(schema, table, whether it needs no schema before it, a view's query: empty if hidden, None for a table)"""

    @abstractmethod
    def columns(self) -> Iterable[Row]:
        """(schema, table, column, type, nullable, whether `*` includes it, text it is generated from), in order"""

    @abstractmethod
    def indexes(self) -> Iterable[Row]:
        """(schema, table, index, "primary key" or "unique" or "index", its columns as text)"""

    @abstractmethod
    def references(self) -> Iterable[Row]:
        """(schema, table, column, and the same three for the column that it refers to)"""

    @abstractmethod
    def comments(self) -> Iterable[Row]:
        """(schema, table, column or None for the table itself, comment), of what this account may read"""

    def inheritance(self) -> Iterable[Row]:
        """(schema, table, and the same two for its parent)"""
        return ()

    def stored_functions(self) -> Iterable[Row]:
        """(name, body: empty if hidden)"""
        return ()

    def unknown_functions(self, calls: frozenset[str], unparsed: frozenset[str]) -> set[str]:
        """Those not known to be harmless in a read-only session. sqlglot knows all but the `unparsed`."""
        return set()

    @abstractmethod
    def table_sizes(self) -> str:
        """SQL, like the three below. None means that the engine has no such thing."""

    def running_queries(self) -> str | None:
        return None

    def blocking_queries(self) -> str | None:
        return None

    def replication(self) -> tuple[str, Sequence[str]] | None:
        """With the columns worth showing, or none for all."""
        return None

    def connection(self, number: int) -> Mapping[str, Any] | None:
        """account, client, database, since (tells it from a later one of that number), transaction, state, query"""
        return None

    def kill(self, number: int, since: str) -> bool:
        """End the connection, and say whether it was there."""
        raise NotImplementedError

    def hidden_connections(self) -> str | None:
        """If this account sees only its own connections, the grant that shows the others."""
        return None

    def reads_anything(self) -> bool:
        """False if there are tables and this account may read none. MySQL would have refused the login."""
        return True

    def write_privileges(self) -> Sequence[str]:
        """What this account may do beyond reading."""
        return ()


class Dialect(ABC):
    """Patterns are matched against a statement's shape: see `lexer.shape_of`."""

    title: ClassVar[str]
    grammar: ClassVar[re.Pattern[str]]
    scripting: ClassVar[Scripting]
    commands: ClassVar[Mapping[str, Category]]
    """The statements known besides queries, row changes and EXPLAIN. The first pattern that matches decides."""
    refusals: ClassVar[Mapping[str, str]]
    """Patterns that are refused wherever they match, with the reason."""
    explain: ClassVar[str]
    """What stands before the statement whose plan is asked for."""
    compound: ClassVar[str] = "(?!)"
    """The start of a definition whose body may hold semicolons."""
    modifiers: ClassVar[frozenset[str]] = frozenset()
    """Words after INSERT, UPDATE or DELETE that sqlglot would take for the table."""
    writes_joined_tables: ClassVar[bool] = False
    """Whether an UPDATE or DELETE can change any of the tables that it joins."""
    refused_functions: ClassVar[Mapping[str, str]]
    """Patterns of function names, with what such a function does."""
    admin_functions: ClassVar[str] = "(?!)"
    system_functions: ClassVar[str] = "(?!)"
    """Stored functions that come with the server, change nothing and quote no row."""
    system_schemas: ClassVar[frozenset[str]] = frozenset()
    system_tables: ClassVar[str] = "(?!)"
    """The server's own tables that need no schema before their name."""
    credential_tables: ClassVar[str] = "(?!)"
    """Matched against `schema.table`, in which the schema may be empty."""
    value_columns: ClassVar[frozenset[str]]
    """Columns of the server's own tables and reports that can quote any row."""
    value_sources: ClassVar[str] = "(?!)"
    """Statements whose output can quote any row in a way that cannot be masked."""
    value_functions: ClassVar[frozenset[str]] = frozenset()
    reads_fields_as_calls: ClassVar[bool] = False
    """Whether `t.f` can mean `f(t)`."""
    reads_names_as_text: ClassVar[bool] = False
    """Whether a name in double quotes is a string where no column has that name."""
    has_ambiguous_pipes: ClassVar[bool] = False
    """Whether a server's settings decide if `||` means OR, as sqlglot reads it, or joins text."""
    plans_quote_rows: ClassVar[bool] = False
    """Whether a detailed plan can hold values of the rows that it compares."""
    read_account_advice: ClassVar[str] = ""

    @abstractmethod
    def session(self, target: Target, *, writer: bool, plans_write: bool) -> AbstractContextManager[ReadSession]:
        """`plans_write` is for the EXPLAIN of a row change, which some servers refuse in a read-only session."""

    def check_text(self, pieces: Sequence[Token]) -> None:  # noqa: B027
        """Refuse comments and quoting that the server reads differently from the checks."""

    def fold(self, name: str, *, quoted: bool) -> str:
        """The name as the server stores it."""
        return name

    def databases_named(self, tokens: Sequence[Token]) -> list[str]:
        """Databases that a command names other than before a table."""
        return []

    @abstractmethod
    def is_other_database(self, qualifiers: Sequence[str], database: str) -> bool:
        """Whether what stands before a table's name leads out of `database`."""

    @abstractmethod
    def text_literal(self, value: str) -> str:
        """A literal that means the same in every escaping mode of the server."""

    def bytes_literal(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def is_syntax_error(self, error: BaseException) -> bool:
        return "syntax error" in str(error)

    @abstractmethod
    def failure(self, error: BaseException) -> Failure: ...


def single_quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
