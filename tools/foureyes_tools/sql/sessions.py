"""Opening a read-only session, with the driver's errors already explained."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import pymysql
from sqlalchemy.exc import SQLAlchemyError

from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.errors import explain
from foureyes_tools.sql.target import Target

DRIVER_ERRORS = (SQLAlchemyError, pymysql.Error, psycopg.Error, sqlite3.Error, UnicodeError)


@contextmanager
def read_session(target: Target, *, writer: bool = False, plans_write: bool = False) -> Iterator[ReadSession]:
    """On the read account, unless `writer` asks for what the write account sees."""
    try:
        with DIALECTS[target.dialect].session(target, writer=writer, plans_write=plans_write) as session:
            yield session
    except DRIVER_ERRORS as error:
        raise explain(target, error) from None
