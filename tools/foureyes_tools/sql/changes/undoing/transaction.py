"""An undo's transaction, watched by its capture: write, then look at what came of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.changes.capture import Captured
from foureyes_tools.sql.changes.undoing.reversal import Reversal
from foureyes_tools.sql.changes.undoing.triggers import unwatchable
from foureyes_tools.sql.changes.undoing.writer import Writer
from foureyes_tools.sql.changes.undoing.writes import RowWrite, by_table, events_of, gained, key_of, lost, net
from foureyes_tools.sql.tables import EVENTS, Table


class Unrestorable(ToolError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"The undo was rolled back, because {reason}. Nothing was changed. Ask for the change you want."
        )


class Look(NamedTuple):
    captured: Captured
    done: Sequence[RowWrite]
    """What the undo has changed so far, apart from what triggers have added to logs."""
    complete: bool
    """Deferred triggers have run, and deferred checks have passed."""


class UndoTransaction:
    def __init__(self, reversal: Reversal) -> None:
        self.reversal = reversal
        self.writer = Writer(reversal.stored, reversal.capture.sent)
        self.seen = Look(Captured(), [], complete=True)
        self._session, self._capture = reversal.session, reversal.capture
        self._tables = by_table(reversal.writes)
        self._named: set[Table] = set()
        self._restored = {row for each in reversal.writes if each.after for row in each.identities}

    @contextmanager
    def watching(self) -> Iterator[None]:
        for table, writes in self._tables.items():
            # MySQL counts the writes of hidden triggers, and is satisfied only by finding rows that nobody has named.
            if not (self._counts_writes and self.reversal.is_by_triggers(table)):
                self._name(table, writes)
        with self._capture:
            # Not earlier: until the capture has its second connection, sizing a table would lock it on MySQL.
            if reason := unwatchable(self._capture):
                raise ToolError(f"This cannot be undone. {reason} Nothing was changed.")
            self._session.defer_constraints()
            yield
            if not self.seen.complete:
                self._capture.difference()  # It raises what the constraint has to say.
                raise Unrestorable("a deferred constraint refused it")

    def write(self, writes: Sequence[RowWrite]) -> list[RowWrite]:
        """Gives those that the server refused."""
        for table, events in events_of(writes).items():
            self._capture.reach.add_named(table, events)
            if table not in self._named and table in self._tables:
                self._name(table, self._tables[table])
        return self.writer.write(writes)

    def look(self) -> None:
        """Deferred triggers run now, unless a deferred key is not yet satisfied."""
        found: list[Captured] = []
        complete = self.writer.passes(lambda: found.append(self._capture.difference()))
        captured = found[0] if complete else self._capture.difference(final=False)
        self._session.defer_constraints()
        if captured.unseen:
            raise Unrestorable(f"it could not be checked. {captured.unseen.removesuffix('.')}")
        for table, counted in captured.counted.items():
            if not counted.only_added or table in self._tables:
                raise Unrestorable(f"it could not be checked: {table.name} {counted.why}")
        changes = net(RowWrite(table, *row) for table, rows in captured.rows.items() for row in rows)
        if self._counts_writes:
            self._remember(changes)
        self.seen = Look(captured, [each for each in changes if not self._is_logged(each)], complete)

    @contextmanager
    def trial(self) -> Iterator[Callable[[], None]]:
        """Gives the function that takes back what was written and seen since."""
        earlier = self.seen
        with self.writer.savepoint() as roll_back:

            def take_back() -> None:
                roll_back()
                self.seen = earlier

            yield take_back

    def make_room(self, refused: Iterable[RowWrite]) -> None:
        """An insert trigger fails if the row that it makes has outlived its parent. So that row goes for a moment."""
        reach = self._capture.reach
        made = [each for each, events in reach.unnamed.items() if "insert" in events and not self.reversal.is_log(each)]
        for parent, writes in by_table(each for each in refused if each.before is None).items():
            types = [parent.columns[name].type for name in parent.key]
            for table in made if types else ():
                if table not in self._tables and [table.columns[name].type for name in table.key] == types:
                    keys = [dict(zip(table.key, parent.key_of(each.images[0]), strict=True)) for each in writes]
                    reach.add_unnamed(table, ["delete"], own=False)
                    self.writer.step_aside(
                        [RowWrite(table, row, None) for row in self.reversal.stored.like(table, keys)]
                    )

    def watch_closely(self, writes: Iterable[RowWrite]) -> None:
        """Before a detour, which may give these rows keys that nobody has named, and cascade from there."""
        for table, members in by_table(each for each in writes if each.event == "update").items():
            self._capture.reach.add_named(table, ("insert", "delete"))
            if self._session.children(table) or any(each.changed.intersection(table.key) for each in members):
                self._capture.reach.add_unnamed(table, ("update", "delete"))

    @property
    def _counts_writes(self) -> bool:
        return self._session.target.dialect == "mysql" and self._capture.reach.hidden

    def _remember(self, changes: Iterable[RowWrite]) -> None:
        """So that the next look sees these rows again, and searches only for what is written from now on."""
        for table, writes in by_table(changes).items():
            if table.key:
                self._know(table, writes)
            else:
                self._capture.reach.add_unnamed(table, events_of(writes)[table], own=False)
        self._capture.explained()

    def _know(self, table: Table, writes: Sequence[RowWrite]) -> None:
        self._capture.know(table, (each.before for each in writes if each.before and key_of(table, each.before)))
        self._capture.expect(table, filter(None, (key_of(table, image) for each in writes for image in each.images)))

    def _is_logged(self, write: RowWrite) -> bool:
        return (
            write.before is None and self._restored.isdisjoint(write.identities) and self.reversal.is_log(write.table)
        )

    def _name(self, table: Table, writes: Sequence[RowWrite]) -> None:
        capture = self._capture
        self._named.add(table)
        self._know(table, writes)
        if self._session.target.dialect == "sqlite" and not table.narrowed:
            # It has to be told beforehand of whatever a later round may write, and watches a table cheaply.
            capture.reach.add_unnamed(table, EVENTS)
        elif self._passes_keys_on(table, writes):
            capture.reach.add_unnamed(table, ["update"])

    def _passes_keys_on(self, table: Table, writes: Sequence[RowWrite]) -> bool:
        """Whether one row takes over another's key, so that cascades may move rows which the receipt does not name."""
        referable = {(name,) for name, column in table.columns.items() if column.referable}
        moves = [each for each in writes if each.event == "update" and any(lost(each, name) for name in referable)]
        for key in self._session.children(table) if moves else ():
            taken = {gained(each, key.referenced) for each in writes} - {None}
            if any(lost(each, key.referenced) in taken for each in moves):
                return True
        return False
