"""Asking PostgreSQL what a statement does, on empty temporary copies in a transaction that is rolled back.

A new file shows a rewrite, and the transaction's statistics show a scan. The copies cannot show the lock, because
creating them has taken the strongest one. So locks follow the manual, and a test holds them to `pg_locks`.
"""

import re
from collections.abc import Callable, Collection

import psycopg

from foureyes_tools.sql import lexer
from foureyes_tools.sql.ddl.commands import Action, Command, Name
from foureyes_tools.sql.dialects.ddl import Blocks, CannotWork, DdlEffect, NotAsked, SchemaChanges, Trial, Work, retyped
from foureyes_tools.sql.tables import TableId

_TEMPORARY = "pg_temp"
_LIGHTER: dict[Blocks, str] = {
    "nothing": r"VALIDATE CONSTRAINT|CLUSTER ON|SET WITHOUT CLUSTER|(RE)?SET \( (?!.*USER_CATALOG_TABLE)"
    r"|ALTER (COLUMN )?\S+ (SET STATISTICS|(RE)?SET \()|DETACH PARTITION .* (CONCURRENTLY|FINALIZE)$",
    "writes": r"ADD (CONSTRAINT \S+ )?FOREIGN KEY|(EN|DIS)ABLE (REPLICA |ALWAYS )?TRIGGER",
}
_WITHIN_THE_COPY = r"ALTER (?!CONSTRAINT)|VALIDATE CONSTRAINT|(RE)?SET \(|ADD CONSTRAINT|SET WITHOUT"
_ONLY_THE_CATALOG = (
    r"OWNER TO|SET SCHEMA|(ENABLE|DISABLE|FORCE|NO FORCE) |REPLICA IDENTITY|CLUSTER ON|ALTER CONSTRAINT"
    r"|(NO )?INHERIT|DETACH PARTITION"
)
_MOVES_THE_FILE = r"SET (TABLESPACE|LOGGED|UNLOGGED|ACCESS METHOD)"
# Errors that the real table would give too.
_OF_THE_STATEMENT = {
    *("42601", "42701", "42703", "42704", "42710", "42804", "42830", "42846", "42883", "42P16", "42P17"),
    *("22P02", "22007", "22023"),
}


def lock_of(command: Command) -> Blocks:
    """What the strongest lock on its own table keeps out."""
    if command.form != "alter table":
        if command.is_concurrent or command.form == "create table" or command.shape.startswith("ALTER INDEX"):
            return "writes" if command.references else "nothing"
        return (
            "writes" if re.match("CREATE (UNIQUE |OR REPLACE )?(INDEX|TRIGGER)", command.shape) else "reads and writes"
        )
    locks = {
        next((lock for lock, pattern in _LIGHTER.items() if re.match(pattern, action.shape)), "reads and writes")
        for action in command.actions
    }
    return "reads and writes" if "reads and writes" in locks else "writes" if "writes" in locks else "nothing"


class PostgresTrial(Trial):
    def __init__(self, server: SchemaChanges, kind_of: Callable[[TableId], str | None]) -> None:
        super().__init__()
        self._server, self._session, self._kind_of = server, server.session, kind_of
        self._schemas: dict[str, str] = {}
        """Of each name that the copies have stood for. It is not copied again after a rename or a drop."""

    def run(self, command: Command, refused: Collection[str]) -> DdlEffect | None:
        work = self._work(command)
        if isinstance(work, DdlEffect) or work is None:
            return work
        return DdlEffect(work, lock_of(command), others=self._other_locks(command))

    def _work(self, command: Command) -> DdlEffect | Work | None:
        shapes = [action.shape for action in command.actions]
        if command.statement.category == "admin":
            return "scans" if command.shape.startswith("REINDEX") else "rewrites"
        if command.form == "truncate":
            return "instant"
        if command.form == "drop" and command.actions[0].kind == "table":
            for action in command.actions:
                self._schemas.setdefault(action.name, self._server.resolve(action.subject).schema)
                self._session.run(f"DROP TABLE IF EXISTS {self._copy(action.name)} CASCADE")
            self.faithful &= not command.cascades
            return "instant"
        if command.form in ("other", "drop"):
            self.faithful &= bool(re.match(r"COMMENT|CREATE (OR REPLACE )?(TRIGGER|POLICY)|DROP VIEW", command.shape))
            return None
        if command.form == "alter table" and not all(map(_is_within_the_copy, command.actions)):
            self.faithful = False
            if any(re.match(_MOVES_THE_FILE, shape) for shape in shapes):
                return "rewrites"
            if all(re.match(_ONLY_THE_CATALOG, shape) for shape in shapes):
                return "instant"
            raise NotAsked("a copy of the table cannot stand in for this statement")
        if command.form == "create table" and (
            not shapes[0].startswith("(")
            or command.has(
                r"[(,] LIKE|INHERITS|PARTITION BY|TABLESPACE|SEQUENCE NAME|SELECT|VALUES|\) AS|AS (TABLE|EXECUTE)"
            )
        ):
            self.faithful = False
            return None
        try:
            return self._on_copies(command)
        except NotAsked:
            if command.form not in ("index", "create index"):
                raise
        except psycopg.Error as error:
            if command.form not in ("index", "create index") or self._session.trouble(error) != "statement":
                raise
        self.faithful = False
        return "scans" if command.form == "create index" else "instant"

    def _on_copies(self, command: Command) -> DdlEffect:
        session, server, first = self._session, self._server, command.actions[0]
        # The server would call such a function once, even for an empty table.
        calls = command.statement.calls if command.form == "alter table" else ()
        if calls and any(session.stored_functions(calls).values()):
            raise NotAsked("trying it would run a stored function")
        if command.form == "create table" and not command.has("IF NOT EXISTS"):
            self._schemas.setdefault(first.name, server.resolve(first.subject).schema)
        for action in command.actions:
            self._provide(action)
        for name in command.references:
            self._provide_table(server.resolve(name))
        named: list[Name] = [*(action.subject for action in command.actions), *command.references]
        edits = [(name.start, name.end, self._copy(name.name)) for name in named]
        edits += [(t.start, t.end, "") for t in command.tokens[:4] if t.word in ("CONCURRENTLY", "UNLOGGED")]
        copy = TableId(_TEMPORARY, first.subject.name)
        [(oid,)] = session.rows(f"SELECT to_regclass({session.text(server.sql(copy))})::oid::bigint")
        measure = (
            f"SELECT pg_relation_filenode({oid or 0}), pg_stat_get_xact_numscans({oid or 0}), "
            "current_setting('track_counts')::bool"
        )
        has_types = any(action.verb == "retype" for action in command.actions)
        before, [(file, scans, counts)] = server.parts(copy) if has_types else {}, session.rows(measure)
        self._send(command, command.rewritten(edits))
        after, [(new_file, new_scans, _)] = server.parts(copy) if has_types else {}, session.rows(measure)
        if first.verb == "rename" and first.kind == "table":
            self._schemas[first.new_name] = self._schemas[first.name]
        work: Work = "instant"
        if command.form == "create index":
            work = "scans"
        elif command.form == "alter table" and file != new_file:
            work = "rewrites"
        elif command.form == "alter table" and (new_scans > scans or any(map(_checks_keys, command.actions))):
            work = "scans"
        elif command.form == "alter table" and not counts:
            raise NotAsked("track_counts is off")
        blocks = "nothing" if command.form == "create table" else lock_of(command)
        return DdlEffect(
            work, blocks, others=self._other_locks(command), retyped=retyped(server, command, before, after)
        )

    def _send(self, command: Command, sql: str) -> None:
        try:
            self._session.run(sql)
        except psycopg.Error as error:
            said = error.diag.message_primary or ""
            # A function of the table's own row type does not take the copy's.
            of_row_type = error.sqlstate == "42883" and lexer.mentions(said, command.actions[0].subject.name)
            if error.sqlstate in _OF_THE_STATEMENT and self.faithful and not of_row_type:
                hint = error.diag.message_hint if error.sqlstate in ("42703", "42804") else None
                raise CannotWork(". ".join(filter(None, (said, hint)))) from None
            if not self.faithful and self._session.trouble(error) == "statement":
                raise NotAsked("it depends on the statements before it") from None
            raise

    def _copy(self, name: str) -> str:
        return self._server.sql(TableId(_TEMPORARY, name))

    def _provide(self, action: Action) -> None:
        if table := self._server.table_of(action):
            self._provide_table(table)

    def _provide_table(self, table: TableId) -> None:
        if table.name in self._schemas:
            if self._schemas[table.name] != table.schema:
                raise NotAsked(f"it names two tables called {table.name}")
            return
        session, server, copy = self._session, self._server, self._copy(table.name)
        kind = self._kind_of(table)
        if kind and kind not in "rpm":
            raise NotAsked(f"{table.name} is not a plain table")
        self._schemas[table.name] = table.schema
        if not kind:
            return
        parts = server.parts(table).values()
        session.run(
            f"CREATE TABLE {copy} (LIKE {server.sql(table)} INCLUDING DEFAULTS INCLUDING GENERATED INCLUDING IDENTITY)"
        )
        # By their definitions, because LIKE would give them other names.
        for part in parts:
            add = f"ALTER TABLE {copy} ADD CONSTRAINT {session.quote(part.name)}"
            if part.kind == "index":
                tokens = lexer.tokens_of(part.definition, session.dialect.grammar)
                on, using = (next(t.start for t in tokens if t.word == word) for word in ("ON", "USING"))
                session.run(f"{part.definition[:on]} ON {copy} {part.definition[using:]}")
            elif part.kind == "constraint":
                session.run(f"{add} {part.definition}")
            elif part.kind == "foreign key":
                # A temporary table cannot refer to a real one, so a check holds its name and its columns.
                columns = part.definition.removeprefix("FOREIGN KEY ").partition(" REFERENCES ")[0]
                session.run(f"{add} CHECK (ROW{columns} IS NULL) NOT VALID")

    def _other_locks(self, command: Command) -> str:
        own = {action.subject.name for action in command.actions}
        if parents := sorted({name.name for name in command.references} - own):
            return f"It also blocks writes to {', '.join(parents)}."
        for action in (each for each in command.actions if each.verb == "drop" and each.on_table):
            keys = [
                p for p in self._server.parts(self._server.resolve(action.subject)).values() if p.kind == "foreign key"
            ]
            for key in keys:
                columns, _, parent = key.definition.partition(" REFERENCES ")
                if action.kind == "table" or action.name == key.name or lexer.mentions(columns, action.name):
                    parents.append(parent.partition("(")[0].rpartition(".")[2].strip('"'))
        others = sorted(set(parents) - own)
        return f"It also blocks reads and writes of {', '.join(others)}." if others else ""


def _is_within_the_copy(action: Action) -> bool:
    """Whether it reaches no table but its own and those after REFERENCES."""
    if action.has("SEQUENCE NAME|TABLESPACE|OWNED BY"):
        return False
    return action.verb != "other" or bool(re.match(_WITHIN_THE_COPY, action.shape))


def _checks_keys(action: Action) -> bool:
    """The query that checks a new foreign key need not touch an empty table."""
    return (action.verb, action.kind) == ("add", "foreign key") and not action.has("NOT VALID")
