"""Previewing and making changes on MySQL and MariaDB."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import pymysql

from foureyes_tools.preview import Cell
from foureyes_tools.sql.dialects.changing import ChangeSession, Rejection
from foureyes_tools.sql.dialects.connection import (
    DriverReply,
)
from foureyes_tools.sql.dialects.mysql import definitions, settings, values
from foureyes_tools.sql.dialects.mysql.connection import MySQLConnection
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import (
    Column,
    ForeignKey,
    Inexact,
    Table,
    TableId,
    Trigger,
    assigned_in,
    without_comments,
)
from foureyes_tools.sql.target import Target

_NO_SUCH_TABLE = 1146
_DENIED = {1044, 1142, 1143}
_NOT_PREPARABLE = 1295
_BEFORE_IT_STARTS = {*_DENIED, 1054, 1064, 1227, 1290, 1792}
_DUPLICATES = {1022, 1062, 1169, 1586}
_BAD_VALUES = {
    *(1048, 1136, 1210, 1242, 1263, 1264, 1265, 1292, 1364, 1365, 1366, 1367, 1406, 1411, 1416, 1441, 1690, 1906),
    *(3037, 3105, 3140, 3141, 3143, 3146, 3156, 3643, 3819, 4025),
}
_ASSIGNED = r"(?:\bSET\b|,|\bINTO\b)\s*`?NEW`?\s*\.\s*(`[^`]+`|\w+)(?=\s*:?=|\s*FROM|\s*;)"
_OF_NEW = r"\bNEW`?\s*\.\s*(`[^`]+`|\w+)"


class MySQLChangeSession(MySQLConnection, ChangeSession):
    receipt_types = ("LONGTEXT", " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin")
    has_returning = False
    transactional_ddl = False
    aliases_inserts = False
    cascades_fire_triggers = False
    checks_keys_by_row = True
    assigns_in_order = True
    locks_while_searching = True

    def __init__(self, target: Target, connection: Any) -> None:
        super().__init__(target, connection)
        self._catalog_rows: dict[str, Sequence[Sequence[Any]]] = {}
        """By query."""

    @cached_property
    def cascades_as_statements(self) -> bool:
        return any(value == "OFF" for _, value in self.rows("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'"))

    def check(self, statement: Statement, *, plain: bool) -> None:
        # PREPARE is refused in a read-only session, and outside one the optimizer might call a stored function.
        if not plain:
            return
        prepare = f"PREPARE foureyes_check FROM {self.connection.cursor().mogrify('%s', [statement.text])}"
        try:
            if self.is_mariadb and self.read_only:
                self.run(f"SET STATEMENT {settings.read_only(self.connection, on=False)} FOR {prepare}")
            else:
                with self.writable():
                    self.run(prepare)
        except pymysql.Error as error:
            if error.args[0] != _NOT_PREPARABLE:
                raise

    def run_joined(self, sql: str, *, plain: bool) -> DriverReply:
        # A read-only session refuses a join UPDATE even when only the temporary table is written.
        if not plain:
            raise Inexact("It joins and uses a view or stored function, which could write while being previewed.")
        with self.writable():
            return self.run(sql)

    def lock(self, alias: str) -> str:
        return "FOR UPDATE" if self.is_mariadb else f"FOR UPDATE OF {alias}"

    def read(self, column: Column, reference: str) -> str:
        return values.read(column, reference)

    def lossy(self, column: Column, reference: str) -> str | None:
        if column.type != "json":
            return None
        again = values.as_written_back(reference)
        return f"{reference} <> {again} OR LENGTH({reference}) <> LENGTH({again})"

    def literal(self, column: Column, value: str) -> str:
        return values.literal(column, value)

    def show(self, column: Column, value: str) -> Cell:
        return values.show(column, value)

    def size(self, reference: str) -> str:
        return f"LENGTH({reference})"

    def create_shadow(self, table: Table, name: str, *, constrained: bool) -> None:
        definition = definitions.shadow_of(table, name)
        try:
            self.run(definition)
        except pymysql.Error as error:
            if self.trouble(error) != "statement":
                raise
            with self.verbatim():  # A default may be a zero date, which today's mode forbids.
                self.run(f"SET time_zone = '{self._zone}'")  # The one in which defaults were printed.
                self.run(definition)

    def needs_column_list(self, table: Table) -> bool:
        return bool(definitions.garbled_columns(table))

    def drop_shadow(self, name: str) -> None:
        self.run(f"DROP TEMPORARY TABLE {name}")

    def rejection(self, error: BaseException) -> Rejection | None:
        return "duplicate" if error.args[0] in _DUPLICATES else "value" if error.args[0] in _BAD_VALUES else None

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
            f"WHERE table_schema = {self.schema_of(table)} AND table_name = {self.text(table.name)}"
        )
        return found[0][0] if found else None

    def stored_functions(self, names: Collection[str]) -> dict[str, bool]:
        found = self.rows(
            "SELECT routine_name, is_deterministic FROM information_schema.routines WHERE routine_type = 'FUNCTION' "
            f"AND routine_schema = {self.text(self._database)} AND routine_name IN ({', '.join(map(self.text, names))})"
        )
        return {name: deterministic == "YES" for name, deterministic in found}

    def function_code(self, names: Collection[str]) -> dict[str, str]:
        found = self.rows(
            "SELECT routine_name, routine_definition FROM information_schema.routines WHERE routine_type = 'FUNCTION' "
            f"AND routine_schema = {self.text(self._database)} AND routine_name IN ({', '.join(map(self.text, names))})"
        )
        return {name.casefold(): code or "" for name, code in found}

    def read_ahead(self, table: Table) -> None:
        queries = self._triggers_sql(table), self._children_sql(table)
        if self._sees_triggers(table) and self._catalog_rows.keys().isdisjoint(queries):
            found = self.rows(" UNION ALL ".join(queries))
            self._catalog_rows[queries[0]] = [row for row in found if row[0] is not None]
            self._catalog_rows[queries[1]] = [row for row in found if row[0] is None]

    def blind_spots(self, table: Table) -> list[str]:
        if self._granted("*") & {"SELECT", "INSERT", "UPDATE", "DELETE", "ALL PRIVILEGES"}:
            return []
        return [f"Cascades unknown: this account sees only some tables, and others may refer to {table.name}."]

    def _table(self, table_id: TableId) -> Table | None:
        schema = table_id.schema or self._database
        sql = f"{self.quote(schema)}.{self.quote(table_id.name)}"
        try:
            name, definition, *of_view = self._show_create(sql)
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
            return Table(found, sql, flaw="is a view", is_view=True, transactional=False, definition=definition)
        return definitions.table_of(found, sql, definition, self._database)

    def _show_create(self, sql: str) -> list[str]:
        """As bytes: converting turns four-byte characters in expressions into `?`, and a default may be binary."""
        self.connection.use_unicode = False
        try:
            row = self.rows(f"SHOW CREATE TABLE {sql}")[0]
            if b"?" in row[1]:
                self.run("SET character_set_results = binary")
                try:
                    row = self.rows(f"SHOW CREATE TABLE {sql}")[0]
                finally:
                    self._execute("SET character_set_results = utf8mb4")
        finally:
            self.connection.use_unicode = True
        return [each.decode(errors="replace") for each in row]

    def _children(self, table: Table) -> Sequence[ForeignKey]:
        keys: list[ForeignKey] = []
        for schema, name in sorted(tuple(row[4:]) for row in self._catalog(self._children_sql(table))):
            child = self.require_table(TableId(schema, name))
            if not child.readable:
                raise Inexact(f"{name} refers to {table.name}, and this account cannot read its definition.")
            keys += [key for key in child.parents if self.table(key.parent) == table]
        return keys

    def _triggers(self, table: Table) -> Sequence[Trigger] | None:
        if not self._sees_triggers(table):
            return None
        return [self._trigger(*row[:4]) for row in self._catalog(self._triggers_sql(table))]

    def _sees_triggers(self, table: Table) -> bool:
        return self.is_mariadb or self.has_grants({"TRIGGER"}, table.name)

    def _catalog(self, sql: str) -> Sequence[Sequence[Any]]:
        if sql not in self._catalog_rows:
            self._catalog_rows[sql] = self.rows(sql)
        return self._catalog_rows[sql]

    def _triggers_sql(self, table: Table) -> str:
        """It shares no column with `_children_sql`, since a UNION would refuse to mix their collations."""
        return (
            "SELECT trigger_name, event_manipulation, action_timing, action_statement, NULL, NULL "
            f"FROM information_schema.triggers WHERE event_object_schema = {self.schema_of(table)} "
            f"AND event_object_table = {self.text(table.name)}"
        )

    def _children_sql(self, table: Table) -> str:
        system = ", ".join(map(self.text, sorted(self.dialect.system_schemas - {self._database})))
        return (
            "SELECT DISTINCT NULL, NULL, NULL, NULL, constraint_schema, table_name "
            f"FROM information_schema.referential_constraints WHERE constraint_schema NOT IN ({system}) "
            f"AND referenced_table_name = {self.text(table.name)} "
            f"AND unique_constraint_schema = {self.schema_of(table)}"
        )

    def _trigger(self, name: str, event: str, timing: str, body: str | None) -> Trigger:
        code = without_comments(body or "", self.dialect.grammar)
        # A procedure can assign to what it is given.
        passed = assigned_in(" ".join(re.findall(r"(?i)\bCALL\b[^;]*", code)), _OF_NEW)
        return Trigger(
            name,
            frozenset({event.lower()}),
            assigned_in(code, _ASSIGNED) | passed if timing == "BEFORE" else frozenset(),
            opaque=timing == "BEFORE" and event != "DELETE" and not body,
            body=body or None,
        )

    def schema_of(self, table: Table) -> str:
        return self.text(table.id.schema or self._database)
