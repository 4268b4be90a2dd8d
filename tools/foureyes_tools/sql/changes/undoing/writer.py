"""Making writes, as many as the server will take. Only the capture says what came of them."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from itertools import count

from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.undoing.ordering import in_order
from foureyes_tools.sql.changes.undoing.stored import StoredRows
from foureyes_tools.sql.changes.undoing.writes import RowWrite, content_of, key_of
from foureyes_tools.sql.tables import Event, Image, Table

_MOST_KEYLESS_UPDATES = 100
"""Each of them scans the table. More rows are deleted and inserted, which takes a scan for 500."""


class Writer:
    def __init__(self, stored: StoredRows, sent: Counter[Event]) -> None:
        """`sent` is told how many rows the statements write."""
        self.session = stored.session
        self.refusal: Exception | None = None
        """Why the server refused the first write that is still waiting."""
        self._stored, self._sent = stored, sent
        self._numbers = count(1)

    def write(self, writes: Sequence[RowWrite]) -> list[RowWrite]:
        """Gives those that were refused."""
        self.refusal = None
        refused = []
        with self.session.verbatim():
            for group in in_order(self.session, writes):
                batches: defaultdict[tuple[Table, Event], list[RowWrite]] = defaultdict(list)
                # Deletes first, for the unique indexes that are on expressions and so cannot be planned for.
                for write in sorted(group, key=lambda each: ("delete", "update", "insert").index(each.event)):
                    batches[write.table, write.event].append(write)
                for batch in batches.values():
                    refused += self._in_halves(batch)
        return refused

    def unlink(self, refused: Sequence[RowWrite]) -> None:
        """For rows that refer to each other: put NULL for their parents, where that is allowed."""
        unlinked = []
        for table, before, after in refused:
            links = {name for key in table.parents for name in key.columns if table.columns[name].nullable}
            if links := links - set(table.key):
                unlinked.append(RowWrite(table, before, {**(before or after or {}), **dict.fromkeys(links)}))
        self.step_aside(unlinked)

    def vacate(self, refused: Sequence[RowWrite]) -> None:
        """For rows that each want a unique value of the other: give them one that nobody has."""
        with self.session.verbatim():
            for write in (each for each in refused if each.event == "update"):
                table = write.table
                unique = {name for each in table.uniques for name in each.columns or write.changed}
                for name in sorted(unique & write.changed):
                    assignments = (f"{self.session.quote(name)} = {each}" for each in self._spare_values(table, name))
                    if any(self.passes(partial(self._assign, table, each, write.images[:1])) for each in assignments):
                        break

    def replace(self, refused: Sequence[RowWrite]) -> None:
        """For a row that cannot be updated, such as one whose id is always generated: make it anew."""
        updates = [each for each in refused if each.event == "update"]
        blocked = self.step_aside([each._replace(before=None) for each in updates])
        unwritten = {id(each.after) for each in blocked}
        self.step_aside([each._replace(after=None) for each in updates if id(each.after) in unwritten])

    @contextmanager
    def savepoint(self) -> Iterator[Callable[[], object]]:
        """Gives the function that takes back what was written since."""
        name = f"foureyes_undo_{next(self._numbers)}"
        self.session.run(f"SAVEPOINT {name}")
        yield partial(self.session.run, f"ROLLBACK TO SAVEPOINT {name}")
        self.session.run(f"RELEASE SAVEPOINT {name}")

    def step_aside(self, writes: Sequence[RowWrite]) -> list[RowWrite]:
        """Like `write`, for a detour, whose refusal is not the one to report."""
        refusal, refused = self.refusal, self.write([each for each in writes if each.changed])
        self.refusal = refusal
        return refused

    def _in_halves(self, batch: Sequence[RowWrite]) -> list[RowWrite]:
        send = {"insert": self._insert, "update": self._update, "delete": self._delete}[batch[0].event]
        if self.passes(partial(send, batch[0].table, batch), explains=len(batch) == 1):
            return []
        half = len(batch) // 2
        return [*self._in_halves(batch[:half]), *self._in_halves(batch[half:])] if half else list(batch)

    def passes(self, step: Callable[[], object], *, explains: bool = False) -> bool:
        with self.savepoint() as take_back:
            try:
                step()
                return True
            except self.session.driver_error as error:
                if self.session.trouble(error) != "statement":
                    raise
                try:
                    take_back()
                except self.session.driver_error:
                    raise error from None  # It ended the whole transaction.
                self.refusal = self.refusal or (error if explains else None)
                return False

    def _insert(self, table: Table, writes: Sequence[RowWrite]) -> None:
        # A column that was added after the change is not in the image, and gets its default.
        alike = defaultdict(list)
        stored = table.stored_columns
        for image in (write.after or {} for write in writes):
            alike[tuple(name for name in stored if name in image)].append(image)
        for columns, images in alike.items():
            literals = ([rows.literal(self.session, table, name, image[name]) for name in columns] for image in images)
            rows.insert(self.session, table.sql, columns, literals)
            self._sent["insert"] += len(images)

    def _update(self, table: Table, writes: Sequence[RowWrite]) -> None:
        """Rows that get the same values share a statement."""
        session, stamped = self.session, table.stamped_columns
        alike = defaultdict(list)
        for write in writes:
            after = write.after or {}
            # A column with ON UPDATE keeps its value only if it is assigned.
            names = sorted(write.changed | stamped.intersection(after))
            pairs = (f"{session.quote(name)} = {rows.literal(session, table, name, after[name])}" for name in names)
            alike[", ".join(pairs)].append(write.before or {})
        for assignments, images in alike.items():
            self._assign(table, assignments, images)

    def _assign(self, table: Table, assignments: str, images: Sequence[Image]) -> None:
        for condition in self._exactly(table, images):
            reply = self.session.run(f"UPDATE {self._stored.dialect.alone(table)} SET {assignments} WHERE {condition}")
            self._sent["update"] += reply.affected

    def _delete(self, table: Table, writes: Sequence[RowWrite]) -> None:
        for condition in self._exactly(table, [write.before or {} for write in writes]):
            reply = self.session.run(f"DELETE FROM {self._stored.dialect.alone(table)} WHERE {condition}")
            self._sent["delete"] += reply.affected

    def _exactly(self, table: Table, images: Sequence[Image]) -> list[str]:
        """Conditions for these rows, which spare their duplicates."""
        stored, columns = self._stored, table.stored_columns
        keyless = [image for image in images if not key_of(table, image)]
        meant = Counter(content_of(image, columns) for image in keyless)
        spared = stored.copies(table, keyless) - meant
        whole = [image for image in images if key_of(table, image) or content_of(image, columns) not in spared]
        partly = {content: image for image in keyless if (content := content_of(image, columns)) in spared}
        return [
            *stored.conditions(table, whole),
            *(
                stored.dialect.some(table, stored.identical(table, image), meant[each])
                for each, image in partly.items()
            ),
        ]

    def _spare_values(self, table: Table, name: str) -> Iterator[str]:
        session, column = self.session, self.session.quote(name)
        if table.columns[name].nullable and name not in table.key:
            yield "NULL"
        for direction, step in (("DESC", 1), ("ASC", -1)):
            query = f"SELECT {column} FROM {table.sql} WHERE {column} IS NOT NULL ORDER BY 1 {direction} LIMIT 1"
            last = session.rows(query)[0][0]
            if isinstance(last, int | float | Decimal):
                yield str(last + step)
            elif isinstance(last, date):
                yield session.text(str(last + timedelta(days=step)))
        yield session.text(f"~{next(self._numbers):x}")
        yield session.text(str(uuid.uuid4()))


def as_updates(writes: Iterable[RowWrite]) -> list[RowWrite]:
    """Pairs the rows that leave a table without a key with those that come to it. Any pairing gives the same table,
    but an update needs the grant, and fires the triggers, that the change did."""
    kept: list[RowWrite] = []
    sides: defaultdict[Table, tuple[list[Image], list[Image]]] = defaultdict(lambda: ([], []))
    for write in writes:
        if write.event == "update" or key_of(write.table, write.images[0]):
            kept.append(write)
        else:
            sides[write.table][write.before is None].extend(write.images)
    for table, (going, coming) in sides.items():
        while going and coming and len(going) <= _MOST_KEYLESS_UPDATES:
            image = going.pop()
            nearest = min(coming, key=lambda other: sum(image[name] != value for name, value in other.items()))
            coming.remove(nearest)
            kept.append(RowWrite(table, image, nearest))
        kept += [*(RowWrite(table, each, None) for each in going), *(RowWrite(table, None, each) for each in coming)]
    return kept
