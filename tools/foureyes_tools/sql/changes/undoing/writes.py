"""The arithmetic of rows: which writes lead from the rows that a table has to those that it should have."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from foureyes_tools.sql.tables import Event, Image, Table, Values, differing

Identity = tuple[Table, Values]


class ValuePlace(NamedTuple):
    """One value, in the row that has this key once the undo is done. With no column, the row with these values."""

    table: Table
    key: Values
    column: str


class RowWrite(NamedTuple):
    """An image is None where the row does not exist."""

    table: Table
    before: Image | None
    after: Image | None

    @property
    def event(self) -> Event:
        return "insert" if self.before is None else "delete" if self.after is None else "update"

    @property
    def images(self) -> list[Image]:
        return [image for image in (self.before, self.after) if image is not None]

    @property
    def changed(self) -> set[str]:
        """The stored columns that it gives or takes a value."""
        stored = set(self.table.stored_columns)
        return differing(self.before, self.after) & stored if self.before and self.after else stored

    @property
    def identities(self) -> set[Identity]:
        return {(self.table, key_of(self.table, image) or ()) for image in self.images}

    def reversed(self) -> "RowWrite":
        return RowWrite(self.table, self.after, self.before)


def key_of(table: Table, image: Image) -> Values | None:
    """None for a row that only its values tell from others. SQLite allows NULL in a primary key."""
    key = table.key_of(image)
    return key if key and None not in key else None


def content_of(image: Image, columns: Sequence[str]) -> Values:
    return tuple(map(image.get, columns))


def by_table(writes: Iterable[RowWrite]) -> dict[Table, list[RowWrite]]:
    grouped = defaultdict(list)
    for write in writes:
        grouped[write.table].append(write)
    return grouped


def events_of(writes: Iterable[RowWrite]) -> dict[Table, set[Event]]:
    return {table: {write.event for write in members} for table, members in by_table(writes).items()}


def places_of(writes: Iterable[RowWrite]) -> set[ValuePlace]:
    return {
        ValuePlace(each.table, each.table.key_of(each.after), n) for each in writes if each.after for n in each.changed
    }


def net(writes: Iterable[RowWrite], *, follow_keys: bool = False) -> list[RowWrite]:
    """What these writes come to together. `follow_keys` makes one update of a row that left and came under a new key.

    Such an update takes the row's children along, where a delete would take them away.
    """
    found: list[RowWrite] = []
    for table, members in by_table(writes).items():
        going, coming = _cancelled(table, members)
        pairing = _Pairing(table, going, coming)
        if follow_keys:
            pairing.by_content()
        pairing.by(table.key)
        for unique in table.uniques if follow_keys else ():
            pairing.by(unique.columns)
        found += pairing.writes()
    return [write for write in found if write.changed]


def _cancelled(table: Table, writes: Sequence[RowWrite]) -> tuple[list[Image], list[Image]]:
    columns = table.stored_columns
    balance: Counter[Values] = Counter()
    images = {}
    for write in writes:
        for image, sign in ((write.before, -1), (write.after, 1)):
            if image is not None:
                content = content_of(image, columns)
                images[content] = image
                balance[content] += sign
    return [images[each] for each in (-balance).elements()], [images[each] for each in (+balance).elements()]


class _Pairing:
    def __init__(self, table: Table, going: Sequence[Image], coming: Sequence[Image]) -> None:
        self._table = table
        self._going, self._coming = dict(enumerate(going)), dict(enumerate(coming))
        self._pairs: list[RowWrite] = []

    def by(self, columns: Sequence[str]) -> None:
        if not columns or not self._table.key:
            return
        coming = {content_of(image, columns): place for place, image in self._coming.items()}
        for place, image in list(self._going.items()):
            if None not in (values := content_of(image, columns)) and values in coming:
                self._pair(place, coming.pop(values))

    def by_content(self) -> None:
        """Starts from keys that go for good, so that two rows which only swap their values keep their keys."""
        table = self._table
        if not table.key or not self._going or not self._coming:
            return
        rest = [name for name in table.stored_columns if name not in {*table.key, *table.stamped_columns}]
        alike = defaultdict(list)
        for place, image in self._coming.items():
            alike[content_of(image, rest)].append(place)
        holders = {table.key_of(image): place for place, image in self._going.items()}
        kept = {table.key_of(image) for image in self._coming.values()}
        free = deque(place for key, place in holders.items() if key not in kept)
        while free:
            place = free.popleft()
            if candidates := alike[content_of(self._going[place], rest)]:
                key = table.key_of(self._coming[candidates[-1]])
                self._pair(place, candidates.pop())
                if holders.get(key) in self._going:
                    free.append(holders.pop(key))

    def writes(self) -> Iterator[RowWrite]:
        yield from self._pairs
        yield from (RowWrite(self._table, image, None) for image in self._going.values())
        yield from (RowWrite(self._table, None, image) for image in self._coming.values())

    def _pair(self, going: int, coming: int) -> None:
        self._pairs.append(RowWrite(self._table, self._going.pop(going), self._coming.pop(coming)))


def gained(write: RowWrite, columns: Sequence[str]) -> Values | None:
    """The values that the row has in these columns only afterwards. Keys pay no heed to values with a NULL."""
    if write.after is None or None in (values := content_of(write.after, columns)):
        return None
    return None if write.before and values == content_of(write.before, columns) else values


def lost(write: RowWrite, columns: Sequence[str]) -> Values | None:
    return gained(write.reversed(), columns)
