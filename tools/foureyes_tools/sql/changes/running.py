"""Sending a script's statements to the server."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from foureyes_tools.errors import Drifted, ToolError, without_reassurance
from foureyes_tools.preview import MASKED, Cell
from foureyes_tools.results import Table
from foureyes_tools.sql.changes import erasing
from foureyes_tools.sql.changes.scripts import clear_variables, runs_alone
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.dialects.base import Row
from foureyes_tools.sql.dialects.connection import DriverReply
from foureyes_tools.sql.dialects.scripting import Setting
from foureyes_tools.sql.masking import secrets_in_result
from foureyes_tools.sql.reading import as_text
from foureyes_tools.sql.redaction import without_passwords
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.substitution import with_rows

# The results are stored with the request and drawn on its card.
KEPT_ROWS = 100
KEPT_CHARACTERS = 200_000
_LONGEST_CELL = 1000


class ScriptRun:
    """One real run of a script, at apply or in a rehearsal."""

    def __init__(self, session: ChangeSession) -> None:
        self._session, self._scripting = session, session.dialect.scripting
        self._settings: dict[str, Setting] = {}
        self._ours: dict[str, object] = {}
        self._room = KEPT_CHARACTERS
        self._started = False
        self.results: list[Table] = []
        """What its checking queries and routines returned, masked."""

    def send(self, statement: Statement, sql: str | None = None) -> DriverReply:
        """Run a change and what stands around it. `sql` replaces its text, such as to add RETURNING."""
        session, around = self._session, statement.around
        if statement.opaque and statement.code is None and self._scripting.needs_seal and not session.sealed:
            raise Drifted("A routine that it calls changed after the preview.")
        leading, trailing = (around.leading, around.trailing) if around else ((), ())
        if around and not self._started:
            clear_variables(session, around)
        self._started = True
        with self._script_settings([*leading, statement, *trailing]):
            for each in leading:
                self._send(each)
            reply = self._send(statement, sql)
            for each in trailing:
                self._send_after(statement, each)
        return reply

    @contextmanager
    def _script_settings(self, statements: Sequence[Statement]) -> Iterator[None]:
        """In force for the script's statements alone, and not while foureyes reads and restores rows."""
        coming = [each for statement in statements for each in statement.settings if each.is_passing]
        names = [*self._settings, *(each.name for each in coming)]
        runs_code = any(each.code != () for each in statements)
        if runs_code:
            names += [*self._scripting.guards, *self._scripting.relied_on]
        self._ours = self._scripting.current(self._session.rows, list(dict.fromkeys(names))) if names else {}
        for setting in self._settings.values():
            self._session.run(setting.sql)
        yield  # After an error the transaction is rolled back, and its connection closed.
        if not names:
            return
        now = self._scripting.current(self._session.rows, list(self._ours))
        moved = {name: value for name, value in self._ours.items() if now[name] != value}
        # Code that could be read was checked before it ran, and may have shortened a limit.
        unread = any(each.code is None for each in statements)
        for name in moved:
            if name in self._scripting.guards and name not in self._settings and unread:
                raise ToolError(f"A routine that it calls changed {name}, so it was rolled back. Nothing was changed.")
        if moved:
            self._scripting.restore(self._session.rows, moved)

    def _send_after(self, change: Statement, statement: Statement) -> None:
        try:
            self._send(statement)
        except self._session.driver_error as error:
            if not runs_alone(self._session, change):
                raise
            # The change has happened and cannot be taken back, so this must not be reported as its failure.
            said = without_reassurance(self._session.explain(error))
            self.results.append(Table([], [], f"A statement after the change failed. {said}"))

    def _send(self, statement: Statement, sql: str | None = None) -> DriverReply:
        session = self._session
        session.sent.append(statement)
        if statement.category == "setting" and not statement.assigns:
            for setting in statement.settings:
                self._set(setting)
        elif statement.category == "read" or statement.is_query or statement.is_call:
            if session.is_interrupted:
                raise session.explain(TimeoutError())
            text = with_rows(statement.text)
            results = self._scripting.results(session.connection, text, is_query=not statement.is_call)
            for columns, rows in results:
                self._keep(statement, columns, iter(rows))
        else:
            return session.run_original(sql or statement.text)
        return DriverReply((), 0, None)

    def _set(self, setting: Setting) -> None:
        if self._settings.pop(setting.name, None):  # A limit is compared with ours, and not with the script's last one.
            self._scripting.restore(self._session.rows, {setting.name: self._ours[setting.name]})
        if setting.sql:
            self._session.run(setting.sql)
        if setting.sql and setting.is_passing:
            self._settings[setting.name] = setting

    def _keep(self, statement: Statement, columns: Sequence[str], rows: Iterator[Row]) -> None:
        kept: list[Sequence[Cell]] = []
        first = list(islice(rows, KEPT_ROWS))
        # Read to the end: a function may write for every row, and the connection is needed again.
        count = len(first) + sum(1 for _ in rows)
        masked = statement.masked_at(columns) if statement.masked_at else set()
        masked |= secrets_in_result(self._session.target, statement, columns)
        if self._session.target.keeps_nothing:
            masked |= erasing.hidden_in_result(statement, columns)
        for row in first:
            cells = list(_cells(row, masked, of_server=statement.of_server))
            self._room -= sum(8 + len(cell) if isinstance(cell, str) else 8 for cell in cells)
            if self._room < 0:
                break
            kept.append(cells)
        returns_nothing = statement.opaque and all(list(row) == [""] for row in kept)
        if not returns_nothing:
            cut = f"The first {len(kept):,} of {count:,} rows are kept." if count > len(kept) else None
            self.results.append(Table(columns, kept, cut))


def _cells(row: Row, masked: set[int], *, of_server: bool) -> Iterable[Cell]:
    for at, text in enumerate(map(as_text, row)):
        text = without_passwords(text) if text and of_server else text
        yield MASKED if at in masked else text if not text or len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
