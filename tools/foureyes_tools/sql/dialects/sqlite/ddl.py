"""Schema changes on SQLite."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager

from foureyes_tools.sql.ddl.commands import Action, Command
from foureyes_tools.sql.dialects.changing import ChangeSession
from foureyes_tools.sql.dialects.ddl import (
    Blocker,
    Blocks,
    CannotWork,
    DdlEffect,
    Dependents,
    NotAsked,
    Part,
    Parts,
    SchemaChanges,
    Trial,
    Work,
    naming,
)
from foureyes_tools.sql.tables import TableId

_BRIEF_SECONDS = 0.5
_MOST_TRIAL_STEPS = 10_000_000


class SQLiteSchemaChanges(SchemaChanges):
    def table_of(self, action: Action) -> TableId | None:
        if action.on_table or action.kind != "index":
            return super().table_of(action)
        found = self.session.rows(
            "SELECT tbl_name FROM sqlite_master "
            f"WHERE type = 'index' AND name = {self.session.text(action.name)} COLLATE NOCASE"
        )
        return TableId("", found[0][0]) if found else None

    def parts(self, table: TableId) -> Parts:
        session, name = self.session, self.session.text(table.name)
        columns = session.rows(f'SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo({name})')
        others = session.rows(
            "SELECT type, name, sql FROM sqlite_master "
            f"WHERE tbl_name = {name} COLLATE NOCASE AND type IN ('index', 'trigger') AND sql IS NOT NULL"
        )
        return self.keyed(
            [
                *(Part("column", row[0], repr(row[1:]), row[1], row[3], generated=row[5] > 1) for row in columns),
                *(Part(*row) for row in others),
            ]
        )

    def size(self, table: TableId) -> tuple[int | None, int | None]:
        return self.session.rows(f"SELECT count(*) FROM {self.sql(table)}")[0][0], None

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
            yield _Trial(self.session, copy)

    def dependents(self, command: Command) -> Dependents:
        if command.form != "drop":
            return Dependents()  # SQLite rewrites what names a renamed object, and keeps a column that is in use.
        code = self.session.rows(
            "SELECT type || ' ' || name, sql, tbl_name FROM sqlite_master WHERE type IN ('view', 'trigger')"
        )
        gone = command.actions[0].name.casefold()
        return Dependents(
            dropped=[label for label, _, on in code if on.casefold() == gone and label.startswith("trigger")],
            naming=naming(command, [(label, text) for label, text, on in code if on.casefold() != gone]),
        )

    def differs(self, column: Part, constant: str) -> str:
        return f"{self.session.quote(column.name)} IS NOT {constant} COLLATE BINARY"

    def wait_briefly(self, blockers: Sequence[Blocker]) -> None:
        # Without WAL, a commit that waits for readers keeps new readers out.
        seconds = min(_BRIEF_SECONDS, self.session.target.limits.lock_timeout)
        self.session.run(f"PRAGMA busy_timeout = {seconds * 1e3:.0f}")

    def restored(
        self, table: TableId, drop: Sequence[Part], add: Sequence[Part], columns: Sequence[Part], *, online: bool
    ) -> list[str]:
        quote, alter = self.session.quote, f"ALTER TABLE {self.sql(table)} "
        return [
            *(f"{alter * (part.kind == 'column')}DROP {part.kind.upper()} {quote(part.name)}" for part in drop),
            *(part.definition for part in add),
        ]


class _Trial(Trial):
    """On a copy of the whole schema, in memory."""

    def __init__(self, session: ChangeSession, copy: sqlite3.Connection) -> None:
        super().__init__()
        self._session, self._copy = session, copy
        self._has_wal = session.rows("PRAGMA journal_mode")[0][0] == "wal"
        copy.execute("PRAGMA foreign_keys = ON")
        copy.set_progress_handler(lambda: 1, _MOST_TRIAL_STEPS)
        for (sql,) in session.rows(
            "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' "
            "ORDER BY type <> 'table', sql NOT LIKE 'CREATE VIRTUAL%', type = 'trigger', rowid"
        ):
            try:
                copy.execute(sql)
            except sqlite3.Error as error:
                # A virtual table has made its own tables by now.
                self.faithful &= "already exists" in str(error)

    def run(self, command: Command, refused: Collection[str]) -> DdlEffect | None:
        if command.statement.category != "schema":
            return None
        try:
            self._copy.execute(command.text)
        except sqlite3.Error as error:
            if self.faithful and error.sqlite_errorname == "SQLITE_ERROR":
                raise CannotWork(str(error)) from None
            raise NotAsked("it did not run on an empty copy of the database") from None
        if not command.actions or (command.form == "create table" and command.has("SELECT|VALUES")):
            return None
        action = command.actions[0]
        work: Work = "instant"
        if (action.verb, action.kind) == ("drop", "column"):
            work = "rewrites"
        elif command.form == "create index" or (action.kind == "column" and action.has("CHECK|AS .*NOT NULL")):
            work = "scans"
        blocks: Blocks = "writes" if self._has_wal else "reads and writes"
        return DdlEffect(work, blocks, others="" if work == "instant" else "SQLite locks the whole database.")
