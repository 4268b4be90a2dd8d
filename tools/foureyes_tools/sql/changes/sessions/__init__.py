"""Connecting for a change. Everything that differs between the engines is in this package."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from foureyes_tools.errors import Unavailable
from foureyes_tools.sql.changes.sessions.base import Session
from foureyes_tools.sql.changes.sessions.mysql import MySQLSession
from foureyes_tools.sql.changes.sessions.postgres import PostgresSession
from foureyes_tools.sql.changes.sessions.sqlite import SQLiteSession
from foureyes_tools.sql.changes.watchdog import Watchdog
from foureyes_tools.sql.errors import explain
from foureyes_tools.sql.target import Target

__all__ = ["Session", "connect"]

_SESSIONS: dict[str, type[Session]] = {"mysql": MySQLSession, "postgres": PostgresSession, "sqlite": SQLiteSession}


@contextmanager
def connect(target: Target, seconds: float, stop_requested: Callable[[], bool] = lambda: False) -> Iterator[Session]:
    """A session on the write account. Driver errors leave it as `ToolError`, and closing rolls back."""
    kind = _SESSIONS[target.dialect]
    if target.dialect == "sqlite" and not Path(target.location).is_file():
        raise Unavailable(f"The file of {target.name}, {target.location}, is not there. Nothing was changed.")
    try:
        pooled = target.writer.raw_connection()
    except (SQLAlchemyError, kind.driver_error) as error:
        raise explain(target, error) from None
    session = kind(target, pooled.driver_connection)
    # Detached, because the pool would log a traceback when it failed to reset a lost connection.
    pooled.detach()
    try:
        with closing(Watchdog(session.cancel, seconds, stop_requested)) as session.watchdog:
            session.configure(seconds)
            yield session
    except kind.driver_error as error:
        raise session.explain(error) from None
    finally:
        with suppress(kind.driver_error):
            session.connection.close()
