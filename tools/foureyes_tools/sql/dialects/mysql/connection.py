"""A connection on the write account of MySQL and MariaDB."""

import math
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import pymysql

from foureyes_tools.sql.dialects.connection import (
    NO_RECEIPTS,
    NO_TEMPORARY_TABLES,
    NO_WRITES,
    RECEIPTS,
    DriverReply,
    Problem,
    WriteConnection,
)
from foureyes_tools.sql.dialects.mysql import definitions, settings
from foureyes_tools.sql.drivers.mysql import SERVER_IDENTITY
from foureyes_tools.sql.tables import Event, Table

_WRITES = {"INSERT", "UPDATE", "DELETE", "ALL"}
# These modes change how text is cut into tokens, so the server would not run what was classified.
_LEXICAL_MODES = {"ANSI", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "ORACLE", "MSSQL", "DB2", "MAXDB", "POSTGRESQL"}
_RECEIPTS_ENGINE = (
    "(SELECT COALESCE(engine, 'none') FROM information_schema.tables "
    f"WHERE table_schema = DATABASE() AND table_name = '{RECEIPTS}' LIMIT 1)"
)
"""NULL if there is no such table."""


def _verbs(privileges: set[str]) -> set[str]:
    """`UPDATE (a)` is an UPDATE too."""
    return {each.partition(" ")[0] for each in privileges}


class MySQLConnection(WriteConnection):
    driver_error = pymysql.Error
    # Only at this level do the tables of a subquery stay as they were read until the statement runs.
    begin_sql = "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE"
    _xid: str | None = None

    def configure(self, seconds: float) -> None:
        driver, limits = self.connection, self.target.limits
        self.is_mariadb: bool = driver.is_mariadb
        lock, idle = math.ceil(limits.lock_timeout), math.ceil(limits.idle_transaction_timeout)
        assignments = [
            f"NAMES utf8mb4, autocommit = 1, {settings.modes_without(_LEXICAL_MODES)}, sql_quote_show_create = 1",
            "sql_safe_updates = 0, sql_select_limit = 18446744073709551615, foreign_key_checks = 1",
            f"wait_timeout = {idle}, net_read_timeout = {idle}, net_write_timeout = {idle}",
            f"lock_wait_timeout = {lock}, innodb_lock_wait_timeout = {lock}, {settings.deadline(driver, seconds)}",
        ]
        if self.purpose == "preview":
            assignments.append(f"SESSION {settings.isolation(driver, 'READ-COMMITTED')}")
            assignments.append(f"SESSION {settings.read_only(driver, on=True)}")
        elif self.purpose == "transaction":
            assignments.append(f"SESSION {settings.isolation(driver, 'SERIALIZABLE')}")
        self.run(f"SET {', '.join(assignments)}")
        self._set_up_for = self.purpose
        """Only until the first `begin` or change of access, after which other code may have run."""
        [facts] = self.rows(
            f"SELECT @@sql_mode, @@time_zone, CAST(DATABASE() AS BINARY), {SERVER_IDENTITY}, "
            "@@log_bin AND @@sql_log_bin AND @@binlog_format = 'STATEMENT', @@read_only, @@innodb_read_only, "
            f"{_RECEIPTS_ENGINE if self.purpose == 'preview' else 'NULL'}"
        )
        self.modes, self._zone, database, driver.server_identity, self.logs_statements, *locks, engine = facts
        self._database: str = database.decode()
        self._receipts_engine: str | None = engine
        self._read_only_flags = dict(zip(("read_only", "innodb_read_only"), map(str, locks), strict=True))
        # Together, these two forbid temporary tables inside a transaction, which an apply needs.
        if self.logs_statements and not self.is_mariadb and self.rows("SELECT @@enforce_gtid_consistency = 'ON'")[0][0]:
            self._try_logging_rows()

    def begin(self) -> None:
        if self.sealed and not self.is_mariadb:
            # Or temporary tables would be refused. Few accounts may set it.
            with suppress(pymysql.OperationalError):
                self.run("/*!80029 SET xa_detach_on_prepare = OFF */")
        if self._set_up_for == "transaction":
            self.masked()  # As in any `begin`, before a lock is held.
        else:
            super().begin()
        self._set_up_for = None
        if not self.sealed:
            self.run("START TRANSACTION")
            return
        # In an XA transaction the server refuses COMMIT and DDL. It is never prepared, so a disconnect rolls it back.
        self._xid = self.text(secrets.token_hex(16))
        self.run(f"XA START {self._xid}")

    def cancel(self) -> None:
        self.connection.cancel()

    def forbid_writes(self) -> None:
        if self.logs_statements:
            self._try_logging_rows()
        super().forbid_writes()

    def why_read_only(self) -> str | None:
        return next(
            (f"{name} is on" for name, value in self._read_only_flags.items() if value not in ("0", "OFF")), None
        )

    def run_original(self, sql: str) -> DriverReply:
        reply = self.run(sql)
        # OPTIMIZE TABLE and its kin report a failure as a row.
        if failures := [row[3] for row in reply.rows if len(row) == 4 and str(row[2]).lower() == "error"]:
            raise pymysql.OperationalError(1105, failures[0])
        return reply

    @contextmanager
    def verbatim(self) -> Iterator[None]:
        # Zero dates and an id of 0 are legal in a table but not in every mode; in UTC no hour happens twice.
        self.run("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', time_zone = '+00:00'")
        try:
            yield
        finally:
            self._execute(f"SET sql_mode = '{self.modes}', time_zone = '{self._zone}'")

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def may(self, event: Event, table: Table) -> bool:
        return bool({event.upper(), "ALL"} & _verbs(self._granted(table.name)))

    def can_keep_receipts(self) -> bool:
        if not self.has_grants({"SELECT", "INSERT", "UPDATE"}, RECEIPTS):
            return False
        engine = self._receipts_engine or self.rows(f"SELECT {_RECEIPTS_ENGINE}")[0][0]
        return engine == "InnoDB" if engine else self.has_grants({"CREATE"}, RECEIPTS)

    def missing_grants(self, receipts_ddl: Callable[[str], str]) -> list[Problem]:
        user, _, host = self.rows("SELECT CURRENT_USER()")[0][0].rpartition("@")
        account, database = f"{self.text(user)}@{self.text(host)}", self.quote(self._database)
        needs = {
            "SELECT": "The write account cannot read every table, so cascades may go unseen.",
            "CREATE TEMPORARY TABLES": NO_TEMPORARY_TABLES,
            "TRIGGER": "The write account cannot read triggers, so cards cannot say what they do.",
        }
        problems = [
            Problem(problem, f"GRANT {grant} ON {database}.* TO {account};")
            for grant, problem in needs.items()
            if not self.has_grants({grant}, "*")
        ]
        if not any(_WRITES & _verbs(granted) for table, granted in self._grants.items() if table != RECEIPTS):
            problems.append(Problem(NO_WRITES, f"GRANT INSERT, UPDATE, DELETE ON {database}.* TO {account};"))
        if not self.can_keep_receipts():
            table = f"{database}.{RECEIPTS}"
            fix = f"{receipts_ddl(table)};\nGRANT SELECT, INSERT, UPDATE ON {table} TO {account};"
            problems.append(Problem(NO_RECEIPTS, fix))
        return problems

    def exposed_tables(self) -> list[Problem]:
        """By a grant on the table. One on the whole database has no exceptions, which is why images are encrypted."""
        user, _, host = self.rows("SELECT CURRENT_USER()")[0][0].rpartition("@")
        own = f"'{user}'@'{host}'"
        found = self.rows(
            "SELECT table_name, grantee FROM information_schema.table_privileges WHERE table_schema = DATABASE() "
            f"AND LEFT(table_name, 9) = 'foureyes_' AND grantee <> {self.text(own)} GROUP BY 1, 2 "
            "HAVING MAX(privilege_type = 'SELECT') AND NOT MAX(privilege_type = 'INSERT')"
        )
        return [
            Problem(
                f"{table} holds copies of rows, and is open to {grantee}.",
                f"REVOKE SELECT ON {self.quote(self._database)}.{self.quote(table)} FROM {grantee};",
            )
            for table, grantee in found
        ]

    def cautions(self) -> list[Problem]:
        if not self.logs_statements:
            return []
        problem = (
            "binlog_format is STATEMENT, so a preview briefly locks rows, and its temporary tables are replicated."
        )
        return [Problem(problem, "SET GLOBAL binlog_format = ROW;")]

    def _try_logging_rows(self) -> None:
        """Then temporary tables stay out of the binary log. Few accounts may ask for it."""
        with suppress(pymysql.OperationalError):
            self.run("SET SESSION binlog_format = ROW")
            self.logs_statements = False

    def _execute(self, sql: str) -> DriverReply:
        if self._xid and sql in ("COMMIT", "ROLLBACK"):
            xid, self._xid = self._xid, None
            with suppress(pymysql.Error):  # After a deadlock it has ended already.
                super()._execute(f"XA END {xid}")
            sql = f"XA COMMIT {xid} ONE PHASE" if sql == "COMMIT" else f"XA ROLLBACK {xid}"
        return super()._execute(sql)

    def _set_read_only(self, read_only: bool) -> None:
        set_up_for, self._set_up_for = self._set_up_for, None
        if set_up_for == "preview" and read_only and not self.logs_statements:
            return
        # In READ COMMITTED, reading real rows into a shadow locks none of them, but it cannot be logged as a statement.
        level = "REPEATABLE READ" if self.logs_statements else "READ COMMITTED"
        self._execute(f"SET SESSION TRANSACTION ISOLATION LEVEL {level}, {'READ ONLY' if read_only else 'READ WRITE'}")

    def has_grants(self, privileges: set[str], table: str) -> bool:
        """`*` asks about every table of the database, also a new one."""
        granted = self._granted(table)
        return "ALL PRIVILEGES" in granted or privileges <= granted

    def _granted(self, table: str) -> set[str]:
        return self._grants["*"] | self._grants[table]

    @cached_property
    def _grants(self) -> defaultdict[str, set[str]]:
        """By table, with `*` for the whole database. SHOW GRANTS, unlike information_schema, covers active roles."""
        grants: defaultdict[str, set[str]] = defaultdict(set)
        for (line,) in self.rows("SHOW GRANTS"):
            if grant := definitions.grant_of(line, self._database):
                table, privileges = grant
                grants[table] = grants[table] - privileges if line.startswith("REVOKE") else grants[table] | privileges
        return grants
