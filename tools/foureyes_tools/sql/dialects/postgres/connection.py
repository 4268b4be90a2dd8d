"""A connection on the write account of PostgreSQL."""

from collections.abc import Callable

import psycopg

from foureyes_tools.sql.dialects.connection import (
    NO_RECEIPTS,
    NO_TEMPORARY_TABLES,
    NO_WRITES,
    RECEIPTS,
    Problem,
    Reply,
    WriteConnection,
)
from foureyes_tools.sql.tables import (
    Event,
    Table,
)

_RECEIPTS_USABLE = f"""
SELECT CASE WHEN to_regclass('{RECEIPTS}') IS NULL THEN has_schema_privilege(current_schema(), 'CREATE')
       ELSE (SELECT bool_and(has_table_privilege(to_regclass('{RECEIPTS}'), privilege))
             FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE']) privilege) END"""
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

    def configure(self, seconds: float) -> None:
        self.connection.autocommit = True
        self.connection.prepare_threshold = None
        limits = self.target.limits
        self.connection.execute(
            f"SET statement_timeout = {seconds * 1e3:.0f}; SET lock_timeout = {limits.lock_timeout * 1e3:.0f}; "
            f"SET idle_in_transaction_session_timeout = {limits.idle_transaction_timeout * 1e3:.0f}; "
            f"SET tcp_user_timeout = {limits.idle_transaction_timeout * 1e3:.0f}; "
            "SET standard_conforming_strings = on; SET DateStyle = ISO; SET extra_float_digits = 3; "
            "SET bytea_output = hex; SET jit = off"
        )

    def cancel(self) -> None:
        self.connection.cancel_safe(timeout=5)

    def defer_constraints(self) -> None:
        self.run("SET CONSTRAINTS ALL DEFERRED")

    def may(self, event: Event, table: Table) -> bool:
        function = "has_table_privilege" if event == "delete" else "has_any_column_privilege"
        return bool(self.rows(f"SELECT {function}({self.text(table.sql)}, '{event}')")[0][0])

    def can_keep_receipts(self) -> bool:
        return bool(self.rows(_RECEIPTS_USABLE)[0][0])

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
            fix = f"{receipts_ddl(table)};\nGRANT SELECT, INSERT, UPDATE ON {table} TO {account};"
            problems.append(Problem(NO_RECEIPTS, fix))
        return problems

    def _execute(self, sql: str) -> Reply:
        # Asking for binary results selects the protocol in which the server refuses a second statement.
        cursor = self.connection.execute(sql, binary=True)
        return Reply(cursor.fetchall() if cursor.description else (), cursor.rowcount, None)

    def _set_read_only(self, read_only: bool) -> None:
        self._execute(f"SET default_transaction_read_only = {read_only}")
