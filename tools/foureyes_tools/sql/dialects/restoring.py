"""What each dialect has to supply for an undo."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from foureyes_tools.sql.dialects.changing import ChangeSession
from foureyes_tools.sql.tables import Column, Table


class Check(NamedTuple):
    name: str
    broken: str
    """The condition that a row breaks it, in a query that calls the table by its own name."""
    column: str | None = None
    """Set if it is checked only when this column is written."""


class Restoring(ABC):
    def __init__(self, session: ChangeSession) -> None:
        self.session = session

    def alone(self, table: Table) -> str:
        """The table in a SELECT, UPDATE or DELETE that must not reach the tables that inherit from it."""
        return table.sql

    @abstractmethod
    def identical(self, column: Column, value: str) -> str:
        """The condition that a column holds this very value, whatever its collation or type calls equal."""

    @abstractmethod
    def some(self, table: Table, condition: str, count: int) -> str:
        """What follows WHERE in an UPDATE or DELETE of only so many of the rows that match."""

    @abstractmethod
    def unproven_checks(self, table: Table) -> list[Check]:
        """The checks that a write has to pass, and that stored rows may break."""
