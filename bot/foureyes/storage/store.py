"""Connections and transactions on foureyes's own database."""

import secrets
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.pool import ConnectionPoolEntry
from tenacity import retry, retry_if_exception_type, wait_exponential

from foureyes.common import logs
from foureyes.common.errors import StoreError
from foureyes.storage import fence, pipelining
from foureyes.storage.tables import flags

OUTAGES = (
    exc.OperationalError,
    exc.InterfaceError,
    exc.InternalError,
    exc.TimeoutError,
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.InternalError,
    sqlite3.OperationalError,
)
"""What is raised while the store is restarting, busy or cut off. Trying again later may work."""

riding_out_outages = retry(retry=retry_if_exception_type(OUTAGES), wait=wait_exponential(0.1, max=2))
"""For storing what this process alone knows, which starting its job again would lose."""

_SERIAL_LOCK = f"SELECT pg_advisory_xact_lock({0x34657965})"
_POOL_SIZE = 7
_KEPT_FOR_ACKS = 2
_POOL_SECONDS = 30
_TRUSTED_SECONDS = 1
_SMALL_PROBE, _LARGE_PROBE = 8_000, 256_000
_LONGEST_SILENCE = timedelta(seconds=10)


class Store:
    def __init__(self, url: URL, takeover_after: timedelta) -> None:
        self.url = url
        self.takeover_after = takeover_after
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # On SQLite a restart recovers the jobs of the same id. Replicas need an id for each life.
        self.replica = "foureyes" if self.is_sqlite else f"foureyes-{uuid.uuid4().hex[:12]}"
        self._has_failed = False
        self.engine = self.new_engine()
        self._statements = self.engine if self.is_sqlite else self.new_engine(autocommit=True)
        # Threads queue here, holding no connection, instead of in the database.
        self._one_writer = threading.RLock()
        # Jobs queue among themselves first, so that a listener, which has to ack, never waits behind a crowd of them.
        self._one_writing_job = threading.RLock()
        self._reading_jobs = threading.Semaphore(_POOL_SIZE - _KEPT_FOR_ACKS)
        self._writing_jobs = threading.Semaphore(_POOL_SIZE - _KEPT_FOR_ACKS)

    def new_engine(self, *, autocommit: bool = False, pinged: bool = True) -> Engine:
        # The connection that was used last needs no ping, and has its statements prepared.
        options: dict[str, Any] = {"pool_size": _POOL_SIZE, "max_overflow": 0, "pool_use_lifo": True}
        options |= {"hide_parameters": True, "isolation_level": "AUTOCOMMIT" if autocommit else None}
        if self.is_sqlite:
            engine = create_engine(self.url, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"}, **options)
            event.listen(engine, "handle_error", self._note_failure)
            event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"))
            return engine
        silence = min(self.takeover_after / 2, _LONGEST_SILENCE) // timedelta(milliseconds=1)
        arguments = {
            "application_name": self.replica,
            "connect_timeout": 5,
            "tcp_user_timeout": 30_000,
            "keepalives_idle": 30,
        }
        engine = create_engine(self.url, connect_args=arguments, **options)
        if not autocommit:
            pipelining.use_on(engine)

        @event.listens_for(engine, "connect")
        def limit_silence(connection: Any, _: object) -> None:
            """The server ends a frozen replica's transactions, so that their locks block nobody."""
            # Not a start-up option, which a pooler would refuse.
            connection.execute(f"SET idle_in_transaction_session_timeout = {silence}")
            connection.commit()

        event.listen(engine, "handle_error", self._note_failure)
        _replace_dead_connections(engine, pinged)
        return engine

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """No transaction: each statement sees what is committed as it starts."""
        with _share_of_jobs(self._reading_jobs), self._statements.connect() as connection:
            yield connection

    def write_one(self) -> AbstractContextManager[Connection]:
        """For a single statement, which needs no round trips to begin and commit. It is not fenced."""
        return self.write(fenced=False) if self.is_sqlite else self.read()

    @contextmanager
    def write(self, *, serial: bool = False, fenced: bool = True) -> Iterator[Connection]:
        """A transaction. `serial` ones run one at a time across all replicas; on SQLite, all do."""
        alone = serial or self.is_sqlite
        then: list[Callable[[], None]] = []
        with (
            fence.as_lost_claim(),
            self._one_writing_job if alone and fence.current_claim.get() else nullcontext(),
            self._one_writer if alone else nullcontext(),
            _share_of_jobs(self._writing_jobs),
            self.engine.begin() as connection,
        ):
            connection.info["after_commit"] = then
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif serial:
                pipelining.send_later(connection, _SERIAL_LOCK)
            if fenced:
                fence.check(connection)
            yield connection
        for action in then:
            action()

    def check_claim(self) -> None:
        """Raises `LostClaim` inside a job that another replica has taken over."""
        with fence.as_lost_claim(), self.read() as connection:
            fence.check(connection)

    def problem(self) -> str | None:
        """Why the store can take no work. Only a write shows that it is full or read-only."""
        # After a failure, a small row might still fit where a request would not.
        size, name = _LARGE_PROBE if self._has_failed else _SMALL_PROBE, f"probe:{self.replica}"
        try:
            with self.write(fenced=False) as connection:
                connection.execute(flags.insert(), {"name": name, "value": secrets.token_hex(size // 2)})
                connection.execute(flags.delete().filter_by(name=name))
        except (*OUTAGES, exc.DBAPIError) as error:
            cause = logs.cause(error) or ""
            if cause.startswith((logs.FULL, logs.READ_ONLY)):
                return f"the store is {cause}"
            return f"the store refuses writes: {cause}" if cause else "the store is out of reach"
        self._has_failed = False
        return None

    def _note_failure(self, context: ExceptionContext) -> None:
        self._has_failed = True
        # A connection stays read-only after its database is mended, or after a failover has left it on a standby.
        if (logs.cause(context.original_exception) or "").startswith(logs.READ_ONLY):
            context.is_disconnect = True

    def upsert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def unusable(self, error: exc.DBAPIError) -> StoreError:
        cause = str(error.orig).partition("\n")[0]
        return StoreError(f"The store at {self.url.set(query={})} cannot be used: {cause}. Check state.url.")

    def close(self) -> None:
        self.engine.dispose()
        self._statements.dispose()


def after_commit(connection: Connection, action: Callable[[], None]) -> None:
    """Inside `Store.write`."""
    connection.info["after_commit"].append(action)


@contextmanager
def _share_of_jobs(places: threading.Semaphore) -> Iterator[None]:
    if fence.current_claim.get() is None:
        yield
        return
    if not places.acquire(timeout=_POOL_SECONDS):
        raise exc.TimeoutError("no connection to the store came free")
    try:
        yield
    finally:
        places.release()


def _replace_dead_connections(engine: Engine, pinged: bool) -> None:
    """Slack does not resend a click, so a dead connection must be found before use, but a ping costs a round trip."""

    @event.listens_for(engine, "checkin")
    def note_use(_: object, entry: ConnectionPoolEntry) -> None:
        entry.info["used_at"] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def check(connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
        # A new one goes unchecked. If it failed too, the pool would give up with an error that is not among `OUTAGES`.
        if "used_at" not in entry.info:
            return
        try:
            # Neither waits. A server that hung up left its reason in the socket, and then the end of the stream.
            connection.pgconn.consume_input()
            connection.pgconn.consume_input()
            if pinged and time.monotonic() - entry.info["used_at"] > _TRUSTED_SECONDS:
                engine.dialect.do_ping(connection)
        except psycopg.Error as error:
            raise exc.InvalidatePoolError from error
