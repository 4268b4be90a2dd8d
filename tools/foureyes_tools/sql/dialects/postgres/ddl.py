"""Schema changes on PostgreSQL."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from foureyes_tools.sql.ddl.commands import Action, Command, Name
from foureyes_tools.sql.dialects.ddl import (
    Blocker,
    CannotWork,
    DdlEffect,
    Dependents,
    Part,
    Parts,
    SchemaChanges,
    Trial,
)
from foureyes_tools.sql.dialects.postgres import ddl_trial, dependents, indexes
from foureyes_tools.sql.dialects.postgres.connection import PostgresConnection
from foureyes_tools.sql.tables import TableId

_BRIEF_SECONDS = 0.5
_COLUMNS = """
SELECT attname::text, format_type(atttypid, atttypmod), pg_get_expr(adbin, adrelid), attgenerated <> '',
       concat_ws(' ', format_type(atttypid, atttypmod), nullif(attcollation, 0)::regcollation,
                 nullif(attidentity::text, ''), pg_get_expr(adbin, adrelid), CASE WHEN attnotnull THEN 'NOT NULL' END)
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_OTHER_PARTS = """
WITH indexes AS (
    SELECT indexrelid, relname, ARRAY[
        'COMMENT ON INDEX ' || indexrelid::regclass || ' IS ' || quote_literal(obj_description(indexrelid, 'pg_class')),
        (SELECT format('ALTER INDEX %s SET TABLESPACE %I', indexrelid::regclass, spcname)
         FROM pg_tablespace t WHERE t.oid = reltablespace),
        CASE WHEN indisclustered THEN format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname) END,
        CASE WHEN indisreplident THEN
            format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', indrelid::regclass, relname) END] AS extras,
        indisvalid OR relkind = 'I' AS valid
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = {table}
), constraints AS (SELECT * FROM pg_constraint WHERE conrelid = {table} AND contype IN ('p', 'u', 'x', 'c', 'f'))
SELECT CASE contype WHEN 'f' THEN 'foreign key' ELSE 'constraint' END, conname::text, pg_get_constraintdef(k.oid),
       extras || (format('COMMENT ON CONSTRAINT %I ON %s IS ', conname, conrelid::regclass)
                  || quote_literal(obj_description(k.oid, 'pg_constraint')))
FROM constraints k LEFT JOIN indexes ON indexrelid = conindid AND contype <> 'f'
WHERE NOT EXISTS (SELECT FROM constraints parent WHERE parent.oid = k.conparentid)
UNION ALL SELECT 'index', relname::text, pg_get_indexdef(indexrelid), extras FROM indexes
WHERE valid AND indexrelid NOT IN (SELECT conindid FROM constraints WHERE contype <> 'f')
UNION ALL SELECT 'trigger', tgname::text, pg_get_triggerdef(oid), NULL FROM pg_trigger
WHERE tgrelid = {table} AND NOT tgisinternal
UNION ALL SELECT 'policy', polname::text, coalesce(pg_get_expr(polqual, polrelid), ''), NULL FROM pg_policy
WHERE polrelid = {table}
UNION ALL SELECT 'partition', inhrelid::regclass::text, '', NULL FROM pg_inherits WHERE inhparent = {table}"""
_FAMILY = """WITH RECURSIVE family(oid) AS (
    SELECT unnest(ARRAY[{tables}]::oid[])
    UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)"""
_HOLDERS = f"""{_FAMILY}
SELECT {indexes.BLOCKER} FROM pg_stat_activity a WHERE pid <> pg_backend_pid() AND pid IN (
    SELECT pid FROM pg_locks WHERE granted AND mode <> ALL (ARRAY[{{harmless}}]::text[]) AND relation IN (TABLE family)
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
ORDER BY xact_start"""
_SAFER = {
    r"^CREATE (UNIQUE )?INDEX": "CREATE INDEX CONCURRENTLY lets writes go on.",
    r"^DROP INDEX": "DROP INDEX CONCURRENTLY lets reads and writes go on.",
    r"^REINDEX": "REINDEX CONCURRENTLY lets reads and writes go on.",
    r"^REFRESH": "REFRESH MATERIALIZED VIEW CONCURRENTLY lets reads go on.",
    r"^(VACUUM|CLUSTER)": "An online tool, such as pg_repack, lets reads and writes go on.",
    r"\bADD (CONSTRAINT \S+ )?(CHECK|FOREIGN KEY)": (
        "Add it NOT VALID, then run VALIDATE CONSTRAINT as another request, which lets reads and writes go on."
    ),
    r"\bADD (CONSTRAINT \S+ )?(UNIQUE|PRIMARY KEY)": (
        "Run CREATE UNIQUE INDEX CONCURRENTLY first, then add the constraint USING INDEX."
    ),
    r"\bSET NOT NULL": (
        "Add CHECK (column IS NOT NULL) NOT VALID and validate it first. SET NOT NULL then has nothing left to check."
    ),
    r"\bALTER (COLUMN )?\S+ (SET DATA )?TYPE": "Add a column of the new type, fill it in batches, then swap the names.",
    r"\bADD\b": "Add the column bare, then set its default, fill it in batches, and add its constraints.",
}


class PostgresSchemaChanges(SchemaChanges):
    checks_children = ("truncate",)

    def key(self, kind: str, name: str) -> str:
        return f"{kind} {name}"

    def oid(self, table: TableId) -> str:
        """An expression that takes no lock, and is NULL if there is no such relation."""
        return f"to_regclass({self.session.text(self.sql(table))})::oid"

    def resolve(self, name: Name) -> TableId:
        if name.schema:
            return TableId(name.schema, name.name)
        # Not to_regclass, which would find a trial's copy.
        [(schema,)] = self.session.rows(
            "SELECT coalesce((SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
            f"WHERE relname = {self.session.text(name.name)} AND nspname = ANY (current_schemas(false)) "
            "ORDER BY array_position(current_schemas(false), nspname) LIMIT 1), current_schema(), 'public')::text"
        )
        return TableId(schema, name.name)

    def table_of(self, action: Action) -> TableId | None:
        if action.on_table or action.kind != "index":
            return super().table_of(action)
        index = self.resolve(action.subject)
        found = self.session.rows(
            f"SELECT relname::text FROM pg_index JOIN pg_class ON oid = indrelid WHERE indexrelid = {self.oid(index)}"
        )
        return TableId(index.schema, found[0][0]) if found else None

    def kind_of(self, table: TableId) -> str | None:
        found = self.session.rows(f"SELECT relkind::text FROM pg_class WHERE oid = {self.oid(table)}")
        return found[0][0] if found else None

    def parts(self, table: TableId) -> Parts:
        columns = self.session.rows(_COLUMNS.format(table=self.oid(table)))
        others = self.session.rows(_OTHER_PARTS.format(table=self.oid(table)))
        return self.keyed(
            [
                *(Part("column", name, definition, *rest) for name, *rest, definition in columns),
                *(Part(row[0], row[1], row[2], extras=tuple(filter(None, row[3] or ()))) for row in others),
            ]
        )

    def size(self, table: TableId) -> tuple[int | None, int | None]:
        [(rows, size)] = self.session.rows(
            f"{_FAMILY.format(tables=self.oid(table))} SELECT sum(greatest(reltuples, 0))::bigint, "
            "sum(pg_total_relation_size(oid))::bigint FROM family JOIN pg_class USING (oid) WHERE relkind <> 'p'"
        )
        return rows, size

    def shows_every_row(self, table: TableId) -> bool:
        return not self.session.rows(f"SELECT row_security_active({self.oid(table)})")[0][0]

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        self.session.begin()
        try:
            with self.session.writable():
                yield ddl_trial.PostgresTrial(self, self.kind_of)
        finally:
            self.session.rollback()

    def check(self, command: Command, is_settled: Callable[[str], bool]) -> None:
        for action in (each for each in command.actions if is_settled(each.subject.name)):
            subject = self.resolve(action.subject)
            kind = self.kind_of(subject)
            if not kind and (action.on_table or action.kind in ("index", "view", "sequence")):
                if command.form != "create table" and not re.match(r"(\S+ ){2,3}IF EXISTS", command.shape):
                    raise CannotWork(f"there is no {'table' if action.on_table else action.kind} {subject.name}")
            elif kind and command.form in ("alter table", "create index") and not self._owns(subject):
                raise CannotWork(f"only the owner of {subject.name} may change it, and this account is not")
            if kind in ("p", "I") and command.is_concurrent and command.form != "alter table":
                raise CannotWork("CONCURRENTLY is not for a partitioned table. Run it on each partition")
            creates = action.verb == "add" and action.kind in ("index", "table") and not command.has("IF NOT EXISTS")
            renames = action.verb == "rename" and action.kind in ("index", "table")
            new = action.name if creates else action.new_name if renames else ""
            schema = subject.schema
            if action.kind == "table" and creates and not action.subject.schema:
                schema = self.session.rows("SELECT current_schema()::text")[0][0]
            if new and is_settled(new) and self.kind_of(TableId(schema, new)) and not self.invalid_index(command):
                raise CannotWork(f"{new} already exists")
        own = {action.subject.name for action in command.actions}
        for parent in command.references:
            if parent.name not in own and is_settled(parent.name) and not self.kind_of(self.resolve(parent)):
                raise CannotWork(f"there is no table {parent.name}")

    def dependents(self, command: Command) -> Dependents:
        return dependents.of(self, command)

    def safer(self, command: Command, effect: DdlEffect) -> str | None:
        if effect.blocks == "nothing" or (effect.work == "instant" and not command.shape.startswith("DROP INDEX")):
            return None
        if command.is_concurrent or command.form == "create table":
            return None
        if command.form != "alter table" and any(self.kind_of(table) == "p" for table in self.tables_of(command)):
            return "Build the index CONCURRENTLY on each partition first." if command.form == "create index" else None
        return next((advice for pattern, advice in _SAFER.items() if re.search(pattern, command.shape)), None)

    def invalid_index(self, command: Command) -> TableId | None:
        if command.form != "create index":
            return None
        action = command.actions[0]
        found = indexes.invalid(self.session, self.oid(self.resolve(action.subject)))
        return next((index for index in found if index.name == action.name), None)

    def differs(self, column: Part, constant: str) -> str:
        return f"{self.session.quote(column.name)}::text IS DISTINCT FROM ({constant})::{column.type}::text"

    def wait_briefly(self, blockers: Sequence[Blocker]) -> None:
        seconds = min(_BRIEF_SECONDS, self.session.target.limits.lock_timeout)
        if blockers and all(each.account is None for each in blockers):
            # Autovacuum, which has no account, gives way only to someone who has waited for deadlock_timeout.
            [(patience,)] = self.session.rows("SELECT setting::float8 FROM pg_settings WHERE name = 'deadlock_timeout'")
            seconds = min(seconds + patience / 1e3, self.session.target.limits.lock_timeout)
        cast(PostgresConnection, self.session).wait_for_locks(seconds)

    def blockers(self, commands: Sequence[Command]) -> list[Blocker]:
        tables = [table for command in commands for table in self.tables_of(command)]
        tables += [self.resolve(name) for command in commands for name in command.references]
        tables += [self.resolve(Name("", name, 0, 0)) for command in commands for name in command.statement.tables]
        locks = {ddl_trial.lock_of(command) for command in commands}
        harmless = ["SIReadLock"]
        if "reads and writes" not in locks:
            harmless += ["AccessShareLock", "RowShareLock", *["RowExclusiveLock"] * ("writes" not in locks)]
        query = _HOLDERS.format(tables=", ".join(map(self.oid, tables)), harmless=str(harmless)[1:-1])
        return [Blocker(*row) for row in self.session.rows(query)]

    def lock(self, tables: Sequence[TableId]) -> None:
        if tables:
            self.session.run(f"LOCK TABLE {', '.join(map(self.sql, tables))}")

    def renamed(self, table: TableId, kind: str, old: str, new: str) -> str:
        if kind == "index":
            return f"ALTER INDEX {self.sql(table._replace(name=old))} RENAME TO {self.session.quote(new)}"
        return super().renamed(table, kind, old, new)

    def restored(
        self, table: TableId, drop: Sequence[Part], add: Sequence[Part], columns: Sequence[Part], *, online: bool
    ) -> list[str]:
        quote, alter = self.session.quote, f"ALTER TABLE {self.sql(table)}"
        alone = len(drop) + len(add) + len(columns) + sum(len(part.extras) for part in add) == 1
        index = "INDEX CONCURRENTLY" if online and alone and self.kind_of(table) != "p" else "INDEX"
        statements = [
            f"DROP {index} {self.sql(table._replace(name=part.name))}"
            if part.kind == "index"
            else f"{alter} DROP {'COLUMN' if part.kind == 'column' else 'CONSTRAINT'} {quote(part.name)}"
            for part in drop
        ]
        statements += [f"{alter} ALTER COLUMN {quote(part.name)} DROP NOT NULL" for part in columns]
        for part in add:
            if part.kind == "index":
                statements.append(part.definition.replace(" ON ONLY ", " ON ", 1).replace("INDEX", index, 1))
            else:
                statements.append(f"{alter} ADD CONSTRAINT {quote(part.name)} {part.definition}")
            statements += part.extras
        return statements

    def _owns(self, table: TableId) -> bool:
        query = f"SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = {self.oid(table)}"
        return bool(self.session.rows(query)[0][0])
