"""A PostgreSQL connection whose transactions take fewer round trips, and mean what they meant.

BEGIN, and each statement whose reply nobody reads, waits to travel with the next statement or with COMMIT. The server
runs them in order, and an error in one is raised by whatever sent it.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Self

import psycopg
from psycopg.pq import PipelineStatus, TransactionStatus
from sqlalchemy import Connection, Engine, event
from sqlalchemy.engine.interfaces import ExecutionContext

NO_REPLY: dict[str, Any] = {"no_reply": True}
"""Execution options for a statement whose rows, row count and errors the next line does not need."""

_READ = re.compile(r"\s*(SELECT|WITH)\b", re.IGNORECASE)
_MORE_THAN_READ = re.compile(r"\b(INSERT|UPDATE|DELETE|INTO|SHARE|pg_\w+|set_config)\b|\bdbos\.\w+\(", re.IGNORECASE)


def use_on(engine: Engine) -> None:
    @event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, arguments: Any, options: Any) -> _Connection:
        return _Connection.connect(*arguments, **options, autocommit=True, cursor_factory=_Cursor)

    @event.listens_for(engine, "do_execute")
    def hold_back(cursor: _Cursor, statement: str, values: Any, context: ExecutionContext) -> bool:
        connection: Any = cursor.connection
        if held := bool(context.execution_options.get("no_reply")) and not connection.autocommit:
            connection.hold_back(statement, values)
        return held


def send_later(connection: Connection, statement: str, values: Any = None) -> None:
    """`NO_REPLY` for the driver's own SQL, which needs nothing of SQLAlchemy's."""
    driver = connection.connection.driver_connection
    if isinstance(driver, _Connection) and not driver.autocommit:
        driver.hold_back(statement, values)
    else:
        connection.exec_driver_sql(statement, values)


class _Connection(psycopg.Connection[Any]):
    # What callers set and see. The driver itself stays in autocommit, and so sends no BEGIN of its own.
    autocommit = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.waiting: list[tuple[str, Any]] = []

    def begin(self) -> None:
        if not (self.autocommit or self.waiting) and self.pgconn.transaction_status == TransactionStatus.IDLE:
            level = self.isolation_level or psycopg.IsolationLevel.READ_COMMITTED
            self.waiting.append((f"BEGIN ISOLATION LEVEL {level.name.replace('_', ' ')}", None))

    def hold_back(self, statement: str, values: Any) -> None:
        self.begin()
        self.waiting.append((statement, values))

    def send(self, last: Callable[[], object]) -> None:
        """What is waiting and then `last`, in one round trip."""
        waiting, self.waiting = self.waiting, []
        if not waiting:
            last()
            return
        failure = None
        try:
            with self.pipeline():
                try:
                    for statement, values in waiting:
                        psycopg.Cursor(self).execute(statement, values)
                    last()
                except psycopg.Error as error:
                    # Kept until the pipeline has ended, or the driver would log the statements that were skipped.
                    failure = error
        except psycopg.Error as error:
            failure = failure or error
        if failure:
            # The server hung up halfway. The driver may not know yet, but it can no longer leave the pipeline.
            if self.pgconn.pipeline_status != PipelineStatus.OFF:
                self.close()
            raise failure

    def commit(self) -> None:
        if not self.waiting:
            super().commit()
            return
        if len(self.waiting) == 2 and self.pgconn.transaction_status == TransactionStatus.IDLE:
            # BEGIN and one statement, which is a transaction by itself.
            del self.waiting[0]
        else:
            self.waiting.append(("COMMIT", None))
        self.send(partial(psycopg.Cursor(self).execute, *self.waiting.pop()))

    def rollback(self) -> None:
        self.waiting = []
        super().rollback()


class _Cursor(psycopg.Cursor[Any]):
    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        connection: Any = self.connection
        # At READ COMMITTED a read sees the same outside a transaction, so one that only reads is never begun.
        if connection.isolation_level not in (None, psycopg.IsolationLevel.READ_COMMITTED) or not _only_reads(query):
            connection.begin()
        connection.send(partial(super().execute, query, params, **options))
        return self

    def executemany(self, query: Any, params_seq: Any, **options: Any) -> None:
        connection: Any = self.connection
        connection.begin()
        connection.send(partial(super().executemany, query, params_seq, **options))


def _only_reads(query: object) -> bool:
    return isinstance(query, str) and _is_plain_select(query)


@lru_cache(500)
def _is_plain_select(statement: str) -> bool:
    return bool(_READ.match(statement)) and not _MORE_THAN_READ.search(statement)
