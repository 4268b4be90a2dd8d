"""Sending a script's statements to the server."""

from foureyes_tools.results import Table
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.dialects.changing import Reply
from foureyes_tools.sql.statements import Statement


class ScriptRun:
    """One real run of a script, at apply or in a rehearsal."""

    def __init__(self, session: ChangeSession) -> None:
        self._session = session
        self.results: list[Table] = []
        """What its checking queries and routines returned, masked."""

    def send(self, statement: Statement, sql: str | None = None) -> Reply:
        """Run a change and what stands around it. `sql` replaces its text, such as to add RETURNING."""
        return self._session.run_original(sql or statement.text)
