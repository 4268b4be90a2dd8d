"""Bringing a store up to this release's format, safely when replicas start together."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from dbos import DBOS
from filelock import FileLock, Timeout
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy import Connection

from foureyes.common.errors import StoreError
from foureyes.storage import hosting
from foureyes.storage.store import Store

_MIGRATION_LOCK = 0x3465796D


@contextmanager
def alone_on_sqlite(store: Store) -> Iterator[None]:
    if not store.is_sqlite:
        yield
        return
    file = Path(str(store.url.database))
    if not file.parent.is_dir():
        raise StoreError(f"The folder {file.parent} does not exist. Create it, or change state.url.")
    lock = FileLock(f"{file}.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise StoreError(
            f"Another foureyes is already running on {file}, and SQLite serves only one. "
            "Stop that one, or set state.url to a PostgreSQL database to run replicas."
        ) from None
    except OSError as error:
        raise StoreError(f"{file.parent} cannot be written: {error.strerror}. Change state.url.") from None
    try:
        yield
    finally:
        lock.release()


def migrate(store: Store) -> None:
    hosting.require_own_sessions(store.url)
    with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        driver = connection.connection.driver_connection
        assert driver is not None
        with _migrating_alone(store, connection), hosting.new_tables_private(connection):
            _upgrade_our_tables(store)
            (SqliteSaver if store.is_sqlite else PostgresSaver)(driver).setup()
            DBOS.migrate(store.url.render_as_string(hide_password=False))


@contextmanager
def _migrating_alone(store: Store, connection: Connection) -> Iterator[None]:
    if store.is_sqlite:
        yield
        return
    # A blocking wait would deadlock: the holder's CREATE INDEX CONCURRENTLY waits for every running statement.
    while not connection.exec_driver_sql(f"SELECT pg_try_advisory_lock({_MIGRATION_LOCK})").scalar():
        time.sleep(0.1)
    try:
        yield
    finally:
        connection.exec_driver_sql(f"SELECT pg_advisory_unlock({_MIGRATION_LOCK})")


def _upgrade_our_tables(store: Store) -> None:
    config = Config()
    config.set_main_option("script_location", "foureyes.storage:migrations")
    with store.write() as connection:
        if not store.is_sqlite:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError:
            raise StoreError(
                "The store was written by a newer release of foureyes, and was left as it is. "
                "Install that release again, or restore a backup from before the upgrade."
            ) from None
