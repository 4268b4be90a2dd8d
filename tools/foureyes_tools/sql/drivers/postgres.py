"""psycopg's connection, with deadlines, and with nothing left behind for a pooler's next client."""

import os
import socket
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import psycopg
from psycopg import generators
from psycopg.abc import PQGen
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult
from sqlalchemy import URL

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.drivers.endpoint import CONNECT_SECONDS, Encryption, Endpoint

Answer = TypeVar("Answer")

_OLDEST = (13,)
_DEFAULTS = {
    "connect_timeout": CONNECT_SECONDS,
    "application_name": "foureyes",
    # A long statement is silent for good reason. These notice within a minute that its server has gone.
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
}
_SESSION_STATE = """
SELECT name || ' = ' || setting FROM pg_catalog.pg_settings WHERE source = 'session' AND name !~ '^transaction_'
UNION ALL SELECT concat_ws(' ', session_user, current_user)
UNION ALL SELECT relname::text FROM pg_catalog.pg_class
    WHERE pg_my_temp_schema() <> 0 AND relnamespace = pg_my_temp_schema()
UNION ALL SELECT concat_ws(' ', classid, objid, mode) FROM pg_catalog.pg_locks
    WHERE locktype = 'advisory' AND pid = pg_backend_pid()
UNION ALL SELECT name FROM pg_catalog.pg_prepared_statements WHERE from_sql
UNION ALL SELECT name FROM pg_catalog.pg_cursors WHERE is_holdable
UNION ALL SELECT pg_listening_channels()"""
# No view lists an application's own settings, such as app.tenant, so this looks for code that could make one last.
_MAY_SET_UNLISTED = r"""
SELECT FROM pg_catalog.pg_proc WHERE pronamespace <> 'pg_catalog'::regnamespace
AND prosrc ~* $$set_config\s*\((?![^;]*\mtrue\s*\))|\mset\s+(session\s+)?"?\w+\.\w+"?\s*(=|to\M)$$ LIMIT 1"""


def connect(endpoint: Endpoint, _: URL, arguments: Mapping[str, Any]) -> "PostgresDriver":
    endpoint.require_answering(partial(_open, endpoint, arguments))
    return _open(endpoint, arguments)


def _open(endpoint: Endpoint, arguments: Mapping[str, Any]) -> "PostgresDriver":
    try:
        driver = PostgresDriver.connect(**{**_DEFAULTS, **arguments}, prepare_threshold=None)
    except psycopg.errors.ConnectionTimeout:
        endpoint.went_silent()
        raise
    driver.endpoint = endpoint
    driver.answer_within(endpoint.answer_within)
    try:
        endpoint.require_version("PostgreSQL", (driver.info.server_version // 10_000,), _OLDEST)
    except ToolError:
        driver.close()
        raise
    return driver


class PostgresDriver(psycopg.Connection[Any]):
    endpoint: Endpoint
    _abandoned = False
    _state_before: set[Any] | None = None
    _spoilt = False
    """Stored code has left something on the pooler's connection, which must then go to no other client."""
    _parked = False
    """The open transaction is empty, and only keeps the pooler from handing that connection on."""

    @cached_property
    def pooled(self) -> bool:
        """A pooler greets its clients with a process id of its own making."""
        [(backend,)] = self.execute("SELECT pg_backend_pid()")
        return int(backend) != self.info.backend_pid

    @property
    def in_transaction(self) -> bool:
        return self.info.transaction_status != TransactionStatus.IDLE and not self._parked

    def start(self, begin: str, settings: str) -> None:
        """Open a transaction with its LOCAL settings. Without autocommit, `begin` is empty."""
        if self._parked:  # Afresh, or now() would be the time of the last commit.
            begin, self._parked = f"ROLLBACK; {begin}", False
        if not self.pooled:
            self.execute(f"{begin}; {settings}")
            return
        if begin:
            self.execute(begin)
        self._state_before = set(self.execute(_SESSION_STATE))
        self.execute(settings)

    def end(self, verb: Literal["COMMIT", "ROLLBACK"], *, ran_code: bool = False, unreadable: bool = False) -> None:
        """A trigger or function can leave a setting or temporary table, and even after a rollback an advisory lock."""
        before, self._state_before = self._state_before, None
        if before is None:
            if not self._parked:
                self.execute(verb)
            return
        # In one message, because a pooler hands the connection on as soon as it is reported idle.
        self.execute(f"{verb}; BEGIN ISOLATION LEVEL READ COMMITTED")
        self._parked = True
        # The transaction has ended as asked, whatever happens now.
        with suppress(psycopg.Error):
            suspect, self._spoilt = self._spoilt or unreadable, True
            if suspect or set(self.execute(_SESSION_STATE)) != before:
                return
            if ran_code and self.execute(_MAY_SET_UNLISTED).rowcount:
                return
            self.execute("ROLLBACK")
            self._spoilt = self._parked = False

    def answer_within(self, seconds: float) -> None:
        self._seconds = seconds

    def abandon(self) -> None:
        """From any thread: end the call that is waiting for an answer."""
        self._abandoned = True
        self.endpoint.went_silent()
        with suppress(OSError, psycopg.Error), closing(socket.socket(fileno=os.dup(self.fileno()))) as same:
            same.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        # A pooler would have to discard a server connection that is left inside a transaction.
        if self.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            self.answer_within(min(self._seconds, CONNECT_SECONDS))
            with suppress(psycopg.Error):
                self.end("ROLLBACK")
                if self._spoilt:  # The pooler opens a new connection in its place.
                    self.execute("ROLLBACK; RESET SESSION AUTHORIZATION; SELECT pg_terminate_backend(pg_backend_pid())")
        super().close()

    def describe(self, sql: str | None = None) -> PGresult:
        """The columns of a statement, or of the last one. The server checks it, and neither runs nor keeps it."""
        # libpq's blocking calls would have no deadline.
        if sql is not None:
            self.pgconn.send_prepare(b"", sql.encode(self.info.encoding))
            self._result()
        self.pgconn.send_describe_prepared(b"")
        return self._result()

    def encryption(self) -> Encryption:
        if not self.pgconn.ssl_in_use:
            return "none"
        given = self.info.get_parameters()
        # With any mode, libpq checks the server against a root certificate that it finds.
        root = Path(given.get("sslrootcert") or "~/.postgresql/root.crt").expanduser()
        mode = next(each.val for each in self.pgconn.info if each.keyword == b"sslmode") or b""
        return "verified" if mode.startswith(b"verify") or (mode == b"require" and root.is_file()) else "unverified"

    def wait(self, gen: PQGen[Answer], *arguments: Any, **options: Any) -> Answer:
        try:
            return super().wait(self._in_time(gen), *arguments, **options)
        except psycopg.OperationalError:
            if self._abandoned:
                raise psycopg.OperationalError("it has stopped answering") from None
            raise

    def _in_time(self, steps: PQGen[Answer]) -> PQGen[Answer]:
        deadline = time.monotonic() + self._seconds
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if not ready and time.monotonic() > deadline:
                    self.abandon()
                wanted = steps.send(ready)
        except StopIteration as finished:
            answer: Answer = finished.value
            return answer

    def _result(self) -> PGresult:
        result: PGresult = self.wait(generators.execute(self.pgconn))[0]
        if result.status == ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result, self.info.encoding)
        return result
