"""What triggers may write besides their own row, as far as it could make a preview wrong.

Their text is only searched, so this errs towards too much.
"""

import re
from collections.abc import Iterator
from functools import cache

from sqlglot import exp

from foureyes_tools.sql.changes.capture.code import ScannedSql
from foureyes_tools.sql.changes.predictions import Prediction
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.unknowns import may_write, set_by_triggers, triggers_on
from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.tables import PASSIVE, Event, Inexact, Table, Trigger, assigned_in

_BEFORE_EQUALS = r"""("[^"]+"|`[^`]+`|\[[^]]+\]|\w+)\s*="""


class SideEffects:
    """Of the triggers that a request has fired so far."""

    def __init__(self, session: ChangeSession) -> None:
        self._session = session
        self._seen: set[tuple[Table, Event]] = set()
        self._written: dict[Table, dict[Event, str]] = {}
        """With the name of a trigger that does it."""
        self._assigned: dict[Table, set[str]] = {}
        self._own: dict[Table, set[str]] = {}
        """The columns that triggers set in the rows that fired them."""
        self._anywhere: str | None = None
        self._hidden = False
        self._shown: dict[Table, set[str]] = {}
        self._functions = cache(session.stored_functions)

    def require_unaffected(self, write: Write) -> None:
        """Before a later statement, which would see what the triggers did."""
        if self._anywhere:
            raise Inexact(f"The trigger {self._anywhere} may change rows that a later statement uses.")
        filters = write.find_all(exp.Where, exp.Join, exp.Having, exp.Order)
        filtered = [column.name for each in filters for column in each.find_all(exp.Column)]
        for table in (each.table for each in write.references):
            if columns := table.named(filtered) & self._own.get(table, set()):
                raise Inexact(f"A later statement picks rows by {min(columns)}, which a trigger sets.")
            written = self._written.get(table, {})
            used = table.named(token.name for token in write.tokens)
            used = set(table.columns) if write.find_all(exp.Star) else used
            updated = (self._assigned.get(table, set()) - self._own.get(table, set())) & used
            appends = write.event == "insert" and table == write.table and len(write.references) == 1
            if set(written) == {"insert"} and appends and not write.reacts_to_clashes:
                continue
            if updated or set(written) - {"update"}:
                raise Inexact(
                    f"The trigger {min(written.values())} changes {table.name}, which a later statement uses."
                )

    def note(self, prediction: Prediction) -> None:
        """After a statement and its cascades. Raises if a trigger may change the very rows that the card shows."""
        session, write = self._session, prediction.write
        fired: list[tuple[Table, Event]] = [(write.table, write.event)]
        for effect in prediction.effects.values():
            table = effect.row.table
            if effect.after:
                self._shown.setdefault(table, set()).update(effect.written - effect.unknown)
            if not effect.cascade or session.cascades_fire_triggers:
                fired += [(table, "delete"), (table, "insert")] if effect.replaced else [(table, effect.event)]
        for table, event in dict.fromkeys(fired):
            self._own.setdefault(table, set()).update(table.derived_from(set_by_triggers(session, table, event)))
            self._fire(table, event)
        for table, written in self._written.items():
            shown = self._shown.get(table)
            if shown is not None and ("delete" in written or shown & self._assigned.get(table, set())):
                raise Inexact(f"The trigger {min(written.values())} may change the same rows of {table.name} again.")

    def may_change(self, table: Table | None) -> bool:
        return bool(self._anywhere) or self._hidden or table in self._written

    def may_make_room(self, write: Write) -> bool:
        """Whether this statement's own triggers could move a row out of its way."""
        self._fire(write.table, write.event)
        own = set_by_triggers(self._session, write.table, write.event)
        moved = self._assigned.get(write.table, set()) - own
        return bool(self._anywhere or moved) or "delete" in self._written.get(write.table, {})

    def _fire(self, table: Table, event: Event) -> None:
        if (table, event) not in self._seen:
            self._seen.add((table, event))
            self._hidden |= self._session.triggers(table) is None
            for trigger in triggers_on(self._session, table, event):
                for each in self._writes_of(trigger):
                    self._write(trigger.name, *each)

    def _write(self, trigger: str, table: Table | None, event: Event, columns: set[str]) -> None:
        if table is None or table.is_view or table.has_rules:
            self._anywhere = trigger
            return
        written, assigned = self._written.setdefault(table, {}), self._assigned.setdefault(table, set())
        if event in written and columns <= assigned:
            return
        written[event] = trigger
        assigned |= table.derived_from(columns)
        self._fire(table, event)
        referable = any(table.columns[name].referable for name in columns)
        for key in self._session.children(table) if event == "delete" or referable else ():
            rule = key.on_delete if event == "delete" else key.on_update
            if rule not in PASSIVE and (event == "delete" or columns.intersection(key.referenced)):
                deletes = event == "delete" and rule == "CASCADE"
                child = self._session.table(key.child)
                self._write(trigger, child, "delete" if deletes else "update", set(() if deletes else key.columns))

    def _writes_of(self, trigger: Trigger) -> Iterator[tuple[Table | None, Event, set[str]]]:
        session, body = self._session, trigger.body or ""
        code = ScannedSql(body, session.dialect, joins_write=session.target.dialect == "mysql")
        calls = tuple(sorted(name.casefold() for name in code.calls))
        if trigger.body is None or code.builds_sql or code.procedures or (calls and may_write(self._functions(calls))):
            yield None, "update", set()
            return
        for written in code.writes:
            table = session.table(written.table) if written.table.name else None
            columns = set(table.columns) if table else set()
            if table and written.columns is not None:
                columns = table.named(written.columns)
            if table and not re.search(r"[)\]]\s*=|\bSET\s+\w+\s*\.", body, re.IGNORECASE):
                columns &= table.named(assigned_in(body, _BEFORE_EQUALS))  # The others are only read.
            for event in sorted(written.events):
                yield table, event, columns if event == "update" else set()
