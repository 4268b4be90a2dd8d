"""What a capture found: the net difference that a transaction has made."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foureyes_tools.sql.tables import Event, Image, Table, Values, values_of


class Change(NamedTuple):
    """One row, with every column. An image is None where the row does not exist."""

    before: Image | None
    after: Image | None

    @property
    def event(self) -> Event:
        return "insert" if self.before is None else "delete" if self.after is None else "update"


class Counted(NamedTuple):
    """A table that was written to, and whose rows were not kept."""

    why: str
    """To follow the table's name in a sentence."""
    rows: int | None = None
    only_added: bool = False


@dataclass(frozen=True)
class Captured:
    rows: Mapping[Table, Sequence[Change]] = field(default_factory=dict)
    """Equal rows of a table without a key appear once for each copy."""
    counted: Mapping[Table, Counted] = field(default_factory=dict)
    by_triggers: Collection[Table] = frozenset()
    """Those of these tables that no statement, routine or cascade of theirs is known to write to."""
    cascaded: Collection[tuple[Table, Values | None]] = frozenset()
    """The old keys of rows that a foreign key changed, with None for all the rows of a table."""
    unseen: str | None = None
    """A sentence, if something may have changed that is neither in `rows` nor in `counted`."""
    unseen_additions: bool = False
    """Hidden triggers may have written to tables that could not be searched. As far as is known, they added rows."""

    @property
    def logs(self) -> list[Table]:
        """The tables to which triggers only added rows."""
        added = [table for table, changes in self.rows.items() if all(each.before is None for each in changes)]
        added += [table for table, counted in self.counted.items() if counted.only_added]
        return [table for table in added if table in self.by_triggers]

    @property
    def gap(self) -> str | None:
        """Why an undo cannot rest on this, as a sentence. Rows that were added to a log are not needed."""
        logs = self.logs
        missing = (f"{table.name} {counted.why}." for table, counted in self.counted.items() if table not in logs)
        return self.unseen or next(missing, None)


def net_changes(
    table: Table,
    before: Collection[Image],
    after: Collection[Image],
    moves: Mapping[Values, Values],
    events: Collection[Event],
) -> list[Change]:
    """Pair old rows with new ones. `moves` has the keys that are known to have changed, old to new."""
    if not table.key:
        before, after = _without(before, after), _without(after, before)
    waiting: defaultdict[Values, list[Image]] = defaultdict(list)
    for image in after:
        waiting[table.key_of(image)].append(image)
    changes, gone = [], []
    for image in sorted(before, key=lambda each: table.key_of(each) not in moves):
        key = table.key_of(image)
        if table.key and (found := waiting[moves.get(key, key)]):
            changes.append(Change(image, found.pop(found.index(image) if image in found else 0)))
        else:
            gone.append(image)
    come = [image for images in waiting.values() for image in images]
    if len(gone) == len(come) and "update" in events and not {"insert", "delete"} <= set(events):
        changes += _paired(table, gone, come)
    else:
        changes += [Change(image, None) for image in gone] + [Change(None, image) for image in come]
    return [each for each in changes if each.before != each.after]


def _without(images: Collection[Image], others: Collection[Image]) -> list[Image]:
    spare = Counter(tuple(image.values()) for image in others)
    left = []
    for image in images:
        spare[tuple(image.values())] -= 1
        if spare[tuple(image.values())] < 0:
            left.append(image)
    return left


def _paired(table: Table, gone: Sequence[Image], come: Sequence[Image]) -> list[Change]:
    """Updated rows that no key links. Any pairing gives the same table; this one keeps the unchanged columns."""
    same = {
        name: Counter(each[name] for each in gone) == Counter(each[name] for each in come) for name in table.columns
    }
    columns = sorted(table.columns, key=lambda name: not same[name])

    def place(image: Image) -> list[tuple[int, str]]:
        return [(-1, "") if value is None else (len(value), value) for value in values_of(image, columns)]

    return list(map(Change, sorted(gone, key=place), sorted(come, key=place)))
