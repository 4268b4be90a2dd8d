"""Opening a read-only session, with the driver's errors already explained."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import psycopg
import pymysql
from sqlalchemy.exc import SQLAlchemyError

from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.errors import explain
from foureyes_tools.sql.target import Target

DRIVER_ERRORS = (SQLAlchemyError, pymysql.Error, psycopg.Error, sqlite3.Error, UnicodeError)
_lent: ContextVar[tuple[Target, ReadSession] | None] = ContextVar("lent", default=None)


@contextmanager
def lending(target: Target, session: ReadSession | None) -> Iterator[None]:
    """Meanwhile, this thread looks at the write account's catalog through `session`.

    Waiting for another connection with a transaction open would deadlock on a pooler that has none left.
    """
    token = _lent.set((target, session) if session else None)
    try:
        yield
    finally:
        _lent.reset(token)


@contextmanager
def read_session(
    target: Target, *, writer: bool = False, plans_write: bool = False, urgent: bool = False
) -> Iterator[ReadSession]:
    """On the read account, unless `writer` asks for what the write account sees. `urgent` is for the on-call tools."""
    if writer and (lent := _lent.get()) and lent[0] is target:
        yield lent[1]
        return
    try:
        with (
            target.slots.take("urgent" if urgent else "read"),
            DIALECTS[target.dialect].session(target, writer=writer, plans_write=plans_write) as session,
        ):
            yield session
    except DRIVER_ERRORS as error:
        raise explain(target, error) from None
