"""Schema changes on MySQL and MariaDB."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

import pymysql
from pymysql.constants import ER

from foureyes_tools.sql.ddl.commands import Command
from foureyes_tools.sql.dialects.ddl import (
    Blocker,
    CannotWork,
    DdlEffect,
    Dependents,
    Part,
    Parts,
    SchemaChanges,
    Trial,
    naming,
    parts_using,
    taken_away,
)
from foureyes_tools.sql.dialects.mysql import ddl_trial
from foureyes_tools.sql.dialects.mysql.changing import MySQLChangeSession
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.tables import TableId

_ANY_OF_THESE_GRANTS = {
    "alter table": ("ALTER",),
    "rename": ("ALTER",),
    "create index": ("INDEX",),
    "index": ("INDEX", "ALTER"),
    "drop": ("DROP",),
    "truncate": ("DROP",),
}
_NAME = r"`(?P<name>(?:[^`]|``)+)`"
_LINES = {
    "column": rf"{_NAME} (?P<rest>(?P<type>\w+(\(('([^']|'')*'|[^')])*\))?( unsigned)?).*)",
    "index": rf"PRIMARY KEY .*|(\w+ )?KEY {_NAME} .*",
    "foreign key": rf"CONSTRAINT {_NAME} FOREIGN KEY .*",
    "constraint": rf"CONSTRAINT {_NAME} CHECK .*",
}
_CODE = """
SELECT CONCAT('view ', table_name), view_definition FROM information_schema.views WHERE table_schema = DATABASE()
UNION ALL SELECT CONCAT('trigger ', trigger_name), CONCAT(event_object_table, ' ', action_statement)
    FROM information_schema.triggers WHERE trigger_schema = DATABASE()
UNION ALL SELECT CONCAT(LOWER(routine_type), ' ', routine_name), COALESCE(routine_definition, '')
    FROM information_schema.routines WHERE routine_schema = DATABASE()"""
_CONNECTION = (
    "p.id, p.user, p.host, IF(p.command = 'Sleep', 'idle in transaction', 'active'), "
    "COALESCE(TIMESTAMPDIFF(SECOND, t.trx_started, NOW()), p.time) AS age"
)


class MySQLSchemaChanges(SchemaChanges):
    session: MySQLChangeSession
    sees_blockers_with = "PROCESS"
    checks_children = ("drop", "truncate")

    def parts(self, table: TableId) -> Parts:
        try:
            definition = self.session.rows(f"SHOW CREATE TABLE {self.sql(table)}")[0][1]
        except pymysql.Error as error:
            if self.session.is_missing_table(error):
                return {}
            raise
        triggers = self.session.rows(
            "SELECT trigger_name, action_statement FROM information_schema.triggers "
            f"WHERE event_object_schema = DATABASE() AND event_object_table = {self.session.text(table.name)}"
        )
        lines = (line.strip().removesuffix(",") for line in definition.split("\n")[1:])
        return self.keyed([*filter(None, map(_part, lines)), *(Part("trigger", *row) for row in triggers)])

    def size(self, table: TableId) -> tuple[int | None, int | None]:
        if not self.session.is_mariadb:
            self.session.run("SET information_schema_stats_expiry = 0")
        found = self.session.rows(
            "SELECT table_rows, data_length + index_length FROM information_schema.tables "
            f"WHERE table_schema = DATABASE() AND table_name = {self.session.text(table.name)}"
        )
        return (found[0][0], found[0][1]) if found else (None, None)

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        with self.session.writable(), closing(ddl_trial.MySQLTrial(self, is_mariadb=self.session.is_mariadb)) as trial:
            yield trial

    def sweep(self) -> None:
        ddl_trial.sweep(self.session)

    def check(self, command: Command, is_settled: Callable[[str], bool]) -> None:
        if command.form != "other" and command.has(r"WAIT \d+"):
            raise Refused("WAIT would keep the application queued. Take it out: foureyes waits briefly, and retries.")
        own = {action.subject.name for action in command.actions}
        for parent in command.references:
            if parent.name not in own and is_settled(parent.name) and not self.parts(self.resolve(parent)):
                raise CannotWork(f"there is no table {parent.name}")
        for action in command.actions:
            if action.verb == "drop" and action.kind in ("constraint", "foreign key") and not action.has("IF EXISTS"):
                parts = self.parts(self.resolve(action.subject))
                if is_settled(action.subject.name) and parts and not self.find(parts, action.kind, action.name):
                    raise CannotWork(f"{action.subject.name} has no {action.kind} {action.name}")
        self._check_grant(command)

    def _check_grant(self, command: Command) -> None:
        """Of schema statements, the server checks only a CREATE TABLE for its grant when it prepares them."""
        grants = _ANY_OF_THESE_GRANTS.get(command.form, ())
        # Where the server folds the case of names, SHOW GRANTS may spell them in another way than the statement.
        if not grants or self.session.rows("SELECT @@lower_case_table_names")[0][0]:
            return
        for table in (action.subject.name for action in command.actions if action.on_table):
            if not any(self.session.has_grants({grant}, table) for grant in grants):
                raise CannotWork(f"the write account lacks the {grants[0]} grant on {table}")

    def dependents(self, command: Command) -> Dependents:
        if not taken_away(command):
            return Dependents()
        dropped, own = parts_using(self, command), []
        if command.form in ("drop", "rename") or command.actions[0].kind == "table":
            parts = (part for table in self.tables_of(command) for part in self.parts(table).values())
            own = [f"trigger {part.name}" for part in parts if part.kind == "trigger"]
        others = [label for label in naming(command, self.session.rows(_CODE)) if label not in own]
        return Dependents(own if command.form == "drop" else dropped, naming=others)

    def safer(self, command: Command, effect: DdlEffect) -> str | None:
        if effect.work == "rewrites" or (effect.work != "instant" and effect.blocks != "nothing"):
            return (
                "On a large or busy table, use an online schema tool, such as gh-ost or pt-online-schema-change. "
                "It lets writes go on and keeps replicas from falling behind."
            )
        return None

    def differs(self, column: Part, constant: str) -> str:
        name = self.session.quote(column.name)
        return f"NOT (CAST(CONVERT({name} USING utf8mb4) AS BINARY) <=> CAST({constant} AS BINARY))"

    def wait_briefly(self, blockers: Sequence[Blocker]) -> None:
        self.session.run("SET lock_wait_timeout = 1")  # It takes whole seconds.

    def blockers(self, commands: Sequence[Command]) -> list[Blocker]:
        session = self.session
        names = [name for command in commands for name in command.statement.tables]
        joined = (
            "information_schema.processlist p {} JOIN information_schema.innodb_trx t ON t.trx_mysql_thread_id = p.id"
        )
        with self.attempting():
            holders = session.rows(
                f"SELECT DISTINCT {_CONNECTION} FROM {joined.format('LEFT')} "
                "JOIN performance_schema.threads h ON h.processlist_id = p.id "
                "JOIN performance_schema.metadata_locks l ON l.owner_thread_id = h.thread_id "
                "WHERE l.lock_status = 'GRANTED' AND l.object_schema = DATABASE() AND p.id <> CONNECTION_ID() "
                f"AND l.object_name IN ({', '.join(map(session.text, names or ['']))}) ORDER BY age DESC"
            )
            if holders:
                return [Blocker(*row) for row in holders]
        with self.attempting():
            # Without that table the server does not say who holds the lock, so the oldest transactions are suspects.
            suspects = session.rows(
                f"SELECT {_CONNECTION} FROM {joined.format('')} WHERE p.id <> CONNECTION_ID() "
                "AND (p.db IS NULL OR p.db = DATABASE()) ORDER BY age DESC"
            )
            return [Blocker(*row)._replace(certain=False) for row in suspects]
        return []

    def lock(self, tables: Sequence[TableId]) -> None:
        try:
            if tables:
                self.session.run(f"LOCK TABLES {', '.join(f'{self.sql(table)} WRITE' for table in tables)}")
        except pymysql.Error as error:
            if error.args[0] not in (ER.DBACCESS_DENIED_ERROR, ER.TABLEACCESS_DENIED_ERROR):
                raise

    def with_options(self, command: Command, options: str) -> str:
        return ddl_trial.with_options(command, options, self.session.quote)

    def refuses_options(self, error: BaseException) -> bool:
        return ddl_trial.refuses_options(error)

    def renamed_back(self, renames: Sequence[tuple[TableId, str, str, str]]) -> list[str]:
        """One statement, because each commits."""
        quote = self.session.quote
        if renames[0][1] == "table":
            return ["RENAME TABLE " + ", ".join(f"{quote(now)} TO {quote(old)}" for _, _, now, old in renames)]
        clauses = (f"RENAME {kind.upper()} {quote(now)} TO {quote(old)}" for _, kind, now, old in renames)
        return [f"ALTER TABLE {self.sql(renames[0][0])} {', '.join(clauses)}"]

    def restored(
        self, table: TableId, drop: Sequence[Part], add: Sequence[Part], columns: Sequence[Part], *, online: bool
    ) -> list[str]:
        quote = self.session.quote
        clauses = [
            *(
                "DROP PRIMARY KEY"
                if part.definition.startswith("PRIMARY")
                else f"DROP {part.kind.upper()} {quote(part.name)}"
                for part in drop
            ),
            *(f"MODIFY {quote(part.name)} {part.definition}" for part in columns),
            *(f"ADD {part.definition}" for part in add),
        ]
        return [f"ALTER TABLE {self.sql(table)} {', '.join(clauses)}"]


def _part(line: str) -> Part | None:
    # The server hides newer syntax from older ones in comments, which a request may not hold.
    line = re.sub(r"('(?:[^'\\]|\\.|'')*')|/\*M?!\d+ (.*?) ?\*/", lambda found: found[1] or found[2], line).strip()
    for kind, pattern in _LINES.items():
        if not (found := re.fullmatch(pattern, line)):
            continue
        name = (found["name"] or "PRIMARY").replace("``", "`")
        if kind != "column":
            return Part(kind, name, line)
        rest = found["rest"].partition(" COMMENT '")[0]
        default = re.search(r" DEFAULT ('(?:[^']|'')*'|\S+)", rest)
        return Part(
            kind, name, found["rest"], found["type"], default[1] if default else None, "GENERATED ALWAYS" in rest
        )
    return None
