"""What the rest of the package asks of a dialect."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from foureyes_tools.sql.lexer import Token

Category = Literal["read", "write", "schema", "admin"]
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


class Dialect(ABC):
    """Patterns are matched against a statement's shape: see `lexer.shape_of`."""

    title: ClassVar[str]
    grammar: ClassVar[re.Pattern[str]]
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
    refused_functions: ClassVar[Mapping[str, str]]
    """Patterns of function names, with what such a function does."""
    admin_functions: ClassVar[str] = "(?!)"
    system_schemas: ClassVar[frozenset[str]] = frozenset()
    system_tables: ClassVar[str] = "(?!)"
    """The server's own tables that need no schema before their name."""
    credential_tables: ClassVar[str] = "(?!)"
    """Matched against `schema.table`, in which the schema may be empty."""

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

    @abstractmethod
    def failure(self, error: BaseException) -> Failure: ...


def single_quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
