"""The tables that a change can come to write to, through views, foreign keys, triggers and routines."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from foureyes_tools.sql.changes.capture.code import ScannedSql
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import EVENTS, PASSIVE, Event, Inexact, Table, TableId


class Bodies(Protocol):
    """Where a server keeps its code. None stands for a body that the account cannot read."""

    def trigger_bodies(self, table: Table) -> Sequence[tuple[Collection[str], str | None]]:
        """With the events that fire each. Rules count as triggers."""

    def routine_bodies(self, names: Collection[str]) -> Mapping[str, Sequence[str | None]]:
        """Of those of these names that are routines and may write, by the name in lower case."""

    def may_hide_routines(self, names: Collection[str]) -> bool:
        """Whether one of these names, which `routine_bodies` does not know, may be a routine all the same."""

    def view_body(self, view: Table) -> str | None: ...


class Reach:
    """It may list too much. It lists too little only where it says `hidden`."""

    def __init__(self, session: ChangeSession, bodies: Bodies) -> None:
        self.events: defaultdict[Table, set[Event]] = defaultdict(set)
        self.own: set[Table] = set()
        """Written by the statements, their routines or their cascades, as against by triggers."""
        self.unnamed: defaultdict[Table, set[Event]] = defaultdict(set)
        """Where the caller cannot name the rows, so that they have to be searched for."""
        self.given_keys: set[Table] = set()
        """Of the unnamed, where an INSERT may give the key itself, so that new rows need not come last."""
        self.direct: set[Table] = set()
        """Of the unnamed, those that a statement or routine writes to itself."""
        self.by_triggers: dict[Table, None] = {}
        self.by_code: set[Table] = set()
        """Where triggers or routines store values."""
        self.texts: list[str] = []
        """Of the statements."""
        self.bodies: list[str] = []
        self.runs_code = False
        self.hidden = False
        """Some code cannot be read, or builds its SQL."""
        self.hidden_routine = False
        """That code is the statement's own, so what it writes is no log."""
        self.calls: set[str] = set()
        """What code calls that is no routine which the account can see, in lower case. Most are built in."""
        self._session = session
        self._bodies = bodies
        self._triggers: dict[Table, Sequence[tuple[Collection[str], str | None]]] = {}
        self._seen: set[object] = set()

    def add_named(self, table: Table, events: Iterable[Event], *, cascade: bool = False) -> None:
        self.own.add(table)
        if not table.key:
            self.add_unnamed(table, events)
        for event in events:
            self.events[table].add(event)
            if not cascade or self._session.cascades_fire_triggers:
                self._fire(table, event)

    def add_unnamed(self, table: Table, events: Iterable[Event], *, own: bool = True) -> None:
        for event in list(events):
            self._write(table, event, None, own=own, fires=True)

    def add_statement(self, statement: Statement) -> None:
        self.runs_code |= statement.opaque
        self.texts.append(statement.text)
        for body in (statement.text, *(statement.code or ())):
            self._read(body, own=True)
        if statement.code is None:
            self._hide(own=True)

    @property
    def triggers_write(self) -> bool:
        return bool(self.by_triggers)

    def is_log(self, table: Table) -> bool:
        return table not in self.own and self.events.get(table) == {"insert"}

    def _write(self, table: Table, event: Event, columns: frozenset[str] | None, *, own: bool, fires: bool) -> None:
        if not self._is_new(table, event, columns, own, fires):
            return
        if fires:
            self._fire(table, event)
        # What cannot be read may be a view, but no search would reach its tables in another database.
        if table.is_view and (table.readable or not table.id.schema or table.definition):
            self._write_through(table, event, own=own)
            return
        self.events[table].add(event)
        self.unnamed[table].add(event)
        if own:
            self.own.add(table)
        else:
            self.by_triggers[table] = None
        if event == "insert" and (columns is None or table.named(columns) & set(table.key)):
            self.given_keys.add(table)
        if event != "insert":
            self._cascade(table, event, columns, own=own)

    def _write_through(self, view: Table, event: Event, *, own: bool) -> None:
        instead = [body for events, body in self._triggers_of(view) if event in events]
        for body in instead:
            self._read(body, own=own)
        if instead:
            return
        if (definition := self._bodies.view_body(view)) is None:
            self._hide(own=own)
            return
        for table in filter(None, map(self._table, self._code(definition).sources)):
            self.direct.update([table] * own)
            self._write(table, event, None, own=own, fires=True)

    def _cascade(self, table: Table, event: Event, columns: frozenset[str] | None, *, own: bool) -> None:
        assigned = set(table.columns) if columns is None else table.derived_from(table.named(columns))
        if event == "update" and not any(table.columns[name].referable for name in assigned):
            return
        try:
            keys = self._session.children(table)
        except Inexact:
            self._hide(own=own)
            return
        for key in keys:
            rule = key.on_delete if event == "delete" else key.on_update
            if rule not in PASSIVE and (event == "delete" or assigned.intersection(key.referenced)):
                self._write(
                    self._session.require_table(key.child),
                    event if rule == "CASCADE" else "update",
                    frozenset(name.casefold() for name in key.columns),
                    own=own,
                    fires=self._session.cascades_fire_triggers,
                )

    def _fire(self, table: Table, event: Event) -> None:
        for events, body in self._triggers_of(table):
            if event in events:
                self.runs_code = True
                self._read(body, own=False)

    def _triggers_of(self, table: Table) -> Sequence[tuple[Collection[str], str | None]]:
        if table not in self._triggers:
            known = self._session.triggers(table)
            found = self._bodies.trigger_bodies(table) if known or table.has_rules else ()
            self._triggers[table] = [(EVENTS, None)] if known is None else found
        return self._triggers[table]

    def _read(self, body: str | None, *, own: bool) -> None:
        if body is None:
            self._hide(own=own)
            return
        if not self._is_new(body, own):
            return
        code, written, is_code = self._code(body), set(), body not in self.texts
        self.bodies += [body] * is_code
        for each in code.writes:
            if table := self._table(each.table):
                written.add(table.name)
                self.direct.update([table] * own)
                self.by_code.update([table] * (is_code and each.events != {"delete"}))
                for event in sorted(each.events):
                    self._write(table, event, each.columns, own=own, fires=True)
        calls = {name.casefold() for name in code.calls - written}
        routines = self._bodies.routine_bodies(sorted(calls)) if calls else {}
        self.calls |= calls - set(routines)
        missing = any(name.casefold() not in routines for name in code.procedures)
        if code.builds_sql or missing or (is_code and self._bodies.may_hide_routines(calls - set(routines))):
            self._hide(own=own)
        for called in (each for bodies in routines.values() for each in bodies):
            self.runs_code = True
            self._read(called, own=own)

    def _hide(self, *, own: bool) -> None:
        self.hidden = self.runs_code = True
        self.hidden_routine |= own

    def _code(self, body: str) -> ScannedSql:
        return ScannedSql(body, self._session.dialect, joins_write=self._session.target.dialect == "mysql")

    def _table(self, table_id: TableId) -> Table | None:
        return self._session.table(table_id) if table_id.name else None

    def _is_new(self, *step: object) -> bool:
        new = step not in self._seen
        self._seen.add(step)
        return new
