"""A connection on the write account of SQLite."""

import os
import sqlite3
from collections.abc import Callable
from pathlib import Path

from foureyes_tools.sql.dialects.connection import (
    DriverReply,
    Problem,
    WriteConnection,
)

_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)


def _deny_real_writes(action: int, table: str | None, _: str | None, database: str | None, __: str | None) -> int:
    # Table-valued functions such as json_each declare themselves with an update of sqlite_master that never runs.
    real = action in _WRITES and database != "temp" and table != "sqlite_master"
    return sqlite3.SQLITE_DENY if real else sqlite3.SQLITE_OK


class SQLiteConnection(WriteConnection):
    driver_error = sqlite3.Error
    begin_sql = "BEGIN IMMEDIATE"

    def configure(self, seconds: float) -> None:
        self.connection.isolation_level = None
        # SQLite's own reading of a decimal literal can be off by the last bit, and a literal cannot hold NUL.
        self.connection.create_function("foureyes_real", 1, float, deterministic=True)
        self.connection.create_function("foureyes_text", 1, bytes.decode, deterministic=True)
        self.run("PRAGMA foreign_keys = ON")

    def answer_within(self, seconds: float) -> None:
        """There is no server to wait for."""

    def close(self) -> None:
        # SQLite puts off closing, and keeps its locks, while an exception still refers to a failed cursor.
        self.rollback()
        super().close()

    def abandon(self) -> None:
        self.cancel()

    def cancel(self) -> None:
        self.connection.interrupt()

    def run_original(self, sql: str) -> DriverReply:
        # The driver counts no rows for a statement that starts with WITH.
        return self.run(sql)._replace(affected=self.rows("SELECT changes()")[0][0])

    def defer_constraints(self) -> None:
        self.run("PRAGMA defer_foreign_keys = ON")

    def can_keep_receipts(self) -> bool:
        return True

    def missing_grants(self, receipts_ddl: Callable[[str], str]) -> list[Problem]:
        file = Path(self.target.location).resolve()
        return [
            Problem(f"{path} is not writable, so no change can be applied.", f"Give foureyes write access to {path}.")
            for path in (file, file.parent)
            if not os.access(path, os.W_OK)
        ]

    def _set_read_only(self, read_only: bool) -> None:
        # query_only would cover temporary tables too.
        self.connection.set_authorizer(_deny_real_writes if read_only else None)
