"""The store on a PostgreSQL server that others use too: poolers, and other accounts."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine

from foureyes.common.errors import StoreError
from foureyes_tools.sql.dialects.postgres import privacy

_ROUNDS = 3
_TABLES = """
SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND (relnamespace = to_regnamespace('dbos')
    OR relnamespace = to_regnamespace(quote_ident(current_schema()))
    AND relname ~ '^(foureyes_|checkpoints$|checkpoint_(blobs|writes|migrations)$)') ORDER BY 1"""


def require_own_sessions(url: URL) -> None:
    """Before any other use, which would leave settings and prepared statements on a pooler's shared connections."""
    if url.get_backend_name() == "sqlite":
        return
    arguments = {"connect_timeout": url.query.get("connect_timeout", 5), "prepare_threshold": None}
    engine = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT", connect_args=arguments)
    with closing(engine.connect()) as first:
        driver: Any = first.connection.driver_connection
        # A pooler greets with a process id of its own making.
        if (own := _backend(first)) == driver.info.backend_pid:
            return
        with closing(engine.connect()) as second:
            shared = any(_backend(second) == own or _backend(first) != own for _ in range(_ROUNDS))
    if shared:
        raise StoreError(
            f"The store at {url.set(query={})} is behind a pooler in transaction mode, and foureyes needs connections "
            "of its own. Nothing was changed. Point state.url at the direct port, or at a pool in session mode."
        )


@contextmanager
def new_tables_private(connection: Connection) -> Iterator[None]:
    """Take back what default privileges grant on the tables that are created meanwhile."""
    if connection.dialect.name == "sqlite":
        yield
        return
    before = _tables(connection)
    try:
        yield
    finally:
        for statement in _revoking(connection, [each for each in _tables(connection) if each not in before]):
            connection.exec_driver_sql(statement)


def exposed(connection: Connection) -> list[str]:
    """The statements that would take other accounts' grants off the store's tables."""
    return _revoking(connection, _tables(connection))


def _revoking(connection: Connection, tables: list[str]) -> list[str]:
    def rows(sql: str) -> Any:
        return connection.exec_driver_sql(sql).all()

    return [statement for table in tables for statement in privacy.revoking(rows, table)]


def _tables(connection: Connection) -> list[str]:
    return list(connection.exec_driver_sql(_TABLES).scalars())


def _backend(connection: Connection) -> int:
    return int(connection.exec_driver_sql("SELECT pg_backend_pid()").scalar_one())
