"""Previewing and making changes on PostgreSQL."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import psycopg

from foureyes_tools.preview import Cell
from foureyes_tools.sql.dialects.changing import ROW_NUMBER, ChangeSession, Rejection, show_bytes, show_text
from foureyes_tools.sql.dialects.postgres import definitions
from foureyes_tools.sql.dialects.postgres.connection import PostgresConnection
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import (
    Column,
    ForeignKey,
    Table,
    TableId,
    Trigger,
    choose_key,
)


class PostgresChangeSession(PostgresConnection, ChangeSession):
    qualifies_returning = True
    overriding = "OVERRIDING SYSTEM VALUE"
    _unused: tuple[str, ...] = ()

    def check(self, statement: Statement, *, plain: bool) -> None:
        if statement.category == "write":
            self.run(f"EXPLAIN {statement.text}")
            return
        if statement.text[:6].upper() == "VACUUM":
            self.refuse_behind_pooler(statement.text)
        self._catch_up()
        self.connection.describe(statement.text)

    def lock(self, alias: str) -> str:
        return f"FOR UPDATE OF {alias}"

    def read(self, column: Column, reference: str) -> str:
        # Without a length, trailing spaces are part of the value, and the cast would drop them.
        return f"textin(bpcharout({reference}))" if column.type == "bpchar" else f"{reference}::text"

    def literal(self, column: Column, value: str) -> str:
        return self.text(value)

    def show(self, column: Column, value: str) -> Cell:
        return show_bytes(value[2:]) if column.type == "bytea" else show_text(value)

    def size(self, reference: str) -> str:
        return f"octet_length({reference}::text)"

    def create_shadow(self, table: Table, name: str, *, constrained: bool) -> None:
        # The extra column comes last, so an INSERT without a column list leaves it alone.
        rules = f"INCLUDING CONSTRAINTS {'' if table.narrowed else 'INCLUDING DEFAULTS'}" * constrained
        like = f"LIKE {table.sql} INCLUDING GENERATED {rules}"
        unused, self._unused = self._unused, ()
        self.run_together(
            *(f"DROP TABLE IF EXISTS pg_temp.{each}" for each in unused),
            f"CREATE TEMPORARY TABLE {name} ({like}, {ROW_NUMBER} int) ON COMMIT DROP",
            *(self._narrowing(table, name) if table.narrowed else ()),
            *(self._constraining(table, name) if constrained else ()),
        )

    def start_numbering(self, table: Table, shadow: str, taken: int) -> None:
        indexed = {unique.expressions[0].strip('"') for unique in table.uniques}
        for sequence, column in self._sequences(table, shadow):
            largest = f"(SELECT max({column})::bigint FROM {table.sql})" if column.strip('"') in indexed else "1"
            self.run(f"SELECT setval('{sequence}', greatest(1, {taken}, {largest}))")

    def drop_shadow(self, name: str) -> None:
        """It ends with the transaction, or before the next one, whose indexes may have the same names."""
        self._unused = (*self._unused, name)

    def is_violation(self, error: BaseException) -> bool:
        return isinstance(error, psycopg.IntegrityError | psycopg.errors.RaiseException)

    def fails_whole(self, statement: Statement, shape: str, error: BaseException) -> bool:
        # An index that was being built concurrently stays behind, marked invalid.
        in_stages = " CONCURRENTLY" in shape or statement.category == "write" or shape.startswith(("SELECT", "WITH"))
        return not in_stages or str(getattr(error, "sqlstate", "")).startswith("42")

    def rejection(self, error: BaseException) -> Rejection | None:
        state = getattr(error, "sqlstate", None) or ""
        return "duplicate" if state in ("23505", "23P01") else "value" if state.startswith(("21", "22", "23")) else None

    def is_missing_table(self, error: BaseException) -> bool:
        return isinstance(error, psycopg.errors.UndefinedTable)

    def estimate(self, table: Table) -> int | None:
        rows = self._about("SELECT reltuples::bigint FROM pg_class WHERE oid = {table}", table.sql)[0][0]
        return int(rows) if rows >= 0 else None

    def has_index(self, table: Table, link: Sequence[str]) -> bool:
        return any(name in link for (name,) in self._about(definitions.FIRST_IN_INDEX, table.sql))

    def stored_functions(self, names: Collection[str]) -> dict[str, bool]:
        found = self.rows(
            "SELECT proname::text, bool_and(provolatile <> 'v') FROM pg_proc "
            f"WHERE lower(proname) IN ({', '.join(map(self.text, names))}) "
            "AND pronamespace <> 'pg_catalog'::regnamespace GROUP BY 1"
        )
        return {row[0]: row[1] for row in found}

    def function_code(self, names: Collection[str]) -> dict[str, str]:
        found = self.rows(
            "SELECT lower(proname), string_agg(pg_get_functiondef(oid), ' ') FROM pg_proc "
            f"WHERE proname IN ({', '.join(map(self.text, names))}) AND prokind = 'f' GROUP BY 1"
        )
        return {row[0]: row[1] for row in found}

    def _constraining(self, table: Table, shadow: str) -> Iterator[str]:
        for sequence, column in self._sequences(table, shadow):
            yield f"CREATE TEMPORARY SEQUENCE {sequence} OWNED BY {shadow}.{column}"
            yield f"ALTER TABLE {shadow} ALTER {column} SET DEFAULT nextval('{sequence}')"
        # The names are kept for ON CONFLICT ON CONSTRAINT and for error messages.
        for constraint, definition, index in self._about(definitions.INDEX_DEFINITIONS, table.sql):
            if constraint:
                yield f"ALTER TABLE {shadow} ADD CONSTRAINT {self.quote(constraint)} {definition}"
            else:
                yield f"CREATE UNIQUE INDEX {self.quote(index)} ON {shadow} USING {definition.partition(' USING ')[2]}"

    def _narrowing(self, table: Table, shadow: str) -> Iterator[str]:
        """Defaults are set afterwards, because copying and dropping a thousand of them takes seconds."""
        actions = [
            f"DROP {self.quote(each)}" for each in self.require_table(table.id).columns if each not in table.columns
        ]
        defaults = self._about(definitions.DEFAULTS, table.sql)
        actions += [
            f"ALTER {self.quote(each)} SET DEFAULT {value}" for each, value in defaults if each in table.columns
        ]
        if actions:
            yield f"ALTER TABLE {shadow} {', '.join(actions)}"

    def _about(self, query: str, table: str, side: str = "") -> Sequence[Sequence[Any]]:
        return self.rows(query.format(table=self.regclass(table), side=side))

    def _sequences(self, table: Table, shadow: str) -> list[tuple[str, str]]:
        serials = [name for name, column in table.columns.items() if column.serial]
        return [(f"{shadow}_{number}", self.quote(name)) for number, name in enumerate(serials)]

    def _table(self, table_id: TableId) -> Table | None:
        which = f"c.oid = to_regclass({self.text(self.quote(table_id.name))})"
        if table_id.schema:
            which = f"n.nspname = {self.text(table_id.schema)}::name AND c.relname = {self.text(table_id.name)}::name"
        found = self.rows(definitions.RELATION.format(which=which))
        if not found:
            return None
        oid, schema, name, kind, readable, filtered, has_rules, inherits, checks, partial_uniques, query = found[0]
        sql = f"{self.quote(schema)}.{self.quote(name)}"
        self._oids[sql] = oid
        flaws = {
            "is a view or foreign table": kind not in "rp",
            "cannot be read in full by this account": not readable,
            "has row-level security, which a preview cannot follow": filtered,
            "has rules that rewrite statements": has_rules,
            "is a partition or has tables that inherit from it": inherits,
        }
        columns = {row[0]: Column(*row) for row in self._about(definitions.COLUMNS, sql)}
        uniques = [definitions.unique_of(row) for row in self._about(definitions.UNIQUES, sql)]
        return Table(
            TableId(schema, name),
            sql,
            columns,
            key=choose_key(uniques, columns),
            uniques=uniques,
            parents=definitions.parent_keys(self._about(definitions.FOREIGN_KEYS, sql, "conrelid")),
            flaw=next((flaw for flaw, found in flaws.items() if found), None),
            is_view=kind == "v",
            has_rules=has_rules,
            has_row_security=filtered,
            has_inheritance=inherits,
            readable=readable and not filtered,
            transactional=kind != "f",
            definition=query,
            checks=checks,
            partial_uniques=partial_uniques,
        )

    def _children(self, table: Table) -> Sequence[ForeignKey]:
        return definitions.child_keys(self._about(definitions.FOREIGN_KEYS, table.sql, "confrelid"))

    def _triggers(self, table: Table) -> Sequence[Trigger]:
        return [definitions.trigger_of(*row) for row in self._about(definitions.TRIGGERS, table.sql)]
