"""Shadows: temporary tables that stand in for a real one and hold only the rows in question."""

from collections.abc import Mapping

from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.dialects.changing import ROW_NUMBER
from foureyes_tools.sql.tables import Image, Table


class Shadow:
    """It serves a whole request, and is sent only the rows that it lacks, so a long script costs no more per row."""

    def __init__(self, session: ChangeSession, table: Table, *, constrained: bool) -> None:
        self._session = session
        self._table = table
        self._held: Mapping[int, Image] | None = {}
        self.name = next(session.shadow_names)
        with session.writable():
            session.create_shadow(table, self.name, constrained=constrained)

    def hold(self, content: Mapping[int, Image]) -> str:
        """Make it hold exactly these rows, each with its number in `ROW_NUMBER`. Gives its name."""
        session, table, held = self._session, self._table, self._held or {}
        if self._held is None:
            session.run(f"DELETE FROM {self.name}")
        for batch in rows.batches(str(number) for number, image in held.items() if content.get(number) is not image):
            session.run(f"DELETE FROM {self.name} WHERE {ROW_NUMBER} IN ({', '.join(batch)})")
        if lacking := [number for number, image in content.items() if held.get(number) is not image]:
            columns = table.stored_columns
            literals = (
                [*(rows.literal(session, table, name, content[number][name]) for name in columns), str(number)]
                for number in lacking
            )
            with session.verbatim():
                rows.insert(session, self.name, [*columns, ROW_NUMBER], literals)
        self._held = content
        return self.name

    def forget(self) -> None:
        """A statement is about to change what it holds."""
        self._held = None

    def drop(self) -> None:
        with self._session.writable():
            self._session.drop_shadow(self.name)
