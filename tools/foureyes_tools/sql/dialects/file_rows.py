"""What each dialect supplies to send a file's rows inside a statement."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from foureyes_tools.sql.attached.values import Typed
from foureyes_tools.sql.dialects.base import Dialect, ReadSession


@dataclass(frozen=True)
class SentColumn:
    name: str
    typed: Typed
    like: str = ""
    """The declared type of the real column that it meets."""
    collation: str = ""


class FileRows(ABC):
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def collations(self, session: ReadSession) -> Mapping[tuple[str, str], str]:
        """By table and column, where text must have the collation of the column that it is compared with."""
        return {}

    def base_types(self, session: ReadSession) -> Mapping[str, str]:
        """What each domain stands for. A cast to the domain itself would cut a long value, or guess at a date."""
        return {}

    @abstractmethod
    def derived_table(self, columns: Sequence[SentColumn]) -> str:
        """A query in brackets. It needs no grant, creates nothing, and has the values only inside literals."""

    def as_json(self, columns: Sequence[SentColumn]) -> str:
        """A literal with an array for each row. Numbers are strings in it, so that none passes through a float."""
        rows = list(zip(*(each.typed.values for each in columns), strict=True))
        return self.dialect.text_literal(json.dumps(rows, ensure_ascii=False, separators=(",", ":")))
