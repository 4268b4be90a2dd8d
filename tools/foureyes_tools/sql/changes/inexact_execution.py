"""Running a request that has no exact preview, within the bound on its card."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from foureyes_tools.preview import Preview
from foureyes_tools.results import Approved, Outcome
from foureyes_tools.sql.changes import counting, display, rows
from foureyes_tools.sql.changes.capture import Capture, Captured, capture_of
from foureyes_tools.sql.changes.counting import Matches
from foureyes_tools.sql.changes.running import ScriptRun
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.touching import shape_of
from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Event, Inexact, Table


class PastBound(Exception):
    def __init__(self, rows: int, bound: int, *, ran: bool) -> None:
        super().__init__(f"It would now change {display.count_of(rows)}, and the card allowed {bound:,}.")
        self.rows = rows
        self.ran = ran
        """The number comes from running it, and not from a count such as a new preview would make."""


def capture_for(
    session: ChangeSession,
    statements: Sequence[Statement],
    plan: Mapping[str, Any],
    cascades: Iterable[tuple[Table, Event]] = (),
) -> Capture:
    capture = capture_of(session, {})
    for statement, named in zip(statements, plan.get("named") or [False] * len(statements), strict=True):
        if named and capture.needs_names and (write := counting.write_of(session, statement)):
            events: list[Event] = [write.event, "update"] if write.assignments else [write.event]
            capture.reach.add_named(write.table, events)
            capture.reach.texts.append(statement.text)
        else:
            capture.reach.add_statement(statement)
    for table, event in cascades if capture.needs_names else ():
        if table not in capture.reach.unnamed:
            capture.reach.add_named(table, [event], cascade=True)
    return capture


class InexactExecution:
    def __init__(self, session: ChangeSession, statements: Sequence[Statement], shown: Preview, bound: int | None):
        self.script = ScriptRun(session)
        self.affected = 0
        self.written: dict[Table, set[str]] = {}
        self._session = session
        self._statements = statements
        self._plan = shown.plan
        self._bound = bound
        self._touched = 0
        self._tables: set[Table] = set()

    def run(self, capture: Capture | None) -> Captured | None:
        for number, statement in enumerate(self._statements):
            self._send(statement, number, capture)
        captured = capture.difference() if capture else None
        if capture and captured:
            # The server's own count leaves out routines, writes inside WITH, and cascades to rows that came meanwhile.
            counts = {table: len(changes) for table, changes in captured.rows.items()}
            counts |= {table: each.rows or 0 for table, each in captured.counted.items()}
            outside = set(captured.by_triggers)
            if all(self._plan["counted"]) and not capture.reach.hidden_routine:
                outside |= set(
                    capture.reach.by_triggers if self._plan["cascades"] and not capture.reach.hidden else counts
                )
            self._touched = max(self._touched, sum(count for table, count in counts.items() if table not in outside))
        self._require_within(self._touched, ran=True)
        return captured

    @property
    def summary(self) -> str:
        """For when nothing was captured."""
        if any(statement.category != "write" for statement in self._statements):
            return (
                "The statement ran." if len(self._statements) == 1 else f"All {len(self._statements)} statements ran."
            )
        return f"The database reports {display.count_of(self.affected)} affected."

    def count(self, statement: Statement, number: int) -> tuple[Write | None, Matches | None]:
        """Before it runs, so that what has grown far past the bound is not run only to be rolled back."""
        session, counted = self._session, self._plan.get("counted")
        if self._bound is None or not counted or not counted[number] or counting.has_settings(self._statements):
            return None, None
        write = counting.write_of(session, statement)
        matches = counting.matches_of(write, lock=True) if write else Matches(counting.size_of(session, statement) or 0)
        if len(self._statements) == 1:
            # A later step of a plan can have no new preview, so it must ask again with this number.
            self._require_within(matches.count + self._cascaded(matches), ran=self._plan.get("later", False))
        return write, matches

    def _send(self, statement: Statement, number: int, capture: Capture | None) -> None:
        session, sql = self._session, statement.text
        write, matches = self.count(statement, number)
        naming = capture if capture and capture.needs_names and self._plan["named"][number] else None
        if naming and write and matches:
            self._name(naming, write, matches)
            if write.event == "insert":
                key = rows.reading(session, write.table, write.table.key, write.alias)
                sql = f"{write.without_returning({})} RETURNING {key}"
        reply = self.script.send(statement, sql)
        affected = max(0, reply.affected) if statement.category == "write" else 0
        if naming and write and write.event == "insert":
            naming.expect(write.table, (rows.decoded(session, row) for row in reply.rows))
        elif naming and write and matches and affected > matches.count:
            naming.reach.add_unnamed(write.table, [write.event])
        if capture and write and write.event == "update":
            capture.matched += affected
        if write:
            self.written.setdefault(write.table, set()).update(name for name, _ in write.assignments)
        self.affected += affected
        # MySQL counts a row that an upsert or REPLACE overwrites as two.
        twice = not session.has_returning and "insert" in statement.kinds and len(statement.kinds) > 1
        self._touched += max((affected + 1) // 2, matches.count if matches else 0) if twice else affected
        self._touched += self._cascaded(matches) if matches else 0

    def _name(self, capture: Capture, write: Write, matches: Matches) -> None:
        if write.event != "insert" and not matches.keys:
            capture.reach.add_unnamed(write.table, [write.event])
        for (table, event, cascade), keys in matches.keys.items():
            capture.reach.add_named(table, [event], cascade=cascade)
            capture.name(table, keys, cascade=cascade)
        for table in {write.table, *(table for table, _, _ in matches.keys)}:
            # Once a script may write a row twice, the server's counts cannot confirm the names.
            (capture.doubted.discard if table in self._tables else capture.doubted.add)(table)
            self._tables.add(table)

    def _cascaded(self, matches: Matches) -> int:
        if not self._plan["cascades"]:
            return 0
        if matches.cascaded is None:
            raise Inexact("Its cascades now reach more rows than can be counted.")
        return matches.cascaded

    def _require_within(self, touched: int, *, ran: bool) -> None:
        if self._bound is not None and touched > self._bound:
            raise PastBound(touched, self._bound, ran=ran)


def run_unprotected(session: ChangeSession, statement: Statement, approved: Approved) -> Outcome:
    """What cannot be rolled back. If it fails, part of it may have happened."""
    shown = approved.preview
    InexactExecution(session, [statement], shown, shown.bound).count(statement, 0)
    approved.confirm()
    execution = InexactExecution(session, [statement], shown, None)
    try:
        execution.run(None)
        return Outcome(execution.summary, results=execution.script.results)
    except session.driver_error as error:
        lost = session.trouble(error) == "connection"
        if not lost and session.fails_whole(statement, shape_of(session, statement), error):
            raise
        raise session.unknown_outcome(error) from None
