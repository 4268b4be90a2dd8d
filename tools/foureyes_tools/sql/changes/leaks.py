"""Where triggers and routines may have copied masked values to, such as an audit table that holds whole rows."""

import re
from collections.abc import Collection, Iterator

from foureyes_tools.sql.changes.capture.reach import Reach
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.lexer import mentions, names_in
from foureyes_tools.sql.tables import Event, Table

_OWN_ROW = re.compile(r"\b(NEW|OLD)\b(?!\s*\.\s*[\w\"`\[])", re.IGNORECASE)
_RETURNS = re.compile(r"\bRETURN\s+(NEW|OLD|COALESCE\s*\(\s*\w+\s*,\s*\w+\s*\))", re.IGNORECASE)


class Leaks:
    def __init__(self, session: ChangeSession, reach: Reach) -> None:
        self._session = session
        self._reach = reach
        self._secrets = {(table.name, name) for table in reach.events for name in session.secret_columns(table)}
        hides = bool(session.target.masked or self._secrets)
        self._possible = reach.runs_code and (session.target.keeps_nothing or (hides and self._code_reads_masked()))

    def columns(self, table: Table, event: Event) -> Collection[str]:
        """Those of a changed row that must be masked too."""
        if not self._possible:
            return ()
        reach, triggers = self._reach, self._session.triggers(table)
        chosen_by_code = table not in reach.own or (event == "insert" and table in reach.by_triggers)
        plain = {name for name in table.key if table.columns[name].serial or not chosen_by_code}
        if table in reach.by_code or table not in reach.own:
            return set(table.columns) - plain
        if event == "delete" or not (triggers or reach.hidden):
            return ()
        assigned = table.named(name for trigger in triggers or () for name in trigger.sets)
        unmentioned = {name for name in table.columns if not any(mentions(text, name) for text in reach.texts)}
        return table.derived_from(assigned) | (unmentioned - plain)

    def _code_reads_masked(self) -> bool:
        if self._reach.hidden:
            return True
        masked = {*self._session.masked(), *(tuple(each.rpartition(".")[::2]) for each in self._session.target.masked)}
        masked |= self._secrets
        reached = {table.name.casefold() for table in self._reach.events}
        for body in self._bodies():
            if not body:
                return True
            whole_row = _OWN_ROW.search(_RETURNS.sub("", body))
            for table, column in masked:
                # Any table that is read by name can be read as a whole row.
                read = re.search(rf"\b(FROM|JOIN|USING|TABLE)\b[^;]*?{re.escape(table)}", body, re.IGNORECASE)
                returned = mentions(body, table) and mentions(body, "returning")
                if mentions(body, column) or read or returned or (whole_row and table.casefold() in reached):
                    return True
        return False

    def _bodies(self) -> Iterator[str]:
        """With the functions that only read, which a reach has no use for. One that is hidden is empty."""
        yield from filter(None, self._reach.bodies)
        session, seen, calls = self._session, set[str](), self._reach.calls
        while new := calls - seen:
            seen |= new
            stored = session.stored_functions(new)
            bodies = list(session.function_code(stored).values()) if stored else []
            yield from bodies
            calls = set().union(*map(names_in, bodies))
