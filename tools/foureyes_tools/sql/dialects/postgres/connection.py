"""A connection on the write account of PostgreSQL.

A pooler hands the server's connection to the application after each transaction, so no setting may outlast one:
- A preview is one transaction, which is never committed.
- A statement outside a transaction gets one of its own.
"""

import re
from collections.abc import Callable
from contextlib import suppress

import psycopg
from psycopg.pq import TransactionStatus

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.dialects.connection import (
    NO_RECEIPTS,
    NO_TEMPORARY_TABLES,
    NO_WRITES,
    RECEIPTS,
    DriverReply,
    Problem,
    WriteConnection,
)
from foureyes_tools.sql.dialects.postgres import privacy
from foureyes_tools.sql.dialects.postgres.reading import CatalogSession
from foureyes_tools.sql.lexer import shape_of, tokens_of
from foureyes_tools.sql.tables import (
    Event,
    Table,
)

_LAST_GOOD = "SAVEPOINT foureyes_last_good"
"""In a preview, where an error goes back to. Read-only mode is set after it, and ends when it is released."""
_TRIAL = "SAVEPOINT foureyes_trial"
_WAITS_AHEAD_OF_WRITERS = r"\bVACUUM\b.*\bFULL\b|\bCLUSTER\b|\bREINDEX\b(?!.*\bCONCURRENTLY\b)"
_STOPS_SUBSCRIBERS = "A subscriber that lacks the table stops replicating."
_RECEIPTS_USABLE = f"""
SELECT CASE WHEN to_regclass('{RECEIPTS}') IS NULL THEN has_schema_privilege(current_schema(), 'CREATE')
       ELSE (SELECT bool_and(has_table_privilege(to_regclass('{RECEIPTS}'), privilege))
             FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE']) privilege) END,
       to_regclass('{RECEIPTS}') IS NOT NULL"""
_COMMANDS = {"insert": "a", "update": "w", "delete": "d"}
# Row-level security forbids whatever no policy allows.
_MAY = """
SELECT {function}(c.oid, '{event}') AND has_schema_privilege(relnamespace, 'USAGE')
       AND (NOT row_security_active(c.oid) OR EXISTS (
           SELECT FROM pg_policy, unnest(polroles) role
           WHERE polrelid = c.oid AND polpermissive AND polcmd IN ('*', '{command}')
             AND CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END))
FROM pg_class c WHERE c.oid = {table}"""
_ACCOUNT = f"""
SELECT quote_ident(current_user), quote_ident(current_database()), quote_ident(coalesce(current_schema(), 'public')),
       has_database_privilege(current_database(), 'TEMPORARY'),
       coalesce(bool_or(has_table_privilege(oid, 'DELETE') OR has_any_column_privilege(oid, 'INSERT, UPDATE')), true)
FROM pg_class WHERE relkind IN ('r', 'p', 'v') AND relname <> '{RECEIPTS}'
  AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)"""


class PostgresConnection(WriteConnection):
    driver_error = psycopg.Error
    # A stricter level would fail whenever someone else wrote an unrelated column of a busy row.
    begin_sql = "BEGIN ISOLATION LEVEL READ COMMITTED"

    _refuses_writes = False
    _marked: bool | None = None
    """`_refuses_writes` as it was at `_LAST_GOOD`, or None if something has been written since."""
    _has_receipts = False

    def configure(self, seconds: float) -> None:
        self._oids: dict[str, int] = {}
        self.connection.autocommit = True
        limits = self.target.limits
        self._settings = {
            "statement_timeout": f"{seconds * 1e3:.0f}",
            "lock_timeout": f"{limits.lock_timeout * 1e3:.0f}",
            "idle_in_transaction_session_timeout": f"{limits.idle_transaction_timeout * 1e3:.0f}",
            "tcp_user_timeout": f"{limits.idle_transaction_timeout * 1e3:.0f}",
            "standard_conforming_strings": "on",
            "DateStyle": "ISO",
            "extra_float_digits": "3",
            "bytea_output": "hex",
            "jit": "off",
        }

    def forbid_writes(self) -> None:
        # The transaction itself may write, or it could create no temporary table.
        super().forbid_writes()
        self.connection.start(self.begin_sql, self._set("LOCAL"))
        self._mark(first="")

    def begin(self) -> None:
        if self.read_only:
            self.run(_TRIAL)
        else:
            super().begin()

    def rollback(self) -> None:
        with suppress(self.driver_error):
            if self.read_only:
                self._execute(f"ROLLBACK TO {_TRIAL}")
                self._execute(f"RELEASE {_TRIAL}")
            else:
                self._execute("ROLLBACK")

    def catalog_session(self) -> ReadSession:
        return CatalogSession(self.connection, self.rows)

    def why_read_only(self) -> str | None:
        reason: str | None = self.rows(
            "SELECT CASE WHEN pg_is_in_recovery() THEN 'it is a standby' "
            "WHEN current_setting('default_transaction_read_only')::bool THEN 'default_transaction_read_only is on' END"
        )[0][0]
        return reason

    def wait_for_locks(self, seconds: float) -> None:
        """In place of the target's lock timeout. 0 sets no limit."""
        self._settings["lock_timeout"] = f"{seconds * 1e3:.0f}"
        if self.connection.in_transaction:
            self.run(f"SET LOCAL lock_timeout = {self._settings['lock_timeout']}")

    def run_outside_transaction(self, sql: str) -> DriverReply:
        """For VACUUM, CONCURRENTLY and their kin. Behind a pooler, the watchdog alone limits them."""
        if not self.is_pooled():
            self.connection.execute(self._set("SESSION"))
        self.refuse_behind_pooler(sql)
        return self._send(sql)

    def refuse_behind_pooler(self, sql: str) -> None:
        """Of the statements that run outside a transaction, those that would be unsafe without our settings."""
        shape = shape_of(tokens_of(sql, self.dialect.grammar))
        misread = "\\" in sql and self.connection.info.parameter_status("standard_conforming_strings") != "on"
        if (misread or re.match(_WAITS_AHEAD_OF_WRITERS, shape)) and self.is_pooled():
            raise ToolError(
                f"{self.target.name} is reached through a pooler, where this statement cannot be given its lock "
                "timeout and other settings. Nothing was changed. Run it on a direct connection."
            )

    def is_pooled(self) -> bool:
        return bool(self.connection.pooled)

    def cancel(self) -> None:
        self.connection.cancel_safe(timeout=5)

    def defer_constraints(self) -> None:
        self.run("SET CONSTRAINTS ALL DEFERRED")

    def may(self, event: Event, table: Table) -> bool:
        function = "has_table_privilege" if event == "delete" else "has_any_column_privilege"
        asked = _MAY.format(function=function, event=event, command=_COMMANDS[event], table=self.regclass(table.sql))
        return bool(self.rows(asked)[0][0])

    def regclass(self, table: str) -> str:
        """By its number where that is known, for its name is refused in a schema that the account may not use."""
        return f"{self.text(str(self._oids.get(table, table)))}::regclass"

    def run_together(self, *statements: str) -> None:
        """Statements of our own, in one round trip, inside a transaction."""
        self._catch_up()
        self.connection.execute("; ".join(statements))
        self._marked = None

    def can_keep_receipts(self) -> bool:
        usable, self._has_receipts = self.rows(_RECEIPTS_USABLE)[0]
        return bool(usable)

    def missing_grants(self, receipts_ddl: Callable[[str], str]) -> list[Problem]:
        account, database, schema, has_temporary, writes = self.rows(_ACCOUNT)[0]
        problems = []
        if not has_temporary:
            problems.append(Problem(NO_TEMPORARY_TABLES, f"GRANT TEMPORARY ON DATABASE {database} TO {account};"))
        if not writes:
            fix = f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {account};"
            problems.append(Problem(NO_WRITES, fix))
        if not self.can_keep_receipts():
            table = f"{schema}.{RECEIPTS}"
            grant = f"GRANT SELECT, INSERT, UPDATE ON {table} TO {account};"
            fix = ";\n".join([receipts_ddl(table), *self._making_private(table), grant])
            problems.append(Problem(NO_RECEIPTS, fix))
        return problems

    def create_private(self, table: str, definition: str) -> None:
        """Inside the open transaction, or in one of its own, so that nobody ever sees it otherwise."""
        alone = not self.connection.in_transaction
        if alone:
            self.run(self.begin_sql)
        try:
            if self.rows(f"SELECT to_regclass({self.text(table)}) IS NULL")[0][0]:
                self.run(definition)
                for statement in self._making_private(table):
                    self.run(statement)
        except self.driver_error:
            if alone:
                self.rollback()
            raise
        if alone:
            self.connection.end("COMMIT")

    def exposed_tables(self) -> list[Problem]:
        return [
            Problem(
                f"{table} holds copies of rows, and is open to {', '.join(readers)}.",
                ";\n".join(self._making_private(table)) + ";",
            )
            for table in privacy.own_tables(self.rows)
            if (readers := privacy.readers(self.rows, table))
        ]

    def cautions(self) -> list[Problem]:
        return [
            Problem(f"The publication {name} takes in {RECEIPTS}. {_STOPS_SUBSCRIBERS}", fix)
            for name, fix in privacy.publications(self.rows)
        ]

    def receipt_warnings(self) -> list[str]:
        if self._has_receipts or self.rows(_RECEIPTS_USABLE)[0][1]:
            return []
        return [
            f"This creates {RECEIPTS}, which joins the publication {name}. {_STOPS_SUBSCRIBERS} Run `foureyes doctor`."
            for name, _ in privacy.publications(self.rows)
        ]

    def _making_private(self, table: str) -> list[str]:
        return privacy.making_private(self.rows, table)

    @property
    def _status(self) -> TransactionStatus:
        return TransactionStatus(self.connection.info.transaction_status)

    def _set(self, scope: str) -> str:
        return "; ".join(f"SET {scope} {name} = {value}" for name, value in self._settings.items())

    def _execute(self, sql: str) -> DriverReply:
        verb = sql[:20].lstrip().partition(" ")[0].upper()
        if self.read_only:
            return self._in_preview(sql, verb)
        if sql in ("COMMIT", "ROLLBACK"):
            kept = sql == "COMMIT"
            self.connection.end(sql, ran_code=kept, unreadable=kept and self.sealed)
            return DriverReply((), 0, None)
        if self.connection.in_transaction:
            return self._send(sql)
        if verb == "BEGIN":
            self.connection.start(sql, self._set("LOCAL"))
            return DriverReply((), 0, None)
        try:
            return self._in_own_transaction(sql)
        except psycopg.errors.ActiveSqlTransaction:  # The server says so before it does any work.
            return self.run_outside_transaction(sql)

    def _in_own_transaction(self, sql: str) -> DriverReply:
        self._execute(self.begin_sql)
        try:
            reply = self._send(sql)
        except self.driver_error:
            self.rollback()
            raise
        self.connection.end("COMMIT")
        return reply

    def _in_preview(self, sql: str, verb: str) -> DriverReply:
        """A statement that fails takes back only itself, as it does on the other servers."""
        if verb in ("BEGIN", "COMMIT") or sql == "ROLLBACK":
            raise RuntimeError(f"A preview is one transaction, and cannot {verb}.")
        if verb in ("SAVEPOINT", "RELEASE", "ROLLBACK"):
            self._recover()
            # The caller's savepoints stay outside ours, which going back to one of them ends too.
            self._mark(f"RELEASE {_LAST_GOOD}; {sql}" if verb == "SAVEPOINT" else sql)
            return DriverReply((), 0, None)
        self._catch_up()
        reply = self._send(sql)
        if verb not in ("SELECT", "EXPLAIN"):
            self._marked = None
        return reply

    def _catch_up(self) -> None:
        """Only once the next statement is there, so that several changes of mode cost one round trip."""
        if self.read_only:
            self._recover()
            if self._marked != self._refuses_writes:
                self._mark()

    def _recover(self) -> None:
        if self._status == TransactionStatus.INERROR:
            self._mark(f"ROLLBACK TO {_LAST_GOOD}; RELEASE {_LAST_GOOD}")

    def _mark(self, first: str = f"RELEASE {_LAST_GOOD}") -> None:
        mode = "; SET LOCAL transaction_read_only = on" if self._refuses_writes else ""
        self.connection.execute(f"{first}; {_LAST_GOOD}{mode}")
        self._marked = self._refuses_writes

    def _send(self, sql: str) -> DriverReply:
        # Asking for binary results selects the protocol in which the server refuses a second statement.
        cursor = self.connection.execute(sql, binary=True)
        return DriverReply(cursor.fetchall() if cursor.description else (), cursor.rowcount, None)

    def _set_read_only(self, read_only: bool) -> None:
        self._refuses_writes = read_only
