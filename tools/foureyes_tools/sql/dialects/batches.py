"""What each dialect has to supply for a change in batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import ClassVar, Literal, NamedTuple

from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.dialects.changing import ChangeSession
from foureyes_tools.sql.tables import Column, Table

IMAGES = "foureyes_undo_"
BATCH = "foureyes_batch"
LEFT = "foureyes_left"
"""In a table of images: 1 once an undo has left the row alone."""
LOCK_SECONDS = 1
"""A batch holds locks while it waits for another, so it gives up sooner than a small change."""

Purpose = Literal["change", "insert", "undo"]


class Insertion(NamedTuple):
    """One batch of an INSERT … SELECT, and where its new rows are to be copied."""

    sql: str
    query: str
    table: Table
    given: Sequence[str]
    """The columns that the query fills, in order."""
    into: str
    """`INSERT INTO images (…) SELECT …`, of a row that is called t."""
    values: str
    """The same insert, of a trigger's NEW row."""


class Batching(ABC):
    rest: ClassVar[float] = 0
    """Seconds between two batches, where other writers would otherwise never get their turn."""
    has_other_attempts: ClassVar[bool] = True
    """Another replica of the bot may have a batch in flight."""
    on_clash: ClassVar[str] = ""
    """After an undo's INSERT or UPDATE: makes a clash fail, where a table could skip the row or replace the other."""
    clock: ClassVar[str]
    """Matches the functions and keywords that give the time, in capitals."""

    def __init__(self, session: ChangeSession) -> None:
        self.session = session

    def prepare(self) -> None:  # noqa: B027
        """Once for each connection that runs batches."""

    def compare(self, columns: Sequence[str], operator: str, values: Sequence[str]) -> str:
        """A key against another, in the order of ORDER BY."""
        return f"({', '.join(columns)}) {operator} ({', '.join(values)})"

    def can_order_by(self, column: Column) -> bool:
        """Whether comparing it with a value agrees with ORDER BY."""
        return True

    def can_encrypt(self, column: Column, *, masked: bool) -> bool:
        """Whether its images are encrypted, where a table cannot be hidden from the database's other accounts."""
        return False

    def encrypted(self, value: str, key: str) -> str:
        raise NotImplementedError

    def decrypted(self, column: Column, value: str, key: str) -> str:
        raise NotImplementedError

    def as_text(self, table: Table, column: str, decrypted: str) -> str:
        raise NotImplementedError

    def why_no_images(self, name: str) -> str | None:
        """Why a table of images with this name cannot be made, as a sentence."""
        return None

    def why_inserts_unseen(self, table: Table, given: Sequence[str], *, repeatable: bool) -> str | None:
        """Why the rows that an INSERT adds cannot be found, as a sentence."""
        return None

    @contextmanager
    def copying(self) -> Iterator[None]:
        """While stored values are copied to their images, the server must take them as they are."""
        yield

    def update_from(self, table: Table, images: str, values: Mapping[str, str], where: str) -> str:
        """The table is called t, and the images i."""
        assignments = ", ".join(f"{self.session.quote(name)} = {value}" for name, value in values.items())
        return f"UPDATE {self.on_clash} {table.sql} AS t SET {assignments} FROM {images} AS i WHERE {where}"

    @abstractmethod
    def delete_using(self, table: Table, images: str, where: str) -> str:
        """Like `update_from`. `where` may be repeated in a subquery."""

    @abstractmethod
    def begin(self, purpose: Purpose) -> None: ...

    @abstractmethod
    def time_now(self, call: str) -> str:
        """A literal for what a call that matches `clock` gives now."""

    @abstractmethod
    def create_images(self, name: str, query: str, key: Sequence[Column], encrypted: Sequence[str]) -> None:
        """Unless it is there: a private, empty table like the query, with an index on `BATCH` and the key."""

    @abstractmethod
    def image_tables(self) -> list[str]: ...

    @abstractmethod
    def same(self, column: Column, one: str, other: str) -> str:
        """The condition that two values are the very same, or both NULL."""

    @abstractmethod
    def insert_and_copy(self, insertion: Insertion) -> tuple[int, int]:
        """How many rows were inserted, and how many copied."""

    @staticmethod
    def lag(replica: ReadSession) -> float | None:
        """In seconds. None if it is not replicating, or cannot say."""
        return None
