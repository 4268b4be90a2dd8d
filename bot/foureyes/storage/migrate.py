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
# Migrations that rewrite rows take a heartbeat of the last five seconds for a running replica.
_UNTIL_KILLED_REPLICAS_LAPSE = """
    SELECT max(seen_at) + 5 - extract(epoch FROM clock_timestamp()) FROM foureyes_replicas
    WHERE seen_at <= extract(epoch FROM clock_timestamp())
        AND NOT EXISTS (SELECT 1 FROM pg_stat_activity WHERE application_name = id)"""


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
    try:
        _run_migrations(store)
    except CommandError:
        raise StoreError(
            "The store was written by a newer release of foureyes, and was left as it is. "
            "Install that release again, or restore a backup from before the upgrade."
        ) from None
    except StoreError:
        if store.is_sqlite:
            raise
        # A replica that was killed a moment ago left its heartbeat behind, and there is nothing more to stop.
        with store.read() as connection:
            seconds = connection.exec_driver_sql(_UNTIL_KILLED_REPLICAS_LAPSE).scalar()
        time.sleep(max(float(seconds or 0), 0))
        _run_migrations(store)


def _run_migrations(store: Store) -> None:
    config = Config()
    config.set_main_option("script_location", "foureyes.storage:migrations")
    with store.write() as connection:
        if not store.is_sqlite:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
