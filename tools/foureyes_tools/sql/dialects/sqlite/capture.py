"""Capture on SQLite: temporary triggers note how each row was before it is first touched."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from foureyes_tools.sql import lexer
from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.capture.base import Capture, Sides, too_many
from foureyes_tools.sql.changes.capture.captured import Counted
from foureyes_tools.sql.changes.capture.reach import Reach
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.tables import EVENTS, Image, Table

_MOMENTS = ("BEFORE INSERT", "AFTER INSERT", "BEFORE UPDATE", "BEFORE DELETE")
_NOT_ORDINARY = "is not an ordinary table, so its rows cannot be followed"


class SQLiteCapture(Capture):
    needs_names = False

    def __init__(self, session: ChangeSession) -> None:
        super().__init__(session)
        self._logs: dict[Table, str] = {}

    def obstacle(self, table: Table) -> str | None:
        return None if table.columns else _NOT_ORDINARY

    def routine_bodies(self, names: Collection[str]) -> Mapping[str, Sequence[str | None]]:
        return {}

    def view_body(self, view: Table) -> str | None:
        return ""  # Only its triggers write.

    def _start(self) -> None:
        if not self.reach.unnamed:
            return
        # REPLACE, which a table's definition or an outer statement can ask for, makes a delete of any write.
        widest = Reach(self.session, self)
        while more := [table for table in (*self.reach.events, *widest.events) if table not in self._logs]:
            for table in dict.fromkeys(more):
                self._logs[table] = f"foureyes_log_{len(self._logs)}"
                widest.add_unnamed(table, EVENTS)
        self._logs = {table: log for table, log in self._logs.items() if table.columns}
        for table, log in self._logs.items():
            for sql in self._definitions(table, log):
                self.session.run(sql)

    def _finish(self) -> None:
        for log in self._logs.values():
            for number in range(len(_MOMENTS)):
                self.session.run(f"DROP TRIGGER temp.{log}_{number}")
            self.session.run(f"DROP TABLE temp.{log}")

    def _look(self) -> None:
        for table in self._in_order([*self._named, *self._logs]):
            if table not in self._logs:
                self._record(table, self._named_rows)
                continue
            count, old = self.session.rows(f"SELECT count(*), total(existed) FROM ({self._first_entries(table)})")[0]
            if count:
                self._record(table, partial(self._logged_rows, count=count), Counted("", count, not old))
        for table in (table for table in self.reach.unnamed if not table.columns):
            # Such as a full-text index. The triggers that keep it run again in an undo.
            self._counted[table] = Counted(_NOT_ORDINARY, None, self._only_grows(table))

    def _only_grows(self, table: Table) -> bool:
        return not table.columns or super()._only_grows(table)

    def _logged_rows(self, table: Table, count: int) -> Sides:
        if count > 2 * (self._room + len(self._named[table])):
            raise too_many()
        identity = self._identity(table)
        values = ", ".join(f"c{number}" for number in range(len(table.columns)))
        logged = ", ".join(f"i{number}" for number in range(len(identity)))
        before = f"SELECT {values} FROM ({self._first_entries(table)}) WHERE existed"
        after = (
            f"SELECT {rows.reading(self.session, table, table.columns)} FROM {table.sql} "
            f"WHERE ({', '.join(identity)}) IN (SELECT {logged} FROM {self._logs[table]})"
        )
        return self._images(table, before), self._images(table, after)

    def _images(self, table: Table, sql: str) -> list[Image]:
        return [self._image(table, row) for row in self.session.rows(sql)]

    def _first_entries(self, table: Table) -> str:
        """Beside min(), SQLite gives the other columns of that very row."""
        logged = ", ".join(f"i{number}" for number in range(len(self._identity(table))))
        return f"SELECT min(rowid), * FROM {self._logs[table]} GROUP BY {logged}"

    def _identity(self, table: Table) -> list[str]:
        options = lexer.names_in(table.definition.rpartition(")")[2])
        free = [name for name in ("rowid", "_rowid_", "oid") if not table.named([name])]
        return [self.session.quote(name) for name in table.key] if "without" in options or not free else free[:1]

    def _definitions(self, table: Table, log: str) -> Iterator[str]:
        identity, columns = self._identity(table), [self.session.quote(name) for name in table.columns]
        logged = ", ".join(f"i{number}" for number in range(len(identity)))
        yield f"CREATE TEMPORARY TABLE {log} (existed, {logged}, {', '.join(f'c{n}' for n in range(len(columns)))})"
        old = f"INSERT INTO {log} VALUES (1, {', '.join(f'OLD.{name}' for name in (*identity, *columns))});"
        new = f"INSERT INTO {log} (existed, {logged}) VALUES (0, {', '.join(f'NEW.{name}' for name in identity)});"
        # REPLACE fires no trigger for the rows that it deletes, so whichever row is in the way is noted beforehand.
        in_the_way = "".join(
            f"INSERT INTO {log} SELECT 1, {', '.join([*identity, *columns])} FROM {table.sql} WHERE {condition};"
            for condition in self._clashes(table, identity, columns)
        )
        for number, body in enumerate((in_the_way, new, old + in_the_way + new, old)):
            yield f"CREATE TEMPORARY TRIGGER {log}_{number} {_MOMENTS[number]} ON {table.sql} BEGIN {body} END"

    @staticmethod
    def _clashes(table: Table, identity: Sequence[str], columns: Sequence[str]) -> Iterator[str]:
        yield " AND ".join(f"{name} = NEW.{name}" for name in identity)
        proposed = ", ".join(f"NEW.{name} AS {name}" for name in columns)
        for unique in table.uniques:
            parts = [f"({each}\n) = (SELECT {each}\n FROM (SELECT {proposed}))" for each in unique.expressions]
            yield " AND ".join([*parts, f"({unique.predicate or 1})"])
