"""Capture: which rows the open transaction has really changed, in any table. Apply, rehearsal and undo share it."""

from collections.abc import Iterable, Mapping, Sequence

from foureyes_tools.sql.changes.capture.base import Capture
from foureyes_tools.sql.changes.capture.captured import Captured, Change, Counted
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.dialects.mysql.capture import MySQLCapture
from foureyes_tools.sql.dialects.postgres.capture import PostgresCapture
from foureyes_tools.sql.dialects.sqlite.capture import SQLiteCapture
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Event, Table

__all__ = ["Capture", "Captured", "Change", "Counted", "capture_of"]

_CAPTURES: dict[str, type[Capture]] = {"mysql": MySQLCapture, "postgres": PostgresCapture, "sqlite": SQLiteCapture}


def capture_of(
    session: ChangeSession, named: Mapping[Table, Iterable[Event]], statements: Sequence[Statement] = ()
) -> Capture:
    """Enter it inside the transaction, before the first write, and leave it before the commit.

    `named` says what will be sent to which tables, where the caller will name the rows, cascades included.
    `statements` are those whose rows it cannot name. Whatever triggers and routines add is found without help.
    """
    capture = _CAPTURES[session.target.dialect](session)
    for table, events in named.items():
        capture.reach.add_named(table, events)
    for statement in statements:
        capture.reach.add_statement(statement)
    return capture
