"""Each batch's receipt, which also says where the run then stood. They are rows of the ordinary receipt table."""

import hashlib

from pydantic import BaseModel

from foureyes_tools.sql.changes import receipt_table
from foureyes_tools.sql.changes.receipt_table import time_text
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.dialects.connection import RECEIPTS


class Position(BaseModel):
    number: int = 0
    """Of the last batch. A number is committed once, and its batch starts where the one before it ended."""
    after: str | None = None
    """The last key that is done, hidden."""
    counts: list[int] = []
    """For each part, the rows changed so far."""
    left: list[int] = []
    """In an undo, the rows left alone so far."""
    finished: bool = False
    outside: bool = False
    """When it finished, rows past its range matched too."""
    undone: bool = False


class Overtaken(Exception):
    """Another attempt has committed this batch."""


def run_of(key: str) -> str:
    """Short enough for a table's name, and in the same order under any collation."""
    return hashlib.sha256(key.encode()).hexdigest()[:24]


class Receipts:
    def __init__(self, session: ChangeSession, run: str) -> None:
        self._session, self.run = session, run

    def latest(self, *, standing: bool = False) -> Position | None:
        """`standing` passes over the batches that have been undone. Raises the driver's error without the table."""
        found = self._session.rows(
            f"SELECT summary, undone_by FROM {RECEIPTS} WHERE {self._among} "
            f"{'AND undone_by IS NULL' * standing} ORDER BY request_key DESC LIMIT 1"
        )
        if not found:
            return None
        return Position.model_validate_json(found[0][0]).model_copy(update={"undone": found[0][1] is not None})

    def latest_if_any(self, *, standing: bool = False) -> Position | None:
        try:
            return self.latest(standing=standing)
        except self._session.driver_error as error:
            if self._session.is_missing_table(error):
                return None
            raise

    def create_table(self) -> None:
        """If it is missing. An account that may only use it cannot even say IF NOT EXISTS."""
        try:
            self.latest()
        except self._session.driver_error as error:
            if not self._session.is_missing_table(error):
                raise
            receipt_table.create(self._session)

    def last_written(self) -> str:
        found = self._session.rows(f"SELECT MAX(applied_at) FROM {RECEIPTS} WHERE {self._among}")
        return found[0][0] or ""

    def claim(self, number: int) -> None:
        """First in the batch's transaction. It waits for another attempt at the same batch."""
        session = self._session
        try:
            session.run(
                f"INSERT INTO {RECEIPTS} (request_key, applied_at) VALUES ({self._key(number)}, '{time_text()}')"
            )
        except session.driver_error as error:
            if session.is_violation(error):
                raise Overtaken from None
            raise

    def write(self, position: Position) -> None:
        summary = self._session.text(position.model_dump_json(exclude_defaults=True))
        self._session.run(f"UPDATE {RECEIPTS} SET summary = {summary} WHERE request_key = {self._key(position.number)}")

    def mark_undone(self, number: int, by: str) -> bool:
        """False if it has been undone already."""
        marked = self._session.run(
            f"UPDATE {RECEIPTS} SET undone_by = {self._session.text(by)} "
            f"WHERE request_key = {self._key(number)} AND undone_by IS NULL"
        )
        return bool(marked.affected)

    def undone_by(self, key: str) -> tuple[int, int]:
        """The numbers of the first and last batch that this undo has reversed."""
        [found] = self._session.rows(
            f"SELECT MIN(request_key), MAX(request_key) FROM {RECEIPTS} "
            f"WHERE {self._among} AND undone_by = {self._session.text(key)}"
        )
        return (int(found[0][-9:]), int(found[1][-9:])) if found[0] else (0, 0)

    @property
    def _among(self) -> str:
        return f"request_key BETWEEN {self._key(0)} AND {self._key(999_999_999)}"

    def _key(self, number: int) -> str:
        return f"'batch{self.run}{number:09}'"
