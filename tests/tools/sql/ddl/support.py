"""Schema changes as the bot runs them, and the application's connections beside them."""

from contextlib import contextmanager

import pytest
from sqlalchemy import inspect

from foureyes_tools.sql.changes.plans import preview_change
from tests.tools.sql.changes.support import stored


def on(*engines):
    return pytest.mark.parametrize("engine", engines)


def card(database, sql):
    return stored(preview_change(database.target, sql))


def said(database, sql):
    return " ".join(card(database, sql).warnings)


def catalog(database):
    """Every table's definition, read without any of the code under test."""
    found = inspect(database.admin)
    ways = (found.get_columns, found.get_indexes, found.get_foreign_keys, found.get_check_constraints)
    return {
        table: [*(sorted(map(repr, way(table))) for way in ways), found.get_pk_constraint(table)]
        for table in database.tables()
    }


@contextmanager
def open_transaction(database, *statements):
    """Gives its connection's id, and a function that commits."""
    with database.admin.connect() as connection:
        run = connection.exec_driver_sql
        asks = {"postgres": "SELECT pg_backend_pid()", "sqlite": "SELECT 0"}
        number = run(asks.get(database.engine, "SELECT CONNECTION_ID()")).scalar()
        for statement in ("BEGIN", *statements):
            run(statement).close()
        try:
            yield number, lambda: run("COMMIT")
        finally:
            connection.invalidate()
