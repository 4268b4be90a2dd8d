"""Previewing and making changes on MySQL and MariaDB."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property

import pymysql

from foureyes_tools.preview import Cell
from foureyes_tools.sql.dialects.changing import (
    NO_RECEIPTS,
    NO_TEMPORARY_TABLES,
    NO_WRITES,
    RECEIPTS,
    ChangeSession,
    Problem,
    Reply,
    show_bytes,
)
from foureyes_tools.sql.dialects.mysql import definitions
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Column, Event, ForeignKey, Inexact, Table, TableId, Trigger, assigned_in

_BINARY = re.compile(r"\w*(blob|binary|bit|geom\w+|point|linestring|polygon|vector)")
_NUMERIC = re.compile(r"\w*int|decimal|float|double")
_WRITES = {"INSERT", "UPDATE", "DELETE", "ALL"}
_NO_SUCH_TABLE = 1146
_DENIED = {1044, 1142, 1143}
_NOT_PREPARABLE = 1295
_BEFORE_IT_STARTS = {*_DENIED, 1054, 1064, 1227, 1290, 1792}
_OBSTACLES = {
    *_DENIED,
    *(1005, 1052, 1054, 1064, 1066, 1071, 1093, 1109, 1114, 1118, 1137, 1176, 1191, 1214, 1235, 1271, 1288, 1345),
    *(1478, 1735, 1747, 1787, 1792, 1901, 1910),
}
# These modes change how text is cut into tokens, so the server would not run what was classified.
_LEXICAL_MODES = {"ANSI", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "ORACLE", "MSSQL", "DB2", "MAXDB", "POSTGRESQL"}
_ASSIGNED = r"(?:\bSET|,|\bINTO)\s*NEW\s*\.\s*(`[^`]+`|\w+)(?=\s*:?=|\s*FROM|\s*;)"


class MySQLChangeSession(ChangeSession):
    driver_error = pymysql.Error
    # Only at this level do the tables of a subquery stay as they were read until the statement runs.
    begin_sql = "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE"
    receipt_types = ("LONGTEXT", " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin")
    has_returning = False
    transactional_ddl = False
    aliases_inserts = False
    cascades_fire_triggers = False
    checks_keys_by_row = True
    assigns_in_order = True
    locks_while_searching = True

    def configure(self, seconds: float) -> None:
        self.is_mariadb = "MariaDB" in self.connection.server_version
        modes, self._zone, self._database = self.rows("SELECT @@sql_mode, @@time_zone, DATABASE()")[0]
        self._modes = ",".join(mode for mode in modes.split(",") if mode not in _LEXICAL_MODES)
        limits = self.target.limits
        lock, idle = math.ceil(limits.lock_timeout), math.ceil(limits.idle_transaction_timeout)
        deadline = f"max_statement_time = {seconds}" if self.is_mariadb else f"max_execution_time = {seconds * 1e3:.0f}"
        self.run(
            f"SET autocommit = 1, sql_mode = '{self._modes}', sql_quote_show_create = 1, sql_safe_updates = 0, "
            f"sql_select_limit = 18446744073709551615, foreign_key_checks = 1, {deadline}, wait_timeout = {idle}, "
            f"net_read_timeout = {idle}, net_write_timeout = {idle}, "
            f"lock_wait_timeout = {lock}, innodb_lock_wait_timeout = {lock}"
        )

    def begin(self) -> None:
        super().begin()
        self.run("START TRANSACTION")

    def cancel(self) -> None:
        with closing(self.target.writer.raw_connection()) as other:
            other.cursor().execute(f"KILL QUERY {self.connection.thread_id()}")

    def run_original(self, sql: str) -> Reply:
        reply = self.run(sql)
        # OPTIMIZE TABLE and its kin report a failure as a row.
        if failures := [row[3] for row in reply.rows if len(row) == 4 and str(row[2]).lower() == "error"]:
            raise pymysql.OperationalError(1105, failures[0])
        return reply

    def check(self, statement: Statement, *, plain: bool) -> None:
        # PREPARE is refused in a read-only session, and outside one the optimizer might call a stored function.
        if not plain:
            return
        try:
            with self.writable():
                self.run(f"PREPARE foureyes_check FROM {self.connection.cursor().mogrify('%s', [statement.text])}")
        except pymysql.Error as error:
            if error.args[0] != _NOT_PREPARABLE:
                raise

    def run_joined(self, sql: str, *, plain: bool) -> Reply:
        # A read-only session refuses a join UPDATE even when only the temporary table is written.
        if not plain:
            raise Inexact("It joins and uses a view or stored function, which could write while being previewed.")
        with self.writable():
            return self.run(sql)

    @contextmanager
    def verbatim(self) -> Iterator[None]:
        # Zero dates and an id of 0 are legal in a table but not in every mode; in UTC no hour happens twice.
        self.run("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', time_zone = '+00:00'")
        try:
            yield
        finally:
            self._execute(f"SET sql_mode = '{self._modes}', time_zone = '{self._zone}'")

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def lock(self, alias: str) -> str:
        return "FOR UPDATE" if self.is_mariadb else f"FOR UPDATE OF {alias}"

    def read(self, column: Column, reference: str) -> str:
        if column.type == "bit":
            return f"CAST({reference} + 0 AS CHAR)"
        if _BINARY.fullmatch(column.type):
            return f"HEX({reference})"
        if column.type == "timestamp":
            return f"CONCAT({reference}, '|', IFNULL(UNIX_TIMESTAMP({reference}), 0))"
        if column.type == "float":  # Its own text has six digits.
            return f"CONCAT({reference}, '|', CAST({reference} AS DOUBLE))"
        # A decimal in JSON prints as 1.10, and as 1.1 once it has been written back as text.
        return f"CAST({_as_written_back(reference) if column.type == 'json' else reference} AS CHAR)"

    def lossy(self, column: Column, reference: str) -> str | None:
        if column.type != "json":
            return None
        again = _as_written_back(reference)
        return f"{reference} <> {again} OR LENGTH({reference}) <> LENGTH({again})"

    def literal(self, column: Column, value: str) -> str:
        shown, _, exact = value.rpartition("|")
        if column.type == "timestamp":
            return f"FROM_UNIXTIME({exact})" if float(exact) else self.text(shown)
        if column.type in ("float", "double"):
            return exact if "e" in exact else f"{exact}e0"
        if column.type == "bit" or _NUMERIC.fullmatch(column.type):
            return value
        return f"X'{value}'" if _BINARY.fullmatch(column.type) else self.text(value)

    def show(self, column: Column, value: str) -> Cell:
        if column.type == "float":
            short, _, exact = value.partition("|")
            return short if definitions.same_float(short, exact) else exact
        if column.type == "timestamp":
            return value.partition("|")[0]
        return show_bytes(value) if column.type != "bit" and _BINARY.fullmatch(column.type) else value

    def size(self, reference: str) -> str:
        return f"LENGTH({reference})"

    def create_shadow(self, table: Table, name: str, *, constrained: bool) -> None:
        self.run(definitions.shadow_of(table, name))

    def drop_shadow(self, name: str) -> None:
        self.run(f"DROP TEMPORARY TABLE {name}")

    def is_obstacle(self, error: BaseException) -> bool:
        return error.args[0] in _OBSTACLES

    def fails_whole(self, statement: Statement, shape: str, error: BaseException) -> bool:
        if error.args[0] in _BEFORE_IT_STARTS:
            return True
        several = shape.startswith(("DROP", "GRANT", "REVOKE", "CREATE USER", "SET", "FLUSH")) and " , " in shape
        return (
            statement.category != "write" and not several and not re.match("CREATE OR|OPTIMIZE|REPAIR|ANALYZE", shape)
        )

    def is_missing_table(self, error: BaseException) -> bool:
        return bool(error.args[0] == _NO_SUCH_TABLE)

    def estimate(self, table: Table) -> int | None:
        found = self.rows(
            "SELECT table_rows FROM information_schema.tables "
            f"WHERE table_schema = {self._schema_of(table)} AND table_name = {self.text(table.name)}"
        )
        return found[0][0] if found else None

    def stored_functions(self, names: Collection[str]) -> dict[str, bool]:
        found = self.rows(
            "SELECT routine_name, is_deterministic FROM information_schema.routines WHERE routine_type = 'FUNCTION' "
            f"AND routine_schema = {self.text(self._database)} AND routine_name IN ({', '.join(map(self.text, names))})"
        )
        return {name: deterministic == "YES" for name, deterministic in found}

    def blind_spots(self, table: Table) -> list[str]:
        if self._granted("*") & {"SELECT", "INSERT", "UPDATE", "DELETE", "ALL PRIVILEGES"}:
            return []
        return [f"Cascades unknown: this account sees only some tables, and others may refer to {table.name}."]

    def may(self, event: Event, table: Table) -> bool:
        return bool({event.upper(), "ALL"} & _verbs(self._granted(table.name)))

    def can_keep_receipts(self) -> bool:
        if not self._may({"SELECT", "INSERT", "UPDATE"}, RECEIPTS):
            return False
        table = self.table(TableId("", RECEIPTS))
        return table.transactional if table else self._may({"CREATE"}, RECEIPTS)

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
            if not self._may({grant}, "*")
        ]
        if not any(_WRITES & _verbs(granted) for table, granted in self._grants.items() if table != RECEIPTS):
            problems.append(Problem(NO_WRITES, f"GRANT INSERT, UPDATE, DELETE ON {database}.* TO {account};"))
        if not self.can_keep_receipts():
            table = f"{database}.{RECEIPTS}"
            fix = f"{receipts_ddl(table)};\nGRANT SELECT, INSERT, UPDATE ON {table} TO {account};"
            problems.append(Problem(NO_RECEIPTS, fix))
        return problems

    def _set_read_only(self, read_only: bool) -> None:
        # At this level, reading real rows into a shadow locks none of them.
        mode = "READ ONLY" if read_only else "READ WRITE"
        self._execute(f"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, {mode}")

    def _table(self, table_id: TableId) -> Table | None:
        schema = table_id.schema or self._database
        sql = f"{self.quote(schema)}.{self.quote(table_id.name)}"
        try:
            name, definition, *of_view = self.rows(f"SHOW CREATE TABLE {sql}")[0]
        except pymysql.Error as error:
            if self.is_missing_table(error):
                return None
            if self.trouble(error) == "read only":
                return Table(table_id, sql, flaw="is a view that writes", is_view=True, transactional=False)
            if error.args[0] not in _DENIED:
                raise
            # It may be a view, whose definition needs a grant of its own.
            flaw = "has a definition that this account cannot read"
            return Table(table_id, sql, flaw=flaw, is_view=True, readable=False, transactional=False)
        found = TableId("" if schema == self._database else schema, name)
        if of_view:
            return Table(found, sql, flaw="is a view", is_view=True, transactional=False)
        return definitions.table_of(found, sql, definition, self._database)

    def _children(self, table: Table) -> Sequence[ForeignKey]:
        system = ", ".join(map(self.text, sorted(self.dialect.system_schemas - {self._database})))
        found = self.rows(
            "SELECT DISTINCT constraint_schema, table_name FROM information_schema.referential_constraints "
            f"WHERE constraint_schema NOT IN ({system}) AND referenced_table_name = {self.text(table.name)} "
            f"AND unique_constraint_schema = {self._schema_of(table)}"
        )
        keys: list[ForeignKey] = []
        for schema, name in sorted(map(tuple, found)):
            child = self.require_table(TableId(schema, name))
            if not child.readable:
                raise Inexact(f"{name} refers to {table.name}, and this account cannot read its definition.")
            keys += [key for key in child.parents if self.table(key.parent) == table]
        return keys

    def _triggers(self, table: Table) -> Sequence[Trigger] | None:
        if not self.is_mariadb and not self._may({"TRIGGER"}, table.name):
            return None
        found = self.rows(
            "SELECT trigger_name, event_manipulation, action_timing, action_statement FROM information_schema.triggers "
            f"WHERE event_object_schema = {self._schema_of(table)} "
            f"AND event_object_table = {self.text(table.name)}"
        )
        return [
            Trigger(
                name,
                frozenset({event.lower()}),
                assigned_in(body or "", _ASSIGNED) if timing == "BEFORE" else frozenset(),
                opaque=timing == "BEFORE" and event != "DELETE" and not body,
            )
            for name, event, timing, body in found
        ]

    def _schema_of(self, table: Table) -> str:
        return self.text(table.id.schema or self._database)

    def _may(self, privileges: set[str], table: str) -> bool:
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


def _as_written_back(json: str) -> str:
    return f"CAST(CAST({json} AS CHAR) AS JSON)"


def _verbs(privileges: set[str]) -> set[str]:
    """`UPDATE (a)` is an UPDATE too."""
    return {each.partition(" ")[0] for each in privileges}
