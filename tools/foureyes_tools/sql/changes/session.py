"""Connecting for a change."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from foureyes_tools.errors import Busy, Unavailable
from foureyes_tools.sql.dialects.changing import ChangeSession
from foureyes_tools.sql.dialects.connection import Purpose
from foureyes_tools.sql.dialects.mysql.changing import MySQLChangeSession
from foureyes_tools.sql.dialects.postgres.changing import PostgresChangeSession
from foureyes_tools.sql.dialects.sqlite.changing import SQLiteChangeSession
from foureyes_tools.sql.errors import explain
from foureyes_tools.sql.sessions import lending
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.watchdog import Watchdog

__all__ = ["ChangeSession", "connect", "second"]

_SESSIONS: dict[str, type[ChangeSession]] = {
    "mysql": MySQLChangeSession,
    "postgres": PostgresChangeSession,
    "sqlite": SQLiteChangeSession,
}


@contextmanager
def connect(
    target: Target,
    seconds: float,
    stop_requested: Callable[[], bool] = lambda: False,
    *,
    purpose: Purpose | None = None,
) -> Iterator[ChangeSession]:
    """A session on the write account. Driver errors leave it as `ToolError`, and closing rolls back."""
    kind = _SESSIONS[target.dialect]
    if target.dialect == "sqlite" and not Path(target.location).is_file():
        raise Unavailable(f"The file of {target.name}, {target.location}, is not there. Nothing was changed.")
    with target.slots.take("change"), ExitStack() as opened:
        try:
            session = kind(target, opened.enter_context(target.connection(writer=True)))
        except (SQLAlchemyError, kind.driver_error) as error:
            raise explain(target, error) from None
        try:
            session.purpose = purpose
            session.watchdog = Watchdog(session.cancel, session.abandon, seconds, target.limits.grace, stop_requested)
            with closing(session.watchdog), lending(target, session.catalog_session()):
                session.configure(seconds)
                session.answer_within(seconds)
                yield session
        except kind.driver_error as error:
            raise session.explain(error) from None
        finally:
            session.close()


@contextmanager
def second(first: ChangeSession) -> Iterator[ChangeSession]:
    """Another session, for while `first` is in a transaction. It reads what is committed, and takes no row lock."""
    watchdog = first.watchdog
    assert watchdog
    with connect(first.target, watchdog.seconds, lambda: watchdog.fired) as session:
        session.masked = first.masked  # Asking again would take a third connection.
        # A pooler with no connection left lets us log in and then wait, while `first` holds its locks.
        session.answer_within(0)
        try:
            session.forbid_writes()
        except session.driver_error as error:
            if session.trouble(error) != "connection":
                raise
            raise Busy(
                f"This change needs a second connection to {first.target.name}, and got none. Nothing was changed. "
                "Behind a pooler, allow the write account at least two."
            ) from None
        session.answer_within(watchdog.seconds)
        with lending(first.target, first.catalog_session()):
            yield session
