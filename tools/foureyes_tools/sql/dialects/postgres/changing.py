"""Previewing and making changes on PostgreSQL."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import psycopg

from foureyes_tools.preview import Cell
from foureyes_tools.sql.dialects.changing import ROW_NUMBER, ChangeSession, show_bytes
from foureyes_tools.sql.dialects.postgres.connection import PostgresConnection
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import (
    Column,
    ForeignKey,
    Table,
    TableId,
    Trigger,
    Unique,
    assigned_in,
    choose_key,
)

_ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
_EVENT_BITS = {"insert": 4, "delete": 8, "update": 16}
_BEFORE_EACH_ROW = 3
_ASSIGNED = r'(?:(?:;|\b(?:BEGIN|THEN|ELSE|LOOP|INTO|STRICT)\b)\s*NEW\.)("[^"]+"|\w+)'

_RELATION = """
SELECT n.nspname::text, c.relname::text, c.relkind::text, has_table_privilege(c.oid, 'SELECT'),
       row_security_active(c.oid), EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1'),
       c.relispartition OR c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass({table})"""
_COLUMNS = r"""
SELECT a.attname::text, t.typname::text, NOT a.attnotnull,
       CASE WHEN a.attgenerated <> '' THEN pg_get_expr(d.adbin, d.adrelid) END,
       a.attidentity <> '' OR coalesce(pg_get_expr(d.adbin, d.adrelid) LIKE 'nextval(%', false),
       coalesce(d.adbin::text, t.typdefaultbin::text, '') LIKE '%SQLVALUEFUNCTION%' OR EXISTS (
           SELECT FROM regexp_matches(coalesce(d.adbin, t.typdefaultbin)::text, ':(?:op)?funcid (\d+)', 'g') m
           JOIN pg_proc p ON p.oid = m[1]::oid WHERE p.provolatile <> 'i'),
       a.attlen < 0 AND t.typname <> 'numeric'
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
WHERE a.attrelid = {table}::regclass AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"""
_UNIQUES = """
SELECT ARRAY(SELECT pg_get_indexdef(indexrelid, k, false) FROM generate_series(1, indnkeyatts) k),
       ARRAY(SELECT attname::text FROM generate_series(0, indnkeyatts - 1) k
             JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[k] ORDER BY k),
       pg_get_expr(indpred, indrelid), indimmediate
FROM pg_index WHERE indrelid = {table}::regclass AND indisunique AND indisvalid ORDER BY NOT indisprimary, indexrelid"""
_INDEX_DEFINITIONS = """
SELECT k.conname::text, coalesce(pg_get_constraintdef(k.oid), pg_get_indexdef(i.indexrelid)), c.relname::text
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
LEFT JOIN pg_constraint k ON k.conindid = i.indexrelid AND k.contype IN ('p', 'u', 'x')
WHERE i.indrelid = {table}::regclass AND (i.indisunique OR i.indisexclusion) AND i.indisvalid"""
_FOREIGN_KEYS = """
SELECT cn.nspname::text, c.relname::text,
       ARRAY(SELECT attname::text FROM unnest(k.conkey) WITH ORDINALITY u (number, place)
             JOIN pg_attribute ON attrelid = k.conrelid AND attnum = number ORDER BY place),
       pn.nspname::text, p.relname::text,
       ARRAY(SELECT attname::text FROM unnest(k.confkey) WITH ORDINALITY u (number, place)
             JOIN pg_attribute ON attrelid = k.confrelid AND attnum = number ORDER BY place),
       CASE WHEN to_jsonb(k) ->> 'confdelsetcols' IS NULL THEN k.confdeltype::text ELSE 'd' END,
       k.confupdtype::text, k.condeferred
FROM pg_constraint k
JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
WHERE k.contype = 'f' AND k.conparentid = 0 AND k.{side} = {table}::regclass ORDER BY k.oid"""
_TRIGGERS = """
SELECT DISTINCT t.tgname::text, t.tgtype, CASE WHEN l.lanname = 'plpgsql' THEN p.prosrc END
FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_language l ON l.oid = p.prolang
WHERE t.tgrelid IN (SELECT {table}::regclass UNION SELECT relid FROM pg_partition_tree({table}))
  AND NOT t.tgisinternal AND t.tgenabled IN ('O', 'A') ORDER BY 1"""


class PostgresChangeSession(PostgresConnection, ChangeSession):
    qualifies_returning = True
    overriding = "OVERRIDING SYSTEM VALUE"

    def check(self, statement: Statement, *, plain: bool) -> None:
        if statement.category == "write":
            self.run(f"EXPLAIN {statement.text}")
            return
        parsed = self.connection.pgconn.prepare(b"", statement.text.encode(self.connection.info.encoding))
        if parsed.status == psycopg.pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(parsed, self.connection.info.encoding)

    def lock(self, alias: str) -> str:
        return f"FOR UPDATE OF {alias}"

    def read(self, column: Column, reference: str) -> str:
        return f"{reference}::text"

    def literal(self, column: Column, value: str) -> str:
        return self.text(value)

    def show(self, column: Column, value: str) -> Cell:
        return show_bytes(value[2:]) if column.type == "bytea" else value

    def size(self, reference: str) -> str:
        return f"octet_length({reference}::text)"

    def create_shadow(self, table: Table, name: str, *, constrained: bool) -> None:
        # The extra column comes last, so an INSERT without a column list leaves it alone.
        self.run(
            f"CREATE TEMPORARY TABLE {name} "
            f"(LIKE {table.sql} INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING GENERATED, {ROW_NUMBER} int)"
        )
        if not constrained:
            return
        for sequence, column in self._sequences(table, name):
            self.run(f"CREATE TEMPORARY SEQUENCE {sequence} OWNED BY {name}.{column}")
            self.run(f"ALTER TABLE {name} ALTER {column} SET DEFAULT nextval('{sequence}')")
        # The names are kept for ON CONFLICT ON CONSTRAINT and for error messages.
        for constraint, definition, index in self._about(_INDEX_DEFINITIONS, table.sql):
            if constraint:
                self.run(f"ALTER TABLE {name} ADD CONSTRAINT {self.quote(constraint)} {definition}")
            else:
                self.run(
                    f"CREATE UNIQUE INDEX {self.quote(index)} ON {name} USING {definition.partition(' USING ')[2]}"
                )

    def start_numbering(self, table: Table, shadow: str) -> None:
        indexed = {unique.expressions[0].strip('"') for unique in table.uniques}
        for sequence, column in self._sequences(table, shadow):
            tables = [shadow, table.sql] if column.strip('"') in indexed else [shadow]
            largest = ", ".join(f"(SELECT max({column})::bigint FROM {each})" for each in tables)
            self.run(f"SELECT setval('{sequence}', greatest(1, {largest}))")

    def drop_shadow(self, name: str) -> None:
        self.run(f"DROP TABLE pg_temp.{name}")

    def is_violation(self, error: BaseException) -> bool:
        return isinstance(error, psycopg.IntegrityError | psycopg.errors.RaiseException)

    def fails_whole(self, statement: Statement, shape: str, error: BaseException) -> bool:
        # An index that was being built concurrently stays behind, marked invalid.
        in_stages = " CONCURRENTLY" in shape or statement.category == "write" or shape.startswith(("SELECT", "WITH"))
        return not in_stages or str(getattr(error, "sqlstate", "")).startswith("42")

    def is_obstacle(self, error: BaseException) -> bool:
        return (getattr(error, "sqlstate", None) or "").startswith(("42", "0A", "25", "54", "55000"))

    def is_missing_table(self, error: BaseException) -> bool:
        return isinstance(error, psycopg.errors.UndefinedTable)

    def estimate(self, table: Table) -> int | None:
        rows = self._about("SELECT reltuples::bigint FROM pg_class WHERE oid = {table}::regclass", table.sql)[0][0]
        return int(rows) if rows >= 0 else None

    def stored_functions(self, names: Collection[str]) -> dict[str, bool]:
        found = self.rows(
            "SELECT proname::text, bool_and(provolatile <> 'v') FROM pg_proc "
            f"WHERE lower(proname) IN ({', '.join(map(self.text, names))}) "
            "AND pronamespace <> 'pg_catalog'::regnamespace GROUP BY 1"
        )
        return {row[0]: row[1] for row in found}

    def _about(self, query: str, table: str, side: str = "") -> Sequence[Sequence[Any]]:
        return self.rows(query.format(table=self.text(table), side=side))

    def _sequences(self, table: Table, shadow: str) -> list[tuple[str, str]]:
        serials = [name for name, column in table.columns.items() if column.serial]
        return [(f"{shadow}_{number}", self.quote(name)) for number, name in enumerate(serials)]

    def _table(self, table_id: TableId) -> Table | None:
        found = self._about(_RELATION, ".".join(self.quote(part) for part in table_id if part))
        if not found:
            return None
        schema, name, kind, readable, filtered, has_rules, inherits = found[0]
        sql = f"{self.quote(schema)}.{self.quote(name)}"
        flaws = {
            "is a view or foreign table": kind not in "rp",
            "cannot be read in full by this account": not readable,
            "has row-level security, which a preview cannot follow": filtered,
            "has rules that rewrite statements": has_rules,
            "is a partition or has tables that inherit from it": inherits,
        }
        columns = {row[0]: Column(*row) for row in self._about(_COLUMNS, sql)}
        uniques = [
            Unique(expressions, names if immediate and not where and len(names) == len(expressions) else (), where)
            for expressions, names, where, immediate in self._about(_UNIQUES, sql)
        ]
        return Table(
            TableId(schema, name),
            sql,
            columns,
            key=choose_key(uniques, columns),
            uniques=uniques,
            parents=self._foreign_keys(sql, "conrelid"),
            flaw=next((flaw for flaw, found in flaws.items() if found), None),
            is_view=kind == "v",
            has_rules=has_rules,
            readable=readable and not filtered,
            transactional=kind != "f",
        )

    def _children(self, table: Table) -> Sequence[ForeignKey]:
        return self._foreign_keys(table.sql, "confrelid")

    def _foreign_keys(self, table: str, side: str) -> list[ForeignKey]:
        return [
            ForeignKey(
                TableId(*row[:2]),
                tuple(row[2]),
                TableId(*row[3:5]),
                tuple(row[5]),
                on_delete=_ACTIONS[row[6]],
                on_update=_ACTIONS[row[7]],
                deferred=row[8],
            )
            for row in self._about(_FOREIGN_KEYS, table, side)
        ]

    def _triggers(self, table: Table) -> Sequence[Trigger]:
        return [_trigger(*row) for row in self._about(_TRIGGERS, table.sql)]


def _trigger(name: str, bits: int, body: str | None) -> Trigger:
    events = frozenset(event for event, bit in _EVENT_BITS.items() if bits & bit)
    if bits & _BEFORE_EACH_ROW != _BEFORE_EACH_ROW:
        return Trigger(name, events)
    code = re.sub(r"--[^\n]*|/\*.*?\*/", " ", body or "", flags=re.DOTALL)
    skips_or_replaces = re.search(r"\bRETURN\s+NULL\b|\bNEW\s*:?=", code, re.IGNORECASE)
    return Trigger(name, events, assigned_in(code, _ASSIGNED), opaque=body is None or bool(skips_or_replaces))
