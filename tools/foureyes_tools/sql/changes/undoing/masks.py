"""Showing an undo's rows. Whatever the change's code may have copied from a masked column stays masked."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.capture.reach import Reach
from foureyes_tools.sql.changes.leaks import Leaks
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.tables import Table, Values


class Masks:
    def __init__(self, session: ChangeSession, change: Reach, masked_then: Mapping[str, Sequence[str]]) -> None:
        """`change` is what the change would reach today. `masked_then` is what its finished card masked."""
        self._session, self._change, self._masked_then = session, change, masked_then

    def columns(self, table: Table) -> set[str]:
        """Beyond those that a read would mask."""
        reached = self._change.events.get(table, ())
        return {name for event in reached for name in self._leaks.columns(table, event)}.union(
            self._masked_then.get(table.name, ())
        )

    def cells(self, table: Table) -> display.Cells:
        return display.Cells(self._session, table, self.columns(table))

    def label(self, table: Table, columns: Sequence[str], values: Values) -> str:
        """For a message, which the model reads too."""
        if not self._session.target.share_rows:
            return f"a row of {table.name}"
        cells = self.cells(table).of(dict(zip(columns, values, strict=True)), columns)
        return f"{table.name} ({display.label_of(cells)})"

    @cached_property
    def _leaks(self) -> Leaks:
        return Leaks(self._session, self._change)
