"""Undoing on PostgreSQL."""

from functools import cached_property
from typing import cast

from foureyes_tools.sql.dialects.postgres.connection import PostgresConnection
from foureyes_tools.sql.dialects.restoring import Check, Restoring
from foureyes_tools.sql.tables import Column, Table

# A domain's check calls its subject VALUE, which a column of that name then stands for.
_UNPROVEN = """
WITH RECURSIVE types (name, type) AS (
    SELECT attname::text, atttypid FROM pg_attribute WHERE attrelid = {table} AND NOT attisdropped
    UNION SELECT name, typbasetype FROM types JOIN pg_type ON oid = type AND typtype = 'd')
SELECT conname::text, format('NOT (SELECT %s FROM (SELECT %I AS value) v)', pg_get_expr(conbin, 0), name), name
FROM types JOIN pg_constraint ON contypid = type AND contype = 'c' AND NOT convalidated
UNION ALL
SELECT conname::text, CASE contype WHEN 'c' THEN format('NOT (%s)', pg_get_expr(conbin, conrelid)) ELSE (
    SELECT format('%I IS NULL', attname) FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[1]) END, NULL
FROM pg_constraint k WHERE conrelid = {table} AND contype IN ('c', 'n') AND NOT convalidated
  AND to_jsonb(k) ->> 'conenforced' IS DISTINCT FROM 'false'"""
_WITH_HEIRS = """
SELECT DISTINCT n.nspname::text, c.relname::text FROM pg_inherits
JOIN pg_class c ON c.oid = inhparent AND c.relkind = 'r' JOIN pg_namespace n ON n.oid = c.relnamespace"""


class PostgresRestoring(Restoring):
    def alone(self, table: Table) -> str:
        return f"ONLY {table.sql}" if table.id in self._with_heirs else table.sql

    def identical(self, column: Column, value: str) -> str:
        session = self.session
        return f'{session.read(column, session.quote(column.name))} COLLATE "C" = {session.text(value)}'

    def some(self, table: Table, condition: str, count: int) -> str:
        # Each partition numbers its rows afresh.
        return f"(tableoid, ctid) IN (SELECT tableoid, ctid FROM {self.alone(table)} WHERE {condition} LIMIT {count})"

    def unproven_checks(self, table: Table) -> list[Check]:
        return [Check(*row) for row in self.session.rows(_UNPROVEN.format(table=self._postgres.regclass(table.sql)))]

    @property
    def _postgres(self) -> PostgresConnection:
        return cast(PostgresConnection, self.session)

    @cached_property
    def _with_heirs(self) -> set[tuple[str, ...]]:
        return set(map(tuple, self.session.rows(_WITH_HEIRS)))
